"""What one figure of a table covers: a day, a week, a month, a quarter or a year."""

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods, phrases
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Ints
from forenote.ingest.tables import words
from forenote.ingest.tables.dates import LONG, TooFewDates
from forenote.ingest.tables.regularity import long_step, spacing

_FEW = 3
"""Fewer short periods than this, among more long ones, are slips or the start of a running year."""
_NAMES = {
    Frequency.WEEK: words.WEEK,
    Frequency.MONTH: words.MONTH,
    Frequency.DAY: words.DAY,
    Frequency.QUARTER: words.QUARTER,
    Frequency.YEAR: words.YEAR,
}


def finest_span(spans: NDArray[np.str_], valid: Bools, wanted: Frequency | None) -> tuple[Bools, Bools]:
    """Where a column mixes months, quarters and years: the cells that are left out, and those that do not belong.

    The shortest periods are read, and the others are their totals. With `wanted`, its own are read if there are any.
    """
    ranks = np.select([spans == frequency for frequency in LONG], [1, 2], 0)
    counts = np.bincount(ranks[valid], minlength=3)
    if wanted:
        own = LONG.index(wanted) + 1 if wanted in LONG else 0
        chosen = max((rank for rank in range(own + 1) if counts[rank]), default=own)
        return valid & (ranks != chosen), np.zeros(len(spans), bool)
    chosen = next(rank for rank in range(3) if counts[rank] >= min(_FEW, counts.max()))
    return valid & (ranks > chosen), valid & (ranks < chosen)


def find_frequency(days: Days, spans: NDArray[np.str_], uses: Ints, header: str, name: str) -> Frequency:
    """From the way the periods are written, else from their spacing, else from the header."""
    for frequency in (*LONG, Frequency.WEEK):
        if (spans == frequency).mean() > 0.5:
            return frequency
    distinct = np.unique(days)
    named = next((frequency for frequency, said in _NAMES.items() if said.within(header)), None)
    by_month = (spans == Frequency.MONTH).mean() > 0.5
    shown = Frequency.MONTH if by_month else spacing(distinct)
    wide_apart = len(distinct) > 1 and np.diff(distinct).min() > 85
    if (shown is Frequency.MONTH or wide_apart) and (longer := long_step(days, uses)):
        return _confirmed(longer, days, uses, by_month, named, name)
    if len(distinct) == 1 and named in LONG and not by_month:
        return named
    if shown and not (wide_apart and not by_month):
        return shown
    if named and named not in LONG:
        return named
    if len(distinct) == 1:
        raise TooFewDates(
            gettext("there is only one date, so what a figure covers is ambiguous."),
            name,
            gettext("Give --frequency day, week, month, quarter or year."),
            [{"frequency": frequency.value} for frequency in Frequency],
        )
    raise InputError(
        gettext(
            "the dates are not a day, a week, a month, a quarter or a year apart, so what a figure covers is ambiguous."
        ),
        name,
        gettext(
            "Give --frequency only if each figure counts just one such period, or is a stock. Forenote cannot use "
            "figures for fortnights or half-years, or for the time since the row before. If they are running "
            "totals, such as year to date, give --cumulative --frequency month."
        ),
        [{"cumulative": True, "frequency": "month"}],
    )


def on_long_calendar(day: Days, dated: Bools, uses: Ints, frequency: Frequency) -> tuple[Days, Bools, tuple[int, ...]]:
    """Each date's quarter or year, the dates that are out of step, and the last period if its date falls short."""
    month = periods.ordinal(Frequency.MONTH, day) % frequency.months
    usual = np.bincount(month[dated], uses[dated]).argmax()
    period, odd = periods.shift(frequency, day, 0), dated & (month != usual)
    running = odd & (day == day[dated].max()) & (month < usual) & (period > period[dated & ~odd].max())
    # A period that has no date in the usual month keeps the one that it has.
    strays = odd & np.isin(period, period[dated & ~odd])
    return period, strays, tuple(np.unique(period[running]).tolist())


def _confirmed(
    frequency: Frequency, days: Days, uses: Ints, by_month: bool, named: Frequency | None, name: str
) -> Frequency:
    """Dates a quarter or a year apart stand for it if they open or close it. Others may be single months."""
    months = periods.ordinal(Frequency.MONTH, days)
    usual = int(np.bincount(months % frequency.months, uses).argmax())
    own = days[months % frequency.months == usual]
    opens = usual == 0 and (periods.to_date(own[0]).day < 28 or frequency is Frequency.YEAR)
    steps = np.diff(np.unique(periods.ordinal(frequency, own)))
    # Two rows of a sparse monthly table can be three months apart by chance.
    enough = len(steps) > 1 or frequency is Frequency.YEAR or not by_month
    if not enough and named is Frequency.MONTH:
        return named
    if named is frequency or ((opens or usual == frequency.months - 1) and enough and np.median(steps) == 1):
        return frequency
    raise TooFewDates(
        gettext("the dates are %(units)s apart, so what a figure covers is ambiguous.", units=phrases.units(frequency)),
        name,
        gettext(
            "Give --frequency %(frequency)s if each is for a whole %(unit)s or is a stock, or --frequency month "
            "if it is for one month.",
            frequency=frequency,
            unit=phrases.unit(frequency),
        ),
        [{"frequency": frequency.value}, {"frequency": "month"}],
    )
