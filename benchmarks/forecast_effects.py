"""How `forenote effect` does on real series that are cut to 40% from a random date.

    python -m benchmarks.forecast_effects [SHARED FOLDER] [--trials N]

The 90% range should hold the true counts, and the cut counts should fall below it.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import forecast_data
from forenote.core.errors import InputError
from forenote.core.records import Observations
from forenote.core.selection import Match
from forenote.forecasting.effects import Conclusion, estimate_effect
from forenote.forecasting.panel import panels

CUT = 0.4
LARGE = 100
"""People a month over the year before."""


def trials(figures: Observations, number: int, months: int) -> tuple[float, float]:
    """The share of ranges that held the true counts, and of cuts that were found."""
    (panel,) = panels(figures)
    cells = np.argwhere(panel.level[:, 35:-months] >= LARGE) + np.array([0, 36])
    scores: list[tuple[bool, bool]] = []
    for row, column in np.random.default_rng(0).permutation(cells).tolist():
        series, start = panel.series[row], int(panel.periods[column])
        cut = (figures.row == figures.series.index(series)) & (figures.period >= start)
        changed = replace(figures, value=np.where(cut, np.rint(CUT * figures.value), figures.value))
        try:
            found = estimate_effect(changed, Match.of({"series": series.id}), start, months).estimate
        except InputError:  # It has a gap.
            continue
        truth = panel.published[row, column : column + months].sum()
        scores.append((found.low <= truth <= found.high, found.conclusion is Conclusion.FEWER))
        if len(scores) == number:
            break
    held, seen = np.mean(scores, axis=0)
    return float(held), float(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--trials", type=int, default=30)
    given = parser.parse_args()
    print("| Panel | Months | The range held the true counts | The cut was found |\n|---|---|---|---|")
    for name in ("asylum", "frontex"):
        for months in (3, 6):
            held, seen = trials(forecast_data.yardstick(given.shared, name), given.trials, months)
            print(f"| {name} | {months} | {held:.0%} | {seen:.0%} |", flush=True)


if __name__ == "__main__":
    main()
