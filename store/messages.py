"""Messages as they were worded, their approval, and who was told of which episode."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from forenote.core.errors import ForenoteError
from forenote.core.phrases import gettext
from forenote.core.records import Role
from forenote.core.verdicts import Event
from forenote.store import actions, bulk, recipients
from forenote.store.actions import Verb
from forenote.store.outbox import Progress
from forenote.store.tables import decisions, monitor, service
from forenote.store.tables.service import messages, outbox, told

_LOCK = 0x466F7266
UNWATCHED = "-unwatched"
"""After an alert's id in `told`: the recipient heard that its series is no longer watched."""
DIGESTS = ("digest", "catch-up")
"""The kinds of message that speak of every source."""


class Approval(StrEnum):
    HELD = "held"
    RELEASED = "released"
    DECLINED = "declined"
    WITHDRAWN = "withdrawn"
    """It went out of date while it was held."""


@dataclass(frozen=True)
class Content:
    """One message in every form that a channel may want."""

    kind: str
    subject: str
    text: str
    chat: str
    html: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    image: bytes | None = field(default=None, repr=False)
    workbook: bytes | None = field(default=None, repr=False)
    attachment: bytes | None = field(default=None, repr=False)
    attachment_name: str | None = None


@dataclass(frozen=True)
class Message:
    id: str
    number: int
    kind: str
    created_at: datetime
    state: Approval
    decided_at: datetime | None
    decided_by: str | None
    subject: str
    text: str


@dataclass(frozen=True)
class Notification:
    """A recipient got an event or is about to, or an analyst declined to let it go."""

    recipient: str
    event_id: str
    kind: str
    """The message's."""
    at: datetime
    declined: bool = False
    message_id: str = ""


@dataclass(frozen=True)
class Word:
    """In place of an event, for a matter that has no episode."""

    episode: str
    id: str


def add(
    connection: Connection,
    content: Content,
    targets: Mapping[str, str],
    events: Iterable[Event | Word],
    held: bool,
    now: datetime,
) -> str:
    """Queue a message for targets, each given with its channel. Only one transaction at a time may do this."""
    key, number = uuid4().hex[:16], (connection.scalar(select(func.max(messages.c.number))) or 0) + 1
    state, progress = (Approval.HELD, Progress.HELD) if held else (Approval.RELEASED, Progress.PENDING)
    latest = {event.episode: event.id for event in events}
    bulk.insert(connection, told, [(episode, key, event_id) for episode, event_id in latest.items()])
    row = {"id": key, "number": number, "created_at": now, "state": state.value}
    basis = _basis(connection, key, content.kind) if held else None
    connection.execute(insert(messages), row | asdict(content) | {"basis": basis})
    ids = recipients.ids(connection)
    for target, channel in targets.items():
        delivery = {"message_id": key, "target": target, "channel": channel, "recipient": ids.get(target, target)}
        connection.execute(insert(outbox), delivery | {"state": progress.value, "attempts": 0, "due_at": now})
    return key


def _basis(connection: Connection, message_id: str, kind: str) -> int:
    """Changes to its sources' figures, events of its episodes and false-alarm marks on them. No clock is trusted."""
    series, events = monitor.series.c, decisions.events.c
    own = select(told.c.episode).where(told.c.message_id == message_id)
    sources = (
        select(series.dataset).join(decisions.events, events.series_id == series.id).where(events.episode.in_(own))
    )
    changes = select(func.sum(monitor.progress.c.serial)).join(
        monitor.series, series.id == monitor.progress.c.series_id
    )
    decided = select(func.count()).select_from(decisions.events)
    marks = select(func.count()).where(service.actions.c.verb == Verb.FALSE_ALARM.value)
    counts = (
        (changes.where(series.role == Role.COUNT.value, ~series.derived), decided, marks)
        if kind in DIGESTS
        else (
            changes.where(series.dataset.in_(sources.correlate(None)), ~series.derived),
            decided.where(events.episode.in_(own)),
            marks.where(service.actions.c.subject.in_(own)),
        )
    )
    return sum(int(connection.scalar(query) or 0) for query in counts)


def _is_outdated(connection: Connection, message: Message) -> bool:
    basis = connection.scalar(select(messages.c.basis).where(messages.c.id == message.id))
    return bool(basis != _basis(connection, message.id, message.kind))


def find(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Message]:
    """The messages that meet conditions on the `messages` table, the newest first."""
    columns = (messages.c[name] for name in Message.__dataclass_fields__)
    rows = connection.execute(select(*columns).where(*conditions).order_by(messages.c.number.desc()).limit(limit))
    return [replace(Message(*row), state=Approval(row.state)) for row in rows]


def get(connection: Connection, message_id: str) -> Message:
    if not (found := find(connection, messages.c.id == message_id)):
        raise ForenoteError(gettext("There is no such message."))
    return found[0]


def starting_with(connection: Connection, start: str) -> list[Message]:
    """By the start of their id. Of several, those that are held are the ones meant."""
    found = find(connection, messages.c.id.startswith(start, autoescape=True))
    return [message for message in found if message.state is Approval.HELD] or found


def held(connection: Connection) -> list[Message]:
    """Those that wait for approval, and still show the present state."""
    return [message for message in undecided(connection) if not _is_outdated(connection, message)]


def outdated(connection: Connection) -> list[Message]:
    """The held messages that do not. The notifier's next round withdraws them, and writes what is true then."""
    return [message for message in undecided(connection) if _is_outdated(connection, message)]


def undecided(connection: Connection) -> list[Message]:
    """Both of those."""
    return find(connection, messages.c.state == Approval.HELD.value)


def events_told(connection: Connection, message_ids: Iterable[str]) -> dict[str, dict[str, str]]:
    """By message and then by episode, the id of the event that it carried."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    query = select(told).where(bulk.among(connection, told.c.message_id, message_ids))
    for row in connection.execute(query.order_by(told.c.episode)):
        found[row.message_id][row.episode] = row.event_id
    return found


def about(connection: Connection, episode: str) -> list[Message]:
    return find(connection, messages.c.id.in_(select(told.c.message_id).where(told.c.episode == episode)))


def content(connection: Connection, message_id: str) -> Content:
    columns = (messages.c[name] for name in Content.__dataclass_fields__)
    return Content(*connection.execute(select(*columns).where(messages.c.id == message_id)).one())


def language_of(connection: Connection, message_id: str) -> str | None:
    """None for English."""
    found: str | None = (
        connection.execute(select(messages.c.data).where(messages.c.id == message_id)).scalar_one().get("language")
    )
    return found


def lock(connection: Connection) -> None:
    """One transaction at a time decides what is sent. SQLite has only one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))


def approve(connection: Connection, message_id: str, author: str, now: datetime) -> bool:
    """False if it had been approved already. A message that is out of date is refused."""
    return _decide(connection, message_id, Approval.RELEASED, author, "", now)


def decline(connection: Connection, message_id: str, author: str, reason: str, now: datetime) -> bool:
    """False if it had been declined already."""
    return _decide(connection, message_id, Approval.DECLINED, author, reason, now)


def _decide(connection: Connection, message_id: str, state: Approval, author: str, reason: str, now: datetime) -> bool:
    lock(connection)
    if (message := get(connection, message_id)).state is state:
        return False
    if message.state is not Approval.HELD:
        fates = {
            Approval.RELEASED: gettext("it has been approved by %(decided_by)s", decided_by=message.decided_by)
            if message.decided_by
            else gettext("it was sent"),
            Approval.DECLINED: gettext("it has been declined by %(decided_by)s", decided_by=message.decided_by),
            Approval.WITHDRAWN: gettext("it was out of date. What is still to be told is in a new message"),
        }
        raise ForenoteError(
            gettext("That message no longer waits for approval: %(fates)s.", fates=fates[message.state])
        )
    if state is Approval.RELEASED and _is_outdated(connection, message):
        raise ForenoteError(
            gettext(
                "That message is out of date: its figures or alerts have changed. The monitor's next round "
                "replaces it with one that shows the present state."
            )
        )
    verb = Verb.APPROVED if state is Approval.RELEASED else Verb.DECLINED
    actions.record(connection, verb, message_id, author, reason, now)
    _settle(connection, message_id, state, author, now)
    return True


def withdraw(connection: Connection, message_id: str, now: datetime) -> None:
    """For a held message. Nobody saw its chart or workbook, so they are not kept."""
    _settle(connection, message_id, Approval.WITHDRAWN, None, now)
    connection.execute(update(messages).where(messages.c.id == message_id).values(image=None, workbook=None))


def _settle(connection: Connection, message_id: str, state: Approval, author: str | None, now: datetime) -> None:
    decision = {"state": state.value, "decided_at": now, "decided_by": author}
    connection.execute(update(messages).where(messages.c.id == message_id).values(decision))
    progress = Progress.PENDING if state is Approval.RELEASED else Progress.DROPPED
    connection.execute(update(outbox).where(outbox.c.message_id == message_id).values(state=progress.value, due_at=now))


def notification_log(connection: Connection, episodes: Iterable[str]) -> dict[tuple[str, str], list[Notification]]:
    """By episode and recipient, oldest first. Messages that were withdrawn or given up told nobody.

    A held one counts, since it is withdrawn as soon as there is anything else to say of its episodes.
    """
    declined = messages.c.state == Approval.DECLINED.value
    query = (
        select(told.c.episode, outbox.c.recipient, told.c.event_id, messages.c.kind, messages.c.created_at, declined)
        .add_columns(messages.c.id)
        .join(messages, messages.c.id == told.c.message_id)
        .join(outbox, outbox.c.message_id == told.c.message_id)
        .where(declined | (outbox.c.state != Progress.DROPPED.value))
        .order_by(messages.c.number)
    )
    found = defaultdict(list)
    for row in connection.execute(query.where(bulk.among(connection, told.c.episode, episodes))):
        found[row.episode, row.recipient].append(Notification(*row[1:]))
    return found


def episodes_told(connection: Connection, recipient_ids: Collection[str]) -> set[str]:
    """All that these recipients were ever sent."""
    query = select(told.c.episode).join(outbox, outbox.c.message_id == told.c.message_id).distinct()
    return set(connection.scalars(query.where(outbox.c.recipient.in_(recipient_ids))))
