"""Leaving periods out of a baseline and putting them back, with a line in the audit trail."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from forenote.core.periods import label
from forenote.core.records import Series
from forenote.core.verdicts import Event
from forenote.detectors.rules import Policy
from forenote.store import actions
from forenote.store.actions import Verb
from forenote.streams import runner


def leave_out(
    connection: Connection, one: Series, periods: Sequence[int], author: str, reason: str, policy: Policy, now: datetime
) -> list[Event]:
    """Gives the events that follow, such as the retraction of an alert that rested on these periods."""
    actions.record(connection, Verb.EXCLUDED, one.id, author, reason, now, span(one, periods))
    return runner.exclude(connection, one, periods, author, reason, policy, now)


def put_back(
    connection: Connection, one: Series, periods: Sequence[int], author: str, reason: str, policy: Policy, now: datetime
) -> list[Event]:
    actions.record(connection, Verb.INCLUDED, one.id, author, reason, now, span(one, periods))
    return runner.include(connection, one, periods, policy, now)


def span(one: Series, periods: Sequence[int]) -> str:
    return " to ".join(dict.fromkeys(label(one.frequency, day) for day in (min(periods), max(periods))))
