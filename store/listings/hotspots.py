"""The stored sums that split a source's total by one label, such as origin or route."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection, Select, func, select

from forenote.core import countries
from forenote.core.records import Series
from forenote.core.verdicts import Direction
from forenote.store import bulk, current, releases, series
from forenote.store.tables import decisions, monitor
from forenote.store.tables.rollups import rollup_parts, rollups

_LINKS = rollup_parts.c


@dataclass(frozen=True)
class Breakdown:
    """A sum of all, and the ways to split it."""

    total: Series
    last: int
    labels: tuple[str, ...]
    """The label columns that its parts differ in, the one for origin first."""
    sums: dict[str, list[Series]]
    """By column. A label that only one series has needs no sum, and is not among them."""
    groups: list[Series]
    """The sums that the settings name, such as regions. They overlap the others."""


def totals(connection: Connection) -> list[Series]:
    """The sums of all in the watched sources. Those with the most parts come first."""
    query = select(_LINKS.total_id).join(rollups, rollups.c.series_id == _LINKS.total_id).where(rollups.c.is_grand)
    query = query.join(monitor.series, monitor.series.c.id == _LINKS.total_id).where(current.IS_WATCHED)
    ids = connection.scalars(query.group_by(_LINKS.total_id).order_by(func.count().desc(), _LINKS.total_id)).all()
    known = series.by_id(connection, ids)
    return [known[key] for key in ids]


def breakdown(connection: Connection, total: Series) -> Breakdown:
    one_part = _parts_of(rollups.c.series_id).order_by(_LINKS.part_id).limit(1).scalar_subquery()
    labelled = select(rollups.c.series_id, rollups.c.label_column, rollups.c.label, one_part.label("part")).where(
        rollups.c.dataset == total.dataset, rollups.c.label_column.is_not(None)
    )
    rows = connection.execute(labelled).all()
    probed = bulk.among(connection, _LINKS.part_id, (row.part for row in rows if row.part))
    inside = set(connection.scalars(_parts_of(total.id).where(probed)))
    two = connection.scalars(_parts_of(total.id).limit(2)).all()
    known = series.by_id(connection, [*two, *inside, *(row.series_id for row in rows if row.part in inside)])
    sums: dict[str, list[Series]] = {column: [] for column, _ in total.labels}
    groups: list[Series] = []
    for key, column, label, part in rows:
        if key in known and part in inside:
            (sums[column] if (column, label) in known[part].labels else groups).append(known[key])
    # Where a column has no sums, either all parts share its label or no two do.
    first, second = (dict(known[two[at]].labels) for at in (0, -1))
    origins = Counter(
        column
        for member in known.values()
        for column, label in member.labels
        if member.origin and countries.resolve(label) == member.origin
    )
    labels = [column for column in sums if sums[column] or first[column] != second[column]]
    last = releases.latest_periods(connection, [total.id])[total.id]
    return Breakdown(total, last, tuple(sorted(labels, key=lambda column: -origins[column])), sums, groups)


def split(connection: Connection, whole: Breakdown, column: str) -> list[Series]:
    """A series for each label of the column. Together they hold every part once."""
    sums = whole.sums[column]
    summed = select(_LINKS.part_id).where(bulk.among(connection, _LINKS.total_id, (subtotal.id for subtotal in sums)))
    alone = connection.scalars(_parts_of(whole.total.id).except_(summed)).all()
    return [*sums, *series.by_id(connection, alone).values()]


def open_rises(connection: Connection, source: str) -> Counter[str]:
    """By series id: how many rises are open in it, or for a sum in its parts."""
    own = (decisions.episodes.c.direction == Direction.UP.value, monitor.series.c.dataset == source)
    rising = current.of_open(decisions.episodes.c.series_id).where(*own, ~monitor.series.c.total)
    sums = rising.with_only_columns(_LINKS.total_id).join(rollup_parts, _LINKS.part_id == monitor.series.c.id)
    return Counter([*connection.scalars(rising), *connection.scalars(sums.where(_LINKS.is_part))])


def _parts_of(total_id: object) -> Select[str]:
    return select(_LINKS.part_id).where(_LINKS.total_id == total_id, _LINKS.is_part)
