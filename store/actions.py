"""Who did what: the audit trail, and the acknowledgements and false alarms in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, func, insert, select

from forenote.core import phrases
from forenote.core.errors import ForenoteError
from forenote.core.records import digest
from forenote.store import bulk
from forenote.store.episodes import Episode, Standing
from forenote.store.tables.decisions import episodes as _episodes
from forenote.store.tables.decisions import events as _events
from forenote.store.tables.monitor import frames
from forenote.store.tables.releases import releases
from forenote.store.tables.service import actions

LONGEST_REASON = 1000


class Verb(StrEnum):
    ACKNOWLEDGED = "acknowledged"
    FALSE_ALARM = "marked as a false alarm"
    UNMARKED = "took back a false-alarm mark"
    SILENCED = "silenced"
    LIFTED = "lifted a silence"
    APPROVED = "approved"
    DECLINED = "declined"
    EXCLUDED = "left out of the baseline"
    INCLUDED = "put back in the baseline"
    CONFIRMED = "confirmed"
    ACCEPTED = "accepted a release"
    DISCARDED = "discarded a release"
    RENAMED = "renamed"
    UNDONE = "undid a release"
    REOPENED = "took back a decision on a release"
    ENTERED = "entered counts"
    ROUND_OPENED = "opened a Delphi round"
    ROUND_CLOSED = "closed a Delphi round"
    ROUNDS_ENDED = "ended Delphi rounds"
    SCENARIO_NAMED = "said which scenario came true"
    SCENARIO_KEPT = "kept a what-if scenario"
    SCENARIO_REPORTED = "put a what-if scenario in the monthly report"
    SCENARIO_REMOVED = "removed a what-if scenario"
    CONFIGURED = "changed the settings"
    UNCONFIGURED = "took back a change of the settings"
    UPLOADED = "uploaded a file"


@dataclass(frozen=True)
class Action:
    at: datetime
    author: str
    verb: Verb
    subject: str
    """The id of an episode, silence, message, series or release."""
    detail: str
    reason: str


def record(
    connection: Connection, verb: Verb, subject: str, author: str, reason: str, now: datetime, detail: str = ""
) -> None:
    """Every action needs an author, and those that hide something need a reason."""
    facts = list(map(phrases.facts_of, (detail, reason)))
    author, reason = " ".join(author.split()), " ".join(reason.split())
    if not author:
        raise ForenoteError(phrases.gettext("Give your name, so that colleagues can see who did this."))
    if not reason and verb in (Verb.FALSE_ALARM, Verb.SILENCED, Verb.EXCLUDED):
        raise ForenoteError(phrases.gettext("Give a reason, so that colleagues can see why."))
    if max(len(author), len(reason)) > LONGEST_REASON or "\0" in author + reason:
        raise ForenoteError(
            phrases.gettext(
                "A name or reason must be plain text of at most %(limit)s characters.", limit=LONGEST_REASON
            )
        )
    # The order of a subject's actions decides where it stands, so it must not rest on the clock.
    last = connection.scalar(select(func.max(actions.c.at)).where(actions.c.subject == subject))
    now = max(now, last + timedelta(microseconds=1)) if last else now
    row = {"id": uuid4().hex, "at": now, "author": author, "verb": verb.value, "subject": subject}
    connection.execute(insert(actions), row | {"detail": detail, "reason": reason, "facts": facts})


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Action]:
    """The actions that meet conditions on the `actions` table, oldest first."""
    rows = connection.execute(select(actions).where(*conditions).order_by(actions.c.at))
    return [Action(row.at, row.author, Verb(row.verb), row.subject, *texts(row)) for row in rows]


def texts(row: Row[Any]) -> list[str]:
    """The detail and the reason of a row of the table, as phrases."""
    return phrases.restored((row.detail, row.reason), row.facts)


def on(connection: Connection, subjects: Iterable[str]) -> list[Action]:
    """What was done to these episodes, silences, messages or series."""
    return find(connection, bulk.among(connection, actions.c.subject, subjects))


def entries(connection: Connection, source: str, author: str, limit: int) -> list[Action]:
    """What one author entered by hand, the latest first. The subject of each is its release."""
    logged = select(releases.c.id).where(releases.c.source == source)
    framed = select(frames.c.release_id).where(frames.c.source == source)
    own = select(actions.c.id).where(actions.c.subject.in_(logged.union(framed)), actions.c.author == author)
    chosen = own.where(actions.c.verb == Verb.ENTERED.value).order_by(actions.c.at.desc()).limit(limit).correlate(None)
    return find(connection, actions.c.id.in_(chosen))[::-1]


def settings_edits(connection: Connection, limit: int) -> list[Action]:
    """The latest first."""
    own = select(actions.c.id).where(actions.c.verb.in_([Verb.CONFIGURED.value, Verb.UNCONFIGURED.value]))
    return find(connection, actions.c.id.in_(own.order_by(actions.c.at.desc()).limit(limit).correlate(None)))[::-1]


def version(taken: Sequence[Action], episode: Episode | None = None) -> str:
    """It changes with every action taken on a series or an episode, and with each step of that episode."""
    return digest(len(taken), episode and (episode.alert.id, episode.state))


def _standing() -> Select[str]:
    """About a row of `episodes`: the id of the last action on its present alert.

    An escalation is another alert. One that was withdrawn and raised again, for the same period and level, is not.
    """
    taken, then, now = actions.alias(), _events.alias(), _events.alias()
    same = (then.c.period == now.c.period) & (then.c.level == now.c.level)
    query = select(taken.c.id).join(then, then.c.id == taken.c.detail).join(now, now.c.episode == then.c.episode)
    query = query.where(taken.c.subject == _episodes.c.id, now.c.id == _episodes.c.alert_id)
    query = query.where(same | (_episodes.c.state == Standing.RETRACTED.value))
    return query.order_by(taken.c.at.desc()).limit(1).correlate(_episodes)


_HANDLES = (actions.c.id == _standing().scalar_subquery()) & (actions.c.verb != Verb.UNMARKED.value)
IS_HANDLED = exists().where(actions.c.subject == _episodes.c.id, _HANDLES)
"""`handled`, about a row of `episodes`."""


def handled(connection: Connection, episodes: Iterable[Episode]) -> dict[str, Action]:
    """By episode, the acknowledgement or false-alarm mark that stands. Either stops reminders."""
    chosen = bulk.among(connection, actions.c.subject, (episode.id for episode in episodes))
    return {
        action.subject: action for action in find(connection, _episodes.c.id == actions.c.subject, chosen, _HANDLES)
    }
