"""Files that stack several reports of the same periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods
from forenote.core.periods import Days
from forenote.ingest.tables.date_columns import holds_periods
from forenote.ingest.tables.dates import Order
from forenote.ingest.tables.table import Column, Table, combine, first_of_each
from forenote.ingest.tables.timeline import read_days


@dataclass(frozen=True, eq=False)
class Reports:
    number: NDArray[np.int32]
    """Each entry's report, counted from the oldest."""
    day: Days | None
    """Each entry's report date, or NO_DAY. None if the reports have no dates."""
    published_at: tuple[datetime | None, ...]


def read_reports(table: Table, columns: Sequence[Column], order: Order | None) -> Reports:
    """Reports of one day keep the file's order and are stamped a second apart. Without columns, there is one."""
    size = len(table.rows)
    if not columns:
        return Reports(np.zeros(size, np.int32), None, (None,))
    key, count = combine((column.codes for column in columns), size)
    if not holds_periods(columns[0]):
        return Reports(key.astype(np.int32), None, (None,) * count)

    stamp = columns[0]
    day = read_days(stamp, order, table.name)[0][stamp.codes]
    first = first_of_each(key, count)
    # As text, stamps of one day sort by their time of day.
    ranked = sorted(range(count), key=lambda at: (day[first[at]], stamp.texts[stamp.codes[first[at]]]))
    stamps: list[datetime] = []
    for report_day in day[first[ranked]].tolist():
        midnight = datetime.combine(periods.to_date(max(report_day, 0)), time(), UTC)
        stamps.append(max(midnight, stamps[-1] + timedelta(seconds=1)) if stamps else midnight)
    return Reports(np.argsort(ranked)[key].astype(np.int32), day, tuple(stamps))
