"""A month's figures as they may be shown. Changes and shares are worked out from those, so they tell no more."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.core.rollups.summing import NEGLIGIBLE
from forenote.reports import words
from forenote.reports.language import _
from forenote.reports.masking import Mask
from forenote.reports.small_counts import HALF_WEEK, NONE, joined, standing
from forenote.reports.sum_masking import NOW, SumMask
from forenote.reports.words import UNKNOWN, CountRange
from forenote.situation.monthly.facts import Line
from forenote.situation.monthly.months import Figure
from forenote.store import microseconds
from forenote.store.small_counts import Counts

PARTIAL = "*"


class Shown:
    """For one report and its workbook. The figures that are asked for first are the likeliest to be exact."""

    def __init__(self, mask: SumMask, known_at: datetime | None) -> None:
        self.mask, self._at = mask, microseconds(known_at) if known_at else NOW
        self._values: dict[tuple[Figure, int], float] = {}
        self._levelled: dict[Figure, float] = {}

    def value(self, figure: Figure, at: datetime | None = None) -> float:
        """It may be a `CountRange`, or a small count that `text` and `cell` hide."""
        if figure.base and not self._own(figure).base(figure.value, figure.base):
            return math.nan  # Beside its denominator, this rate would give a small count away.
        key = figure, microseconds(at) if at else self._at
        if key not in self._values:
            self._values[key] = self.mask.shown(figure.value, self._held(figure), key[1])
        return self._values[key]

    def holds_small(self, figure: Figure) -> bool:
        return len(standing(self._held(figure), self._at)) > 0

    def levelled(self, figure: Figure) -> float:
        """For ranks and pictures: as if every small count were the same. No figure counts as less than none."""
        if figure not in self._levelled:
            small = standing(self._held(figure), self._at)["value"]
            self._levelled[figure] = figure.value + len(small) * self.mask.below / 2 - float(small.sum())
        value = self._levelled[figure]
        return -1 if math.isnan(value) else self.mask.below / 2 if self._own(figure).hides(value) else value

    def text(self, figure: Figure | None, at: datetime | None = None) -> str:
        if figure is None or math.isnan(self.value(figure, at)):
            return UNKNOWN
        return self._own(figure).show(self.value(figure, at)) + PARTIAL * figure.partial

    def cell(self, figure: Figure | None, at: datetime | None = None) -> float | str | None:
        return self._own(figure).cell(self.value(figure, at)) if figure else None

    def change(self, figure: Figure | None, earlier: Figure | None) -> float:
        """In percent, or for a rate in points. NaN unless both are whole and neither is masked."""
        if not (figure and earlier and figure.is_whole and earlier.is_whole):
            return math.nan
        now, then = self._plain(figure), self._plain(earlier)
        if figure.series[0].measure is Measure.RATE:
            return now - then
        return 100 * (now / figure.weeks / (then / earlier.weeks) - 1) if then else math.nan

    def change_text(self, figure: Figure | None, earlier: Figure | None) -> str:
        if not figure or math.isnan(change := self.change(figure, earlier)):
            return UNKNOWN
        if figure.series[0].measure is Measure.RATE:
            return words.points(change, sign=True)
        return _("%(change)s%%") % {"change": words.signed(change)}

    def share(self, figure: Figure, whole: Figure) -> float:
        """In percent."""
        return 100 * self._plain(figure) / total if (total := self._plain(whole)) else math.nan

    def share_text(self, figure: Figure, whole: Figure) -> str:
        share = self.share(figure, whole)
        return f"<{words.rate(0.1)}" if 0 < share < 0.05 else words.rate(share)

    def _plain(self, figure: Figure) -> float:
        value = self.value(figure)
        is_vague = value.is_vague if isinstance(value, CountRange) else self._own(figure).hides(value)
        return math.nan if is_vague else value

    def _own(self, figure: Figure) -> Mask:
        return Mask(self.mask.below).of(figure.series[0])

    def _held(self, figure: Figure) -> Counts:
        first, small = figure.series[0], self.mask.small
        if not self.mask.protects or first.measure is Measure.RATE or not small.exist(first.dataset):
            return NONE
        shifts = range(-HALF_WEEK, HALF_WEEK + 1) if first.frequency is Frequency.WEEK else (0,)
        near = [day + shift for day in figure.periods for shift in shifts]  # `held` does this itself for a sum.
        return joined(small.held(own, figure.periods if own.total else near) for own in figure.series)


def together(lines: Sequence[Line]) -> Line:
    """The sum of rows that share no people, such as all those that a table has no room for.

    As any sum, it is whole while the rows that are not are a negligible share of it.
    """
    recent = ((line.month.value, line.before.value) for line in lines)
    sizes = [max((value for value in values if not math.isnan(value)), default=0) for values in recent]

    def added(given: Sequence[Figure]) -> Figure:
        known = [figure for figure in given if not math.isnan(figure.value)]
        lacking = sum(size for size, figure in zip(sizes, given, strict=True) if not figure.is_whole)
        return replace(
            given[0],
            series=tuple(series for figure in given for series in figure.series),
            value=math.fsum(figure.value for figure in known) if known else math.nan,
            reported=max(figure.reported for figure in given),
            partial=lacking > NEGLIGIBLE * sum(sizes),
        )

    names = ("month", "before", "year_before", "to_date", "to_date_before")
    sums = {name: added([getattr(line, name) for line in lines]) for name in names if getattr(lines[0], name)}
    return replace(lines[0], **sums)  # type: ignore[arg-type]
