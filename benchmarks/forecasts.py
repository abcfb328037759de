"""The default forecast's error and coverage on real series, and what real drivers add.

    python -m benchmarks.forecasts [SHARED FOLDER] [--panel NAME]... [--model NAME]... [--series N]

Error is the mean absolute log error over that of "same as last period"; held is the share of outcomes inside the 80%
range. Cases are the periods after the third year in which a series averaged 20 people a month over the past year.
The models var and structural take drivers too, but are slow: `--series` cuts each panel to a random sample.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import forecast_data
from forenote.core.forecasts import LeadFinding
from forenote.core.records import Bools, Observations
from forenote.core.windows import lag, trailing_mean
from forenote.forecasting.drivers import Drivers, drivers_for
from forenote.forecasting.leads import leads
from forenote.forecasting.panel import Panel, panels
from forenote.forecasting.results import ForecastRequest, TableForecast, forecast_table
from forenote.forecasting.settings import COMBINED, model_names

HORIZONS = {"month": (1, 3), "week": (1, 4)}
TAKE_DRIVERS = (COMBINED, "elastic-net")
PANELS = {
    "frontex": lambda shared: forecast_data.yardstick(shared, "frontex"),
    "asylum": lambda shared: forecast_data.yardstick(shared, "asylum"),
    "eurostat": forecast_data.eurostat,
    "cbp": forecast_data.cbp,
    "uk": forecast_data.uk,
    "italy": forecast_data.italy,
}
HAVE_ORIGINS = ("frontex", "asylum")


def cases(panel: Panel) -> Bools:
    year = panel.frequency.per_year
    large = trailing_mean(panel.counts, year, year * 3 // 4) >= 20 * 12 / year
    return np.asarray(large & np.isfinite(panel.counts) & (np.arange(len(panel.periods)) >= 3 * year))


def scores(result: TableForecast, chosen: Bools) -> str:
    panel, cells = result.panel, []
    for step in HORIZONS[panel.frequency]:
        truth = lag(panel.published, -step)
        where = np.nonzero(chosen & np.isfinite(truth))
        given, outcome = result.backtest.periods[*where, step - 1], truth[where]
        error, naive = (
            np.abs(np.log1p(said) - np.log1p(outcome)).mean() for said in (given[:, 1], panel.published[where])
        )
        cells.append(f"{error / naive:.3f} ({((given[:, 0] <= outcome) & (outcome <= given[:, 2])).mean():.0%})")
    return " | ".join(cells)


def backtest(panel: Panel, model: str, drivers: Drivers | None = None) -> tuple[TableForecast, float]:
    started = time.process_time()
    return forecast_table(
        panel, ForecastRequest(HORIZONS[panel.frequency][-1], model, backtest=True), drivers
    ), time.process_time() - started


def drivers_table(panel: Panel, sources: dict[str, Observations], plain: dict[str, TableForecast]) -> Iterator[str]:
    """Each pair of figures is on the same cases: those for which the drivers had figures."""
    yield "| Drivers | Model | Without: 1 | 3 | With: 1 | 3 | Leading, of pairs tested | CPU s |"
    yield "|---" * 8 + "|"
    for name, observations in sources.items():
        links = [[one.id for one in observations.series if one.origin == series.origin] for series in panel.series]
        drivers = drivers_for(panel, observations, links=links)
        covered = cases(panel) & np.array([np.isfinite(drivers.changes[rows]).any(axis=0) for rows in drivers.links])
        found = Counter(lead.finding for lead in leads(panel, drivers, np.arange(len(panel.series))))
        leading = f"{found[LeadFinding.LEADING]} of {found.total() - found[LeadFinding.TOO_SHORT]:,}"
        for model in plain:
            result, seconds = backtest(panel, model, drivers)
            without, with_them = scores(plain[model], covered), scores(result, covered)
            yield f"| {name} | {model} | {without} | {with_them} | {leading} | {seconds:.0f} |"


def report(name: str, shared: Path, models: Sequence[str], series: int | None) -> Iterator[str]:
    (panel,) = panels(PANELS[name](shared))
    if series:
        scored = np.flatnonzero(cases(panel).any(axis=1))
        panel = panel.rows(np.sort(np.random.default_rng(0).permutation(scored)[:series]))
    plain: dict[str, TableForecast] = {}
    size = f"{len(panel.series)} series, {len(panel.periods)} {panel.frequency}s"
    yield f"\n{name}: {size}, {cases(panel).sum():,} cases\n"
    yield "| Model | {} ahead | {} ahead | CPU s |\n|---|---|---|---|".format(*HORIZONS[panel.frequency])
    for model in models:
        plain[model], seconds = backtest(panel, model)
        yield f"| {model} | {scores(plain[model], cases(panel))} | {seconds:.0f} |"
    surge = plain[models[0]].risk
    if surge.reliability:
        curve = ", ".join(f"{band.said:.0%} said, {band.happened:.0%} of {band.cases:,}" for band in surge.reliability)
        yield f"\nRisk of a surge: Brier skill {surge.skill:.3f}; {curve}"
    if name in HAVE_ORIGINS:
        yield ""
        yield from drivers_table(
            panel, {"GDELT": forecast_data.gdelt(shared), "Trends": forecast_data.trends(shared)}, plain
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--panel", action="append", choices=list(PANELS))
    parser.add_argument("--model", action="append", choices=[COMBINED, *model_names()])
    parser.add_argument("--series", type=int)
    given = parser.parse_args()
    for name in given.panel or PANELS:
        for line in report(name, given.shared, given.model or TAKE_DRIVERS, given.series):
            print(line, flush=True)


if __name__ == "__main__":
    main()
