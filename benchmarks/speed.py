"""The speed of replay, on simulated counts and on a real panel repeated to the same size.

    python -m benchmarks.speed [PANEL]

PANEL has the columns place, origin, period and count.

Replay is timed from file to outputs in a process of its own, start-up included, beside R's farringtonFlexible
(Debian: r-cran-surveillance).
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations
from forenote.evaluation import simulation

SERIES, MONTHS = 6800, 221
"""The size of Eurostat's table of applicants by citizenship and destination."""
ROUNDS = 5

_FARRINGTON = """
suppressMessages(library(surveillance))
counts <- sts(t(as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))), frequency = 12)
judged <- 61:nrow(counts)
control <- list(range = judged, b = 3, w = 1, noPeriods = 4, pastWeeksNotIncluded = 3, thresholdMethod = "nbPlugin")
seconds <- system.time(suppressWarnings(farringtonFlexible(counts, control = control)))[["elapsed"]]
cat(length(judged) * ncol(counts) / seconds)
"""


def counts(frequency: Frequency, series: int, length: int, scale: float = 1) -> Observations:
    """Series of every size whose levels wander, so that there are episodes to follow."""
    random = np.random.default_rng(1)
    levels = scale * random.lognormal(3, 1.7, series) * frequency.days / 30
    days, means, sizes = simulation.stable(random, frequency, length / frequency.per_year, levels)
    drift = np.cumsum(random.normal(0, 0.1 * (frequency.days / 30) ** 0.5, means.shape), axis=1)
    return simulation.table(frequency, days, simulation.draw(random, means * np.exp(drift), sizes))


def forenote(*arguments: str | Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "forenote", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def replay(folder: Path, frequency: Frequency, series: int, length: int) -> tuple[float, float]:
    table = counts(frequency, series, length)
    columns = {
        "place": pd.Categorical(table.row // 200).rename_categories("Place {}".format),
        "origin": pd.Categorical(table.row % 200).rename_categories("Origin {}".format),
        "period": periods.labels(frequency, table.period),
        "count": table.value.astype(int),
    }
    pd.DataFrame(columns).to_csv(folder / "counts.csv", index=False)
    return forenote("replay", folder / "counts.csv", "--out", folder / "out")


def repeated(folder: Path, panel: Path) -> tuple[int, float, float]:
    """The number of figures, seconds and peak memory."""
    table = pd.read_csv(panel, keep_default_na=False)
    copies = [table.assign(place=table["place"] + f" {copy}") for copy in range(-(-SERIES * MONTHS // len(table)))]
    pd.concat(copies).to_csv(folder / "counts.csv", index=False)
    return len(table) * len(copies), *forenote("replay", folder / "counts.csv", "--out", folder / "out")


def farrington(folder: Path) -> float:
    """Points judged a second, not counting R's start or the reading of the file."""
    np.savetxt(folder / "r.csv", counts(Frequency.MONTH, 8, MONTHS).value.reshape(8, MONTHS), "%d", ",")
    (folder / "farrington.R").write_text(_FARRINGTON, "utf-8")
    return float(subprocess.check_output(["Rscript", folder / "farrington.R", folder / "r.csv"]))


def main() -> None:
    print(f"forenote --help: {statistics.median(forenote('--help')[0] for _ in range(7)):.2f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = {"simulated counts": lambda: (SERIES * MONTHS, *replay(folder, Frequency.MONTH, SERIES, MONTHS))}
        runs |= {panel: partial(repeated, folder, Path(panel)) for panel in sys.argv[1:]}
        medians = {}
        for what, run in runs.items():  # In turns with the peer, since a shared machine's speed drifts.
            rounds = [(farrington(folder) if shutil.which("Rscript") else np.nan, *run()) for _ in range(ROUNDS)]
            rate, size, medians[what], peak = np.median(rounds, axis=0)
            ratios = sorted(figures / taken / peer for peer, figures, taken, _ in rounds)
            print(f"replay of {what}: {size:,.0f} figures in {medians[what]:.1f} s and {peak:.0f} MB")
            print(
                f"  {size / medians[what]:,.0f} a second, {np.median(ratios):,.0f} times Farrington's {rate:.0f} "
                f"({ratios[0]:,.0f} to {ratios[-1]:,.0f} in {ROUNDS} rounds)"
            )
        seconds = medians["simulated counts"]
        fewer, _ = replay(folder, Frequency.MONTH, SERIES // 10, MONTHS)
        print(f"ten times the series: {seconds / fewer:.1f} times the time")
        short, long = (replay(folder, Frequency.WEEK, 1000, weeks)[0] for weeks in (150, 1500))
        print(f"ten times the history: {long / short:.1f} times the time")


if __name__ == "__main__":
    main()
