"""What-if scenarios that are kept. Each is run anew on the figures of the day, so none goes stale."""

import difflib
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select

from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.whatif import Scenario, Subject
from forenote.store import actions, bulk
from forenote.store.actions import Verb
from forenote.store.tables.scenarios import scenarios


@dataclass(frozen=True)
class KeptScenario:
    scenario: Scenario
    subject: Subject
    in_report: bool
    """It is part of each monthly report on its source."""


_CONTENT = TypeAdapter(KeptScenario)


def listing(connection: Connection) -> list[KeptScenario]:
    found = map(_CONTENT.validate_json, connection.scalars(select(scenarios.c.content)))
    return sorted(found, key=lambda kept: kept.scenario.name.casefold())


def named(connection: Connection, name: str) -> KeptScenario:
    known = {kept.scenario.name: kept for kept in listing(connection)}
    if name in known:
        return known[name]
    if near := difflib.get_close_matches(name, known, n=1):
        raise InputError(gettext("No scenario “%(name)s” is kept. The nearest: “%(near)s”.", name=name, near=near[0]))
    raise InputError(gettext("No scenario “%(name)s” is kept.", name=name))


def keep(connection: Connection, kept: KeptScenario, author: str, now: datetime) -> None:
    """A name that stands for other assumptions is refused, since a colleague's plan may rest on them."""
    if not (name := kept.scenario.name):
        raise InputError(gettext("A scenario needs a name to be kept."))
    for other in (other for other in listing(connection) if other.scenario.name == name):
        if replace(other, in_report=kept.in_report) != kept:
            raise InputError(
                gettext("Another scenario is kept as “%(name)s”. Choose a new name, or remove that one.", name=name)
            )
    bulk.upsert(connection, scenarios, [(name, _CONTENT.dump_json(kept).decode())])
    verb = Verb.SCENARIO_REPORTED if kept.in_report else Verb.SCENARIO_KEPT
    actions.record(connection, verb, f"scenario {name}", author, "", now, name)


def remove(connection: Connection, name: str, author: str, now: datetime) -> None:
    named(connection, name)
    connection.execute(delete(scenarios).where(scenarios.c.name == name))
    actions.record(connection, Verb.SCENARIO_REMOVED, f"scenario {name}", author, "", now, name)
