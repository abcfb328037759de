"""How well the default settings detect rises.

    python -m benchmarks.detection [yardstick] [unseen] [simulated]

yardstick  the yardstick's timeliness on what `forenote replay` writes, and how many figures the range holds
unseen     the same measure on real panels that played no part in choosing the thresholds
simulated  false alarms on stable simulated series, and how soon weekly doublings are reported
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np

import forenote
from benchmarks import forecast_data
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats
from forenote.detectors.rules import same_rules
from forenote.evaluation import simulation
from forenote.evaluation.backtest import results, words
from forenote.evaluation.history import History, Vintage
from forenote.evaluation.panel import ScoringPanel

SHARED = Path(os.environ.get("FORENOTE_SHARED", "../shared"))
PANELS = ("frontex", "asylum", "darien", "mexico", "us_sectors", "somalia", "dengue")
BANDS = (2, 20, 200, 2_000, 20_000)
"""Edges of the volume bands, as means a period."""
YEARS, LEARNING_YEARS = 8, 1
SERIES_A_BAND = {Frequency.DAY: 40, Frequency.WEEK: 150, Frequency.MONTH: 300}
DOUBLINGS = 1000


def yardstick() -> None:
    for name in PANELS:
        panel, scorer = SHARED / "yardstick" / f"{name}.csv.gz", SHARED / "yardstick" / "timeliness.py"
        replayed = forenote.replay(panel, rollups=False)
        with tempfile.TemporaryDirectory() as out:
            replayed.write(out)
            lines = subprocess.check_output([sys.executable, "-B", scorer, panel, Path(out, "alerts.csv")], text=True)
        judged = replayed.points.dropna(subset=["value", "expected"])
        held = judged["value"].between(judged["low"], judged["high"]).mean()
        print(f"{lines.splitlines()[-1]}; the range holds {held:.1%}")


def unseen() -> None:
    panels = {"Eurostat, by destination": forecast_data.eurostat, "US CBP, by group": forecast_data.cbp}
    for name, read in panels.items():
        history = History.of(name, [Vintage(None, read(SHARED))])
        [part] = results.run(history, same_rules(), results.EvaluationOptions()).parts
        print(f"{name}: {words.extent(part)}\n  {words.account(part.accounts[0])}")
        if part.comparison:
            print(" ", words.ranking(part.comparison, part.comparison.truths[0]))


def _rises(frequency: Frequency, counts: Floats) -> Bools:
    return ScoringPanel.of(simulation.table(frequency, simulation.calendar(frequency, counts.shape[1]), counts)).rises()


def simulated() -> None:
    random = np.random.default_rng(8)
    bands = list(pairwise(BANDS))
    print(f"False rises a series-year on stable simulated series, in years {LEARNING_YEARS + 1} to {YEARS}, by mean")
    print(f"  {'':6}", *(f"{f'{low:,} to {high:,}':>16}" for low, high in bands))
    for frequency, count in SERIES_A_BAND.items():
        rates = []
        for low, high in bands:
            _, means, sizes = simulation.stable(random, frequency, YEARS, np.geomspace(low, high, count))
            rises = _rises(frequency, simulation.draw(random, means, sizes))[:, LEARNING_YEARS * frequency.per_year :]
            rates.append(rises.mean() * frequency.per_year)
        print(f"  {frequency:6}", *(f"{rate:16.2f}" for rate in rates))
    _doublings(random)


def _doublings(random: np.random.Generator) -> None:
    year = Frequency.WEEK.per_year
    _, means, sizes = simulation.stable(random, Frequency.WEEK, 4.1, np.geomspace(50, BANDS[-1], DOUBLINGS))
    age = np.arange(means.shape[1]) - random.integers(2 * year, 4 * year, DOUBLINGS)[:, None]
    rises = _rises(Frequency.WEEK, simulation.draw(random, means * np.where(age >= 0, 2, 1), sizes))
    reported = np.asarray((rises & (age >= 0) & (age < 4)).any(axis=1))
    by_size = (
        f"{low} to {high}: {reported[(sizes >= low) & (sizes < high)].mean():.0%}"
        for low, high in ((5, 10), (10, 20), (20, 40))
    )
    print(f"Weekly doublings (mean 50 or more, in year 3 or 4) reported within four weeks: {reported.mean():.1%}")
    print(f"  of {DOUBLINGS:,}; by size parameter, {', '.join(by_size)}")


PARTS: dict[str, Callable[[], None]] = {part.__name__: part for part in (yardstick, unseen, simulated)}


def main(names: list[str]) -> None:
    if set(names) - set(PARTS):
        sys.exit(__doc__)
    for name in names or PARTS:
        PARTS[name]()
        print(flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
