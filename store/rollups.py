"""Which stored series are sums, and of what."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, select

from forenote.core.records import Series
from forenote.core.rollups import Rollup
from forenote.store import bulk, series
from forenote.store.tables.rollups import rollup_parts, rollups


def of_dataset(connection: Connection, dataset: str) -> list[Rollup]:
    return list(find(connection, _ids(connection, dataset)).values())


def grand_totals(connection: Connection) -> list[Series]:
    """The sum of all for each source, indicator and measure that has one, whether derived or the publisher's."""
    found = series.by_id(connection, connection.scalars(select(rollups.c.series_id).where(rollups.c.is_grand)))
    return sorted(found.values(), key=lambda one: (one.dataset, one.indicator, one.title))


def find(connection: Connection, total_ids: Iterable[str]) -> dict[str, Rollup]:
    """Those of the series that are sums, each with its parts."""
    heads: list[Row[*tuple[Any, ...]]] = []
    links = defaultdict(list)
    for chunk in bulk.chunks(total_ids):
        heads += connection.execute(select(rollups).where(rollups.c.series_id.in_(chunk))).all()
        for total_id, *link in connection.execute(select(rollup_parts).where(rollup_parts.c.total_id.in_(chunk))).all():
            links[total_id].append(link)
    known = series.by_id(connection, {*links, *(link[0] for own in links.values() for link in own)})
    found = {}
    for head in heads:
        if head.series_id in known:  # A sum is stored with its first figure.
            own = sorted(links[head.series_id])
            parts = tuple(known[key] for key, is_part, _ in own if is_part)
            addends = tuple(known[key] for key, _, is_addend in own if is_addend)
            label = None if head.label_column is None else (head.label_column, head.label)
            found[head.series_id] = Rollup(known[head.series_id], parts, addends, label, head.is_grand)
    return found


def totals_of(connection: Connection, part_ids: Iterable[str]) -> dict[str, list[str]]:
    """For each series, the ids of the sums that it goes into."""
    found = defaultdict(list)
    query = select(rollup_parts.c.part_id, rollup_parts.c.total_id).order_by(rollup_parts.c.total_id)
    for chunk in bulk.chunks(part_ids):
        for part_id, total_id in connection.execute(query.where(rollup_parts.c.part_id.in_(chunk))):
            found[part_id].append(total_id)
    return dict(found)


def save(connection: Connection, new: Sequence[Rollup], gone: Iterable[str] = ()) -> None:
    """Write these in place of what was stored for their series, and forget those that are `gone`."""
    for chunk in bulk.chunks([*gone, *(one.series.id for one in new)]):
        connection.execute(delete(rollups).where(rollups.c.series_id.in_(chunk)))
        connection.execute(delete(rollup_parts).where(rollup_parts.c.total_id.in_(chunk)))
    heads = [(one.series.id, one.series.dataset, one.is_grand, *(one.label or (None, None))) for one in new]
    links = []
    for one in new:
        parts, addends = {part.id for part in one.parts}, {part.id for part in one.addends}
        links += [(one.series.id, key, key in parts, key in addends) for key in parts | addends]
    bulk.insert(connection, rollups, heads)
    bulk.insert(connection, rollup_parts, sorted(links))


def _ids(connection: Connection, dataset: str) -> Sequence[str]:
    return connection.scalars(select(rollups.c.series_id).where(rollups.c.dataset == dataset)).all()
