"""Reading sums without all their parts, of which a large source has tens of thousands."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection, or_, select

from forenote.core.records import Series
from forenote.core.rollups import Rollup
from forenote.store import bulk, series
from forenote.store.tables import monitor
from forenote.store.tables.rollups import rollup_parts, rollups

_LINKS = rollup_parts.c


def every(connection: Connection) -> list[Series]:
    """The derived sums, and the publishers' totals."""
    return series.find(connection, monitor.series.c.total)


def part_ids(connection: Connection, totals: Iterable[Series]) -> set[str]:
    chosen = bulk.among(connection, _LINKS.total_id, (one.id for one in totals))
    return set(connection.scalars(select(_LINKS.part_id).where(chosen, _LINKS.is_part)))


def with_part_called(connection: Connection, words: Iterable[str]) -> set[str]:
    """The ids of the sums that have a part with any of these words in its title."""
    called = select(monitor.series.c.id).where(or_(*(monitor.series.c.title.icontains(word) for word in words)))
    return set(connection.scalars(select(_LINKS.total_id).where(_LINKS.part_id.in_(called), _LINKS.is_part)))


def among(connection: Connection, given: Iterable[Series]) -> list[Rollup]:
    """The sums among these series, each with those of its parts that are among them too, and without addends."""
    known, parts = {one.id: one for one in given}, defaultdict(list)
    finest = bulk.among(connection, _LINKS.part_id, known)
    for rows in bulk.rows(connection, select(_LINKS.part_id, _LINKS.total_id).where(finest, _LINKS.is_part)):
        for part, total in rows:
            parts[total].append(part)
    heads = select(rollups).where(bulk.among(connection, rollups.c.series_id, known)).order_by(rollups.c.series_id)
    return [
        Rollup(
            known[row.series_id],
            tuple(known[key] for key in sorted(parts[row.series_id])),
            (),
            None if row.label_column is None else (row.label_column, row.label),
            row.is_grand,
        )
        for row in connection.execute(heads)
    ]
