"""How often the default forecast's 80% ranges hold on real series: periods, running totals, sums and beds.

    python -m benchmarks.forecast_ranges [SHARED FOLDER] [--panel NAME]... [--horizon N]

Cases are those of `benchmarks.forecasts`. Each cell is the share of outcomes inside the range, and in brackets the
share above it. Beds are those of the whole panel with a mean stay of 30 days, over the past three years.
"""

import argparse
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks import forecast_data
from benchmarks.forecasts import PANELS, cases
from forenote.core import rollups
from forenote.core.records import Observations
from forenote.core.windows import lag
from forenote.forecasting.beds import Stays
from forenote.forecasting.panel import panels
from forenote.forecasting.planning import Planner
from forenote.forecasting.results import ForecastRequest, TableForecast, forecast_table
from forenote.forecasting.settings import PlanOptions

OTHERS = ("us_sectors", "darien", "mexico", "somalia", "dengue")
HORIZONS = {"month": 3, "week": 8}


def backtest(figures: Observations, horizon: int | None = None) -> TableForecast:
    (table,) = panels(Observations.concat([figures, rollups.derive(figures)]))
    request = ForecastRequest(horizon or HORIZONS[table.frequency], backtest=True)
    return forecast_table(table, request, rollups=rollups.plan(figures.series), complete=False)


def held(result: TableForecast, step: int, total: bool, sums: bool) -> tuple[float, float]:
    """The shares of outcomes inside the range and above it."""
    table, past = result.table, result.backtest
    truth = np.sum([lag(table.published, -one) for one in range(1 if total else step, step + 1)], axis=0)
    kind = np.array([one.derived == sums for one in table.series])
    where = np.nonzero(cases(table) & past.made & np.isfinite(truth) & kind[:, None])
    low, _, high = (past.totals if total else past.periods)[*where, step - 1].T
    came = truth[where]
    return (
        (float(((low <= came) & (came <= high)).mean()), float((came > high).mean())) if len(came) else (np.nan, np.nan)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--panel", action="append", choices=[*PANELS, *OTHERS])
    parser.add_argument("--horizon", type=int)
    given = parser.parse_args()
    print(
        "| Panel | Ahead | Next period | Last period | Running total | Sums: next | Last | Total | Beds |"
        + "\n"
        + "|---" * 9
        + "|"
    )
    for name in given.panel or [*PANELS, *OTHERS]:
        figures = PANELS[name](given.shared) if name in PANELS else forecast_data.yardstick(given.shared, name)
        result = backtest(figures, given.horizon)
        last = result.request.horizon
        shares = [
            held(result, *one, sums) for sums in (False, True) for one in ((1, False), (last, False), (last, True))
        ]
        cells = [f"{inside:.1%} ({above:.0%})" if inside == inside else "" for inside, above in shares]
        tracks = Planner(result, PlanOptions(), Stays.given(timedelta(days=30), None), last).plan().backtest
        beds = sum(one.held for one in tracks) / sum(one.cases for one in tracks)
        print(f"| {name} | {last} {result.table.frequency}s | {' | '.join(cells)} | {beds:.0%} |", flush=True)


if __name__ == "__main__":
    main()
