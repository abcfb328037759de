"""Which spans of periods are worth reading, of a source that is too large to read whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import Connection, func, select

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.store import bulk, releases
from forenote.store.tables.monitor import series as stored
from forenote.store.tables.monitor import verdicts as table
from forenote.store.tables.rollups import rollup_parts
from forenote.store.verdicts import Span


def latest(connection: Connection, chosen: Iterable[Series], counts: Mapping[Frequency, int]) -> Iterator[Span]:
    """So many periods of each series, up to its own last one."""
    known, alike = {series.id: series for series in chosen}, defaultdict(list)
    for key, period in releases.latest_periods(connection, known).items():
        alike[known[key].frequency, period].append(known[key])
    for (frequency, period), members in alike.items():
        yield members, periods.after(frequency, period, 1 - counts[frequency]), period


def drops(connection: Connection, sums: Span, window: int, left: float, least: float) -> dict[str, float]:
    """By the id of each sum, a bound on what its parts can have lost in the span, in sums of `window` periods.

    A part counts if it may have lost `least`, and if its last window has at most the share `left` of an earlier one.
    """
    (totals, first, last), links = sums, rollup_parts.c
    chosen = (bulk.among(connection, links.total_id, (series.id for series in totals)), links.is_part)
    is_last = table.c.period > periods.after(totals[0].frequency, last, -window)
    highest, ending = func.max(table.c.value) * window, func.sum(table.c.value).filter(is_last)
    unfinished = func.count().filter(is_last, table.c.status == int(Status.PARTIAL)) > 0
    loss = highest - func.min(table.c.value)
    parts = select(stored.c.id, loss.label("loss")).where(stored.c.id.in_(select(links.part_id).where(*chosen)))
    parts = parts.where(table.c.series_number == stored.c.number, table.c.period.between(first, last))
    parts = parts.group_by(stored.c.id)
    parts = parts.having(loss >= least, unfinished | (func.coalesce(ending, 0) <= left * highest))
    losses, found = {row.id: row.loss for row in connection.execute(parts)}, defaultdict[str, float](float)
    query = select(links.total_id, links.part_id).where(bulk.among(connection, links.part_id, losses), links.is_part)
    for total, part in connection.execute(query):
        found[total] += losses[part]
    return found
