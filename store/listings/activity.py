"""Messages and their delivery, silences, and who did what."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, false, func, select

from forenote.core import country_labels, phrases
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.store import bulk, messages, outbox, series, silences
from forenote.store.actions import texts
from forenote.store.outbox import Progress
from forenote.store.tables import decisions, monitor, service


@dataclass(frozen=True)
class MessageRow:
    id: str
    kind: str
    created_at: datetime
    state: str
    decided_by: str | None
    subject: str
    text: str
    channels: dict[str, str]
    """`held`, `pending`, `retrying`, `dropped` or `sent`. Of several recipients, the one furthest behind."""


@dataclass(frozen=True)
class SilenceRow:
    id: str
    covers: str
    author: str
    reason: str
    created_at: datetime
    until: datetime


@dataclass(frozen=True)
class ActionRow:
    at: datetime
    author: str
    action: str
    subject: str
    series_id: str | None
    about: str
    reason: str


def message_count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(service.messages)) or 0


def action_count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(service.actions)) or 0


def unnotified_count(connection: Connection) -> int:
    """Events that the notifier has yet to deal with."""
    return connection.scalar(select(func.count()).where(decisions.events.c.notified == false())) or 0


def failing_channels(connection: Connection) -> list[outbox.Delivery]:
    """One failed delivery of each."""
    return list({delivery.channel: delivery for delivery in outbox.pending(connection) if delivery.attempts}.values())


def waiting_since(connection: Connection) -> dict[str, datetime]:
    """By channel, since when its oldest pending delivery has been free to go."""
    table, written = service.outbox, service.messages
    since = func.min(func.coalesce(written.c.decided_at, written.c.created_at))
    query = select(table.c.channel, since).join(written, written.c.id == table.c.message_id)
    query = query.where(table.c.state == Progress.PENDING.value).group_by(table.c.channel)
    return {row[0]: row[1] for row in connection.execute(query)}


def recent_messages(connection: Connection, offset: int = 0, limit: int | None = None) -> list[MessageRow]:
    table = service.messages
    chosen = select(table.c.id).order_by(table.c.number.desc()).offset(offset).limit(limit)
    return with_delivery(connection, messages.find(connection, table.c.id.in_(chosen)))


def with_delivery(connection: Connection, found: Sequence[messages.Message]) -> list[MessageRow]:
    channels: dict[str, dict[str, str]] = defaultdict(dict)
    deliveries = outbox.find(
        connection, bulk.among(connection, service.outbox.c.message_id, (message.id for message in found))
    )
    for delivery in sorted(deliveries, key=lambda row: (row.state is not Progress.SENT, row.attempts)):
        retrying = delivery.state is Progress.PENDING and delivery.attempts
        channels[delivery.message_id][delivery.channel] = "retrying" if retrying else delivery.state
    return [
        MessageRow(
            message.id,
            message.kind,
            message.created_at,
            message.state,
            message.decided_by,
            message.subject,
            message.text,
            channels[message.id],
        )
        for message in found
    ]


def silences_in_force(connection: Connection, now: datetime) -> list[SilenceRow]:
    return [silence_row(connection, silence) for silence in silences.active(connection, now)]


def silence_row(connection: Connection, silence: silences.Silence) -> SilenceRow:
    return SilenceRow(
        silence.id,
        _covers(connection, silence.match),
        silence.author,
        silence.reason,
        silence.created_at,
        silence.until,
    )


def actions(
    connection: Connection, offset: int = 0, limit: int | None = None, subject: str | None = None
) -> list[ActionRow]:
    """The latest first."""
    table, episodes, named = service.actions, decisions.episodes, monitor.series
    query = (
        select(table, named.c.id.label("series_id"), service.silences.c.match)
        .add_columns(service.messages.c.subject.label("heading"))
        .select_from(table)
        .outerjoin(episodes, episodes.c.id == table.c.subject)
        .outerjoin(named, named.c.id == func.coalesce(episodes.c.series_id, table.c.subject))
        .outerjoin(service.messages, service.messages.c.id == table.c.subject)
        .outerjoin(service.silences, service.silences.c.id == table.c.subject)
        .order_by(table.c.at.desc(), table.c.id)
    )
    query = query.where(table.c.subject == subject) if subject else query
    rows, found = [], connection.execute(query.offset(offset).limit(limit)).all()
    known = series.by_id(connection, {row.series_id for row in found if row.series_id})
    for row in found:
        detail, reason = texts(row)
        title = row.series_id and _named(known[row.series_id])
        about = title or row.heading or (detail if row.match is None else _covers(connection, Match.of(row.match)))
        about = phrases.about(about, detail) if row.series_id == row.subject and detail else about
        rows.append(ActionRow(row.at, row.author, row.verb, row.subject, row.series_id, about, reason))
    return rows


def _covers(connection: Connection, match: Match) -> str:
    """A match in words, with series by their titles."""
    if set(match.root) != {"series"}:
        return str(match)
    found = series.by_id(connection, match.root["series"]).values()
    return phrases.either(map(_named, found)) or str(match)


def _named(known: Series) -> str:
    return phrases.join(" ", [country_labels.titled(known), f"({known.dataset})"])
