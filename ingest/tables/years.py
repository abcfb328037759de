"""Periods whose year stands elsewhere, or is not the year of their week."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Days
from forenote.core.records import Ints
from forenote.ingest.tables import dates, words
from forenote.ingest.tables.dates import NO_DAY
from forenote.ingest.tables.table import Column, Table

_STAMP = re.compile(
    r"(\b(as (of|at)|updated?|published|exported|extracted|downloaded|generated|printed|created|released?|source|stand"
    r"|quelle|mise? à jour|aggiorna\w+|actualiza\w+)\b|©).*|\b\d{1,2}[./-]\d{1,2}[./-]\d{2,4}\b|\b\d{4}-\d\d-\d\d\b",
    re.IGNORECASE,
)
"""What follows such a word, and any whole date, says when a table was made and not what it covers."""
_YEAR = re.compile(r"(?<!\d)((?:19[5-9]|20\d)\d)(?!\d)([/–-]\d\d(?!\d))?")
_NEAR = 35
"""Days within which the row before another is taken to show its year."""


def year_column(table: Table, parts: Sequence[Column], given: int | None) -> Column:
    """For periods that lack a year: the one given, or the only one that the title or the sheet's name has."""
    lines = [_STAMP.sub("", line) for line in table.title]
    found = {match[0] for line in lines for match in _YEAR.finditer(line)}
    if given is None and len(found) == 1 and not any(map(words.FISCAL.within, lines)):
        given = int(year) if (year := found.pop()).isdecimal() else None
    if len(parts) == 1:
        refuse_turn_of_year(parts[0].texts, table.name)
    if given is None:
        raise InputError(
            f"{table.name}: the periods have no year, and no title gives one. If all are of one calendar year, give it "
            "with --year. Otherwise write it in each, as in March 2024."
        )
    return Column.from_cells("year", [str(given)], np.zeros(len(table.rows), np.int32))


def refuse_turn_of_year(texts: Sequence[str], name: str) -> None:
    """October to September under one year: some of the months belong to another, and nothing says which."""
    found = (dates.parse_period(f"{'W' if text.isdecimal() else ''}{text} 2020") for text in texts)
    steps = np.diff([one[0] for one in found if one])
    if (steps < 0).sum() == 1 and (steps > 0).sum() > 1:
        raise InputError(
            f"{name}: the periods run over the turn of a year, as in a fiscal year. "
            "Write the calendar year in each, as in October 2023."
        )


def iso_weeks(written: Ints, period: Days, series: Ints, last: int | None) -> Days:
    """Each row's week, where a calendar year stands beside the week's ISO number.

    30 December 2024 then reads as week 1 of 2024, and 1 January 2021 as week 53 of 2021. The neighbouring rows of the
    series show what is meant. `last` is the latest period of earlier rows.
    """
    year, week = written.T
    other = np.full(len(period), NO_DAY)
    for one in np.unique(year[(week == 1) | (week > 51)]).tolist():
        if one - 1 in dates.YEARS and one + 1 in dates.YEARS:
            for monday in (date.fromisocalendar(one + 1, 1, 1), _monday_before(date(one, 1, 1))):
                if monday.year <= one and monday.isocalendar().year != one:
                    other[(year == one) & (week == monday.isocalendar().week)] = periods.from_date(monday)
    if (other == NO_DAY).all():
        return period
    order = np.argsort(series, kind="stable")
    order = order[week[order] > 0]
    same = np.diff(series[order]) == 0
    if np.sign(np.diff(period[order]))[same].sum() < 0:
        order, same = order[::-1], same[::-1]
    own, meant = period[order], other[order]
    before = np.where(np.append(False, same), np.roll(own, 1), NO_DAY if last is None else last)
    after = np.where(np.append(same, False), np.roll(own, -1), NO_DAY)

    def fit(day: Days) -> Ints:
        """How many of its two neighbours it stands in order with."""
        return ((day > before) & (day <= before + _NEAR)).astype(np.int64) + ((day < after) & (day >= after - _NEAR))

    moves = (meant != NO_DAY) & (fit(meant) > fit(own))
    # A table sorted by year and week hides the order. There the week stands alone, and fills a hole a year away.
    plain = np.unique(own[meant == NO_DAY])
    beside = [np.isin(day - 7, plain).astype(np.int64) + np.isin(day + 7, plain) for day in (own, meant)]
    moves |= (meant != NO_DAY) & (beside[0] == 0) & (beside[1] > 0) & ~np.isin(meant, own)
    mended = period.copy()
    mended[order[moves]] = meant[moves]
    return mended


def _monday_before(day: date) -> date:
    return date.fromordinal(day.toordinal() - day.weekday())
