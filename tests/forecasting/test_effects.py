"""`forenote effect` on simulated counts with a known effect, and on a real measure."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from forenote.api.effects import effect
from forenote.cli import main
from forenote.core.errors import ForenoteError
from tests.support.forecasting import wandering

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ORIGINS = ["Syria", "Iraq", "Mali", "Sudan", "Eritrea", "Somalia"]
SYRIANS = {"route": "<b>Sea", "origin": "Syria"}


def routes(cut=1.0, diverted=0.0, shock=1.0):
    """Two routes that move together for 60 months, and the true sum of the last four for SYRIANS."""
    rng = np.random.default_rng(5)
    counts = np.exp(6 + wandering(rng, 1, 60, 0.15) + wandering(rng, 12, 60, 0.05))
    counts[:, -4:] *= shock
    truth = counts[0, -4:].copy()
    counts[0, -4:] *= cut
    counts[6, -4:] += diverted * truth
    index = pd.MultiIndex.from_tuples(product(["<b>Sea", "Land"], ORIGINS), names=["route", "origin"])
    wide = pd.DataFrame(
        counts.round().astype(int), index, pd.period_range("2020-01", periods=60, freq="M", name="month")
    )
    return wide.melt(ignore_index=False, value_name="count").reset_index().astype({"month": str}), truth.sum()


def test_a_cut_is_found_with_the_flow_that_it_diverted_and_that_series_is_no_control(tmp_path):
    table, truth = routes(cut=0.4, diverted=0.5)
    table.to_csv(tmp_path / "in.csv", index=False)
    options = ["--match", "route=<b>Sea", "--match", "origin=SYR", "--from", "2024-09", "--periods", "4"]
    said = (
        CliRunner().invoke(main, ["effect", str(tmp_path / "in.csv"), *options, "--out", str(tmp_path / "out")]).output
    )
    found, controls, steps = (pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("effect", "controls", "periods"))
    assert list(found) == ["route", "origin", "observed", "without", "low", "high"]
    (row,) = found.itertuples()
    assert row.observed < row.low < truth < row.high and steps["observed"].sum() == row.observed
    assert "Syria" not in set(controls["origin"]) and 0.8 < controls["weight"].sum() < 1.01
    assert "more than expected were counted: Land · Syria. That would offset" in said
    page = (tmp_path / "out/effect.html").read_text("utf-8")
    assert "&lt;b&gt;Sea" in page and "<b>Sea" not in page and "What this assumes" in page


def test_a_fall_that_the_controls_share_is_not_put_down_to_the_measure():
    found = effect(routes(shock=0.65)[0], SYRIANS, "2024-09", 4)
    assert found.conclusion == "cannot tell" and "The data cannot tell" in str(found)


def test_what_happens_after_the_measure_never_changes_what_was_expected_without_it():
    first, second = (effect(routes(cut)[0], SYRIANS, "2024-09", 4).effect for cut in (0.1, 30))
    pd.testing.assert_frame_equal(first.drop(columns="observed"), second.drop(columns="observed"))


def test_several_series_are_added_up_and_those_named_as_affected_are_no_controls():
    table, _ = routes()
    found = effect(table, {"origin": ["Syria", "Iraq"]}, "2024-09", 4, affected={"origin": "Mali"})
    chosen = table[table["origin"].isin(["Syria", "Iraq"]) & (table["month"] >= "2024-09")]
    assert found.effect[["route", "origin", "observed"]].iloc[0].tolist() == [
        "All",
        "Iraq + Syria",
        chosen["count"].sum(),
    ]
    assert set(found.controls["origin"]) <= {"Sudan", "Eritrea", "Somalia"} and set(found.elsewhere["origin"]) == {
        "Mali"
    }


def test_the_range_on_a_small_calm_table_is_near_its_noise_and_still_holds():
    months, found = pd.period_range("2021-01", periods=42, freq="M").astype(str), []
    for seed in range(20):
        counts = np.random.default_rng(seed).poisson(500, (3, 42))
        table = pd.DataFrame(dict(zip(("North", "South", "West"), counts, strict=True)) | {"month": months})
        found.append(effect(table.melt("month", var_name="office"), {"office": "North"}, "2024-01", 6).effect)
    rows = pd.concat(found)
    # Chance alone moves a sum of 3,000 by 90 to each side, and the level that it is set against is not known either.
    assert ((rows["high"] - rows["low"]) / 2).mean() < 220
    assert rows["observed"].between(rows["low"], rows["high"]).mean() >= 0.85


def test_one_daily_series_is_summed_over_days_and_rests_on_its_own_forecast():
    days = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=410), "count": [100] * 400 + [40] * 10})
    found = effect(days, start="2025-02-04", periods=10)
    assert found.effect[["observed", "without"]].iloc[0].tolist() == [400, 1000] and found.conclusion == "fewer"
    assert "rests on the series' own forecast" in str(found)


@pytest.mark.parametrize(
    ("match", "start", "periods", "message"),
    [
        (SYRIANS, "2024-09", 5, "no complete figure for January 2025"),
        (SYRIANS, "2020-03", 4, "needs 6 complete months before"),
        (SYRIANS, "2024-09-15", 1, "No month of the figures begins on 2024-09-15"),
        (SYRIANS, "September", 1, "as 2024-03"),
        (SYRIANS, "2022-01", 25, "at most 24 months"),
        ({"origin": "Syrya"}, "2024-09", 1, 'did you mean origin = "Syria"'),
    ],
)
def test_wrong_options_are_refused(match, start, periods, message):
    with pytest.raises(ForenoteError, match=message):
        effect(routes()[0], match, start, periods)


def test_a_sum_can_be_named_by_its_labels():
    table, _ = routes()
    by_sum, by_parts = (
        effect(table, {"origin": "Syria"} | more, "2024-09", 2).effect for more in ({"route": "All"}, {})
    )
    pd.testing.assert_frame_equal(by_sum, by_parts)
