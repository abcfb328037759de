"""Young series, stocks, rates, quarters and years, from a file through the service to every surface."""

import json
import re

import psycopg
import pytest
from psycopg.rows import dict_row

from deploy.grafana import generator
from forenote.situation import stored
from forenote.store.copy import copy
from forenote.store.database import Store
from tests.support import kinds, web

ENTRY = """
[[source]]
name = "entered"
kind = "entry"
frequency = "quarter"
measure = "rate"
indicator = "recognition"
"""


def visit(folder):
    site = web.Visit(folder)
    assert site.run() == []
    return site


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    kinds.write(folder := tmp_path_factory.mktemp("kinds"), more=ENTRY)
    site = visit(folder)
    with site.store:
        yield site


def rise(site, source):
    (row,) = site.rows("episodes", source=source, state="open")
    return row


def pages(site, source):
    """Of the series that has risen, and of its episode."""
    row = rise(site, source)
    return site.text(f"/series/{row['series_id']}"), site.text(f"/episodes/{row['id']}")


def test_a_young_series_is_told_with_how_little_it_rests_on(monitor):
    assert (rise(monitor, "young")["period"], monitor.rows("series", source="young")[0]["judged"]) == (
        "2024-03-03",
        "young",
    )
    assert "This series is young. Its usual level rests on 20 figures at most" in pages(monitor, "young")[0]
    assert "A young series, compared with only 13 earlier figures" in monitor.text("/")
    why = monitor.text(f"/series/{rise(monitor, 'young')['series_id']}?why=true")
    assert "No new alert for 4 Mar 2024" in why and "No figure would have been told as a rise" not in why


def test_a_series_that_cannot_be_judged_is_never_an_all_clear(monitor, tmp_path):
    (row,) = monitor.rows("series", show="unjudged")
    page = monitor.text(f"/series/{row['id']}?why=true")
    assert (row["source"], row["judged"]) == ("unjudged", "no")
    assert "cannot be judged yet. It has 4 figures, and judging starts with figure 8." in page
    assert "No episode is open" not in page and "No figure would have been told as a rise" not in page
    assert "Not judged yet" in monitor.text("/series?source=unjudged").partition("1 series")[2]
    assert "too few figures to be judged yet: 1 of unjudged." in monitor.command("status")
    assert web.metric(monitor.client.get("/metrics").text, "source_unjudged_series", source="unjudged") == [1]
    kinds.write(tmp_path, ["unjudged"])
    alone = visit(tmp_path)
    with alone.store:
        assert "Too early to say" in alone.text("/") and "Nothing unusual" not in alone.text("/")
        assert alone.client.get("/api/v1/status").json["unjudged_series"] == 1


def test_a_stock_is_a_level_everywhere(monitor):
    row, (series, episode) = rise(monitor, "stock"), pages(monitor, "stock")
    assert (row["measure"], row["observed"], row["excess_now"]) == ("stock", 5000, pytest.approx(1900, abs=10))
    assert "a stock: each figure is a level" in series and "5,000 unchanged" in episode
    assert "a stock 6,527 in all on 4 March 2024" in monitor.text("/")
    cells = [cell for cell in monitor.rows("hotspots", source="stock") if cell["value"] == "North"]
    assert (cells[-2]["period"], cells[-1]["period"], cells[-1]["reported"]) == ("2024-02-26", "2024-03-04", 5000)
    assert all(3000 < cell["reported"] < 3200 for cell in cells[:-1])
    assert re.search(r"Excess now .* North 1 rise open \+1,9\d\d ", monitor.text("/hotspots?source=stock"))
    step = monitor.rows(f"series/{row['series_id']}/forecast")[0]
    assert step["period"] == "2024-03-11" and 3000 < step["q50"] < 8000


def test_a_rate_is_in_percent_with_its_denominator_and_in_no_sum(monitor):
    row, (series, episode) = rise(monitor, "rate"), pages(monitor, "rate")
    assert "a rate, in percent" in series and "4 Mar 2024 94.8% of 211 70% " in series
    assert re.search(r"70% 8\d\.\d% unchanged", episode)
    assert re.search(r"95% 7 days to 4 Mar 2024 70% \+25 points", monitor.text("/"))
    assert monitor.rows(f"series/{row['series_id']}/figures", offset=119)[0]["base"] == 211
    while_young = monitor.command("explain", row["series_id"], "--period", "2023-11-20")
    assert "could not have moved the rate far enough" in while_young and "No figure would" not in while_young
    assert monitor.rows("series", source="rate", sums="only") == []
    assert web.metric(monitor.client.get("/metrics").text, "series_value", measure="rate") == [94.8]


@pytest.mark.parametrize(("source", "period", "earlier"), [("quarter", "2023-Q4", "2022-Q3"), ("year", "2023", "2021")])
def test_quarters_and_years_are_written_and_taken_as_such(monitor, source, period, earlier):
    row = rise(monitor, source)
    assert row["period"] == row["since"] == period
    assert [found["id"] for found in monitor.rows("episodes", source=source, **{"from": period, "to": period})] == [
        row["id"]
    ]
    assert monitor.rows("episodes", source=source, to=earlier) == []
    assert re.search(rf"{source} +fresh +1 +{period} ", monitor.command("status"))
    series, episode = pages(monitor, source)
    assert f"Rise open since {period}" in series and f"rise from {period}" in episode
    assert f"raised no new alert for {earlier}." in monitor.command("explain", f"source={source}", "--period", earlier)
    for action in ("leave-out", "put-back"):
        assert monitor.act(f"series/{row['series_id']}/{action}", author="Ana", period=earlier, reason="Test").json[
            "changed"
        ]


def test_a_quarterly_rate_is_entered_by_hand(monitor):
    (series,) = monitor.config.sources[-1].series
    assert "2023-Q4" in monitor.text("/entry") and "Type a percentage" in monitor.text("/entry")
    reply = monitor.submit("/entry", "/entry", author="Ana", **{f"count-{series.key}": "70,5 %"})
    (row,) = monitor.rows("series", source="entered")
    assert (reply.status_code, row["period"], row["value"], row["measure"]) == (303, "2023-Q4", 70.5, "rate")
    assert 'value="70.5"' in monitor.client.get("/entry").text


def test_grafana_agrees_with_the_page_on_every_kind(monitor, postgres_url):
    def panel(board, title, **variables):
        panels = json.loads((generator.FOLDER / f"postgresql/forenote-{board}.json").read_text("utf-8"))["panels"]
        (query,) = (found["targets"][-1]["rawSql"] for found in panels if found["title"] == title)
        query = re.sub(r"\$\{(\w+):sqlstring\}", lambda name: f"'{variables[name[1]]}'", query)
        return reader.execute(re.sub(r"\$__timeFilter\(\w+\)", "true", query)).fetchall()

    with monitor.store.read() as connection:
        situation = stored.gather(connection, monitor.now)
    with Store(postgres_url) as target, psycopg.connect(postgres_url, row_factory=dict_row) as reader:
        copy(monitor.store, target)
        excess = {alert.episode: situation.judged.since(alert).excess for alert in situation.open.rises}
        viewed = reader.execute("SELECT episode_id AS id, excess_now FROM report_all_episodes").fetchall()
        for rows in (viewed, monitor.rows("episodes", sums="with")):
            assert {row["id"]: row["excess_now"] for row in rows} == pytest.approx(excess, abs=0.01)
        totals = {row["series_id"]: row for row in reader.execute("TABLE report_totals")}
        assert {total.series.dataset for total in situation.totals} >= {"stock", "quarter", "year", "young"}
        for total in situation.totals:
            row = totals[total.series.id]
            wanted = [None if figure != figure else figure for figure in (total.value, total.usual, total.year_before)]
            assert [row["value"], row["usual"], row["year_before"]] == pytest.approx(wanted, abs=0.05)
            assert row["is_record"] == bool(total.record and total.record.is_highest)
        periods = {
            source: panel("situation", "The latest total", source=source)[0]["Period"]
            for source in ("quarter", "year", "stock")
        }
        assert periods == {"quarter": "2023-Q4", "year": "2023", "stock": "2024-03-04"}
        assert panel("situation", "Largest excesses", source="rate") == []
        march = panel("situation", "Reported over expected, by origin", source="stock")[-1]
        assert march["value"] == pytest.approx(1.22, abs=0.01)
        stock = rise(monitor, "stock")["series_id"]
        drawn = panel("series", "Figures, expected range and forecast", series=stock)
        assert [row["Forecast"] for row in drawn] == pytest.approx(
            [step["q50"] for step in monitor.rows(f"series/{stock}/forecast")], abs=0.1
        )
