"""Which events have gone out on the episodes topic."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from forenote.store import episodes
from forenote.store.episodes import Recorded
from forenote.store.tables.decisions import events


def unpublished(connection: Connection, limit: int) -> list[Recorded]:
    """By series, and then as they happened."""
    first = select(events.c.id).where(events.c.published == False).order_by(events.c.series_id, events.c.number)  # noqa: E712
    ids = connection.scalars(first.limit(limit)).all()
    return episodes.find_events(connection, events.c.id.in_(ids)) if ids else []


def mark_published(connection: Connection, ids: Sequence[str]) -> None:
    connection.execute(update(events).where(events.c.id.in_(ids)).values(published=True))
