"""The latest result of each plan, and whether people have heard that its beds may run out."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, delete, select, true, update

from forenote.core.forecasts import Plan
from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.forecasts import plans

_CONTENT: TypeAdapter[Plan | str] = TypeAdapter(Plan | str)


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
    return _find(connection, true())


def untold(connection: Connection) -> list[StoredPlan]:
    """Those that have come to be at risk, or ceased to be, since people were last told. Each has a plan."""
    return [one for one in _find(connection, plans.c.at_risk != plans.c.told) if one.plan]


def mark_told(connection: Connection, told: StoredPlan) -> None:
    connection.execute(update(plans).where(plans.c.name == told.name).values(told=told.at_risk))


def save(connection: Connection, name: str, source: str, made: Plan | str, alert_at: float, now: datetime) -> None:
    """`made` is the plan, or why there is none. A chance near `alert_at` does not make the plan flap."""
    before = connection.execute(
        select(plans.c.at_risk, plans.c.told).where(plans.c.name == name).with_for_update()
    ).first()
    at_risk, told = before or (False, False)
    if isinstance(made, Plan):
        at_risk = (made.occupancy.chance or 0) >= (alert_at / 2 if at_risk else alert_at)
    bulk.upsert(
        connection, plans, [(name, source, microseconds(now), _CONTENT.dump_json(made).decode(), at_risk, told)]
    )


def keep_only(connection: Connection, names: Collection[str]) -> None:
    connection.execute(delete(plans).where(plans.c.name.not_in(names)))


def _find(connection: Connection, condition: ColumnElement[bool]) -> list[StoredPlan]:
    found = []
    for row in connection.execute(select(plans).where(condition).order_by(plans.c.at_risk.desc(), plans.c.name)):
        made = _CONTENT.validate_json(row.content)
        plan, problem = (made, "") if isinstance(made, Plan) else (None, made)
        found.append(StoredPlan(row.name, row.dataset, row.made, plan, problem, row.at_risk))
    return found
