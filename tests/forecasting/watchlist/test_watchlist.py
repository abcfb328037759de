"""`forenote.watchlist` on tables. Apart from the yardstick's, all figures are simulated."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from forenote import ForenoteError, watchlist
from forenote.cli import main
from forenote.core import countries
from forenote.core.watchlist import SignalRecord
from forenote.reports import watchlist_words

MONTHS = pd.period_range("2020-01", "2023-12", freq="M").astype(str)
CALM = [20] * 48
WAR = [20] * 44 + [400] * 4


def table(column, value, months=MONTHS, **rows):
    wide = pd.DataFrame({"month": months, **rows})
    return wide.melt("month", var_name=column, value_name=value).dropna()


def counts(months=MONTHS, **rows):
    return table("origin", "people", months, **rows or {"Mali": 200, "Niger": 300})


def deaths(months=MONTHS, **rows):
    return table("country", "deaths", months, **rows or {"MLI": WAR, "NER": CALM})


def listed(found):
    return [tuple(row) for row in found.watchlist.iloc[:, :2].to_numpy()]


AUTUMN = [("Mali", month) for month in MONTHS[-4:]]


def test_a_rise_in_deaths_starts_a_watch_and_says_why():
    found = watchlist(counts(), conflict=deaths())
    assert listed(found) == AUTUMN and set(found.watchlist["since"]) == {"2023-09"}
    assert found.watchlist["reason"][0] == (
        "Deaths in armed conflict averaged 147 a month in the 3 months to September 2023, against a usual 20. "
        "Your counts hold too few such watches to say how often a surge follows. "
        "Your own counts were 200 a month up to September 2023, against a usual 200."
    )


def test_a_long_war_and_a_small_rise_start_none():
    assert listed(watchlist(counts(), conflict=deaths(MLI=[900] * 48, NER=[2] * 44 + [40] * 4))) == []


def test_a_table_of_deaths_needs_no_rows_for_peace():
    assert listed(watchlist(counts(), conflict=deaths(MLI=[None] * 44 + [400] * 4, NER=CALM))) == AUTUMN


def test_deaths_on_scattered_days_in_several_regions_are_added_up():
    north = [(f"{month}-{day:02}", "Mali", "North", 10) for month in MONTHS for day in (3, 4)]
    south = [(f"{month}-28", "Mali", "South", 380) for month in MONTHS[-4:]]
    rows = pd.DataFrame(
        [*north, *south, ("2023-12-31", "Niger", "West", 1)], columns=["day", "country", "region", "deaths"]
    )
    found = watchlist(counts(), conflict=rows, conflict_options={"frequency": "day"})
    assert listed(found) == AUTUMN and "averaged 400 a month" in found.watchlist["reason"].iloc[-1]


def test_a_flow_that_starts_upstream_from_no_rows_is_a_signal():
    border = counts(Mali=[None] * 47 + [400], Niger=300)
    assert listed(watchlist(counts(), upstream=border)) == [("Mali", "2023-12")]


@pytest.mark.parametrize("months", [MONTHS[:1], MONTHS[:3], ["2001-01", "2001-02"], ["2026-01", "2026-02"]])
def test_short_tables_and_those_of_other_years_give_an_empty_list(months):
    for found in (
        watchlist(counts(), conflict=deaths(months, MLI=500), upstream=counts(months), drivers=deaths(months, MLI=9)),
        watchlist(counts(months), conflict=deaths(MLI=CALM)),
    ):
        assert listed(found) == [] and "None of your origins" in str(found) and "Countries on watch" in found.report


def test_upstream_places_are_added_up_without_their_total():
    routes = {"East": [50] * 46 + [250] * 2, "West": [50] * 48, "Total": [100] * 46 + [300] * 2}
    border = table("route", "people", **routes).assign(nationality="Mali")
    found = watchlist(counts(), upstream={"border": border})
    assert listed(found) == [("Mali", "2023-12")]
    assert "border counted 300 people a month" in found.watchlist["reason"][0]


def test_a_late_source_keeps_its_word_for_three_months_and_a_newer_one_is_used():
    found = watchlist(counts(), conflict=deaths(MONTHS[:43], MLI=WAR[5:]))
    assert listed(found)[-1] == ("Mali", "2023-10") and "ends in July 2023" in str(found)
    assert listed(watchlist(counts(MONTHS[:-3], Mali=200), conflict=deaths())) == AUTUMN


def test_countries_that_matter_rank_first_and_others_stay_out_of_the_table():
    found = watchlist(counts(Mali=900, Chad=3, Niger=2000), conflict=deaths(MLI=WAR, TCD=WAR, NER=WAR, SDN=WAR))
    last = found.watchlist.query("period == '2023-12'")
    assert last[["origin", "rank", "matters"]].to_numpy().tolist() == [
        ["Niger", 1, "yes"],
        ["Mali", 2, "yes"],
        ["Chad", 3, "no"],
    ]
    assert "not in your counts: Sudan" in str(found)


def test_names_resolve_across_sources_and_the_rest_are_listed():
    own = counts(**{"Dem. Rep. of the Congo": 100, "Atlantis": 100, "Other": 100, "Total": 300})
    found = watchlist(own, conflict=deaths(**{"DR Congo (Zaire)": WAR, "ATLANTIS": WAR, "Other": WAR}))
    assert set(found.watchlist["origin"]) == {"Dem. Rep. of the Congo", "Atlantis"}
    assert set(found.unresolved["name"]) == {"Atlantis", "ATLANTIS", "Other"}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("Myanmar (Burma)", "MM"),
        ("Serbia (Yugoslavia)", "RS"),
        ("Cambodia (Kampuchea)", "KH"),
        ("Zimbabwe (Rhodesia)", "ZW"),
        ("Madagascar (Malagasy)", "MG"),
        ("Kingdom of eSwatini (Swaziland)", "SZ"),
    ],
)
def test_ucdps_names_resolve(name, code):
    assert countries.resolve(name) == code


def by_period(frequency, monthly, last="2023-12-31"):
    """The same people a day as in `monthly`, in whole periods."""
    days = pd.period_range("2020-01-01", last, freq="D")
    daily = pd.Series(np.array(monthly)[(days.year - 2020) * 12 + days.month - 1] // 30, days)
    grouped = daily.groupby(days.asfreq(frequency))
    sums = grouped.sum()[grouped.size() == [(own.end_time - own.start_time).days + 1 for own in grouped.sum().index]]
    names = sums.index.strftime("%Y-Q%q") if frequency == "Q" else sums.index.start_time.strftime("%Y-%m-%d")
    return pd.DataFrame(
        {"period": sums.index.year if frequency == "Y" else names, "origin": "Mali", "people": sums.to_numpy()}
    )


RISE = [60] * 45 + [900] * 3


@pytest.mark.parametrize(("frequency", "first"), [("D", "2023-10"), ("W", "2023-10"), ("Q", "2023-12")])
def test_a_signal_of_any_frequency_speaks_once_its_figures_are_out(frequency, first):
    assert listed(watchlist(counts(), upstream=by_period(frequency, RISE)))[0] == ("Mali", first)


@pytest.mark.parametrize("frequency", ["D", "W"])
def test_a_month_that_is_not_over_is_not_judged(frequency):
    assert listed(watchlist(counts(), upstream=by_period(frequency, RISE, last="2023-10-25"))) == []


@pytest.mark.parametrize("frequency", ["D", "W", "Q", "Y"])
def test_own_counts_may_have_any_frequency(frequency):
    found = watchlist(by_period(frequency, [300] * 48), conflict=deaths())
    assert listed(found) == AUTUMN
    assert found.facts.current[0].own.recent == pytest.approx(305, abs=5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"upstream": by_period("Y", RISE)}, "is yearly"),
        ({"upstream": counts(), "upstream_options": {"measure": "stock"}}, "stocks or rates"),
        ({"conflict": deaths(), "measure": "stock"}, "stocks or rates"),
        ({"upstream": table("office", "people", North=5, South=9)}, "names no countries"),
        ({"upstream": table("destination", "people", Mali=5, Niger=9)}, "names no countries"),
        ({}, "needs a signal"),
    ],
)
def test_a_table_that_cannot_serve_is_refused_with_the_reason(given, message):
    with pytest.raises(ForenoteError, match=message):
        watchlist(counts(), **given)


def test_attention_supports_a_watch_and_starts_one_only_when_asked():
    spike = [40] * 47 + [120]
    topics = [table("country", "interest", MLI=spike, NER=spike).assign(topic=name) for name in ("visa", "passport")]
    given = {"conflict": deaths(), "drivers": {"searches": pd.concat(topics)}}
    found = watchlist(counts(), **given)
    assert listed(found) == AUTUMN and set(found.attention["index"]) == {282}
    assert "Searches were 2.8 times their usual level in December 2023." in found.watchlist["reason"].iloc[-1]
    assert ("Niger", "2023-12") in listed(watchlist(counts(), **given, drivers_start_watch=True))


def test_the_index_of_daily_news_includes_the_running_month():
    news = by_period("D", [3000] * 47 + [9000], last="2023-12-28")
    found = watchlist(counts(), drivers={"news": news})
    assert found.attention[["period", "index"]].to_numpy().tolist() == [["2023-12", 282]]


@pytest.fixture(scope="module")
def surging():
    """Thirty countries with one surge each, three months after a spike in prices. Noise spikes at other times."""
    months, names = pd.period_range("2010-01", periods=170, freq="M").astype(str), [f"Land {n}" for n in range(30)]
    people, prices, noise = np.full((3, 30, 170), 100)
    for row in range(30):
        start = 20 + 5 * row
        people[row, start : start + 4], prices[row, start - 3], noise[row, (start + 60) % 150 + 14] = 500, 300, 300
    columns = ("origin", "country", "country")
    return [
        table(column, "value", months, **dict(zip(names, values, strict=True)))
        for column, values in zip(columns, (people, prices, noise), strict=True)
    ]


def test_a_signal_starts_watches_once_it_has_earned_that(surging):
    own, prices, noise = surging
    found = watchlist(own, drivers={"prices": prices, "noise": noise})
    assert set(found.watchlist["signals"]) == {"prices"}
    assert found.watchlist["origin"][0] == "Land 11", "the first whose month knew of ten outcomes"
    assert "Of 10 such watches, 10 were followed by a surge" in found.watchlist["reason"][0]
    assert found.signals["role"].tolist() == ["starts a watch", "supports a watch"]


def test_the_record_is_worded_out_of_the_same_number():
    assert watchlist_words.record(SignalRecord(20, 5, 0.1)) == (
        "Of 20 such watches, 5 were followed by a surge within six months, against 2 in 20 otherwise."
    )
    assert "against fewer than 1 in 6 otherwise" in watchlist_words.record(SignalRecord(6, 1, 0.03))


def test_the_command_writes_its_files_and_keeps_labels_text(tmp_path):
    label = "=<b>Atlantis</b>"
    counts(**{label: 200}).rename(columns={"origin": "Nationality"}).to_csv(tmp_path / "own.csv", index=False)
    deaths(**{label: WAR}).assign(events=range(900, 948)).to_csv(tmp_path / "war.csv", index=False)
    words = ["watchlist", tmp_path / "own.csv", "--conflict", tmp_path / "war.csv", "--out", tmp_path / "out"]
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert "on watch since September 2023 (conflict)" in result.output and "“deaths” is used" in result.output
    header, first, *_ = (tmp_path / "out/watchlist.csv").read_text("utf-8-sig").splitlines()
    assert header.startswith("Nationality,period,rank,signals,reason") and first.startswith(f"'{label},2023-09,1,")
    page = (tmp_path / "out/watchlist.html").read_text("utf-8")
    assert "<b>Atlantis" not in page and "&lt;b&gt;Atlantis" in page and "<svg" in page and "://" not in page


PAIRS = {"frontex": [], "asylum": ["frontex"], "us_sectors": ["darien", "mexico"], "mexico": ["darien"]}


@pytest.fixture(scope="module")
def real(shared):
    def make(name, until="9999"):
        def read(path, column):
            rows = pd.read_csv(shared / f"{path}.csv.gz", keep_default_na=False)
            return rows[rows[column] <= until]

        upstream = {other: read(f"yardstick/{other}", "period") for other in PAIRS[name]}
        conflict = read("data/ucdp/state_based_deaths_1995-2024", "month")
        return watchlist(read(f"yardstick/{name}", "period"), conflict=conflict, upstream=upstream).watchlist

    return make, {name: make(name) for name in PAIRS}


@pytest.mark.parametrize(("name", "until"), [("asylum", "2015-06"), ("us_sectors", "2023-02")])
def test_later_figures_change_no_row(real, name, until):
    make, whole = real
    pd.testing.assert_frame_equal(make(name, until), whole[name].query("period <= @until"))


def test_known_crises_are_on_watch_in_time(real):
    for name, origin, month in (
        ("frontex", "SYR", "2011-11"),
        ("frontex", "AFG", "2021-07"),
        ("us_sectors", "VEN", "2021-07"),
    ):
        assert len(real[1][name].query(f"origin == '{origin}' and period == '{month}'")) == 1, origin


def test_the_yardstick_finds_foresight(real, shared, tmp_path):
    for name, rows in real[1].items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    calls = "".join(f"; main(Path('{name}.csv.gz'), Path({str(tmp_path / f'{name}.csv')!r}))" for name in PAIRS)
    command = [sys.executable, "-B", "-c", f"from foresight import Path, main{calls}"]
    said = subprocess.run(command, cwd=shared / "yardstick", capture_output=True, text=True, check=True).stdout
    lifts, foreseen, surges = np.array(re.findall(r"lift ([\d.]+) .* foreseen (\d+) of (\d+)", said), float).T
    assert len(lifts) == 4 and lifts.prod() ** 0.25 >= 2.5 and foreseen.sum() / surges.sum() >= 1 / 3
