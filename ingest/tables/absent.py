"""Periods for which a series has no row, or a blank cell: unknown, or zeros that the publisher left out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from forenote.core import periods, phrases, vocabulary
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext, ngettext
from forenote.core.records import Bools, Ints, Measure, Observations, Series, Status, no_flags, numbered
from forenote.ingest.tables import limits, words
from forenote.ingest.tables.entries import BLANK, REJECTED
from forenote.ingest.tables.wide import MEASURE

_MANY = 0.1
"""With this share of rows absent, and at least ten, a table without a zero may well have left its zeros out."""
_SMALL = 5


@dataclass(frozen=True, eq=False)
class _Spans:
    """For each series, the run of periods from its place's first report to its last."""

    table: Observations
    place: Ints
    start: Ints
    """As an ordinal."""
    length: Ints

    @property
    def frequency(self) -> Frequency:
        return self.table.series[0].frequency

    @property
    def absent(self) -> int:
        """Only a blank can lie outside its series' span."""
        blanks = np.flatnonzero(self.table.status == Status.MISSING)
        return int(self.length.sum()) - len(self.table) + int((~self.are_inside(blanks)).sum())

    def steps(self, which: Ints | slice) -> Ints:
        """These figures' distance from the start of their series' span."""
        return periods.ordinal(self.frequency, self.table.period[which]) - self.start[self.table.row[which]]

    def are_inside(self, which: Ints | slice) -> Bools:
        steps = self.steps(which)
        return (steps >= 0) & (steps < self.length[self.table.row[which]])


def place_columns(series: Iterable[Series]) -> set[str]:
    """The label columns that may say who reports: all but those that plainly divide one report."""
    named = {column for own in series for column, _ in own.labels}
    return {column for column in named if not (vocabulary.ORIGIN | words.BREAKDOWN).within(column)}


def places_of(observations: Observations, columns: Collection[str] | None = None) -> Ints:
    """Numbers the series by who reports."""
    if columns is None:
        columns = place_columns(observations.series) - {MEASURE}
    return numbered(
        (series.dataset, *sorted(pair for pair in series.labels if pair[0] in columns))
        for series in observations.series
    )


def fill_zeros(
    observations: Observations, places: Collection[str] | None = None, name: str = "table", *, gaps: bool = True
) -> Observations:
    """Add an implied zero for each absent row between its place's first and last report.

    `places` names the label columns that say who reports; none of them means that all series are one report.
    Without `gaps`, a period in which a place has no row at all stays unknown.
    """
    frequencies = [series.frequency for series in observations.series]
    parts = (
        observations.select([frequency is each for frequency in frequencies]) for each in dict.fromkeys(frequencies)
    )
    filled = [_filled(part, places, name, gaps) for part in parts]
    return filled[0] if len(filled) == 1 else Observations.concat(filled)


def settle_blanks(table: Observations, blank: str | None, summed: bool) -> tuple[Observations, list[str]]:
    """Do as `blank` says, from the table's first figure to its last: months that are laid out ahead stay missing.

    Where it says nothing, a blank is missing. But in a table without a zero, a series that is often blank or very
    small has blanks for zeros, and its sums are not left partial for ever on that account.
    """
    unknown = np.flatnonzero(np.isnan(table.value))
    marked = unknown[table.flag[unknown] == BLANK]
    if not len(marked):
        return table, []
    value, status, flag = table.value.copy(), table.status.copy(), table.flag.copy()
    flag[marked] = ""
    given = (status != Status.MISSING) & (status != REJECTED)
    days = table.period[given]
    blanks = marked[status[marked] == Status.MISSING] if given.any() else marked[:0]
    blanks = blanks[(table.period[blanks] >= days.min(initial=2**31)) & (table.period[blanks] <= days.max(initial=0))]
    notes = []
    if blank == "zero" and len(blanks):
        value[blanks], status[blanks] = 0, Status.OK
        notes.append(ngettext("%(count)s blank cell read as zero.", "%(count)s blank cells read as zero.", len(blanks)))
    elif blank is None and not (value == 0).any():
        rows, size = table.row, len(table.series)
        seen = np.cumsum(given)
        inside = (seen > np.append(0, seen)[table.bounds[:-1]][rows]) & (seen < seen[table.bounds[1:] - 1][rows])
        gaps, figures = np.bincount(rows[blanks], inside[blanks], size), np.bincount(rows, given, size)
        small = np.bincount(rows, np.nan_to_num(value), size) <= _SMALL * figures
        zeros = blanks[(((gaps >= 3) & (4 * gaps >= figures)) | (small & (figures > 2)))[rows[blanks]]]
        if summed and len(zeros) >= 3:
            value[zeros], status[zeros] = 0, Status.IMPLIED
            notes.append(
                gettext(
                    "No count is zero, so %(count)s blanks of sparse series add nothing to sums (see --blank).",
                    count=phrases.number(len(zeros)),
                )
            )
        elif len(zeros) >= 3:
            notes.append(
                gettext(
                    "%(count)s blank cells read as missing, so their periods are not judged. No count is zero: if "
                    "a blank means none, give --blank zero.",
                    count=phrases.number(len(blanks)),
                )
            )
    return replace(table, value=value, status=status, flag=flag), notes


def settle_absent(observations: Observations, absent: str | None, name: str) -> tuple[Observations, list[str]]:
    """Do as `absent` says, and say how many rows it concerned. Refuses a table that could mean either."""
    if (measure := observations.series[0].measure) is not Measure.FLOW:
        count = _spans(observations, None).absent
        note = ngettext(
            "%(count)s absent row of a stock read as missing, never as zero.",
            "%(count)s absent rows of a stock read as missing, never as zero.",
            count,
        )
        if measure is Measure.RATE:
            note = ngettext(
                "%(count)s absent row of a rate read as missing, never as zero.",
                "%(count)s absent rows of a rate read as missing, never as zero.",
                count,
            )
        return observations, [note] if count else []
    if absent == "zero":
        filled = fill_zeros(observations, name=name)
        added = len(filled) - len(observations)
        note = ngettext(
            "%(count)s absent row read as zero, none past a place's last report.",
            "%(count)s absent rows read as zero, none past a place's last report.",
            added,
        )
        return filled, [note] if added else []
    spans = _spans(observations, None)
    count = spans.absent
    many = max(10, _MANY * (count + len(observations)))
    # A nationality that appears, or one that stops, says nothing of the publisher's habit. Gaps do.
    bounds = observations.bounds
    first, last, rows = spans.steps(bounds[:-1]), spans.steps(bounds[1:] - 1), np.diff(bounds)
    sparse = (last - first + 1 - rows).sum() >= many or (count >= many and (spans.length - first > rows).mean() > 0.5)
    if absent is None and sparse and not (observations.value == 0).any():
        raise InputError(
            gettext(
                "%(count)s of %(number)s rows are absent and no count is zero, so the zeros may have been left out.",
                count=phrases.number(count),
                number=phrases.number(count + len(observations)),
            ),
            name,
            gettext("Give --absent zero if an absent row means none, or --absent missing if unknown."),
            [{"absent": "zero"}, {"absent": "missing"}],
        )
    return observations, [
        ngettext(
            "%(count)s absent row read as missing, not zero (see --absent).",
            "%(count)s absent rows read as missing, not zero (see --absent).",
            count,
        )
    ] if count else []


def _spans(observations: Observations, places: Collection[str] | None) -> _Spans:
    place, frequency = places_of(observations, places), observations.series[0].frequency
    days, starts = observations.period, observations.bounds[:-1]
    earliest, latest = int(days.min()), int(days.max())
    reported = observations.status != Status.MISSING
    firsts, lasts = observations.first_periods, observations.last_periods
    if not reported.all():
        firsts = np.minimum.reduceat(np.where(reported, days, latest), starts)
        lasts = np.maximum.reduceat(np.where(reported, days, earliest), starts)
    first = np.full(len(place), periods.number(frequency, latest) + 1)
    last = np.full(len(place), periods.number(frequency, earliest) - 1)
    reports = np.logical_or.reduceat(reported, starts)
    np.minimum.at(first, place[reports], periods.ordinal(frequency, firsts[reports]))
    np.maximum.at(last, place[reports], periods.ordinal(frequency, lasts[reports]))
    return _Spans(observations, place, first[place], np.maximum(last - first + 1, 0)[place])


def _filled(observations: Observations, places: Collection[str] | None, name: str, gaps: bool) -> Observations:
    spans = _spans(observations, places)
    if not spans.absent:
        return observations
    limits.check_figures(len(observations) + spans.absent, name)
    steps, inside = spans.steps(slice(None)), spans.are_inside(slice(None))
    starts = np.cumsum(spans.length) - spans.length
    absent = np.ones(int(spans.length.sum()), bool)
    absent[(starts[observations.row] + steps)[inside]] = False
    row = np.repeat(np.arange(len(starts)), spans.length)[absent]
    step = np.flatnonzero(absent) - starts[row]

    # A place whose only rows for a period are blank has said that it has no figures then.
    width = int(spans.length.max())
    cell = (spans.place[observations.row] * width + steps)[inside]
    blank = observations.status[inside] == Status.MISSING
    if blank.any() or not gaps:
        wanted = spans.place[row] * width + step
        known = np.isin(wanted, cell[~blank]) | (gaps & ~np.isin(wanted, cell[blank]))
        row, step = row[known], step[known]

    first_steps = steps[observations.bounds[:-1]]
    period = periods.shift(spans.frequency, observations.first_periods[row], step - first_steps[row])
    return Observations.build(
        observations.series,
        np.concatenate([observations.row, row]),
        np.concatenate([observations.period, period]),
        np.concatenate([observations.value, np.zeros(len(row))]),
        np.concatenate([observations.status, np.full(len(row), Status.IMPLIED, np.int8)]),
        np.concatenate([observations.flag, no_flags(len(row))]) if observations.has_flags else None,
    )
