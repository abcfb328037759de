import csv
import io
import re
from html import unescape
from pathlib import Path

import pytest

from forenote.core.countries import countries_meant
from forenote.core.periods import Frequency
from forenote.core.records import Status
from tests.support import web
from tests.support.monitor import usual
from tests.support.web import MARKUP


def test_the_status_counts_what_is_open(site):
    status = site.client.get("/api/v1/status").json
    assert (status["open"]["rises"], status["open"]["falls"], status["open"]["unacknowledged"]) == (2, 1, 2)
    assert (status["troubled_sources"], status["stopped"]) == ([], False)
    assert status["ran_at"] == "2024-03-05T09:00:00+00:00"


@pytest.mark.parametrize(
    ("arguments", "titles"),
    [
        ({"q": "turkiye"}, ["Türkiye · North"]),
        ({"q": "Turkey"}, ["Türkiye · North"]),
        ({"q": "IRQ"}, ["Iraq · South"]),
        ({"q": "south SYR"}, ["Syria · South"]),
        ({"q": "Syrian", "source": "applications", "sort": "name"}, ["Syria · North", "Syria · South"]),
        ({"q": "Turkey north"}, ["Türkiye · North"]),
        ({"q": "south Syrian Arab Republic"}, ["Syria · South"]),
        ({"q": "Turkish south"}, []),
        ({"q": "Iraqis"}, ["Iraq · South"]),
        ({"q": "syrians", "sums": "only"}, ["Syria · total"]),
        ({"q": "%"}, []),
        ({"label": "office", "value": MARKUP}, [f"Mali · {MARKUP}"]),
        ({"label": "office", "value": "North", "sort": "largest"}, ["Türkiye · North", "Syria · North"]),
        ({"show": "open", "sort": "name"}, ["Iraq · South", f"Mali · {MARKUP}", "Syria · North"]),
        ({"show": "event"}, ["Syria"]),
    ],
)
def test_series_are_found_by_any_spelling(site, arguments, titles):
    assert [row["title"] for row in site.rows("series", **arguments)] == titles


def test_a_nationality_means_its_own_country_and_no_other():
    meant = {"Afghans": "AF", "Nigerian": "NG", "Nigerien": "NE", "Malian": "ML", "Somali": "SO", "Sudanese": "SD"}
    meant |= {"South Sudanese": "SS", "Moroccan": "MA", "Ukrainians": "UA", "Lebanese": "LB", "Ivorian": "CI"}
    meant |= {"Eritrean": "ER", "Venezuelan": "VE", "Egyptian": "EG", "Hondurans": "HN", "Palestinian": "PS"}
    assert {word: countries_meant(word) for word in meant} == {word: {code} for word, code in meant.items()}
    assert not any(map(countries_meant, ("eastern", "Balkan", "Mediterranean", "African", "total", "route")))


def test_a_download_names_its_series(site):
    rise = site.rise
    for path, name in ((f"series/{rise['series_id']}/figures", "figures"), (f"episodes/{rise['id']}/events", "events")):
        disposition = site.client.get(f"/api/v1/{path}?format=csv").headers["Content-Disposition"]
        assert disposition.endswith(f"=forenote-{name}-applications-syria-north.csv")
        assert {(row["series_source"], row["series_title"]) for row in download(site, path)} == {
            ("applications", "Syria · North")
        }


def test_a_mistyped_argument_is_refused_with_a_suggestion(site):
    response = site.client.get("/api/v1/episodes?stat=open")
    assert response.status_code == 400
    assert 'did you mean "state"' in response.json["error"]


@pytest.mark.parametrize("table", ["series", "episodes", "messages", "sources"])
def test_pages_of_a_table_add_up_to_the_whole(site, table):
    whole = site.rows(table)
    parts = [row for offset in range(len(whole) + 1) for row in site.rows(table, offset=offset, limit=1)]
    assert parts == whole and len(whole) > 1
    assert site.client.get(f"/api/v1/{table}?limit=1").json["total"] == len(whole)


def download(site, path):
    response = site.client.get(f"/api/v1/{path}?format=csv")
    assert response.data.isascii() or response.data.startswith(b"\xef\xbb\xbf")
    assert "attachment" in response.headers["Content-Disposition"]
    return list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"))))


def test_a_csv_file_is_whole_and_runs_no_formula(site):
    assert f"'{MARKUP}" in [row["labels.office"] for row in download(site, "series")]
    figures = download(site, f"series/{site.rise['series_id']}/figures")
    assert len(figures) == web.WEEKS
    assert (figures[-1]["period"], figures[-1]["value"], figures[0]["expected"]) == ("2024-02-26", "900", "")
    assert float(figures[-1]["statistics.cusum"]) > 0
    assert min(float(row["excess"]) for row in download(site, "episodes")) < 0


def test_hotspots_are_the_stored_sums_with_their_own_ranges(site):
    last = {row["title"]: row for row in site.rows("hotspots", limit=1000) if row["period"] == "2024-02-26"}
    assert list(last) == ["Syria", "Mali", "Türkiye", "Iraq"]
    assert last["Syria"]["reported"] == 900 + usual(90, web.WEEKS - 1)
    assert last["Syria"]["excess"] == pytest.approx(last["Syria"]["reported"] - last["Syria"]["expected"], abs=0.2)
    assert [last[name]["standing"] for name in ("Syria", "Türkiye", "Iraq")] == ["above", "within", "below"]
    assert last["Syria"]["open_rises"] == 1
    (stored,) = site.rows("series", q="Syria", sums="only")
    assert [last["Syria"][name] for name in ("series_id", "expected", "low", "high")] == [
        stored[name] for name in ("id", "expected", "low", "high")
    ]
    assert (last["Syria"]["derived"], last["Mali"]["derived"]) == (True, False)
    assert {row["title"] for row in site.rows("hotspots", by="office")} == {"North", "South", MARKUP}


def test_a_group_has_its_own_hotspots_and_is_not_among_the_labels(site):
    with site.config.path.open("a", encoding="utf-8") as file:
        file.write('[[rollups.group]]\nname = "Near East"\nlabel = "origin"\nmembers = ["Syria", "Iraq"]\n')
    site.run()
    assert {row["title"] for row in site.rows("hotspots")} == {"Syria", "Mali", "Türkiye", "Iraq"}
    assert {row["title"] for row in site.rows("hotspots", groups=True)} == {"Near East"}
    assert "Near East" in site.text("/hotspots?groups=true")


def test_a_partial_figure_or_a_late_reporter_shows_no_fall_in_the_hotspots(site):
    site.publish(web.series("Türkiye", "North"), [20], [Status.PARTIAL])
    site.publish(web.series("Syria", "North"), [float("nan")], [Status.MISSING])
    last = {row["title"]: row for row in site.rows("hotspots") if row["period"] == "2024-02-26"}
    assert (last["Türkiye"]["standing"], last["Türkiye"]["doubtful"]) == (None, True)
    assert (last["Syria"]["standing"], last["Syria"]["doubtful"]) == (None, True)


def test_daily_hotspots_are_whole_weeks_that_end_on_the_last_day(site):
    for origin in ("Chad", "Mali"):
        site.publish(web.series(origin, "East", "daily", Frequency.DAY), [10] * 200)
    cells = site.rows("hotspots", source="daily")
    assert [cell["reported"] for cell in cells] == [70] * 24
    assert cells[-1]["period"] == "2024-02-20"


def test_the_manual_names_every_route_of_the_api(site):
    manual = (Path(__file__).parents[3] / "docs/web.md").read_text("utf-8")
    rules = [rule.rule for rule in site.client.application.url_map.iter_rules() if rule.rule.startswith("/api/v1")]
    paths = [re.sub("<.*?>", "ID", rule.removeprefix("/api/v1")) for rule in rules]
    assert [path for path in paths if f"`{path}`" not in manual] == []


@pytest.mark.parametrize(
    ("span", "starts"),
    [
        ({"from": "2024-03-01"}, ["2024-02-26"]),
        ({"to": "2023-03-19"}, []),
        ({"to": "2023-03"}, ["2023-03-20"]),
        ({"from": "2023-04-05", "to": "2023-04-05"}, ["2023-03-20"]),
        ({"from": "2023-12", "to": "2024-01"}, []),
        ({"from": "2023-01", "to": "2024-02-26"}, ["2024-02-26", "2023-03-20"]),
    ],
)
def test_episodes_are_filtered_by_date_on_the_page_in_its_download_and_in_the_api(site, span, starts):
    wanted = {"series": site.rise["series_id"], "direction": "up"} | span
    assert [row["since"] for row in site.rows("episodes", **wanted)] == starts
    page = site.client.get("/episodes", query_string=wanted).text
    assert page.count("Rise from") == len(starts)
    file = site.client.get(unescape(re.search(r'class="csv" href="([^"]+)"', page)[1]))
    assert [row["since"] for row in csv.DictReader(io.StringIO(file.data.decode("utf-8-sig")))] == starts


@pytest.mark.parametrize(
    ("query", "says"), [("from=4.3.2024", "2024-03-04"), ("from=2024-03&to=2024-02", "lies after")]
)
def test_a_bad_span_of_dates_says_why(site, query, says):
    assert says in site.client.get(f"/api/v1/episodes?{query}").json["error"]
