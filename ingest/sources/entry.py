"""Counts that people type or paste into the web page. The settings list every series, so no text can get in."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import product
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import ALL, Measure, Series, Status
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source
from forenote.ingest.tables import counts, dates
from forenote.ingest.tables.labels import describe

MOST_SERIES = 1000
_HIGHEST_RATE = 1000
"""An occupancy rate can pass 100%."""


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Cells = dict[tuple[Series, int], float]
"""Counts by series and period. NaN withdraws a figure."""


class EntrySource(Source):
    whole = False

    frequency: Frequency
    indicator: Name = "count"
    measure: Measure = Measure.FLOW
    labels: dict[Name, Annotated[tuple[Name, ...], Field(min_length=1)]] = Field(default_factory=dict)
    """Each column's values. Every combination is a series."""

    @model_validator(mode="after")
    def _usable_labels(self) -> Self:
        if math.prod(map(len, self.labels.values())) > MOST_SERIES:
            raise ValueError(f"its labels make more than {MOST_SERIES:,} series")
        for column, values in self.labels.items():
            if len(set(map(_plain, values))) < len(values):
                raise ValueError(f'two labels under "{column}" mean the same')
            if _plain(ALL) in map(_plain, values):
                raise ValueError(f'leave "{ALL}" out of "{column}": Forenote adds up the sums itself')
        return self

    @cached_property
    def series(self) -> list[Series]:
        combinations = (tuple(zip(self.labels, values, strict=True)) for values in product(*self.labels.values()))
        named = (
            Series(self.name, self.indicator, self.frequency, labels, measure=self.measure) for labels in combinations
        )
        return describe(list(named))

    def poll(self, poll: Poll) -> Iterator[Reading]:
        """An entry is stored when it is made."""
        return iter(())

    def declared(self) -> Sequence[Series]:
        return self.series

    def period_of(self, day: int) -> int:
        if self.frequency.months:
            return periods.after(self.frequency, day, 0)
        return day - (day - periods.MONDAY) % self.frequency.days


def typed_count(text: str) -> float:
    """Counts are whole, so `1.234` and `1,234` are both 1234. Raises ValueError, which never repeats the text."""
    try:
        count = counts.parse_count(text.strip(), "." if "." in text else ",")
    except ValueError:
        count = None
    if count is None or count.status is not Status.OK or count.value % 1:
        raise ValueError("write a whole number of people, 0 or more")
    return count.value


def typed_figure(text: str, measure: Measure) -> float:
    """A count, or for a rate a percentage such as `70,5 %`. Raises ValueError, which never repeats the text."""
    if measure is not Measure.RATE:
        return typed_count(text)
    try:
        rate = counts.parse_rate(text.strip())
    except ValueError:
        rate = None
    if rate is None or rate.status is not Status.OK or rate.value > _HIGHEST_RATE:
        raise ValueError("write a percentage, such as 70.5")
    return rate.value


def read_pasted(text: str, source: EntrySource, allowed: Sequence[Series], period: int, today: int) -> Cells:
    """Lines of a date, labels and a count, or counts under a line of labels. Without dates, they are for `period`."""
    rows = _rows(text)
    names = [{_plain(value) for _, value in series.labels} for series in allowed]
    known = {_plain(value) for values in source.labels.values() for value in values}

    @cache
    def series_named(labels: frozenset[str]) -> Series:
        fits = [series for series, own in zip(allowed, names, strict=True) if labels <= own]
        if len(fits) > 1:
            raise ValueError(f"it fits {len(fits)} series, so give its {' and '.join(source.labels)}")
        if not fits:
            raise ValueError("it names none of your series. The form takes only counts, under the labels that it lists")
        return fits[0]

    heading = rows[first := min(rows)]
    across = {at: _plain(cell) for at, cell in enumerate(heading) if _plain(cell) in known}
    has_figures = _is_date(heading, source) or any(
        counts.is_number(heading[at].removesuffix("%").strip()) for at in {*range(len(heading))} - {*across}
    )
    # A series whose count is missing has one label of each column. A heading has several of one, or a corner cell.
    alike = any({*across.values()} <= {*map(_plain, values)} for values in source.labels.values())
    if has_figures or (across and not (alike and across.keys() != {0})):
        across = {}
    else:
        del rows[first]
    dated = {number: row[0] for number, row in rows.items() if _is_date(row, source)}
    if dated and (undated := rows.keys() - dated.keys()):
        raise InputError(f"Line {min(undated)} does not start with a date, as the others do.")
    days, cells = _periods(dated, source, today), Cells()
    width = len(heading) if across else max(map(len, rows.values()), default=0)
    for number, row in rows.items():
        try:
            if len(row) > width:
                raise ValueError("it has more cells than the first line")
            row = [*row, *[""] * (width - len(row))] if across else row
            columns = across or {len(row) - 1: ""}
            labels = {_plain(cell) for at, cell in enumerate(row) if at not in columns and (at or not dated)}
            for at, label in columns.items():
                if row[at]:
                    key = series_named(frozenset({*labels, label} - {""})), days.get(number, period)
                    if key in cells:
                        raise ValueError(f"it is a second figure for {key[0].title}. Give one total for each period")
                    cells[key] = typed_figure(row[at], source.measure)
        except ValueError as error:
            raise InputError(f"Line {number}: {error}.") from None
    if not cells:
        raise InputError("The pasted text holds no counts.")
    return cells


def _rows(text: str) -> dict[int, list[str]]:
    """By line number. A spreadsheet copies with tabs."""
    delimiter = next((mark for mark in "\t;" if mark in text), ",")
    try:
        lines = [[cell.strip() for cell in row] for row in csv.reader(text.splitlines(), delimiter=delimiter)]
    except csv.Error:
        raise InputError("The pasted text is not a table.") from None
    if not (rows := {number: row for number, row in enumerate(lines, 1) if any(row)}):
        raise InputError("Paste some counts first.")
    return rows


def _is_date(row: Sequence[str], source: EntrySource) -> bool:
    """Whether the line starts with one. A bare year is a count, unless the figures are yearly and one follows it."""
    if row[0].isdecimal():
        return source.frequency is Frequency.YEAR and len(row) > 1 and dates.is_year(row[0])
    return dates.written(row[0]) is not None


def _period(cell: str, order: dates.Order) -> tuple[int, Frequency] | None:
    return (periods.parse(cell), Frequency.YEAR) if cell.isdecimal() else dates.parse_period(cell, order)


def _periods(dated: Mapping[int, str], source: EntrySource, today: int) -> dict[int, int]:
    """In the one order of day and month that makes every date the start of a period that has begun."""
    readings, faults = [], []
    for order in ("dmy", "mdy", "ymd"):
        found = {number: _period(cell, order) for number, cell in dated.items()}
        wrong = [(number, why) for number, parsed in found.items() if (why := _fault(parsed, source, today))]
        if wrong:
            faults.append(wrong)
        elif (days := {number: parsed[0] for number, parsed in found.items() if parsed}) not in readings:
            readings.append(days)
    if not readings:
        number, why = min(faults, key=len)[0]
        raise InputError(f"Line {number}: {why}.")
    if len(readings) > 1:
        raise InputError("These dates could have the day or the month first. Write them as 2024-03-04.")
    return readings[0]


def _fault(found: tuple[int, Frequency] | None, source: EntrySource, today: int) -> str | None:
    if found is None:
        return "there is no such date"
    if found[1] not in (Frequency.DAY, source.frequency):
        return f"it is for a {found[1]}, and these counts are by {source.frequency}"
    if found[0] != source.period_of(found[0]):
        return f"give a {source.frequency} by its {'Monday' if source.frequency is Frequency.WEEK else 'first day'}"
    return f"that {source.frequency} has not begun" if found[0] > today else None


def _plain(label: str) -> str:
    return countries.resolve(label) or " ".join(label.casefold().split())
