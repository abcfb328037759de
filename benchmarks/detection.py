"""How well the default settings detect rises.

    python -m benchmarks.detection [yardstick] [crossed] [unseen] [simulated]

yardstick  the yardstick's scorer on what `forenote replay` writes for its two panels
crossed    the same, with the curves of the monthly decision fitted on the other panel alone
unseen     the ratio to the best peer tuned in hindsight, on other real panels
simulated  false rises on stable simulated series, and how soon weekly doublings are reported
"""

import csv
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import forecast_data
from benchmarks.detection_panels import unseen as unseen_panels
from benchmarks.tuned_peers import Scorer, best_in_time
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats
from forenote.evaluation import fit_decision, simulation
from forenote.evaluation.panel import ScoringPanel

SHARED = Path(os.environ.get("FORENOTE_SHARED", "../shared"))
PANELS = ("frontex", "asylum")
CHECKED_RATE = 0.24
BANDS = (2, 20, 200, 2_000, 20_000)
"""Edges of the volume bands, as means a period."""
YEARS, LEARNING_YEARS = 8, 1
SERIES_A_BAND = {Frequency.DAY: 40, Frequency.WEEK: 150, Frequency.MONTH: 300}
DOUBLINGS = 1000


def _file(name: str) -> Path:
    return SHARED / "yardstick" / f"{name}.csv.gz"


@cache
def _panel(name: str) -> ScoringPanel:
    return ScoringPanel.of(forecast_data.yardstick(SHARED, name))


def _run(*arguments: str | Path) -> str:
    """The last line that a Python program prints."""
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.splitlines()[-1]


def _scored(name: str, alerts: Path) -> str:
    return _run(SHARED / "yardstick" / "score.py", _file(name), alerts)


def yardstick() -> None:
    print("The yardstick's scorer, on `forenote replay` with no options")
    for name in PANELS:
        with tempfile.TemporaryDirectory() as out:
            _run("-m", "forenote", "replay", _file(name), "--out", out)
            print(" ", _scored(name, Path(out) / "alerts.csv"))


def crossed() -> None:
    print("The same, with the curves fitted on the other panel alone (the bars and the signs were chosen on both)")
    for name, other in (PANELS, PANELS[::-1]):
        panel = _panel(name)
        rises = panel.rises(curves=fit_decision.fit([_panel(other)]))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "alerts.csv"
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow([*dict(panel.series[0].labels), "period"])
                for row, column in np.argwhere(rises).tolist():
                    month = periods.label(Frequency.MONTH, panel.periods[column])
                    writer.writerow([*dict(panel.series[row].labels).values(), month])
            print(" ", _scored(name, path))


def unseen() -> None:
    print(f"The peers written here (and the yardstick's), in time at {CHECKED_RATE} alerts a series-year")
    theirs = pd.read_csv(SHARED / "yardstick" / "peers.csv").set_index(["panel", "peer", "rate"])["in_time"]
    ours = {name: best_in_time(Scorer(_panel(name).counts, _panel(name).onsets), CHECKED_RATE) for name in PANELS}
    for peer in ours[PANELS[0]]:
        cells = (f"{name} {ours[name][peer]:.3f} ({theirs[name, peer, CHECKED_RATE]:.3f})" for name in PANELS)
        print(f"  {peer:22}", *cells, sep="  ")
    print("Other panels; * marks sums or splits of the figures that the curves were fitted to")
    print(f"  {'':31}series  surges  alerts a series-year  in time  best peer  ratio")
    totals = {False: np.zeros(3), True: np.zeros(3)}
    for one in unseen_panels(SHARED):
        scorer, rises = Scorer(one.panel.counts, one.panel.onsets, one.warm_up), one.panel.rises()
        rate, in_time, surges = scorer.rate(rises), scorer.in_time(rises), int(scorer.weights.sum())
        peers = best_in_time(scorer, rate)
        best = max(peers, key=peers.__getitem__)
        totals[one.related] += surges * np.array([1, in_time, peers[best]])
        print(
            f"  {one.name + ' *' * one.related:31}{len(rises):6}{surges:8}{rate:22.2f}{in_time:9.3f}"
            f"{peers[best]:11.3f}{in_time / peers[best]:7.2f}  {best}"
        )
    for related, (count, warned, by_peers) in totals.items():
        name = "All with *" if related else "All without *"
        print(f"  {name:37}{count:8.0f}{warned / count:31.3f}{by_peers / count:11.3f}{warned / by_peers:7.2f}")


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


PARTS: dict[str, Callable[[], None]] = {part.__name__: part for part in (yardstick, crossed, unseen, simulated)}


def main(names: list[str]) -> None:
    if set(names) - set(PARTS):
        sys.exit(__doc__)
    for name in names or PARTS:
        PARTS[name]()
        print(flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
