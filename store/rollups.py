"""Which stored series are sums, of what, and which releases they do not hold yet."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, update

from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.core.rollups import Rollup
from forenote.store import bulk, lives, series
from forenote.store.tables import monitor
from forenote.store.tables.decisions import episodes, events
from forenote.store.tables.rollups import rollup_parts, rollup_plans, rollup_settings, rollups, unsummed
from forenote.store.tables.service import told

_SETTINGS = "rollups"


class Outline(NamedTuple):
    """A roll-up by its ids."""

    parts: set[str]
    addends: set[str]
    is_grand: bool
    label: tuple[str, str] | None

    @classmethod
    def of(cls, rollup: Rollup) -> "Outline":
        return cls(
            {part.id for part in rollup.parts}, {part.id for part in rollup.addends}, rollup.is_grand, rollup.label
        )


class LockedPlan(NamedTuple):
    """A row of `rollup_plans`. Until its transaction ends, no other can change the dataset's sums."""

    dataset: str
    settings: str
    version: str


class Unsummed(NamedTuple):
    """A row of the `unsummed` table."""

    release_id: str
    position: int
    dataset: str
    known_at: datetime
    periods: list[int]
    new_series: list[str]
    redescribed: bool


def of_dataset(connection: Connection, dataset: str) -> list[Rollup]:
    return list(find(connection, _ids(connection, dataset)).values())


def grand_totals(connection: Connection) -> list[Series]:
    """The sum of all for each source, indicator and measure that has one, whether derived or the publisher's."""
    grand = connection.scalars(select(rollups.c.series_id).where(rollups.c.is_grand))
    found = series.by_id(connection, set(grand) - lives.retired(connection))
    return sorted(found.values(), key=lambda total: (total.dataset, total.indicator, total.title))


def find(
    connection: Connection, total_ids: Iterable[str], known: Mapping[str, Series] | None = None
) -> dict[str, Rollup]:
    """Those of the series that are sums, each with its parts. `known` spares reading them, and limits them."""
    ids, link, links = list(total_ids), rollup_parts.c, defaultdict(list)
    heads = connection.execute(select(rollups).where(bulk.among(connection, rollups.c.series_id, ids))).all()
    wanted = bulk.among(connection, *((link.total_id, ids) if known is None else (link.part_id, known)))
    for row in chain.from_iterable(bulk.rows(connection, select(rollup_parts).where(wanted))):
        links[row[0]].append(row[1:])
    if known is None:
        known = series.by_id(connection, {*links, *(linked[0] for own in links.values() for linked in own)})
    found = {}
    for head in sorted(heads):
        if head.series_id in known:  # A sum is stored with its first figure.
            own = sorted(linked for linked in links[head.series_id] if linked[0] in known)
            parts = tuple(known[key] for key, is_part, _ in own if is_part)
            addends = tuple(known[key] for key, _, is_addend in own if is_addend)
            label = None if head.label_column is None else (head.label_column, head.label)
            found[head.series_id] = Rollup(known[head.series_id], parts, addends, label, head.is_grand)
    return found


def among(connection: Connection, given: Iterable[Series]) -> list[Rollup]:
    """The sums among these series, each with those of its parts that are among them too."""
    known = {member.id: member for member in given}
    return list(find(connection, known, known).values())


def every_total(connection: Connection) -> list[Series]:
    """The derived sums and the publishers' totals, without their parts, of which there may be tens of thousands."""
    return series.find(connection, monitor.series.c.total, ~lives.IS_RETIRED)


def part_ids(connection: Connection, totals: Iterable[Series]) -> set[str]:
    chosen = bulk.among(connection, rollup_parts.c.total_id, (total.id for total in totals))
    return set(connection.scalars(select(rollup_parts.c.part_id).where(chosen, rollup_parts.c.is_part)))


def with_part_called(connection: Connection, words: Iterable[str]) -> set[str]:
    """The ids of the sums that have a part with any of these words in its title."""
    called = select(monitor.series.c.id).where(or_(*(monitor.series.c.title.icontains(word) for word in words)))
    return set(
        connection.scalars(
            select(rollup_parts.c.total_id).where(rollup_parts.c.part_id.in_(called), rollup_parts.c.is_part)
        )
    )


def totals_of(connection: Connection, part_ids: Iterable[str]) -> dict[str, list[str]]:
    """For each series, the ids of the sums that it goes into."""
    found = defaultdict(list)
    query = select(rollup_parts.c.part_id, rollup_parts.c.total_id).order_by(rollup_parts.c.total_id)
    for part_id, total_id in connection.execute(query.where(bulk.among(connection, rollup_parts.c.part_id, part_ids))):
        found[part_id].append(total_id)
    return dict(found)


def save(connection: Connection, new: Sequence[Rollup], gone: Iterable[str] = ()) -> None:
    """Write these in place of what was stored for their series, and forget those that are `gone`."""
    ids = [*gone, *(total.series.id for total in new)]
    connection.execute(delete(rollups).where(bulk.among(connection, rollups.c.series_id, ids)))
    connection.execute(delete(rollup_parts).where(bulk.among(connection, rollup_parts.c.total_id, ids)))
    heads = [(total.series.id, total.series.dataset, total.is_grand, *(total.label or (None, None))) for total in new]
    links = []
    for rollup in new:
        parts, addends = {part.id for part in rollup.parts}, {part.id for part in rollup.addends}
        links += [(rollup.series.id, key, key in parts, key in addends) for key in parts | addends]
    bulk.insert(connection, rollups, heads)
    bulk.insert(connection, rollup_parts, sorted(links))


def _ids(connection: Connection, dataset: str) -> Sequence[str]:
    return connection.scalars(select(rollups.c.series_id).where(rollups.c.dataset == dataset)).all()


def stored_plan(connection: Connection, dataset: str) -> dict[str, Outline]:
    """Unlike `of_dataset`, it also has the sums that have no figure yet."""
    own = rollups.c.dataset == dataset
    parts, addends = defaultdict(set), defaultdict(set)
    links = select(rollup_parts).join(rollups, rollups.c.series_id == rollup_parts.c.total_id).where(own)
    for total_id, part_id, is_part, is_addend in connection.execute(links).all():
        if is_part:
            parts[total_id].add(part_id)
        if is_addend:
            addends[total_id].add(part_id)
    return {
        key: Outline(parts[key], addends[key], is_grand, None if column is None else (column, label))
        for key, _, is_grand, column, label in connection.execute(select(rollups).where(own))
    }


def settings(connection: Connection) -> str:
    """The `[rollups]` table in force, as JSON. A store that no service or worker has run on gets no sums."""
    query = select(rollup_settings.c.settings).where(rollup_settings.c.name == _SETTINGS)
    return connection.scalar(query) or '{"enabled":false}'


def save_settings(connection: Connection, text: str) -> None:
    bulk.upsert(connection, rollup_settings, [(_SETTINGS, text)])


def unplanned(connection: Connection) -> list[str]:
    """The datasets of counts whose sums were never planned, or were under other settings."""
    planned = select(rollup_plans.c.dataset).where(rollup_plans.c.settings == settings(connection))
    table = monitor.series.c
    query = select(table.dataset).where(table.role == Role.COUNT.value, table.dataset.not_in(planned))
    return sorted(connection.scalars(query.distinct()))


def lock_plan(connection: Connection, dataset: str) -> LockedPlan:
    """Its settings and version are empty at first."""
    query = select(rollup_plans).where(rollup_plans.c.dataset == dataset).with_for_update()
    if (row := connection.execute(query).first()) is None:
        bulk.insert_absent(connection, rollup_plans, {"dataset": dataset, "settings": "", "version": ""})
        row = connection.execute(query).one()
    return LockedPlan(*row)


def lock_free_plan(connection: Connection, dataset: str) -> LockedPlan | None:
    """None if another transaction has it, or if there is none yet."""
    query = select(rollup_plans).where(rollup_plans.c.dataset == dataset).with_for_update(skip_locked=True)
    return LockedPlan(*row) if (row := connection.execute(query).first()) else None


def save_plan(connection: Connection, dataset: str, settings: str, version: str) -> None:
    bulk.upsert(connection, rollup_plans, [(dataset, settings, version)])


def plan_anew(connection: Connection, dataset: str, part_ids: Collection[str]) -> None:
    """With its next change. The sums of these parts then seem to have gained them, and are added up from the start."""
    connection.execute(delete(rollup_parts).where(bulk.among(connection, rollup_parts.c.part_id, part_ids)))
    connection.execute(update(rollup_plans).where(rollup_plans.c.dataset == dataset).values(settings="", version=""))


def add_unsummed(connection: Connection, new: Sequence[Unsummed]) -> None:
    if new:
        connection.execute(insert(unsummed), [change._asdict() for change in new])


def unsummed_releases(connection: Connection) -> dict[str, list[tuple[str, datetime]]]:
    """By dataset, the releases that its sums do not hold yet and when they became known, the earliest first."""
    keys = (unsummed.c.dataset, unsummed.c.known_at, unsummed.c.release_id)
    found = defaultdict(list)
    for dataset, known_at, release_id in connection.execute(select(*keys).distinct().order_by(*keys)):
        found[dataset].append((release_id, known_at))
    return dict(found)


def is_arriving(connection: Connection, dataset: str, since: datetime) -> bool:
    """A release has had a frame stored since then, and is not whole yet with its sums."""
    frames = monitor.frames.c
    begun = select(unsummed.c.release_id).join(monitor.frames, frames.release_id == unsummed.c.release_id)
    recent = begun.where(unsummed.c.dataset == dataset, frames.frames > 0, frames.stored_at > since)
    return connection.scalar(recent.limit(1)) is not None


def peek_unsummed(connection: Connection, dataset: str, release_ids: Collection[str]) -> list[Unsummed]:
    query = select(unsummed).where(unsummed.c.dataset == dataset, unsummed.c.release_id.in_(release_ids))
    return [Unsummed._make(row) for row in connection.execute(query)]


def take_unsummed(connection: Connection, dataset: str, release_ids: Iterable[str]) -> list[Unsummed]:
    """They are gone once the transaction commits."""
    statement = delete(unsummed).where(unsummed.c.dataset == dataset).returning(*unsummed.columns)
    taken = connection.execute(statement.where(bulk.among(connection, unsummed.c.release_id, release_ids)))
    return list(map(Unsummed._make, taken))


def summable_series(connection: Connection, dataset: str) -> list[Series]:
    """Its series, less those without a figure and those that came with a release which is yet to be summed."""
    stored = series.of_dataset(connection, dataset)  # First, so that each of them is sure to show below.
    waiting = connection.scalars(select(unsummed.c.new_series).where(unsummed.c.dataset == dataset))
    later = {key for keys in waiting for key in keys}
    progress = monitor.progress.c
    empty = set(connection.scalars(select(progress.series_id).where(progress.period == series.NO_FIGURE)))
    return [member for member in stored if member.id not in later and (member.derived or member.id not in empty)]


def summable_figures(dataset: str, known_at: datetime | None) -> ColumnElement[bool]:
    """For `figures.as_of`: leaves out releases after `known_at` that are yet to be summed, and may be incomplete."""
    waiting = select(unsummed.c.known_at).where(unsummed.c.dataset == dataset)
    later = waiting if known_at is None else waiting.where(unsummed.c.known_at > known_at)
    return monitor.observations.c.known_at.not_in(later)


def versions(connection: Connection, ids: Iterable[str]) -> dict[str, int]:
    """Each series gets another with every change."""
    progress = monitor.progress.c
    query = select(progress.series_id, progress.version).where(bulk.among(connection, progress.series_id, ids))
    return dict(chain.from_iterable(bulk.rows(connection, query)))


def last_period(connection: Connection, dataset: str, frequency: Frequency) -> int:
    """No figure of the dataset lies beyond it."""
    own = (monitor.spans.c.dataset == dataset, monitor.spans.c.frequency == frequency.value)
    return connection.scalar(select(func.max(monitor.spans.c.last_period)).where(*own)) or 0


def told_since(connection: Connection, ids: Collection[str]) -> dict[str, int | None]:
    """Those of the series that a message has spoken of, each with the first period of its open episodes, if any."""
    own = bulk.among(connection, episodes.c.series_id, ids)
    spoken_of = select(episodes.c.series_id).where(own, episodes.c.id.in_(select(told.c.episode)))
    since = func.min(episodes.c.since).filter(episodes.c.state == "open")
    query = select(episodes.c.series_id, since).where(episodes.c.series_id.in_(spoken_of))
    return {key: period for key, period in connection.execute(query.group_by(episodes.c.series_id))}  # noqa: C416


def mark_notified(connection: Connection, ids: Collection[str]) -> None:
    """Nobody is to be told of the events that these series have had so far."""
    connection.execute(update(events).where(bulk.among(connection, events.c.series_id, ids)).values(notified=True))
