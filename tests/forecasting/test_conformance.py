"""What every forecaster, and the default that combines them, must do. A new one joins by itself."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from forenote.core.periods import Frequency
from forenote.forecasting.drivers import drivers_for
from forenote.forecasting.forecaster import Task, forecasters
from forenote.forecasting.panel import panels
from forenote.forecasting.settings import COMBINATIONS, model_names
from tests.support.forecasting import bands_of, forecast_of, panel_of, seasonal_counts, table

pytestmark = pytest.mark.filterwarnings("error")

MODELS = [*COMBINATIONS, *model_names()]
MONTHS, CUT = 42, 37


def scene(model, altered=False, months=MONTHS):
    """Counts with gaps, and drivers. Only the pooled learners need many series before they speak."""
    number = {"boosted": 24, "cnn-lstm": 12, "forest": 4, "svr": 4}.get(model, 2)
    counts, indices = seasonal_counts(1, number + 1, MONTHS), seasonal_counts(2, 2, MONTHS)
    counts[0, [10, 11, 30]] = counts[-1] = np.nan
    if altered:
        counts[:, CUT + 1 :], indices[:, CUT + 1 :] = 90_000, 3
        counts[1, CUT + 2] = np.nan
    (panel,) = panels(table(counts[:, :months]))
    drivers = table(indices[:, :months], dataset="news")
    return panel, drivers_for(panel, drivers, links=[[one.id for one in drivers.series]] * len(panel.series))


@cache
def backtest(model, altered=False, months=MONTHS, horizon=2):
    panel, drivers = scene(model, altered, months)
    return forecast_of(panel, horizon, drivers, model=model, backtest=True)


def until_cut(result):
    past = result.backtest
    cells = np.nonzero(past.made[:, : CUT + 1])
    return np.stack([past.periods[cells], past.totals[cells]])


@pytest.mark.parametrize("model", MODELS)
def test_changing_or_adding_anything_after_made_at_changes_no_forecast(model):
    """The altered future has other counts and drivers, a gap and a new series."""
    assert not backtest(model).ensemble.fell_back[:, :, CUT].any()
    assert len(backtest(model, altered=True).panel.series) == len(backtest(model).panel.series) + 1
    np.testing.assert_array_equal(until_cut(backtest(model, altered=True)), until_cut(backtest(model)))


@pytest.mark.parametrize("model", MODELS)
def test_a_file_cut_at_made_at_and_a_shorter_horizon_give_the_same_forecast(model):
    cut = backtest(model, months=CUT + 1, horizon=1)
    np.testing.assert_array_equal(until_cut(cut), until_cut(backtest(model))[:, :, :1])


@pytest.mark.parametrize("model", MODELS)
def test_quantiles_are_ordered_counts_and_totals_only_grow(model):
    each, totals = until_cut(backtest(model))
    assert np.isfinite(each).all() and (each >= 0).all()
    assert (np.diff(each, axis=2) >= 0).all() and (np.diff(totals, axis=2) >= 0).all()
    assert (np.diff(totals, axis=1) >= 0).all() and (totals >= each).all()


@pytest.mark.parametrize("model", model_names())
def test_a_forecast_does_not_depend_on_what_else_is_wanted(model):
    panel, drivers = scene(model)
    task = Task(panel, drivers, 1, np.isfinite(panel.counts[:, -8:]))
    only = np.zeros((len(panel.series), 1), bool)
    only[1] = True
    medians = forecasters()[model].medians
    assert medians(replace(task, wanted=only))[0, 1, -1] == pytest.approx(medians(task)[0, 1, -1])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("frequency", [Frequency.WEEK, Frequency.MONTH])
def test_flat_empty_huge_and_short_series_get_sensible_forecasts(model, frequency):
    short = [np.nan] * 16 + [40, 55, 45, 50]
    panel = panel_of([[0] * 20, [500] * 20, [2e9] * 20, short], frequency)
    middle = np.array([bands_of(one)[:, 1] for one in forecast_of(panel, 3, model=model).forecasts.values()])
    np.testing.assert_allclose(middle[:3], [[0] * 3, [500] * 3, [2e9] * 3], rtol=0.02)
    assert ((middle[3] > 35) & (middle[3] < 65)).all()


def test_a_forecast_18_months_ahead_uses_nothing_later_either():
    counts = seasonal_counts(3, 2, 70)
    whole, cut = (forecast_of(panel_of(counts[:, :end]), 18, model="pooled", backtest=True) for end in (70, 50))
    np.testing.assert_array_equal(whole.backtest.totals[:, 49], cut.backtest.totals[:, 49])
    assert [track.cases for track in whole.forecasts[0].backtest] == [36] * 18


def test_another_package_adds_a_forecaster_through_its_entry_point(tmp_path):
    (tmp_path / "doubling.py").write_text(
        "import numpy as np\n"
        "from forenote.forecasting.forecaster import Forecaster, Joins\n"
        "medians = lambda task: np.stack(\n"
        "    [np.log1p(task.panel.counts[:, task.first :] * 2**step) for step in task.steps])\n"
        "FORECASTER = Forecaster('doubling', Joins.NEVER, medians)\n"
    )
    (tmp_path / "doubling-1.dist-info").mkdir()
    (tmp_path / "doubling-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: doubling\nVersion: 1\n")
    (tmp_path / "doubling-1.dist-info/entry_points.txt").write_text(
        "[forenote.forecasters]\ndoubling = doubling:FORECASTER\n"
    )
    (tmp_path / "counts.csv").write_text("month,count\n" + "".join(f"2024-0{month},50\n" for month in range(1, 7)))
    command = [sys.executable, "-m", "forenote", "forecast", "counts.csv", "--model", "doubling", "--horizon", "2"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "July 2024: about 100" in run.stdout and "Over 2 months: about 300" in run.stdout, run.stderr
