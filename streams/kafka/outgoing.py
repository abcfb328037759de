"""From the store to the episodes and rejected topics. Each is sent and then marked: at least once, and in order."""

from dataclasses import asdict

import orjson
from sqlalchemy import select, update

from forenote.store import dead_letters, episodes
from forenote.store.database import Store
from forenote.store.tables.decisions import events
from forenote.streams.kafka import encoding
from forenote.streams.kafka.cluster import Cluster, Record
from forenote.streams.kafka.messages import VERSION, RejectedMessage

_AT_ONCE = 500


def send_waiting(store: Store, cluster: Cluster) -> int:
    """Send some of what waits. Gives how many."""
    first = select(events.c.id).where(~events.c.published).order_by(events.c.series_id, events.c.number)
    with store.read() as connection:
        ids = connection.scalars(first.limit(_AT_ONCE)).all()
        new = episodes.find_events(connection, events.c.id.in_(ids)) if ids else []
        refused = dead_letters.unpublished(connection, _AT_ONCE)
    records = [Record(cluster.topics.episodes, encoding.episode(one), key=one.event.series.id.encode()) for one in new]
    for one in refused:
        values = asdict(one) | {"version": VERSION}
        notice = orjson.dumps({name: values[name] for name in RejectedMessage.model_fields})
        records.append(Record(cluster.topics.rejected, notice))
    if records:
        cluster.ensure_topics()  # Nothing else would bring back one of these two that was deleted.
        cluster.send(records)
        with store.write() as connection:
            connection.execute(update(events).where(events.c.id.in_(ids)).values(published=True))
            dead_letters.mark_published(connection, refused)
    return len(records)
