"""How well the default settings judge young series, stocks, rates, quarters and years.

    python -m benchmarks.kinds [young] [simulated]

young      real series cut to their first weeks: the large surges that are told, and the calm stretches that alert
simulated  false alarms on calm simulated series of each kind, and how often a break is told
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import forecast_data
from forenote.api.common import load
from forenote.core import surges
from forenote.core.matrix import Matrix
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Measure, Observations, Series
from forenote.core.verdicts import Direction
from forenote.core.windows import lag, trailing_mean, trailing_sum
from forenote.detectors.rules import same_rules
from forenote.evaluation import simulation
from forenote.ingest.tables.options import TableOptions
from forenote.streams import engine

SHARED = Path(os.environ.get("FORENOTE_SHARED", "../shared"))
PANELS = ("frontex", "asylum", "darien", "mexico", "us_sectors", "somalia", "dengue", "sea")
BEFORE = {Frequency.DAY: 7, Frequency.WEEK: 3, Frequency.MONTH: 2}
"""The history that a cut series has before its surge, or before its calm stretch."""
FIRST = {Frequency.DAY: 56, Frequency.WEEK: 8, Frequency.MONTH: 5}
"""The length of a calm stretch."""
CALM_STRETCHES, LEAST_PEOPLE = 1000, 50
SERIES = 300


def alerts(
    frequency: Frequency, values: Floats, measure: Measure = Measure.FLOW, bases: Floats | None = None
) -> dict[Direction, Bools]:
    """Where each row alerts, as a series that begins with the matrix."""
    rows, length = values.shape
    series = [Series("cut", "count", frequency, (("row", str(row)),), measure=measure) for row in range(rows)]
    days = simulation.calendar(frequency, length)
    cells = np.repeat(np.arange(rows), length), np.tile(days, rows), values.ravel()
    table = Observations.build(series, *cells, base=None if bases is None else bases.ravel())
    found = {direction: np.zeros(values.shape, bool) for direction in Direction}
    for event in engine.step({}, table, same_rules()).events:
        if event.is_alert:
            found[event.direction][int(event.series.labels[0][1]), days.searchsorted(event.period)] = True
    return found


def _cut(counts: Floats, starts: Bools, before: int, after: int) -> Floats:
    """The stretches round the marked cells that lack no figure."""
    rows, columns = np.nonzero(starts[:, before : counts.shape[1] - after + 1])
    stretches = counts[rows[:, None], columns[:, None] + np.arange(before + after)]
    complete: Floats = stretches[np.isfinite(stretches).all(axis=1)]
    return complete


def young() -> None:
    _young({name: load(SHARED / "yardstick" / f"{name}.csv.gz", TableOptions()).observations for name in PANELS})
    print("Panels that played no part in choosing the bars:")
    _young({"eurostat": forecast_data.eurostat(SHARED), "cbp": forecast_data.cbp(SHARED)})


def _young(panels: dict[str, Observations]) -> None:
    random, outcomes = np.random.default_rng(24), []
    for name, table in panels.items():
        matrix = Matrix.of(table)
        frequency, counts = matrix.frequency, matrix.values
        before, quarter, (weight, step) = (
            BEFORE[frequency],
            frequency.calendar.quarter,
            surges.onsets(counts, frequency),
        )
        told = alerts(frequency, _cut(counts, step >= surges.LARGE, before, quarter))[Direction.UP].any(axis=1)
        # Calm: no surge begins in the stretch or within a quarter of it, and the series is large enough to matter.
        calm = surges.decidable(counts, frequency) & (lag(trailing_sum(weight, 4 * quarter), -2 * quarter) == 0)
        calm &= lag(trailing_mean(counts, quarter), 1 - quarter) * 30 / frequency.days >= LEAST_PEOPLE
        stretches = random.permutation(_cut(counts, calm, before, FIRST[frequency] - before))[:CALM_STRETCHES]
        alarmed = np.logical_or(*alerts(frequency, stretches).values()).any(axis=1)
        outcomes.append((told, alarmed))
        print(f"{name:11}", _shares(*outcomes[-1]))
    print(f"{'All':11}", _shares(*map(np.concatenate, zip(*outcomes, strict=True))))


def _shares(told: Bools, alarmed: Bools) -> str:
    parts = {"large surges told": told, "calm stretches that alert": alarmed}
    return "; ".join(f"{name} {own.sum()} of {len(own)} ({own.mean():.1%})" for name, own in parts.items())


def _report(kind: str, frequency: Frequency, found: dict[Direction, Bools], broken: dict[Direction, Bools]) -> None:
    """The last periods of `broken` hold a break."""
    rises, falls = (found[direction].mean() * frequency.per_year for direction in Direction)
    told = broken[Direction.UP][:, -frequency.calendar.unit :].any(axis=1).mean()
    print(f"{kind:28} {frequency:8} false rises {rises:.3f}, falls {falls:.3f} a series-year; break told {told:.0%}")


def _with_break(frequency: Frequency, length: int, times: float) -> Floats:
    return simulation.factor(simulation.Shape.STEP, frequency, length, length - frequency.calendar.unit, times)


def _flows(random: np.random.Generator, kind: str, frequency: Frequency, years: float, times: float) -> None:
    levels = np.geomspace(20, 20_000, SERIES) * min(1, frequency.days / 7)
    _, means, sizes = simulation.stable(random, frequency, years, levels)
    if frequency.months > 1:  # A longer period evens out the chance of its months, but not all of it.
        sizes *= 2
    calm, broken = (
        simulation.draw(random, means * own, sizes) for own in (1, _with_break(frequency, means.shape[1], times))
    )
    _report(kind, frequency, alerts(frequency, calm), alerts(frequency, broken))


def _stocks(random: np.random.Generator, frequency: Frequency, years: float) -> None:
    """People arrive as a calm flow does, and each stays for a mean of one to twelve months."""
    warm_up = 3 * 364
    stay, level = np.geomspace(30, 360, SERIES), random.permutation(np.geomspace(100, 50_000, SERIES))
    _, means, sizes = simulation.stable(random, Frequency.DAY, years + 3, level / stay)
    present, days = level.astype(np.int64), []
    for arrivals in simulation.draw(random, means, sizes).astype(np.int64).T:
        days.append(present := random.binomial(present, 1 - 1 / stay) + arrivals)
    stocks = np.array(days, np.float64).T[:, warm_up :: frequency.days]
    broken = np.rint(stocks * _with_break(frequency, stocks.shape[1], 1.4))
    _report("Stock, then 40% more", frequency, *(alerts(frequency, own, Measure.STOCK) for own in (stocks, broken)))


def _rates(random: np.random.Generator, frequency: Frequency, years: float, counted: bool) -> None:
    """On 20 to 2,000 cases a month, with a true rate that itself varies by two points."""
    shape = SERIES, round(years * frequency.per_year)
    bases = 1 + random.poisson(np.geomspace(20, 2000, SERIES)[:, None] * frequency.days / 30, shape)
    share = random.uniform(0.1, 0.7, (SERIES, 1)) + random.normal(0, 0.02, shape)
    added = 0.25 * (_with_break(frequency, shape[1], 2) - 1)
    both = (100 * random.binomial(bases, np.clip(own, 0, 1)) / bases for own in (share, share + added))
    kind = f"Rate {'of n' if counted else 'alone'}, then 25 points"
    _report(kind, frequency, *(alerts(frequency, own, Measure.RATE, bases * 1.0 if counted else None) for own in both))


def simulated() -> None:
    random = np.random.default_rng(24)
    for frequency in BEFORE:
        calendar = frequency.calendar
        _flows(random, "Young flow, then 5 times", frequency, (calendar.least + calendar.month - 1) / calendar.year, 5)
    _flows(random, "Flow, then 3 times", Frequency.QUARTER, 8, 3)
    _flows(random, "Flow, then 3 times", Frequency.YEAR, 16, 3)
    for frequency in (*BEFORE, Frequency.QUARTER):
        _stocks(random, frequency, 5)
    for counted in (True, False):
        for frequency in (*BEFORE, Frequency.QUARTER):
            _rates(random, frequency, 5, counted)


PARTS: dict[str, Callable[[], None]] = {part.__name__: part for part in (young, simulated)}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(__doc__)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
