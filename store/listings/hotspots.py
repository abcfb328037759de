"""A source's counts summed by one label, such as origin or route, against what was expected."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sqlalchemy import CTE, ColumnElement, Connection, func, select

from forenote.core import countries, periods
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Role, Series, Status
from forenote.core.verdicts import Direction, Note
from forenote.store import series as stored
from forenote.store.current import IS_OPEN
from forenote.store.listings.series import label_value
from forenote.store.tables.decisions import episodes
from forenote.store.tables.monitor import progress, series, verdicts

COLUMNS = 12
RECENT = 3
"""Groups are ranked by their excess over this many of the last columns."""

_LEAST_PEOPLE = 10
"""A smaller gap per 30 days counts as expected, or the smallest groups would be the loudest."""
_SUMMABLE = (series.c.role == Role.COUNT.value, ~series.c.total)


@dataclass(frozen=True)
class SummableCounts:
    """Series that can be added together: counts of one thing from one source, without their totals."""

    source: str
    indicator: str
    frequency: Frequency
    last: int
    labels: tuple[str, ...]
    """Its label columns, the one for origin first."""

    @property
    def step(self) -> Frequency:
        """Days are too noisy to compare, so they are summed into weeks that end on the last one."""
        return Frequency.WEEK if self.frequency is Frequency.DAY else self.frequency

    @property
    def starts(self) -> list[int]:
        last = self.last - 6 if self.frequency is Frequency.DAY else self.last
        return [periods.after(self.step, last, back) for back in range(1 - COLUMNS, 1)]


@dataclass(frozen=True)
class HotspotCell:
    """One group in one period. `expected` and `excess` cover only those of its figures that could be judged."""

    label: str
    value: str
    title: str
    period: str
    reported: float | None
    expected: float | None
    excess: float | None
    standing: str | None
    """`above`, `below` or `within` the range of the sum."""
    doubtful: bool
    """It holds a partial or withheld figure or a possible data error, or lacks one that the period before had."""
    open_rises: int


def panels(connection: Connection) -> list[SummableCounts]:
    """Those with the most series come first."""
    keys = (series.c.dataset, series.c.indicator, series.c.frequency)
    query = select(*keys, func.max(progress.c.period), func.min(series.c.id)).where(*_SUMMABLE)
    query = query.join(progress, progress.c.series_id == series.c.id).group_by(*keys)
    rows = connection.execute(query.order_by(func.count().desc(), *keys)).all()
    samples = stored.by_id(connection, (row[4] for row in rows))
    return [
        SummableCounts(source, indicator, Frequency(frequency), last, _columns(samples[sample]))
        for source, indicator, frequency, last, sample in rows
        if samples[sample].labels
    ]


def _columns(sample: Series) -> tuple[str, ...]:
    ranked = sorted(
        sample.labels, key=lambda pair: sample.origin is None or countries.resolve(pair[1]) != sample.origin
    )
    return tuple(column for column, _ in ranked)


def groups(connection: Connection, panel: SummableCounts, label: str) -> list[list[HotspotCell]]:
    """A row of cells for each value of the label, the largest recent excess first."""
    members, starts = _members(panel, label), panel.starts
    rising = select(episodes.c.series_id).where(IS_OPEN, episodes.c.direction == Direction.UP.value)
    about = select(
        members.c.name, func.min(members.c.origin), func.min(members.c.place),
        func.count().filter(members.c.id.in_(rising)),
    )  # fmt: skip
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros((COLUMNS, 8)))
    query = select(members.c.name, verdicts.c.period, *_sums()).join(verdicts, verdicts.c.series_id == members.c.id)
    query = query.where(verdicts.c.period >= starts[0]).group_by(members.c.name, verdicts.c.period)
    for name, period, *parts in connection.execute(query):
        sums[name][np.searchsorted(starts, period, "right") - 1] += [part or 0 for part in parts]
    rows = []
    for name, origin, place, rises in connection.execute(about.group_by(members.c.name)):
        if not sums[name][:, :3].any() and not rises:
            continue
        title = Series("", "(none)", panel.frequency, ((label, name),), origin=origin, place=place).title
        counts = sums[name][:, 6]
        fewer = counts < np.append(0, counts[:-1])
        rows.append(
            [
                HotspotCell(
                    label, name, title, periods.label(panel.step, start), *_judged(panel.step, parts, short), rises
                )
                for start, parts, short in zip(starts, sums[name].tolist(), fewer.tolist(), strict=True)
            ]
        )
    return sorted(rows, key=lambda row: (-recent_excess(row), row[0].title))


def recent_excess(row: list[HotspotCell]) -> float:
    return sum(cell.excess or 0 for cell in row[-RECENT:])


def _members(panel: SummableCounts, label: str) -> CTE:
    same = (series.c.dataset == panel.source, series.c.indicator == panel.indicator)
    query = select(series.c.id, series.c.origin, series.c.place, label_value(label).label("name"))
    return query.where(*_SUMMABLE, *same, series.c.frequency == panel.frequency.value).cte().prefix_with("MATERIALIZED")


def _sums() -> list[ColumnElement[float] | ColumnElement[int]]:
    value, expected, status = verdicts.c.value, verdicts.c.expected, verdicts.c.status
    # A partial figure can only grow, so it is no evidence of a fall.
    judged = (value + expected).is_not(None) & ((status != int(Status.PARTIAL)) | (value > expected))
    below, above = expected - verdicts.c.low, verdicts.c.high - expected
    suspect = verdicts.c.note.bitwise_and(int(Note.SUSPECT)) > 0
    return [
        func.sum(value),
        *(func.sum(one).filter(judged) for one in (expected, value - expected, below * below, above * above)),
        func.count().filter(judged),
        func.count(value),
        func.count().filter(suspect | status.in_([int(Status.PARTIAL), int(Status.WITHHELD)])),
    ]


def _judged(
    step: Frequency, sums: list[float], short: bool
) -> tuple[float | None, float | None, float | None, str | None, bool]:
    """The range of a sum takes its parts as independent: their margins add as squares."""
    reported, expected, excess, below, above, judged, figures, doubts = sums
    doubtful = bool(figures) and (short or bool(doubts))
    if not judged:
        return reported if figures else None, None, None, None, doubtful
    margin = max(math.sqrt(above if excess > 0 else below), _LEAST_PEOPLE * step.days / 30)
    standing = "within" if abs(excess) <= margin else "above" if excess > 0 else "below"
    return reported, round(expected, 1), round(excess, 1), standing, doubtful
