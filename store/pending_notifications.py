"""What the notifier has yet to deal with: new events, and episodes that it put off."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, func, select, update

from forenote.store import bulk, current, episodes, releases, sources
from forenote.store.episodes import Episode, Recorded, Standing
from forenote.store.messages import UNWATCHED
from forenote.store.releases import Arrival
from forenote.store.tables import decisions
from forenote.store.tables.decisions import events
from forenote.store.tables.monitor import series
from forenote.store.tables.service import deferred, told

_IS_NEW = events.c.notified == False  # noqa: E712  (SQLite uses the index only for a comparison.)


@dataclass(frozen=True)
class Backlog:
    """One source's new events."""

    source: str
    releases: Mapping[str | None, datetime]
    """When each became known. An exclusion or new settings belong to no release."""
    arrivals: Mapping[str, Arrival]
    loaded_at: datetime | None

    def is_first_load(self, known_at: datetime) -> bool:
        return self.loaded_at is None or known_at <= self.loaded_at


def backlogs(connection: Connection) -> list[Backlog]:
    keys = (series.c.dataset, events.c.release_id)
    query = select(*keys, func.max(events.c.known_at)).join(series, series.c.id == events.c.series_id)
    by_source: dict[str, dict[str | None, datetime]] = defaultdict(dict)
    for source, release, known_at in connection.execute(query.where(_IS_NEW).group_by(*keys)):
        by_source[source][release] = known_at
    loaded = {name: state.loaded_at for name, state in sources.states(connection).items()} if by_source else {}
    return [
        Backlog(source, known, releases.arrivals(connection, filter(None, known)), loaded.get(source))
        for source, known in sorted(by_source.items())
    ]


def take(connection: Connection, backlog: Backlog) -> dict[str, str]:
    """Each of its events' episode, by the event's id. They count as dealt with once the transaction commits."""
    query = select(events.c.id, events.c.episode).join(series, series.c.id == events.c.series_id)
    arrived = bulk.among(connection, events.c.release_id, filter(None, backlog.releases))
    query = query.where(series.c.dataset == backlog.source, _IS_NEW, arrived | events.c.release_id.is_(None))
    taken = {row.id: row.episode for row in connection.execute(query)}
    connection.execute(update(events).where(bulk.among(connection, events.c.id, taken)).values(notified=True))
    return taken


def ended_between(connection: Connection, start: datetime, end: datetime) -> list[Episode]:
    """The episodes that are over, and whose last event came after `start` and by `end`."""
    table = decisions.episodes.c
    return episodes.find(
        connection, table.state != Standing.OPEN.value, table.changed_at > start, table.changed_at <= end
    )


def histories(connection: Connection, episode_ids: Iterable[str]) -> dict[str, list[Recorded]]:
    """Each episode's events that the notifier has taken, in order."""
    found = defaultdict(list)
    taken = episodes.find_events(connection, bulk.among(connection, events.c.episode, episode_ids), events.c.notified)
    for recorded in taken:
        found[recorded.event.episode].append(recorded)
    return dict(found)


def put_off(connection: Connection) -> set[str]:
    return set(connection.scalars(select(deferred.c.episode)))


def defer(connection: Connection, episode_ids: Iterable[str]) -> None:
    bulk.insert(connection, deferred, [(key,) for key in sorted(set(episode_ids) - put_off(connection))])


def defer_unwatched(connection: Connection) -> None:
    """The open episodes that are not watched, or were once said not to be."""
    said = select(told.c.episode).where(told.c.event_id.endswith(UNWATCHED))
    again = current.of_open(decisions.episodes.c.id).where(decisions.episodes.c.id.in_(said))
    defer(connection, {*current.unwatched(connection), *connection.scalars(again)})


def settle(connection: Connection, episode_ids: Iterable[str]) -> None:
    connection.execute(delete(deferred).where(bulk.among(connection, deferred.c.episode, episode_ids)))
