"""Whether 03/04/2024 is in March or April, as far as the other dates of its column tell."""

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools
from forenote.ingest.tables.counts import quoted
from forenote.ingest.tables.dates import NO_DAY, Order
from forenote.ingest.tables.spacing import spacing
from forenote.ingest.tables.table import Column


def choose_order(readings: dict[Order, Days], column: Column, unordered: Bools, name: str) -> Order:
    """The order under which the dates exist. Among several, only one that makes a long, regular calendar."""
    texts = [column.texts[at] for at in np.flatnonzero(unordered).tolist()]
    if not any("-" in text for text in texts):
        del readings["ymd"]
    failures = {order: int((days == NO_DAY).sum()) for order, days in readings.items()}
    best = [order for order in readings if failures[order] == min(failures.values())]
    chosen = readings[best[0]]
    if len(best) == 1:
        # A spreadsheet that swaps day and month where it can leaves dates of both kinds.
        contrary = np.any([(days != NO_DAY) & (chosen == NO_DAY) for days in readings.values()], axis=0)
        if contrary.sum() > len(texts) // 20:
            raise InputError(
                f'{name}: "{column.name}" mixes dates that put the day first with dates that put the month first, '
                f"such as {quoted(texts[int(contrary.argmax())])}. Write them all one way, best as 2024-03-04."
            )
        return best[0]
    differing = np.any([readings[order] != chosen for order in best], axis=0)
    if not differing.any():
        return best[0]
    regular = [order for order in best if _regularity(readings[order]) > 0.9]
    if len(texts) > 12 and len(regular) == 1 and sum(_regularity(readings[order]) > 0.2 for order in best) == 1:
        return regular[0]
    raise InputError(
        f'{name}: the dates in "{column.name}" are ambiguous: {quoted(texts[int(differing.argmax())])} could have the '
        "day or the month first. Give --date-order dmy or --date-order mdy (or ymd), or write them as 2024-03-04."
    )


def _regularity(days: Days) -> float:
    """How fully the dates cover their span, as days, weeks or months."""
    distinct = np.unique(days[days != NO_DAY])
    steps = periods.ordinal(spacing(distinct) or Frequency.DAY, distinct)
    return len(np.unique(steps)) / float(np.ptp(steps) + 1) if len(distinct) else 0.0
