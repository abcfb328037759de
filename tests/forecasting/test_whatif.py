"""What-if runs: their invariants over random scenarios, and the command. All counts are simulated."""

import csv
from functools import cache

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import forenote
from benchmarks.whatif_networks import simulated
from forenote.api.common import load
from forenote.api.whatif import inputs_of
from forenote.cli import main
from forenote.core.errors import ForenoteError
from forenote.core.whatif import Scenario, Subject
from forenote.forecasting.whatif.baseline import Baseline
from forenote.forecasting.whatif.running import outcome, run
from forenote.ingest.tables.options import TableOptions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NO_PREDICTION = "It is no prediction."
PLACES = [f"Place {number}" for number in (1, 2, 3, 4)]
ODD = '=1+1, a:b=c <i>"*'


@cache
def chain():
    """People go on from the first place to the second, two months later."""
    return simulated(np.random.default_rng(0), {(0, 1): (2, 0.8)}, 4, 60, origins=6)


@cache
def baseline():
    return Baseline(inputs_of([load(chain(), TableOptions())], Subject()), 4, "quick")


def steady(**levels):
    """Two years of the same counts. Each keyword is a place, with its origins' counts."""
    months = pd.period_range("2023-01", "2024-12", freq="M").astype(str)
    rows = [(month, place, *own) for place, origins in levels.items() for own in origins.items() for month in months]
    return pd.DataFrame(rows, columns=["month", "office", "origin", "count"])


OFFICES = steady(North={"Syria": 600, "Mali": 100}, South={"Syria": 300, "Iraq": 200}, East={"Syria": 100})


def means(made, horizon=1, column="mean"):
    table = made.whatif.query(f"horizon == {horizon}")
    return dict(zip(table.iloc[:, 0], table[column], strict=True))


def quick(table=OFFICES, horizon=1, **asked):
    return forenote.whatif(table, horizon, model="naive", **asked)


factors = st.sampled_from([0, 0.3, 1, 1.5, 2, 10])
labels = st.sampled_from(["origin=SYR", "origin=Iraq", *(f"place={name}" for name in PLACES)])


@st.composite
def scenarios(draw):
    close = [f"place={name}" for name in draw(st.lists(st.sampled_from(PLACES), unique=True))]
    link = draw(st.lists(st.sampled_from([("Place 2", "Place 3"), ("Place 1", "Place 3"), ("Place 4", "Place 1")])))
    return Scenario(
        scale=[
            {"who": who, "factor": factor} for who, factor in draw(st.lists(st.tuples(labels, factors), max_size=3))
        ],
        close=close,
        diverted=draw(st.floats(0, 1)) if close else 0,
        link=link,
        link_share=draw(st.none() | st.floats(0, 1)) if link else None,
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(scenarios())
def test_everyone_is_accounted_for_and_the_same_input_gives_the_same_result(scenario):
    base = baseline()
    made, people = run(base, scenario)
    balance = made.balance
    assert people.dtype == np.int64 and (people >= 0).all()
    assert balance.turned_away == pytest.approx(balance.diverted + balance.stayed_away + balance.no_other_route)
    change = balance.scaled - balance.stayed_away - balance.no_other_route + balance.knock_on
    assert (people - base.people).sum() / base.number == pytest.approx(change, abs=1e-6)
    assert balance.stayed_away == pytest.approx((1 - scenario.diverted) * balance.turned_away, abs=1)
    for step, whole in enumerate(made.outcome.whole):
        assert whole.mean == pytest.approx(sum(steps[step].mean for steps in made.outcome.places.values()))
    assert not any(step.mean for node in made.closed for step in made.outcome.places[node.place])
    turned_round = scenario.model_copy(update={"close": scenario.close[::-1], "link": scenario.link[::-1]})
    np.testing.assert_array_equal(run(base, turned_round)[1], people)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PLACES), min_size=1, max_size=3, unique=True), st.sampled_from([1, 2, 3]))
def test_without_links_diverting_everyone_keeps_each_origins_people_on_every_path(closed, factor):
    base, close = baseline(), [f"place={name}" for name in closed]
    scenario = Scenario(scale=[f"origin=SYR:{factor}"], close=close, diverted=1, no_link=[("Place 1", "Place 2")])
    made, people = run(base, scenario)
    assert not made.links
    for at, origin in enumerate(base.flows.origins):
        expected = base.people[base.origin == at].sum(axis=0) * (factor if origin == "SY" else 1)
        np.testing.assert_array_equal(people[base.origin == at].sum(axis=0), expected)


@pytest.mark.parametrize("scale", [[], ["origin=SYR:1", "place=Place 1:1"], ["place=Place 2:0.5", "place=Place 2:2"]])
def test_no_change_is_the_baseline(scale):
    assert run(baseline(), Scenario(scale=scale))[0].outcome == outcome(baseline(), baseline().people)


def small_with_a_late_place():
    table = chain().query("origin in ('SYR', 'AFG') and month >= '2023'")
    return table.drop(table.query("place == 'Place 4' and month == '2024-12'").index)


@pytest.mark.parametrize("model", ["quick", "naive"])
def test_with_no_change_arrivals_are_the_forecast_and_beds_are_the_plan(model):
    table, beds = small_with_a_late_place(), {"stay": "45d", "beds": 9000, "share": 0.8}
    made, band = forenote.whatif(table, 3, model=model, **beds), ["period", "q10", "q50", "q90"]
    sums = forenote.forecast(table, 3, model=model).rollup_forecasts.query("origin == 'All'")
    both = made.whatif.merge(sums, on=["place", "period"], suffixes=("", " forecast"))
    assert len(both) == 5 * 3 - 1 and both["mean"].equals(both["without"])
    assert both[band[1:]].to_numpy().tolist() == both[[f"{name} forecast" for name in band[1:]]].to_numpy().tolist()
    planned = forenote.plan(table, horizon=3, model=model, **beds).rollup_occupancy[[*band, "chance"]]
    assert made.beds[[*band, "chance"]].to_numpy().tolist() == 2 * planned.to_numpy().tolist()


def test_a_small_table_starts_from_the_default_forecast_and_a_large_one_from_the_quick_one():
    small, large = (
        inputs_of([load(own, TableOptions())], Subject())
        for own in (chain(), simulated(np.random.default_rng(0), {}, 6, 60))
    )
    assert (small.model("combined"), large.model("combined"), large.model("ets")) == ("combined", "quick", "ets")


def test_the_order_of_a_files_rows_changes_nothing():
    asked = {"scale": "origin=SYR:1.3", "close": "place=Place 1", "diverted": 0.5, "horizon": 3}
    table = small_with_a_late_place()
    assert quick(table, **asked).whatif.equals(quick(table[::-1], **asked).whatif)


def test_a_change_reaches_a_linked_place_only_after_its_delay():
    usual = outcome(baseline(), baseline().people).places
    for scenario, sign in ((Scenario(close=["place=Place 1"]), -1), (Scenario(scale=["place=Place 1:2"]), 1)):
        places = run(baseline(), scenario)[0].outcome.places
        moved = [
            sign * (now.mean - before.mean) for now, before in zip(places["Place 2"], usual["Place 2"], strict=True)
        ]
        assert moved[0] == 0 and moved[1] < 0.2 * moved[3] and 0.4 < moved[3] / usual["Place 1"][1].mean <= 1
        assert places["Place 3"] == usual["Place 3"]


def test_people_choose_among_their_own_origins_routes_and_those_without_one_are_named():
    made = quick(scale="origin=SYR:2", close="office=north", diverted=0.5)
    usual, (balance,) = means(made, column="without"), made.assumptions.to_dict("records")
    assert means(made) == pytest.approx({"North": 0, "South": 1250, "East": 350, "All": 1600}, rel=0.03)
    assert usual == pytest.approx({"North": 700, "South": 500, "East": 100, "All": 1300}, rel=0.03)
    assert balance["no_other_route"] == pytest.approx(50, rel=0.05) and "may still come" in str(made)


def test_beds_follow_the_arrivals_and_the_people_who_are_there_stay():
    made = quick(horizon=6, close=["office=North", "office=South", "office=East"], diverted=1, stay="30d")
    without, closed = (own["q50"].tolist() for _, own in made.beds.groupby("scenario", sort=False))
    assert closed[0] == pytest.approx(without[0] * np.exp(-31 / 30), rel=0.05) and closed[-1] < 10
    without, doubled = quick(horizon=6, scale="origin=Syria:2", stay="30d").beds.query("period == '2025-06'")["q50"]
    assert doubled / without == pytest.approx(2300 / 1300, rel=0.03)


@pytest.mark.parametrize("diverted", [0, 0.5, 1])
def test_the_only_place_that_is_left_is_the_whole(diverted):
    made = run(baseline(), Scenario(close=[f"place={name}" for name in PLACES[:3]], diverted=diverted))[0].outcome
    assert made.whole == made.places["Place 4"]


def test_the_column_that_is_closed_holds_the_places():
    table = pd.concat([OFFICES.assign(route="sea"), OFFICES.assign(route="land")])
    found = means(quick(table, close="route=sea", diverted=0.5))
    assert found == pytest.approx({"land": 1950, "sea": 0, "All": 1950}, rel=0.03)


def test_a_place_that_has_stopped_reporting_takes_nobody_and_closing_it_is_said_to_change_nothing():
    table = OFFICES.query("office != 'East' or month < '2024-04'")
    assert means(quick(table, close="office=North", diverted=1, absent="missing"))["East"] == 0
    assert "This changes nothing for East" in str(quick(table, close="office=East", absent="missing"))


def test_a_code_reads_as_a_country_only_where_it_is_one_and_an_earlier_result_gets_a_name():
    table = steady(BY={"SYR": 600}, BE={"SYR": 300})
    made = quick(table, close="office=BY", scale="origin=Syria:2", compare=quick(table, close="office=BE"))
    assert "Arrivals for Syria are 2 times the forecast. Closed: BY." in str(made) and "Bel" not in made.report
    assert made.assumptions["scenario"].tolist() == ["This scenario", "Scenario 2"]


def test_a_link_that_the_user_gives_carries_the_share_that_the_user_gives():
    table = steady(Border={"Syria": 1000}, North={"Syria": 500, "Mali": 100})
    made = quick(table, 2, close="office=Border", link=[("Border", "North")], link_share=0.8)
    assert [means(made, step)["North"] for step in (1, 2)] == pytest.approx([600, 200], rel=0.03)


def test_means_that_rest_on_extreme_outcomes_get_a_caution():
    wild = OFFICES.assign(count=np.exp(np.random.default_rng(0).normal(5, 2, len(OFFICES))).round())
    assert "extreme outcomes" in str(quick(wild, 3)) and "extreme outcomes" not in str(quick(OFFICES, 3))


def test_a_place_upstream_can_be_closed_and_is_in_no_total():
    border, offices = (chain().query(f"place {test} 'Place 1'") for test in ("==", "!="))
    made = quick(offices, 4, upstream=border, close="place=Place 1")
    assert made.network[["from", "to"]].to_numpy().tolist() == [["Place 1", "Place 2"]] and "Place 1" not in means(made)
    assert means(made, 4)["Place 2"] < 0.8 * means(made, 4, "without")["Place 2"]


def test_a_publishers_totals_are_not_counted_twice_and_keep_their_unlisted_people():
    table = steady(North={"Syria": 600, "Mali": 100, "Total": 1000}, South={"Syria": 300, "Mali": 50, "Total": 500})
    assert means(quick(table, scale="origin=Syria:2")) == pytest.approx(
        {"North": 1600, "South": 800, "All": 2400}, rel=0.03
    )


def test_a_total_above_its_places_keeps_the_rest_in_the_beds():
    table = OFFICES.groupby(["month", "office"], as_index=False)["count"].sum()
    table = pd.concat([table, table.query("office == 'North'").assign(office="Total", count=2000)])
    without, closed = quick(table, 6, close="office=North", stay="30d").beds.query("period == '2025-06'")["q50"]
    assert closed / without == pytest.approx(1300 / 2000, rel=0.03)


def test_diverted_people_keep_their_other_labels():
    table = pd.concat(
        [OFFICES.assign(sex="F"), OFFICES.assign(sex="M", count=OFFICES["count"] * (OFFICES["office"] != "North"))]
    )
    base = Baseline(inputs_of([load(table, TableOptions())], Subject()), 1, "naive")
    men = [
        dict(series.labels)["sex"] == "M" and dict(series.labels)["office"] != "North"
        for series in base.tables[0].series
    ]
    people = run(base, Scenario(close=["office=North"], diverted=1))[1]
    assert (people - base.people)[men].sum() < 0.01 * (people - base.people).clip(0).sum()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"close": "office=Nort"}, "There is no “Nort”. The nearest: “North”."),
        ({"scale": "origin=Syrians:2"}, "The nearest: “Syria”."),
        ({"scale": "orgin=SYR:2"}, "There is no “orgin”. The nearest: “origin”."),
        ({"scale": "origin=*:2"}, "There are: “Iraq”, “Mali”, “Syria”."),
        ({"link": [("North", "Suoth")]}, "The nearest: “South”."),
        ({"places": "ofice"}, "The nearest: “office”."),
        ({"close": "origin=Syria"}, "Only a place can be closed, and “Syria” is none"),
        ({"scale": ["origin=SYR:1000", "office=North:2"]}, "the factors must not pass 1,000"),
        ({"link": [("North", "South"), ("South", "North")]}, "lead round in a circle"),
        ({"link": [("North", "South")], "no_link": [("north", "south")]}, "both added and forbidden"),
        ({"scale": "origin=SYR"}, "as in origin=SYR:2"),
        ({"scale": "origin=SYR:nan"}, "as in origin=SYR:2"),
        ({"scale": "origin=SYR:-1"}, "greater than or equal to 0"),
        ({"close": "office=North", "diverted": 50}, "diverted: Input should be less than or equal to 1"),
        ({"diverted": 0.5}, "give close too"),
        ({"beds": 100}, "give either the mean stay"),
        ({"measure": "stock"}, "is a stock. Give the arrivals."),
        ({"measure": "rate", "rate_unit": "percent", "table": OFFICES.assign(count=50)}, "is a rate."),
    ],
)
def test_what_cannot_be_run_is_refused_with_its_remedy(asked, message):
    with pytest.raises(ForenoteError) as refusal:
        quick(**asked)
    assert message in str(refusal.value)


def test_the_command_writes_every_file_with_labels_as_text_and_compares_with_an_earlier_folder(tmp_path):
    OFFICES.replace({"North": ODD}).rename(columns={"office": "office=x"}).to_csv(
        file := tmp_path / "a.csv", index=False
    )

    def command(out, *words):
        words = ["whatif", str(file), "--model", "naive", "--horizon", "1", "--out", str(tmp_path / out), *words]
        ran = CliRunner().invoke(main, words, catch_exceptions=False)
        assert ran.exit_code == 0 and NO_PREDICTION in ran.output, ran.output
        return {own.name: own.read_text("utf-8-sig") for own in (tmp_path / out).iterdir()}

    command("doubled", "--scale", f"office=x={ODD}:2")
    more = ["--link", ODD, "South", "--stay", "30d", "--name", "@shut", "--compare", str(tmp_path / "doubled")]
    files = command("closed", "--close", f"place={ODD}", *more)
    header, *rows = csv.reader(files.pop("whatif.csv").splitlines())
    assert header == ["office=x", "horizon", "period", "without", "mean", "q10", "q50", "q90"]
    assert [(row[0], row[6]) for row in rows] == [(f"'{ODD}", "0"), ("East", "100"), ("South", "500"), ("All", "600")]
    compared = {row[0]: row[6] for row in csv.reader(files["comparison.csv"].splitlines()) if row[1] == f"'{ODD}"}
    assert compared == {"No change": "700", "'@shut": "0", "doubled": "1400"}
    assert "<i>" not in files["whatif.html"] and files["whatif.html"].count('<svg class="network"') == 1
    assert all(NO_PREDICTION in text for name, text in files.items() if name != "scenario.json")


def test_days_go_by_the_week_and_a_table_without_labels_is_its_forecast():
    days = pd.DataFrame({"date": pd.date_range("2025-01-06", "2025-06-25"), "arrivals": 100})
    made = quick(days, 2, stay="10d")
    assert made.whatif[["place", "period", "q50"]].to_numpy().tolist() == [
        ["All", "2025-06-23", 700],
        ["All", "2025-06-30", 700],
    ]
