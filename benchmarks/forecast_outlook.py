"""How long an alert waits for its outlook on a real panel, and how far the later refresh moves the total's forecast.

    python -m benchmarks.forecast_outlook [SHARED FOLDER] [--panel NAME] [--first PERIOD] [--periods N]

The periods from the first on arrive one at a time. There is a plan for all arrivals, with a mean stay of 30 days.
"""

import argparse
import tempfile
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import forecast_data
from benchmarks.forecast_refresh import NOW, seconds
from forenote.core import periods
from forenote.core.rollups import RollupSettings
from forenote.detectors.rules import Rules, same_rules
from forenote.forecasting.refresh import Refresher
from forenote.forecasting.settings import ForecastSettings, PlanSettings
from forenote.reports.reasons import reason
from forenote.store import forecasts, plans, rollups
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner


def said(store: Store) -> tuple[float, float]:
    """The total over the horizon, and the beds at its end."""
    with store.read() as connection:
        [total] = forecasts.latest(connection, [total.id for total in rollups.grand_totals(connection)]).values()
        [beds] = (stored.plan.occupancy.steps[-1].q50 for stored in plans.latest(connection) if stored.plan)
    return total.steps[-1].total_q50, beds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--panel", default="frontex")
    parser.add_argument("--first", type=periods.parse, default="2015-01")
    parser.add_argument("--periods", type=int, default=12)
    given = parser.parse_args()
    figures = forecast_data.yardstick(given.shared, given.panel)
    name, frequency = figures.series[0].dataset, figures.series[0].frequency
    print("| Period | Outlook, CPU s | Total | After the refresh | Beds | After the refresh |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder) / "store.db") as store:
        runner, gaps = Runner(same_rules(Rules()), reason), []
        runner.refresh(store, NOW, RollupSettings())
        InProcess(store, runner, lambda: NOW).publish(name, NOW, figures.take(figures.period < given.first))
        refresher = Refresher(store, ForecastSettings(), plans=[PlanSettings(name="Beds", source=name, stay="30d")])
        for day, period in enumerate(periods.shift(frequency, given.first, np.arange(given.periods)).tolist(), 1):
            now = NOW + timedelta(days=day)
            InProcess(store, runner, partial(max, NOW, now)).publish(name, now, figures.take(figures.period == period))
            taken, first = seconds(partial(refresher.outlooks, [name], now)), said(store)
            refresher.run(now + timedelta(hours=1))
            pairs = list(zip(first, said(store), strict=True))
            gaps.append([abs(early / late - 1) for early, late in pairs])
            cells = " | ".join(f"{figure:,.0f}" for pair in pairs for figure in pair)
            print(f"| {periods.label(frequency, period)} | {taken:.1f} | {cells} |", flush=True)
    (total, beds), (most, _) = np.mean(gaps, axis=0), np.max(gaps, axis=0)
    print(
        f"\nThe refresh moves the total by {total:.1%} on average and {most:.1%} at most, and the beds by {beds:.1%}."
    )


if __name__ == "__main__":
    main()
