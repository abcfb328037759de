"""Who did what: the audit trail, and the acknowledgements and false alarms in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, insert, select

from forenote.core.errors import ForenoteError
from forenote.store import bulk
from forenote.store.episodes import Episode
from forenote.store.tables.service import actions

LONGEST_REASON = 1000


class Verb(StrEnum):
    ACKNOWLEDGED = "acknowledged"
    FALSE_ALARM = "marked as a false alarm"
    SILENCED = "silenced"
    LIFTED = "lifted a silence"
    APPROVED = "approved"
    DECLINED = "declined"
    EXCLUDED = "left out of the baseline"
    INCLUDED = "put back in the baseline"


@dataclass(frozen=True)
class Action:
    at: datetime
    author: str
    verb: Verb
    subject: str
    """The id of an episode, silence, message or series."""
    detail: str
    reason: str


def record(
    connection: Connection, verb: Verb, subject: str, author: str, reason: str, now: datetime, detail: str = ""
) -> None:
    """Every action needs an author, and those that hide something need a reason."""
    author, reason = " ".join(author.split()), " ".join(reason.split())
    if not author:
        raise ForenoteError("Give your name, so that colleagues can see who did this.")
    if not reason and verb in (Verb.FALSE_ALARM, Verb.SILENCED, Verb.EXCLUDED):
        raise ForenoteError("Give a reason, so that colleagues can see why.")
    if max(len(author), len(reason)) > LONGEST_REASON or "\0" in author + reason:
        raise ForenoteError(f"A name or reason must be plain text of at most {LONGEST_REASON} characters.")
    row = {"id": uuid4().hex, "at": now, "author": author, "verb": verb.value, "subject": subject}
    connection.execute(insert(actions), row | {"detail": detail, "reason": reason})


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Action]:
    """The actions that meet conditions on the `actions` table, oldest first."""
    rows = connection.execute(select(actions).where(*conditions).order_by(actions.c.at))
    return [Action(row.at, row.author, Verb(row.verb), row.subject, row.detail, row.reason) for row in rows]


def on(connection: Connection, subjects: Iterable[str]) -> list[Action]:
    """What was done to these episodes, silences, messages or series."""
    return [one for chunk in bulk.chunks(subjects) for one in find(connection, actions.c.subject.in_(chunk))]


def acknowledge(connection: Connection, episode: Episode, author: str, note: str, now: datetime) -> None:
    """Stops reminders of the episode's present alert. Its worsening and its end are still told."""
    record(connection, Verb.ACKNOWLEDGED, episode.id, author, note, now, episode.alert.id)


def false_alarm(connection: Connection, episode: Episode, author: str, reason: str, now: datetime) -> None:
    """Records the judgement and stops reminders. It changes no baseline."""
    record(connection, Verb.FALSE_ALARM, episode.id, author, reason, now, episode.alert.id)


def handled(connection: Connection, episodes: Iterable[Episode]) -> dict[str, Action]:
    """By episode, the latest acknowledgement or false-alarm mark of its present alert. An escalation clears it."""
    alerts = {one.id: one.alert.id for one in episodes}
    return {one.subject: one for one in on(connection, alerts) if one.detail == alerts[one.subject]}
