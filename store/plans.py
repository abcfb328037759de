"""The latest result of each plan."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select

from forenote.core import phrases
from forenote.core.forecasts import Plan
from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.forecasts import plans

_CONTENT: TypeAdapter[Plan | str | list[Any]] = TypeAdapter(Plan | str | list[Any])


@dataclass(frozen=True)
class StoredPlan:
    name: str
    source: str
    made: datetime
    plan: Plan | None
    problem: str
    """Why there is no plan."""
    at_risk: bool
    """The chance of running out has reached the plan's `alert_at`, and has not fallen under half of it since."""


def latest(connection: Connection) -> list[StoredPlan]:
    """Those at risk first."""
    found = []
    for row in connection.execute(select(plans).order_by(plans.c.at_risk.desc(), plans.c.name)):
        made = _CONTENT.validate_json(row.content)
        made = phrases.of(*made) if isinstance(made, list) else made
        plan, problem = (made, "") if isinstance(made, Plan) else (None, made)
        found.append(StoredPlan(row.name, row.dataset, row.made, plan, problem, row.at_risk))
    return found


def save(connection: Connection, name: str, source: str, made: Plan | str, alert_at: float, now: datetime) -> None:
    """`made` is the plan, or why there is none. A chance near `alert_at` does not make the plan flap."""
    at_risk = bool(connection.scalar(select(plans.c.at_risk).where(plans.c.name == name)))
    if isinstance(made, Plan):
        at_risk = (made.occupancy.chance or 0) >= (alert_at / 2 if at_risk else alert_at)
    content = _CONTENT.dump_json(made if isinstance(made, Plan) else phrases.packed(made)).decode()
    bulk.upsert(connection, plans, [(name, source, microseconds(now), content, at_risk)])


def keep_only(connection: Connection, names: Collection[str]) -> None:
    connection.execute(delete(plans).where(plans.c.name.not_in(names)))
