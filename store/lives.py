"""Where series begin and end, as the scopes of the accepted releases say."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, delete, select

from forenote.core.records import Series
from forenote.store import bulk
from forenote.store import series as stored_series
from forenote.store.tables.monitor import progress, series
from forenote.store.tables.releases import lives
from forenote.store.tables.rollups import rollup_parts

_RETIRED = select(lives.c.series_id).join(progress, progress.c.series_id == lives.c.series_id)
_RETIRED = _RETIRED.where(progress.c.period < lives.c.retired_from).correlate(None)

IS_RETIRED: ColumnElement[bool] = series.c.id.in_(_RETIRED)
"""About a row of `series`: its source no longer carries it. A later figure brings it back."""


def save(connection: Connection, source: str, ends: dict[str, int], begins: Mapping[str, tuple[int, float]]) -> None:
    """In place of all that is stored for the source. A sum of nothing but series that end ends with them."""
    ends = ends | {key: min(map(ends.__getitem__, own)) for key, own in _sums_of_only(connection, ends).items()}
    rows = {(key, source, ends.get(key), *begins.get(key, (None, None))) for key in {*ends, *begins}}
    own = lives.c.source == source
    if rows != {tuple(row) for row in connection.execute(select(lives).where(own))}:
        connection.execute(delete(lives).where(own))
        bulk.insert(connection, lives, list(rows))


def retired(connection: Connection) -> set[str]:
    return set(connection.scalars(_RETIRED))


def carried(connection: Connection, source: str) -> list[Series]:
    """Its series and sums that are not retired."""
    return stored_series.find(connection, series.c.dataset == source, ~IS_RETIRED)


def beginnings(connection: Connection, source: str) -> dict[str, tuple[int, float]]:
    """As `Scope.begins`."""
    query = select(lives.c.series_id, lives.c.begins, lives.c.lacking).where(lives.c.source == source)
    return {key: (first, lacking) for key, first, lacking in connection.execute(query) if first is not None}


def no_new_flows(connection: Connection, source: str) -> set[str]:
    """The series and sums that are new only as records."""
    begun = beginnings(connection, source)
    return {*begun, *_sums_of_only(connection, begun)}


def _sums_of_only(connection: Connection, ids: Collection[str]) -> Mapping[str, list[str]]:
    """The derived sums that hold nothing but some of these series, each with those."""
    link, addends = rollup_parts.c, defaultdict(list)
    totals = select(link.total_id).where(bulk.among(connection, link.part_id, ids)).correlate(None)
    query = select(link.total_id, link.part_id).where(link.total_id.in_(totals), link.is_addend)
    for total, part in connection.execute(query) if ids else ():
        addends[total].append(part)
    return {total: own for total, own in addends.items() if all(part in ids for part in own)}
