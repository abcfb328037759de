"""Messages as they were worded, their approval, and who was told of which episode."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from forenote.core.errors import ForenoteError
from forenote.core.verdicts import Event
from forenote.store import actions, bulk
from forenote.store.actions import Verb
from forenote.store.outbox import Progress
from forenote.store.tables.service import messages, outbox, told

_LOCK = 0x466F7266


class Approval(StrEnum):
    HELD = "held"
    RELEASED = "released"
    DECLINED = "declined"
    WITHDRAWN = "withdrawn"
    """All its alerts were retracted while it was held."""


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
class Telling:
    """A channel got, or is about to get, an event."""

    channel: str
    event_id: str
    message_id: str
    kind: str
    at: datetime


def add(
    connection: Connection,
    content: Content,
    targets: Mapping[str, str],
    events: Iterable[Event],
    held: bool,
    now: datetime,
) -> str:
    """Queue a message for targets, each given with its channel. Only one transaction at a time may do this."""
    key, number = uuid4().hex[:16], (connection.scalar(select(func.max(messages.c.number))) or 0) + 1
    state, progress = (Approval.HELD, Progress.HELD) if held else (Approval.RELEASED, Progress.PENDING)
    row = {"id": key, "number": number, "created_at": now, "state": state.value}
    connection.execute(insert(messages), row | asdict(content))
    for target, channel in targets.items():
        delivery = {"message_id": key, "target": target, "channel": channel, "state": progress.value}
        connection.execute(insert(outbox), delivery | {"attempts": 0, "due_at": now})
    latest = {event.episode: event.id for event in events}
    bulk.insert(connection, told, [(episode, key, event_id) for episode, event_id in latest.items()])
    return key


def find(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Message]:
    """The messages that meet conditions on the `messages` table, the newest first."""
    columns = (messages.c[name] for name in Message.__dataclass_fields__)
    rows = connection.execute(select(*columns).where(*conditions).order_by(messages.c.number.desc()).limit(limit))
    return [replace(Message(*row), state=Approval(row.state)) for row in rows]


def held(connection: Connection) -> list[Message]:
    """Those that wait for approval."""
    return find(connection, messages.c.state == Approval.HELD.value)


def about(connection: Connection, episode: str) -> list[Message]:
    return find(connection, messages.c.id.in_(select(told.c.message_id).where(told.c.episode == episode)))


def content(connection: Connection, message_id: str) -> Content:
    columns = (messages.c[name] for name in Content.__dataclass_fields__)
    return Content(*connection.execute(select(*columns).where(messages.c.id == message_id)).one())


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
    if not (found := find(connection, messages.c.id == message_id)):
        raise ForenoteError("There is no such message.")
    if (message := found[0]).state is state:
        return False
    if message.state is not Approval.HELD:
        fates = {
            Approval.RELEASED: f"it has been approved by {message.decided_by}" if message.decided_by else "it was sent",
            Approval.DECLINED: f"it has been declined by {message.decided_by}",
            Approval.WITHDRAWN: "it was out of date. What is still to be told is in a new message",
        }
        raise ForenoteError(f"That message no longer waits for approval: {fates[message.state]}.")
    verb = Verb.APPROVED if state is Approval.RELEASED else Verb.DECLINED
    actions.record(connection, verb, message_id, author, reason, now)
    settle(connection, message_id, state, author, now)
    return True


def settle(connection: Connection, message_id: str, state: Approval, author: str | None, now: datetime) -> None:
    waiting = update(messages).where(messages.c.id == message_id, messages.c.state == Approval.HELD.value)
    if not connection.execute(waiting.values(state=state.value, decided_at=now, decided_by=author)).rowcount:
        raise ForenoteError("That message is not waiting for approval. It may have been decided or withdrawn.")
    progress = Progress.PENDING if state is Approval.RELEASED else Progress.DROPPED
    connection.execute(update(outbox).where(outbox.c.message_id == message_id).values(state=progress.value, due_at=now))


def tellings(connection: Connection, episodes: Iterable[str]) -> dict[str, list[Telling]]:
    """By episode, oldest first. Messages that were declined, withdrawn or given up told nobody."""
    query = (
        select(told.c.episode, outbox.c.channel, told.c.event_id, messages.c.id, messages.c.kind, messages.c.created_at)
        .add_columns(messages.c.number)
        .join(messages, messages.c.id == told.c.message_id)
        .join(outbox, outbox.c.message_id == told.c.message_id)
        .where(outbox.c.state != Progress.DROPPED.value)
        .distinct()
        .order_by(messages.c.number)
    )
    found = defaultdict(list)
    for chunk in bulk.chunks(episodes):
        for episode, *telling, _ in connection.execute(query.where(told.c.episode.in_(chunk))):
            found[episode].append(Telling(*telling))
    return found
