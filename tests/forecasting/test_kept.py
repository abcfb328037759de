"""What a refresh leaves in the store for the next. All figures are simulated."""

from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import text

from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Role, Series
from forenote.core.rollups import RollupSettings
from forenote.detectors.rules import Rules
from forenote.forecasting import kept, results
from forenote.forecasting.pooling import PooledModel
from forenote.reports.reasons import reason
from forenote.store import forecasts
from forenote.store.database import Store
from forenote.streams.runner import Runner
from tests.forecasting.test_refresh import Service
from tests.support.forecasting import START, seasonal_counts, table


@pytest.fixture
def restarted(tmp_path):
    """Each of its refreshes is that of a new process."""
    with Store(tmp_path / "store.db") as store:
        Runner(lambda _: Rules(), reason).refresh(store, Service(store).now, RollupSettings())
        yield Service(store)


@pytest.fixture
def projections(monkeypatch):
    """One for each period of issue whose paths are drawn."""
    made, project = [], results.project
    monkeypatch.setattr(results, "project", lambda *given: made.append(given[2]) or project(*given))
    return made


def change(service, statement):
    with service.store.write() as connection:
        connection.execute(text(statement))


def issued_anew(service):
    """Every forecast, whether or not its own figures changed."""
    change(service, "DELETE FROM forecast_runs")
    change(service, "UPDATE outlooks SET inputs = ''")
    assert service.refresh(model="combined")
    ids = [series.id for series in service.read(forecasts.counts_of, "simulated")]
    return {
        key: replace(made, issued_at=None, as_issued=()) for key, made in service.read(forecasts.latest, ids).items()
    }


def afresh(service):
    change(service, "DELETE FROM forecast_cache")
    return issued_anew(service)


def test_a_restart_repeats_only_what_changed_and_gives_the_same_forecasts(restarted, projections):
    counts = seasonal_counts(3, 10, 26)
    counts[0, :21] = np.nan
    revised = counts.copy()
    revised[2, 22] *= 3
    restarted.publish(table(counts[:, :24]))
    issued_anew(restarted)
    # One more month; the next from only some series; the others, with a revision three months back.
    for figures, most in ((counts[:, :25], 1), (counts[:5], 1), (revised, 4)):
        restarted.publish(table(figures))
        projections.clear()
        found = issued_anew(restarted)
        assert len(projections) == most
        assert found == afresh(restarted) and len(projections) > 20


def test_what_is_damaged_or_from_another_version_is_ignored_and_replaced(restarted, projections, monkeypatch):
    restarted.publish(table(seasonal_counts(3, 10, 12)))
    expected, everything = issued_anew(restarted), len(projections)

    def entries():
        return restarted.read(lambda connection: connection.scalar(text("SELECT count(*) FROM forecast_cache")))

    held = entries()
    for spoil in (
        lambda: change(restarted, "UPDATE forecast_cache SET content = substr(content, 1, 20)"),
        lambda: monkeypatch.setattr(kept, "edition", lambda: "a later one"),
    ):
        spoil()
        for cost in (everything, 1):
            projections.clear()
            assert issued_anew(restarted) == expected
            assert (len(projections), entries()) == (cost, held)
    restarted.refresh(enabled=False)
    assert entries() == 0


def test_a_daily_stock_finds_the_backtest_of_a_week_ago(restarted, projections):
    stock = Series("simulated", "occupancy", Frequency.DAY, measure=Measure.STOCK)
    values = np.random.default_rng(0).poisson(500, 108)
    for days in (100, 101, 107):
        restarted.publish(Observations.of(stock, START + np.arange(days), values[:days]))
        projections.clear()
        assert restarted.refresh()
    assert len(projections) == 1


def test_other_drivers_repeat_the_paths_but_not_the_pooled_models(restarted, monkeypatch):
    counts, figures = seasonal_counts(3, 10, 26), table(seasonal_counts(3, 10, 26))
    placed = figures.renamed([replace(series, origin="ML") for series in figures.series])
    deaths = Series("deaths", "deaths", Frequency.MONTH, role=Role.EVENT, origin="ML")
    restarted.publish(placed)
    issued_anew(restarted)
    restarted.publish(Observations.of(deaths, figures.period[:26], counts[0]))
    with monkeypatch.context() as patch:
        patch.setattr(PooledModel, "__call__", lambda *_: pytest.fail("it was asked again"))
        found = issued_anew(restarted)
    assert found == afresh(restarted)
