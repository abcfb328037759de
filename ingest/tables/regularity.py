"""What the spacing of dates shows: their frequency, and the order of day and month."""

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Ints
from forenote.ingest.tables.counts import quoted
from forenote.ingest.tables.dates import NO_DAY, Order, TooFewDates
from forenote.ingest.tables.table import Column

_IN_WORDS = {"dmy": gettext("day, month, year"), "mdy": gettext("month, day, year"), "ymd": gettext("year, month, day")}


USUAL_SHARE = 0.8
"""The share of dates that must keep to a weekday, or a day of the month, for the others to count as slips."""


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
                gettext(
                    '"%(column)s" mixes dates that put the day first with dates that put the month first, such as '
                    "%(cell)s. Write them all one way, best as 2024-03-04.",
                    column=column.name,
                    cell=quoted(texts[int(contrary.argmax())]),
                ),
                name,
            )
        return best[0]
    differing = np.any([readings[order] != chosen for order in best], axis=0)
    if not differing.any():
        return best[0]
    if all("." in text for text in texts) and "dmy" in best and _regularity(chosen) > 0.9:
        return "dmy"  # Where dates are written with points, the day comes first.
    regular = [order for order in best if _regularity(readings[order]) > 0.9]
    if len(texts) > 12 and len(regular) == 1 and sum(_regularity(readings[order]) > 0.2 for order in best) == 1:
        return regular[0]
    raise TooFewDates(
        gettext(
            'the dates in "%(column)s" are ambiguous: %(cell)s could have the day or the month first.',
            column=column.name,
            cell=quoted(texts[int(differing.argmax())]),
        ),
        name,
        gettext("Give --date-order dmy or --date-order mdy (or ymd), or write them as 2024-03-04."),
        [{"date_order": order} for order in ("dmy", "mdy", "ymd")],
    )


def _regularity(days: Days) -> float:
    """How fully the dates cover their span, in the periods that they show."""
    distinct = np.unique(days[days != NO_DAY])
    shown = spacing(distinct) or Frequency.DAY
    steps = periods.ordinal(long_step(distinct) or shown if shown is Frequency.MONTH else shown, distinct)
    return len(np.unique(steps)) / float(np.ptp(steps) + 1) if len(distinct) else 0.0


def _day_of_month(days: Days) -> Days:
    """With all last days as one, since a month's figure may be dated on its last day."""
    day: Days = days - periods.shift(Frequency.MONTH, days, 0)
    return np.where(periods.shift(Frequency.MONTH, days, 1) == days + 1, 31, day)


def long_step(days: Days, uses: Ints | None = None) -> Frequency | None:
    """Nearly all rows fall on every twelfth month, or every third. A stray row or two change nothing."""
    months, uses = periods.ordinal(Frequency.MONTH, days), np.ones(len(days), np.int64) if uses is None else uses
    for frequency in (Frequency.YEAR, Frequency.QUARTER):
        usual = months % frequency.months == np.bincount(months % frequency.months, uses).argmax()
        steps = np.diff(np.unique(months[usual]))
        # A running year is dated by its latest month, which among a few years is more than a stray.
        only_the_last = frequency is Frequency.YEAR and len(steps) > 1 and usual[months < months.max()].all()
        if len(steps) and (uses[usual].sum() > USUAL_SHARE * uses.sum() or only_the_last):
            return frequency
    return None


def spacing(distinct: Days) -> Frequency | None:
    """What sorted dates show by themselves. Quarters and years pass for months, until `long_step` is asked."""
    if len(distinct) < 2:
        return None
    steps = np.diff(distinct)
    if np.median(steps) >= 28 and (steps >= 26).mean() >= USUAL_SHARE:
        same_day = np.bincount(_day_of_month(distinct)).max() >= USUAL_SHARE * len(distinct)
        if same_day or (len(steps) > 2 and np.isin(steps, range(26, 35)).all() and steps.max() > 28):
            return Frequency.MONTH
    if np.bincount(distinct % 7).max() >= USUAL_SHARE * len(distinct) and (steps == 7).any():
        return Frequency.WEEK
    return Frequency.DAY if (steps == 1).mean() >= 0.1 else None
