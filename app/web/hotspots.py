"""Hotspots: a source's total split by one label, each sum against its own expected range."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from flask import abort

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import Floats, Measure, Series
from forenote.core.settings import Settings
from forenote.core.verdicts import Note
from forenote.reports.heatmap import AS_EXPECTED, judged_cells
from forenote.reports.language import _
from forenote.reports.titles import name_within, title_of
from forenote.situation import Judged
from forenote.store import verdicts
from forenote.store.listings import hotspots
from forenote.store.listings.hotspots import Breakdown
from forenote.web.arguments import query
from forenote.web.site import snapshot

COLUMNS = 12
_RECENT = 3
_FIGURES = ("reported", "expected", "excess", "low", "high")


class HotspotChoice(Settings):
    source: str = ""
    indicator: str = ""
    frequency: str = ""
    total: str = ""
    """The id of the sum of all, where a source has one for each of several measures."""
    by: str = ""
    groups: bool = False


@dataclass(frozen=True)
class HotspotCell:
    """One sum in one period. `expected` and `excess` cover only those of its figures that could be judged."""

    label: str
    value: str
    title: str
    period: str
    reported: float | None
    expected: float | None
    excess: float | None
    standing: str | None
    """`above`, `below` or `within` its range."""
    doubtful: bool
    """It is partial, lacks a day, or is a possible data error."""
    open_rises: int
    series_id: str
    derived: bool
    low: float | None
    high: float | None


@dataclass(frozen=True)
class HotspotRow:
    series: Series
    cells: list[HotspotCell]
    shades: list[int]
    """Positions in `heatmap.shades()`, or -1 where a cell was not judged."""
    excess: float


@dataclass(frozen=True)
class Hotspots:
    totals: list[Series]
    """All that there are to choose from."""
    whole: Breakdown
    label: str
    """Empty for the groups that the settings name."""
    members: list[Series]

    @property
    def is_stock(self) -> bool:
        return self.whole.total.measure is Measure.STOCK

    @property
    def step(self) -> Frequency:
        """What a column covers. Days are too noisy to compare, so a flow's are summed into weeks."""
        frequency = self.whole.total.frequency
        return Frequency.WEEK if frequency is Frequency.DAY and not self.is_stock else frequency

    @property
    def recent(self) -> int:
        """Rows are ranked by their excess over this many of the last columns. A stock's excesses do not add up."""
        return 1 if self.is_stock else _RECENT

    @cached_property
    def _periods(self) -> Days:
        """Columns × the periods of each. A daily stock shows every seventh day."""
        frequency = self.whole.total.frequency
        unit = frequency.calendar.unit
        columns = periods.shift(frequency, self.whole.last, np.arange(1 - COLUMNS * unit, 1)).reshape(COLUMNS, unit)
        return columns[:, -1:] if self.is_stock else columns

    @property
    def ends(self) -> list[int]:
        """The last period of each column."""
        return list(map(int, self._periods[:, -1]))

    def rows(self, part: slice = slice(None)) -> tuple[list[HotspotRow], int]:
        """Some of the members that have anything to show, the largest recent excess first, and how many have."""
        table, rises = self._table(self.members), hotspots.open_rises(snapshot(), self.whole.total.dataset)
        recent = np.nansum(table["excess"][:, -self.recent :], axis=1)
        busy = np.nansum(table["reported"], axis=1) + np.nansum(table["expected"], axis=1) >= 0.5
        shown = [at for at, member in enumerate(self.members) if busy[at] or rises[member.id]]
        shown.sort(key=lambda at: (-recent[at], self.members[at].labels))
        return [self._row(self.members[at], table, at, rises) for at in shown[part]], len(shown)

    def total_row(self) -> HotspotRow:
        return self._row(self.whole.total, self._table([self.whole.total]), 0, Counter())

    def _table(self, members: Sequence[Series]) -> dict[str, Floats]:
        """Arrays of members by columns."""
        days, size = self._periods.ravel().tolist(), self._periods.shape[1]
        stored = verdicts.over(snapshot(), [(members, days[0], days[-1])])
        table, judged = stored.observations, Judged.of([stored], ())
        columns = (table.value, stored.expected, stored.low, stored.high, judged.partial, stored.note & Note.SUSPECT)
        value, expected, low, high, partial, suspect = (judged.sums(column, members, days, 1) for column in columns)
        # A daily stock has one figure a column, as a weekly series does.
        frequency = Frequency.WEEK if self.step is Frequency.DAY else self.whole.total.frequency
        cells = judged_cells(frequency, value, expected, low, high, partial > 0, self.whole.total.measure)
        value, doubts = value.reshape(-1, COLUMNS, size), (partial + suspect > 0).reshape(-1, COLUMNS, size)
        gaps = np.isnan(value)
        doubtful = np.logical_and((doubts | gaps).any(axis=2), ~gaps.all(axis=2)).astype(float)
        return vars(cells) | {
            "reported": np.where(gaps.all(axis=2), np.nan, np.nansum(value, axis=2)),
            "doubtful": doubtful,
        }

    def _row(self, series: Series, table: dict[str, Floats], at: int, rises: Counter[str]) -> HotspotRow:
        own = {
            name: [None if np.isnan(cell) else round(cell, 2) for cell in table[name][at].tolist()] for name in _FIGURES
        }
        shades, title = table["shade"][at].tolist(), self._title(series)
        cells = [
            HotspotCell(
                label=self.label,
                value=dict(series.labels).get(self.label, title),
                title=title,
                period=periods.label(self.step, int(self._periods[column, 0])),
                standing=_standing(shades[column]),
                doubtful=bool(table["doubtful"][at, column]),
                open_rises=rises[series.id],
                series_id=series.id,
                derived=series.derived,
                **{name: own[name][column] for name in _FIGURES},
            )
            for column in range(COLUMNS)
        ]
        return HotspotRow(series, cells, shades, float(np.nansum(table["excess"][at, -self.recent :])))

    def _title(self, series: Series) -> str:
        own = tuple(pair for pair in series.labels if pair[0] == self.label)
        if series == self.whole.total or not own:
            return _("All") if series == self.whole.total else name_within(series, self.whole.total)
        return title_of(replace(series, indicator="(none)", labels=own, derived=False))


def chosen() -> Hotspots | None:
    """What the request asks for, by default the largest source by origin. None where nothing is summed."""
    wanted, totals = query(HotspotChoice), hotspots.totals(snapshot())
    for total in totals:
        own = (total.dataset, total.indicator, total.frequency, total.id)
        asked = (wanted.source, wanted.indicator, wanted.frequency, wanted.total)
        if all(given in ("", actual) for given, actual in zip(asked, own, strict=True)):
            whole = hotspots.breakdown(snapshot(), total)
            if wanted.groups:
                return Hotspots(totals, whole, "", whole.groups)
            if label := next((label for label in whole.labels if wanted.by in ("", label)), None):
                return Hotspots(totals, whole, label, hotspots.split(snapshot(), whole, label))
    return abort(404, _("No source has sums by that label.")) if totals else None


def _standing(shade: int) -> str | None:
    return None if shade < 0 else "within" if shade == AS_EXPECTED else "above" if shade > AS_EXPECTED else "below"
