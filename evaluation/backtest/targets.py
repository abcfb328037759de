"""What should be warned of, and in which periods an alert counts for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forenote.core import periods, surges
from forenote.core.periods import Days
from forenote.core.records import Bools, Floats, Ints
from forenote.core.windows import lag, trailing_mean
from forenote.evaluation.backtest.event_list import Listed
from forenote.evaluation.backtest.published import Published

EVENTS, SURGES = "events", "surges"


@dataclass(frozen=True)
class Onset:
    """The periods are columns of a panel."""

    rows: tuple[int, ...]
    """An alert on any of these series counts."""
    start: int
    """Its first day."""
    onset: int
    opens: int
    """The first period whose alert counts."""
    due: int
    """The last period whose alert is in time."""
    closes: int
    """The last period whose alert catches it at all."""
    lasts: int
    """Up to this period, a further alert is no false alarm."""
    weight: float = 1.0
    name: str = ""
    usual: float = float("nan")
    level: float = float("nan")
    """For a surge, the mean of its first quarter, beside its base."""
    large: bool = False


@dataclass(frozen=True)
class Truth:
    kind: str
    targets: Sequence[Onset]
    day: Floats
    """When each cell of the panel came out."""
    ends: Days
    """For each column, the day after its period."""
    checked: Bools
    """Where an alert that fits no target can be called false."""

    @cached_property
    def weights(self) -> Floats:
        return np.array([target.weight for target in self.targets], np.float64)

    @cached_property
    def wanted(self) -> Bools:
        """Where an alert fits some target."""
        marked = np.zeros(self.day.shape, bool)
        for target in self.targets:
            marked[list(target.rows), target.opens : target.lasts + 1] = True
        return marked


def by_rule(published: Published) -> Truth:
    """The surges of `core.surges`, each with the weight of the steps that begin with it."""
    panel, frequency = published.final, published.frequency
    quarter, length = frequency.calendar.quarter, len(panel.periods)
    usual = surges.base(panel.counts, frequency)
    level = lag(trailing_mean(panel.counts, quarter), 1 - quarter)
    targets = [
        Onset(
            rows=(row,),
            start=int(panel.periods[onset]),
            onset=onset,
            opens=onset - quarter,
            due=onset + frequency.periods_in(1) - 1,
            closes=onset + quarter - 1,
            lasts=onset + 2 * quarter,
            weight=float(panel.onsets[row, onset]),
            usual=float(usual[row, onset]),
            level=float(level[row, onset]),
            large=bool(panel.surges[1][row, onset] >= surges.LARGE),
        )
        for row, onset in np.argwhere(panel.onsets > 0).tolist()
        if onset >= quarter and published.scored[row, : onset - quarter + 1].any()
    ]
    # Whether a surge follows an alert shows only two quarters on. One from the warm-up may still be under way.
    last = length - 1 - np.isfinite(panel.counts)[:, ::-1].argmax(axis=1)
    settled = np.arange(length) <= (last - 2 * quarter + 1)[:, None]
    under_way = trailing_mean(panel.onsets, 2 * quarter + 1) > 0
    coming = lag(trailing_mean(panel.onsets, quarter + 1), -quarter) > 0
    return Truth(SURGES, targets, published.day, published.ends, published.scored & settled & ~under_way & ~coming)


def from_list(published: Published, listed: Sequence[Listed]) -> Truth:
    """Those events that start in a scored period of a series that they concern."""
    panel, frequency = published.final, published.frequency
    quarter, length = frequency.calendar.quarter, len(panel.periods)
    targets = []
    for event in listed:
        concerned = [row for row, series in enumerate(panel.series) if event.match(series)]
        onset, started = _columns(published, [event.start, event.started]).tolist()
        due = max(onset + frequency.periods_in(1) - 1, started)
        rows = tuple(row for row in concerned if onset >= 0 and published.scored[row, onset : due + 1].any())
        if not rows:
            continue
        closes = max(due, onset + quarter - 1 if event.end is None else int(_columns(published, [event.end])[0]))
        lasts = onset + 2 * quarter if event.end is None else closes
        window = max(onset - quarter, 0), min(due, length - 1), min(closes, length - 1)
        targets.append(Onset(rows, event.start, onset, *window, lasts, name=event.name))
    return Truth(EVENTS, targets, published.day, published.ends, published.scored)


def _columns(published: Published, days: Sequence[int]) -> Ints:
    """The periods that hold these days. They may lie before or beyond the panel."""
    frequency, first = published.frequency, int(published.final.periods[0])
    if frequency.months:
        return periods.ordinal(frequency, days) - periods.ordinal(frequency, first)
    return (np.array(days, np.int64) - first) // frequency.days
