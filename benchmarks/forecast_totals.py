"""The default forecast of a table's total, and all forecasts at the moment of an alert, on real panels.

    python -m benchmarks.forecast_totals [SHARED FOLDER] [--panel NAME]...

Each figure is about the running total over three months or four weeks. Error is the mean absolute log error over that
of "same as last period". The total's cases are those of `benchmarks.forecasts`. An alert is an opened or escalated rise
under the default rules, after a series' first twelve figures, and is large from 1,000 more people a month. An alert on
a possible data error is counted apart, since its forecast leaves that figure out.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks import forecast_data
from benchmarks.forecast_ranges import OTHERS, backtest
from benchmarks.forecasts import HORIZONS, PANELS, cases
from forenote.core import rollups
from forenote.core.records import Bools, Observations
from forenote.core.surges import LARGE
from forenote.core.verdicts import Direction
from forenote.core.windows import lag
from forenote.detectors.rules import Rules, same_rules
from forenote.forecasting.results import TableForecast
from forenote.streams import engine

NAMES = ("frontex", "somalia", "dengue", "us_sectors", "asylum", "eurostat", "darien", "mexico")
FEWEST_FIGURES = 12


def scores(result: TableForecast, chosen: Bools) -> tuple[int, float, float, float, float]:
    """The cases, the error, and the shares of outcomes inside the range, above the centre and above the range."""
    published, horizon = result.table.published, result.request.horizon
    truth = np.sum([lag(published, -step) for step in range(1, horizon + 1)], axis=0)
    where = chosen & result.backtest.made & np.isfinite(truth + published)
    (low, centre, high), came = result.backtest.totals[where][:, -1].T, truth[where]
    error, naive = (np.abs(np.log1p(said) - np.log1p(came)).mean() for said in (centre, horizon * published[where]))
    return (
        len(came),
        error / naive,
        ((low <= came) & (came <= high)).mean(),
        (came > centre).mean(),
        (came > high).mean(),
    )


def large_alerts(result: TableForecast, figures: Observations) -> Bools:
    table, found = result.table, np.zeros(result.table.counts.shape, bool)
    rows = {series.id: row for row, series in enumerate(table.series)}
    for event in engine.step({}, Observations.concat([figures, rollups.derive(figures)]), same_rules(Rules())).events:
        if event.is_alert and event.direction is Direction.UP and event.excess >= LARGE and event.series.id in rows:
            found[rows[event.series.id], np.searchsorted(table.periods, event.period, "right") - 1] = True
    return found & (table.age >= FEWEST_FIGURES)


def left_out(result: TableForecast) -> Bools:
    """Where a series, or a tenth of a sum, is a possible data error."""
    table = result.table
    found = table.doubted.copy()
    for row, parts in result.parts.items():
        found[row] |= np.nansum(table.published[parts] - table.counts[parts], axis=0) > table.published[row] / 10
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--panel", action="append", choices=NAMES)
    given = parser.parse_args()
    totals = ["| Panel | Cases | Error | Inside the range | Above the centre | Above the range |", "|---" * 6 + "|"]
    alerts = [
        "| Panel | All periods | Large alerts | The same, without possible data errors | Large alerts on sums |",
        "|---" * 5 + "|",
    ]
    for name in given.panel or NAMES:
        figures = forecast_data.yardstick(given.shared, name) if name in OTHERS else PANELS[name](given.shared)
        result = backtest(figures, HORIZONS[figures.series[0].frequency][-1])
        rows, usual = np.arange(len(result.table.series))[:, None], cases(result.table)
        count, error, *shares = scores(result, usual & (rows == result.largest[0]))
        totals.append(f"| {name} | {count} | {error:.2f} | {' | '.join(f'{share:.0%}' for share in shares)} |")
        large = large_alerts(result, figures)
        kinds = (usual, large, large & ~left_out(result), large & np.isin(rows, list(result.parts)))
        cells = (scores(result, chosen) for chosen in kinds)
        texts = (f"{error:.2f}; {held:.0%} ({above:.0%}) of {count:,}" for count, error, held, _, above in cells)
        alerts.append(f"| {name} | {' | '.join(texts)} |")
    print(*totals, "", *alerts, sep="\n")


if __name__ == "__main__":
    main()
