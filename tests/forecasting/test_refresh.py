"""Forecasts in the service: issued after a release, kept as issued, and scored later."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pydantic import ValidationError

from forenote.core import periods, rollups
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Measure, Observations, Release, Role, Series, Status
from forenote.core.rollups import RollupSettings
from forenote.core.selection import Match
from forenote.detectors.rules import Rules
from forenote.forecasting import refresh, stored
from forenote.forecasting.kept import KeptWork
from forenote.forecasting.refresh import Refresher
from forenote.forecasting.settings import ForecastSettings, PlanSettings
from forenote.reports import forecast_words, upstream
from forenote.reports.reasons import reason
from forenote.settings.policy import LayeredPolicy
from forenote.store import confirmations, exclusions, forecasts, links, plans, record
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner
from tests.support.forecasting import START, corridor, driven, seasonal_counts, table

MONTH = Frequency.MONTH


class Service:
    def __init__(self, store):
        self.store, self.now = store, datetime(2026, 1, 1, tzinfo=UTC)

    def publish(self, observations):
        self.now += timedelta(days=1)
        InProcess(self.store, Runner(lambda _: Rules(), reason), lambda: self.now).publish(
            "test", self.now, observations
        )
        return observations.series[0].id

    def refresh(self, stop=lambda: False, rules=(), plans=(), **settings):
        self.now += timedelta(hours=1)
        asked = ForecastSettings(**{"model": "pooled"} | settings)
        return Refresher(self.store, asked, LayeredPolicy({}, rules), repr(rules), plans).run(self.now, stop)

    def read(self, function, *arguments):
        with self.store.read() as connection:
            return function(connection, *arguments)

    def latest(self, series_id):
        return self.read(forecasts.latest, [series_id]).get(series_id)


@pytest.fixture
def service(tmp_path):
    with Store(tmp_path / "store.db") as store:
        yield Service(store)


@pytest.fixture(params=["sqlite", "postgresql"])
def on_each_database(request, tmp_path):
    with Store(
        tmp_path / "store.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    ) as store:
        yield Service(store)


def test_a_forecast_is_kept_as_issued_and_scored_when_the_truth_arrives(on_each_database):
    service = on_each_database
    counts = seasonal_counts(1, 1, 41)[0]
    series_id = service.publish(table(counts[:40]))
    assert service.refresh() == 1
    assert service.refresh() == 0
    first = service.latest(series_id)
    assert [periods.label(MONTH, step.period) for step in first.steps] == ["2021-05", "2021-06", "2021-07"]
    assert first.as_issued == () and len(first.backtest) == 3
    assert "In a backtest, such ranges held" in forecast_words.describe(first)

    service.publish(table(counts))
    assert service.refresh() == 1
    (track,) = service.latest(series_id).as_issued
    step, truth = first.steps[0], counts[40]
    assert (track.horizon, track.cases, track.held) == (1, 1, step.q10 <= truth <= step.q90)
    assert track.error_ratio == pytest.approx(
        abs(np.log((step.q50 + 1) / (truth + 1)) / np.log((counts[39] + 1) / (truth + 1)))
    )

    counts[40] *= 20
    service.publish(table(counts))
    service.refresh()
    assert service.latest(series_id).as_issued[0].held == 0
    issued = service.read(record.last_forecasts, first.issued_at)
    assert [(row.period, row.q50) for row in issued] == [(step.period, step.q50) for step in first.steps]


def test_a_refresher_reads_only_what_changed_and_misses_nothing(on_each_database):
    service, counts = on_each_database, seasonal_counts(4, 4, 32)
    Runner(lambda _: Rules(), reason).refresh(service.store, service.now, RollupSettings())
    revised, dated = counts.copy(), service.now + timedelta(days=1, hours=6)
    revised[1, 3] *= 2

    def check():
        counted = service.read(forecasts.counts_of, "simulated")
        kept = service.read(KeptWork(service.store).counts, "simulated", counted)
        whole = service.read(stored.read_counts, "simulated")
        assert service.refresh()
        assert kept.series == whole.series
        for column in ("row", "period", "value", "status"):
            np.testing.assert_array_equal(getattr(kept, column), getattr(whole, column))

    # A new period for one series; for all; a new series; an old figure revised.
    for figures in (counts[:3, 1:30], counts[:1, 1:31], counts[:3, 1:], counts[:, 1:], revised[:, 1:]):
        service.publish(table(figures, start=periods.after(MONTH, START)))
        check()
    # A release that arrives after later ones adds its first period, and overrules none of theirs.
    InProcess(service.store, Runner(lambda _: Rules(), reason), lambda: service.now).publish(
        "test", dated, table(counts[:, :5] + 1)
    )
    check()
    last = table(counts).take(slice(31, 32))
    service.publish(Observations.of(last.series[0], last.period, [np.nan], [Status.MISSING]))
    check()


def test_a_withdrawn_outcome_is_no_longer_scored(service):
    figures = table(seasonal_counts(1, 1, 31))
    series_id = service.publish(figures.take(slice(0, 30)))
    service.refresh()
    service.publish(figures)
    service.refresh()
    service.publish(Observations.of(figures.series[0], figures.period[-1:], [np.nan], [Status.MISSING]))
    service.refresh()
    assert service.latest(series_id).as_issued == ()
    assert service.latest(series_id).made_at == figures.period[-2]


def test_only_the_series_that_changed_are_issued_again_and_the_late_ones_are_nowcast(on_each_database):
    service = on_each_database
    Runner(lambda _: Rules(), reason).refresh(service.store, service.now, RollupSettings())
    counts = seasonal_counts(2, 3, 31)
    service.publish(table(counts[:, :30]))
    assert service.refresh() == 4
    counts[1:, 30] = np.nan
    service.publish(table(counts))
    assert service.refresh() == 2
    ((dataset, _, total),) = service.read(forecasts.late_totals)
    assert (dataset, total.reported, total.basis) == ("simulated", counts[0, 30], "1 of 3 series")


def test_one_more_day_moves_the_nowcast_and_with_it_the_forecast(service):
    days = np.full(7 * 30 + 4, 10.0)
    series_id = service.publish(table(days[:-1], Frequency.DAY))
    assert service.refresh() == 1
    service.publish(table(days, Frequency.DAY))
    assert service.refresh() == 1
    forecast = service.latest(series_id)
    assert forecast.frequency is Frequency.WEEK and [step.q50 for step in forecast.steps] == [70] * 4
    assert forecast_words.so_far(forecast.nowcasts[0]).startswith("So far 40 in the week of 30 July 2018 (4 of 7 days)")


def test_a_period_left_out_of_the_baseline_is_left_out_of_the_forecast(service):
    series_id = service.publish(table([100] * 29 + [900]))
    service.refresh()
    assert service.latest(series_id).steps[0].q50 > 300
    with service.store.write() as connection:
        exclusions.add(connection, series_id, [periods.after(MONTH, START, 29)], "analyst", "backlog", service.now)
    service.refresh()
    assert service.latest(series_id).steps[0].q50 == 100


def test_a_new_capacity_gives_a_new_forecast_for_the_series_it_names(service):
    figures = table(seasonal_counts(3, 2, 30))
    service.publish(figures)
    service.refresh()
    assert service.refresh(rules=[(Match.of({"Office": "No 1"}), {"capacity": {"above": 1}})]) == 1
    assert [service.latest(one.id).steps[0].chance for one in figures.series] == [None, 0.99]


def test_drivers_are_found_by_origin_and_only_the_real_one_leads(on_each_database):
    service = on_each_database
    counts, indices = driven(4, 96, lag=3, noise_drivers=2)
    target = Series("applications", "people", MONTH, (("origin", "Syria"),), origin="SY")
    real, noise, elsewhere = (
        Series("news", name, MONTH, (("origin", code),), Role.EVENT, code)
        for name, code in (("conflict", "SY"), ("economic", "SY"), ("conflict", "AF"))
    )
    service.publish(table(counts, series=[target]))
    # The drivers are a month behind the counts, which uses up one month of the lead.
    service.publish(table(indices[:, :-1], series=[real, noise, elsewhere]))
    assert service.refresh() == 1
    assert service.read(forecasts.leading_drivers) == {real.id}
    found = service.read(forecasts.leads_of, target.id)
    assert [lead.driver_id for lead in found] == [real.id, noise.id] and found[0].lag == 2


def test_a_refresh_that_is_stopped_or_switched_off_saves_nothing_and_is_done_later(service):
    series_id = service.publish(table(seasonal_counts(1, 1, 20)))
    assert service.refresh(stop=lambda: True) == service.refresh(enabled=False) == 0
    assert service.latest(series_id) is None
    assert service.refresh() == 1


def test_a_series_of_three_figures_has_no_forecast(service):
    series_id = service.publish(table([5, 6, 7]))
    assert service.refresh() == 0 and service.latest(series_id) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "arma"}, 'Did you mean "arima"'),
        ({"months": 19}, "equal to 18"),
        ({"capacity": [{"people": 9}]}, "set once.*rule"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        ForecastSettings(**settings)


def test_the_settings_load_no_model():
    check = "import sys, forenote.forecasting.settings as f; f.ForecastSettings(model='ets'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "scipy", "statsmodels", "pandas"} & set(loaded)


def test_a_slip_is_left_out_and_named_until_an_analyst_confirms_it(on_each_database):
    service, figures = on_each_database, table([120] * 29 + [4_000_000])
    series_id = service.publish(figures)
    service.refresh()
    forecast = service.latest(series_id)
    assert forecast.steps[0].q50 == 120 and forecast.steps[-1].q90 < 200
    assert "leaves out a recent figure of 4,000,000" in forecast_words.describe(forecast)
    with service.store.write() as connection:
        confirmations.add(connection, figures.take(slice(29, 30)), service.now)
    service.refresh()
    assert service.latest(series_id).steps[0].q50 > 100_000 and service.latest(series_id).doubted is None


def test_a_forecast_that_new_figures_have_overtaken_is_not_shown_until_the_refresh(service):
    series_id = service.publish(table([120] * 29))
    service.refresh()
    service.publish(table([120] * 29 + [900]))
    assert service.latest(series_id) is None
    service.refresh()
    assert service.latest(series_id).last == 900


def test_a_running_total_has_a_record_of_its_own_as_issued(service):
    counts = [100] * 30 + [100, 900, 100]
    for length in (30, 33):
        series_id = service.publish(table(counts[:length]))
        service.refresh()
    tracks = service.latest(series_id).as_issued
    assert [(one.held, one.total_cases, one.total_held) for one in tracks] == [(1, 1, 1), (0, 1, 0), (1, 1, 0)]


def test_the_capacity_of_the_alerts_is_scaled_to_the_forecasts_period_and_stays_off_the_sum(service):
    Runner(lambda _: Rules(), reason).refresh(service.store, service.now, RollupSettings())
    figures = table(np.full((2, 70), 10.0), Frequency.DAY)
    service.publish(figures)
    service.refresh(rules=[(Match(), {"capacity": {"above": 12}})])
    assert service.latest(figures.series[0].id).capacity == 84
    assert service.latest(rollups.derive(figures).series[0].id).capacity is None


def test_a_plan_is_at_risk_after_a_rise_and_leaves_with_its_settings(on_each_database):
    service, weeks = on_each_database, [700] * 60
    plan = PlanSettings(name="Reception", source="simulated", stay="30d", beds=3600)

    def turn(*more):
        weeks.extend(more)
        service.publish(table(weeks, Frequency.WEEK))
        service.refresh(plans=[plan])
        (one,) = service.read(plans.latest)
        return one.plan.occupancy, one.at_risk

    occupancy, at_risk = turn()
    assert occupancy.steps[-1].q50 == 3000 and not at_risk
    assert turn(1000, 1000)[1]
    assert not turn(*[500] * 12)[1]
    service.refresh()
    assert service.read(plans.latest) == []


def test_a_plan_that_cannot_be_made_says_why_and_is_made_once_its_file_is_there(service, tmp_path):
    plan = PlanSettings(name="Reception", source="simulated", stays=str(tmp_path / "stays.csv"))
    service.publish(table([700] * 30, Frequency.WEEK))
    assert service.refresh(plans=[plan]) == 1
    assert "stays.csv" in service.read(plans.latest)[0].problem
    (tmp_path / "stays.csv").write_text("days,left\n20,5\n")
    service.refresh(plans=[plan])
    assert service.read(plans.latest)[0].plan.occupancy.steps[0].q50 == 2000


@pytest.mark.parametrize("linked", [True, False])
def test_an_alert_upstream_says_what_has_followed_downstream_or_that_no_link_was_found(service, linked):
    border, offices = corridor(1, linked)
    for figures in (border, offices):
        service.publish(figures)
    service.refresh(model="combined", series_with_drivers=0, link=[{"upstream": "border", "downstream": "offices"}])
    (passage,) = service.read(links.onward, border.series[0])
    said = upstream.after_rise(passage, excess=passage.upstream_level)
    assert ("Downstream, in offices: about 2 months after" if linked else "No link from border to offices") in said
    assert "likeliest to arrive in North (75%) and South (25%)" in said
    assert service.read(links.onward, offices.series[0]) == []
    service.refresh(enabled=False)
    assert service.read(links.onward, border.series[0]) == []


def test_a_chance_near_its_level_does_not_make_a_plan_flap(service):
    service.publish(table([700] * 30, Frequency.WEEK))
    service.refresh(plans=[PlanSettings(name="Beds", source="simulated", stay="30d", beds=3600)])
    plan, states = service.read(plans.latest)[0].plan, []
    for chance in (0.2, 0.26, 0.2, "a missing file", 0.13, 0.12, 0.2):
        made = chance if isinstance(chance, str) else replace(plan, occupancy=replace(plan.occupancy, chance=chance))
        with service.store.write() as connection:
            plans.save(connection, "Beds", "simulated", made, 0.25, service.now)
        states.append(service.read(plans.latest)[0].at_risk)
    assert states == [False, True, True, True, True, False, False]


def rising_offices():
    """Twenty offices, of which the first rises."""
    counts = seasonal_counts(5, 20, 30)
    counts[0, -2:] = counts[0, -3] * np.array([3, 6]) + 2000
    return counts


def test_an_excerpt_gives_the_total_the_rise_and_the_plans_first_and_the_refresh_replaces_it(service, monkeypatch):
    monkeypatch.setattr(refresh, "FEW_FIGURES", 100)
    Runner(lambda _: Rules(), reason).refresh(service.store, service.now, RollupSettings())
    figures = table(rising_offices())
    risen, total = service.publish(figures), rollups.plan(figures.series)[0].series.id
    some = Match.of({"office": ["no 0", "no 1"]})
    asked = [
        PlanSettings(name=name, source="simulated", stay="30d", match=match)
        for name, match in (("all", Match()), ("some", some))
    ]
    refresher = Refresher(service.store, ForecastSettings(), plans=asked)

    def said():
        beds = [own.plan.occupancy.steps[-1].q50 for own in service.read(plans.latest)]
        return [service.latest(total).steps[0].q50, service.latest(risen).steps[0].q50, *beds]

    refresher.outlooks(["simulated"], service.now)
    first = said()
    assert len(service.read(forecasts.latest, [series.id for series in figures.series])) < 10
    later = service.now + timedelta(minutes=1)
    assert refresher.run(later) == 21
    np.testing.assert_allclose(first, said(), rtol=0.12)
    refresher.outlooks(["simulated"], later + timedelta(minutes=1))
    assert service.latest(total).issued_at == later


def test_a_source_is_not_forecast_from_part_of_a_release_unless_the_rest_stays_away(service):
    labelled = [Series("simulated", "count", MONTH, (("office", name),)) for name in ("North", "South")]
    figures, runner = table(seasonal_counts(1, 2, 20), series=labelled), Runner(lambda _: Rules(), reason)
    with service.store.write() as connection:
        half = Frame(Release("r", "test", service.now, 2), 0, figures.take(figures.row == 0))
        runner.apply_and_sum(connection, half, service.now)
    refresher = Refresher(service.store, ForecastSettings(model="pooled"))
    assert refresher.run(service.now) == 0
    assert refresher.run(service.now + timedelta(minutes=6)) == 1


def test_a_small_sources_outlook_is_its_ordinary_refresh(service):
    series_id = service.publish(table(seasonal_counts(1, 2, 20)))
    refresher = Refresher(service.store, ForecastSettings(model="pooled"))
    refresher.outlooks(["simulated"], service.now)
    assert service.latest(series_id) and refresher.run(service.now) == 0


def test_a_daily_stock_is_scored_on_its_own_day_and_renews_the_plan_that_starts_from_it(service):
    stock = [Series("centres", "occupancy", Frequency.DAY, measure=Measure.STOCK)]
    asked = [PlanSettings(name="Beds", source="simulated", stay="30d", occupancy_from="centres")]
    service.publish(table([100] * 60, Frequency.DAY))
    for days in (60, 69):
        series_id = service.publish(table(3000 + np.arange(days), Frequency.DAY, series=stock))
        service.refresh(plans=asked, model="naive")
        assert service.read(plans.latest)[0].plan.counted == (START + days - 1, 3000 + days - 1)
    made = service.latest(series_id)
    assert (made.measure, made.last, made.steps[0].q50) == (Measure.STOCK, 3068, 3068)
    assert service.read(forecasts.outcomes, "centres")[series_id, START + 60] == {3066}
    assert "Forecast for 17 March 2018: about 3,068" in forecast_words.describe(made)
