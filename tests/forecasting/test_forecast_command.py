"""`forenote forecast` as a user runs it, on simulated files, a store and one real panel."""

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from forenote.cli import main
from forenote.settings.config import load
from forenote.streams.publishing import InProcess
from tests.support.forecasting import driven, seasonal_counts, table

MARKUP = "=<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def forecast(*arguments, code=0):
    result = CliRunner().invoke(main, ["forecast", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def save(name, label, series):
    months = [pd.period_range("2015-01", periods=len(values), freq="M") for values in series.values()]
    parts = (
        pd.DataFrame({label: text, "month": own, "count": values})
        for (text, values), own in zip(series.items(), months, strict=True)
    )
    pd.concat(parts).to_csv(name, index=False)
    return name


def written(name):
    return pd.read_csv(f"out/{name}.csv", keep_default_na=False)


@pytest.fixture
def counts():
    return save(
        "counts.csv", "Origin", dict(zip(["Syria", MARKUP], seasonal_counts(1, 2, 30).astype(int), strict=True))
    )


def test_writes_the_latest_forecast_with_totals_chances_and_a_report_in_which_labels_stay_text(counts, folder):
    said = forecast(counts, "--horizon", 2, "--capacity", 0, "--total-capacity", 1e9, "--out", "out")
    rows = written("forecasts")
    assert list(rows) == ["Origin", "made_at", "horizon", "period", "q10", "q50", "q90", "model"]
    assert set(rows["Origin"]) == {"Syria", f"'{MARKUP}"}
    syria = rows[rows["Origin"] == "Syria"]
    assert syria[["made_at", "horizon", "period", "model"]].to_numpy().tolist() == [
        ["2017-06", 1, "2017-07", "combined"],
        ["2017-06", 2, "2017-08", "combined"],
    ]
    assert abs(written("totals").query("Origin == 'Syria'")["q50"].iloc[1] - syria["q50"].sum()) <= 1
    chances = written("chances").groupby("event")["chance"]
    assert chances.min()["above capacity"] > 0.95 and chances.max()["total above capacity"] == 0.01
    assert len(written("scenarios")) == len(written("record")) == 4
    assert f"Forecast for July 2017: about {syria['q50'].iloc[0]:,}" in said
    page = (folder / "out/forecast.html").read_text("utf-8")
    assert "<script" not in page and "=&lt;script&gt;" in page


def test_a_backtest_has_every_period_from_the_fourth(counts):
    forecast(counts, "--horizon", 1, "--backtest", "--model", "naive", "--out", "out")
    both = written("forecasts").merge(pd.read_csv(counts), left_on=["Origin", "made_at"], right_on=["Origin", "month"])
    assert len(both) == 27 and (both["q50"] == both["count"]).all()


def test_a_daily_file_is_forecast_by_complete_weeks_and_its_last_week_is_nowcast():
    pd.DataFrame({"date": pd.date_range("2024-01-03", "2024-06-04"), "arrivals": 10}).to_csv("daily.csv", index=False)
    forecast("daily.csv", "--out", "out")
    rows = written("forecasts")
    assert set(rows["made_at"]) == {"2024-05-27"} and rows["q50"].tolist() == [70] * 4
    assert written("nowcasts")[["period", "reported", "q50"]].to_numpy().tolist() == [
        ["2024-06-03", 20, 70],
        ["2024-06", 40, 300],
    ]


@pytest.mark.parametrize(("delay", "lag"), [(0, 3), (10, 2)])
def test_a_driver_file_is_matched_by_country_and_a_delay_shortens_its_lead(delay, lag, folder):
    people, indices = driven(2, 96, lag=3, noise_drivers=1)
    save("counts.csv", "origin", {"Türkiye": people.astype(int)})
    save("searches.csv", "nationality", dict(zip(["TUR", "SYR"], indices.astype(int), strict=True)))
    options = ("--drivers", "searches.csv", "--driver-delay", delay, "--model", "elastic-net", "--horizon", 1)
    assert "1 tested against their series, 1 leading" in forecast("counts.csv", *options, "--out", "out")
    assert written("leads")[["origin", "leading", "lag"]].to_numpy().tolist() == [["Türkiye", "yes", lag]]
    assert f"leads by {lag} months" in (folder / "out/forecast.html").read_text("utf-8")


def test_drivers_that_belong_to_no_series_are_refused():
    save("counts.csv", "origin", {"Syria": range(10, 30)})
    save("news.csv", "origin", {"Mali": range(10, 30)})
    assert "No driver belongs to any series" in forecast("counts.csv", "--drivers", "news.csv", code=1)


def test_experts_ranges_are_read_as_excel_saves_them_and_leave_the_forecast_alone(counts, folder):
    forecast(counts, "--model", "naive", "--out", "out")
    alone = written("forecasts")
    text = "Panel of May\r\nExpert;Origin;Low;High;Round;From\r\nÅsa;SYR;5;9;1;\r\nÅsa;SYR;1.000;2.500;2;2017-05\r\n"
    (folder / "experts.csv").write_text(text, "utf-8-sig", newline="")
    forecast(counts, "--model", "naive", "--experts", "experts.csv", "--out", "out")
    prior, updated = written("judgement").itertuples()
    assert (prior.Origin, prior.q10, prior.q90, updated.periods_seen) == ("Syria", 1000, 2500, 2)
    assert updated.q50 < prior.q50
    pd.testing.assert_frame_equal(written("forecasts"), alone)
    assert "Åsa" in (folder / "out/forecast.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,min,max\nA,1,2", "under the columns expert, low, high"),
        ("expert,origin,low,high\nA,Syria,9,2", "row 2: low and high"),
        ("expert,origin,low,high\nA,Syria,many,2", 'row 2: "many" is not a count'),
        ("expert,origin,low,high,weight\nA,Syria,1,2,0", "row 2: a weight must be above zero"),
        ("expert,origin,low,high,from\nA,Syria,1,2,03/04/2017", "as 2024-03 or 2024-03-04"),
        ("expert,origin,low,high\nA,Syria,1,2\nA,Syria,1,3", "row 3: a second range from A"),
        ("expert,origin,low,high\nA,Syrya,1,2", 'did you mean origin = "Syria"'),
    ],
)
def test_a_faulty_table_of_experts_is_refused_by_row(counts, folder, text, message):
    (folder / "experts.csv").write_text(text + "\n", "utf-8")
    assert message in forecast(counts, "--experts", "experts.csv", code=1)


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--horizon", 19], 1, "from 1 to 18 months"),
        (["--match", "origin=Syrya"], 1, 'did you mean origin = "Syria"'),
        (["--match", "Syria"], 2, "such as office=North"),
        (["--model", "elasticnet"], 1, 'Did you mean "elastic-net"'),
        (["--capacity", "nan"], 1, "capacity"),
        (["--backtest"], 2, "needs --out"),
        (["--drivers", "counts.csv", "--driver-option", "shet=x"], 1, 'did you mean "sheet"'),
    ],
)
def test_wrong_options_are_refused(counts, options, code, message):
    assert message in forecast(counts, *options, code=code)


def test_an_input_is_never_overwritten_and_three_months_are_too_few():
    save("totals.csv", "office", {"North": [5, 6, 7]})
    assert "would be overwritten" in forecast("totals.csv", "--out", ".", code=1)
    assert "needs 4 complete months, and this one has 3" in forecast("totals.csv", "--out", "out", code=1)


def test_without_a_file_it_forecasts_the_store_under_its_settings(folder):
    assert "forenote init" in forecast(code=1)
    (folder / "forenote.toml").write_text(
        '[forecast]\nmonths = 2\nmodel = "naive"\n[detection]\ncapacity = { above = 5 }\n'
    )
    assert "holds no counts yet" in forecast(code=1)
    config, now = load(), datetime(2026, 1, 1, tzinfo=UTC)
    with config.open_store() as store:
        InProcess(store, config.runner(), lambda: now).publish("simulated", now, table(np.arange(100, 120)))
    assert "chance of more than 5 in a month" in forecast("--out", "out")
    assert written("forecasts")["q50"].tolist() == [119, 119]
    assert "The sources are simulated" in forecast("--source", "other", code=1)
    planned = CliRunner().invoke(main, ["plan", "--source", "simulated", "--stay", "30d", "--out", "plan"]).output
    assert "beds were in use on 31 August 2019" in planned
    assert pd.read_csv("plan/occupancy.csv")["period"].tolist() == ["2019-09", "2019-10"]


def test_the_default_meets_its_targets_on_the_real_asylum_panel(shared):
    panel, scorer = (shared / "yardstick" / name for name in ("asylum.csv.gz", "score_forecasts.py"))
    forecast(panel, "--horizon", 3, "--backtest", "--out", "out")
    run = subprocess.run([sys.executable, "-B", scorer, panel, "out/forecasts.csv"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    words = run.stdout.replace(",", "").split()
    assert all(float(words[at]) <= 0.945 and 0.75 <= float(words[at + 2]) <= 0.87 for at in (3, 8))
    for name, total in (("forecasts", False), ("totals", True)):
        assert "All" not in set(written(name)["origin"])
        assert all(0.75 <= share <= 0.87 for share in _held(panel, written(name), total))
        assert all(0.75 <= share <= 0.87 for share in _held(panel, written(f"rollup_{name}"), total))


def _held(panel, rows, total):
    """By horizon, from the third year on, for the series and sums of 20 people a month or more."""
    cells = pd.read_csv(panel, keep_default_na=False).pivot(index=["place", "origin"], columns="period", values="count")
    keys = cells.index.to_frame(index=False)
    sums = (
        cells.groupby([*keys.assign(**every).to_numpy().T]).sum(skipna=False)
        for every in ({"place": "All"}, {"origin": "All"})
    )
    counts = pd.concat([cells, *sums]).rename_axis(["place", "origin"]).T
    for horizon, own in rows.groupby("horizon"):
        came = counts.rolling(horizon if total else 1).sum().shift(-horizon).where(counts.rolling(12).mean() >= 20)[36:]
        both = own.join(came.unstack().rename("came").dropna(), on=["place", "origin", "made_at"], how="inner")
        assert len(both) > 1000
        yield both["came"].between(both["q10"], both["q90"]).mean()
