"""Which events are ready to be told, gathered into one story for each episode."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, or_, select, update

from forenote.core import periods
from forenote.core.records import Series
from forenote.core.verdicts import Event, Kind, standing
from forenote.store import bulk, episodes, releases, sources
from forenote.store.episodes import Recorded
from forenote.store.releases import Arrival
from forenote.store.tables.decisions import events
from forenote.store.tables.monitor import observations, series

LONGEST_HOLD = timedelta(minutes=5)
"""Nothing waits longer for a frame that does not come, or for a lull that does not come."""
LONGEST_FIRST_LOAD = timedelta(hours=6)
STALE_DAYS = 100
"""A series that ended this long before the rest of its source is history, whatever it showed last."""


@dataclass(frozen=True)
class Story:
    """An episode's events so far, of which the last few may be new."""

    history: Sequence[Recorded]
    new: Sequence[Event]
    inherited: bool = False
    """It came with the history of a source or series, so it is no news."""

    @property
    def episode(self) -> str:
        return self.history[0].event.episode

    @property
    def series(self) -> Series:
        return self.history[0].event.series

    @property
    def standing(self) -> list[Event]:
        return standing(one.event for one in self.history)

    @property
    def is_open(self) -> bool:
        kept = self.standing
        return bool(kept) and kept[-1].kind is not Kind.CLOSED

    def event(self, event_id: str) -> Event:
        return next(one.event for one in self.history if one.event.id == event_id)


@dataclass(frozen=True)
class Waiting:
    """One source's events that nobody has dealt with."""

    source: str
    releases: Mapping[str | None, datetime]
    """When each became known. An exclusion or new settings belong to no release."""
    arrivals: Mapping[str, Arrival]
    loaded_at: datetime | None

    @property
    def only_first_load(self) -> bool:
        return self.loaded_at is None or max(self.releases.values()) <= self.loaded_at


def waiting(connection: Connection) -> list[Waiting]:
    keys = (series.c.dataset, events.c.release_id)
    query = select(*keys, func.max(events.c.known_at)).join(series, series.c.id == events.c.series_id)
    by_source: dict[str, dict[str | None, datetime]] = defaultdict(dict)
    for source, release, known_at in connection.execute(query.where(events.c.notified == False).group_by(*keys)):  # noqa: E712
        by_source[source][release] = known_at
    states = sources.states(connection) if by_source else {}
    return [
        Waiting(
            source,
            known,
            releases.arrivals(connection, filter(None, known)),
            states[source].loaded_at if source in states else None,
        )
        for source, known in sorted(by_source.items())
    ]


def is_arriving(batch: Waiting, now: datetime) -> bool:
    """Some frames of a release are still on their way."""
    return any(not one.complete and now - one.last_at < LONGEST_HOLD for one in batch.arrivals.values())


def more_may_come(batch: Waiting, now: datetime, quiet: timedelta, polling: bool, last_loose: datetime | None) -> bool:
    """The same poll, or the same burst of loose figures or exclusions, may bring more for the same message."""
    first = min([one.last_at for one in batch.arrivals.values()] or batch.releases.values())
    if now - first >= (LONGEST_HOLD if batch.loaded_at else LONGEST_FIRST_LOAD):
        return False
    return polling or any(last and now - last < quiet for last in (last_loose, batch.releases.get(None)))


def take(connection: Connection, batch: Waiting) -> list[Story]:
    """The batch's stories. Its events are marked as dealt with, which holds only if the transaction commits."""
    query = select(events.c.id, events.c.episode).join(series, series.c.id == events.c.series_id)
    query = query.where(series.c.dataset == batch.source, events.c.notified == False)  # noqa: E712
    episode_of: dict[str, str] = {}
    for chunk in list(bulk.chunks(filter(None, batch.releases))) or [[]]:
        chosen = query.where(or_(events.c.release_id.in_(chunk), events.c.release_id.is_(None)))
        episode_of |= {row.id: row.episode for row in connection.execute(chosen)}
    for chunk in bulk.chunks(episode_of):
        connection.execute(update(events).where(events.c.id.in_(chunk)).values(notified=True))
    found = [
        (history, [one for one in history if one.event.id in episode_of])
        for history in histories(connection, episode_of.values())
    ]
    inherited, stale = _history_of(connection, batch, [new for _, new in found])
    return [
        Story(history, [one.event for one in new], new[0].event.episode in inherited)
        for history, new in found
        if new[0].event.episode not in stale
    ]


def histories(connection: Connection, episode_ids: Iterable[str]) -> list[list[Recorded]]:
    """Each episode's events that the notifier has taken, in order."""
    found = defaultdict(list)
    for chunk in bulk.chunks(episode_ids):
        for one in episodes.find_events(connection, events.c.episode.in_(chunk), events.c.notified):
            found[one.event.episode].append(one)
    return list(found.values())


def _history_of(
    connection: Connection, batch: Waiting, news: Collection[Sequence[Recorded]]
) -> tuple[set[str], set[str]]:
    """The episodes that came with a history, and those among them whose series ended long ago."""
    latest = releases.latest_periods(connection, (new[0].event.series.id for new in news))
    front = max(one.period for one in releases.reach(connection)[batch.source])
    inherited, stale = set(), set()
    for new in news:
        event, known_at = new[-1].event, new[-1].known_at
        last = latest[event.series.id]
        first_load = batch.loaded_at is None or known_at <= batch.loaded_at
        # A series that joins later brings a past too. What its very latest figure shows is news.
        if first_load or (event.period < last and known_at <= _first_known(connection, event.series)):
            inherited.add(event.episode)
            if front - periods.after(event.series.frequency, last) > STALE_DAYS:
                stale.add(event.episode)
    return inherited, stale


def _first_known(connection: Connection, one: Series) -> datetime:
    query = select(func.min(observations.c.known_at)).where(observations.c.series_id == one.id)
    first: datetime = connection.execute(query).scalar_one()
    return first
