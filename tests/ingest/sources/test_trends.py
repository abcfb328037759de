import json
import re
from datetime import timedelta

import numpy as np
import pytest

from forenote.core.errors import InputError
from forenote.ingest.publishers import recognise
from forenote.ingest.rescaling import continued
from forenote.ingest.tables.options import TableOptions
from tests.support.publishers import NOW, Polled, cells, timeline, trends_export
from tests.support.sites import FAULTS, Answer


def read(content):
    return recognise(content, "multiTimeline.csv", TableOptions(), "searches")


@pytest.mark.parametrize(
    ("title", "header"),
    [
        ("Категорія: Новини", "Тиждень,біженець: (Сирія)"),
        (
            "类别\N{FULLWIDTH COLON}所有类别",
            "周,难民\N{FULLWIDTH COLON}\N{FULLWIDTH LEFT PARENTHESIS}Syria\N{FULLWIDTH RIGHT PARENTHESIS}",
        ),
        ("Kategorie: Alle", 'Woche,"a, b: c: (Syrien)"'),
    ],
)
def test_an_export_is_read_in_any_language(title, header):
    reading = read(trends_export([5, 10, 10], title=title, header=header))
    assert cells(reading) == {"2020-01-05": 50, "2020-01-12": 100, "2020-01-19": (100, "partial")}
    assert reading.observations.series[0].origin == "SY"


def test_a_table_of_counts_with_such_a_header_is_no_export():
    assert read(b"Source: Coast guard\n\nMonth,Arrivals: (sea)\n2024-01,40\n2024-02,350\n") is None


def test_an_hourly_export_is_refused():
    with pytest.raises(InputError, match="more than a week"):
        read(b"Category: All\n\nTime,a: (Syria)\n2024-01-01T10,4\n2024-01-01T11,100\n")


def test_an_old_peak_leaving_the_window_raises_nothing():
    searches, memory = [400] + [100] * 70, {}
    before = cells(continued(read(trends_export(searches[:60])), memory))
    after = cells(continued(read(trends_export(searches, first=10)), memory))
    assert set(list(before.values())[1:]) == set(after.values()) == {25}
    assert min(after) > max(before)


def test_a_new_peak_stays_a_peak_and_leaves_the_past_alone():
    searches, memory = [80, 100] * 30 + [900, 100], {}
    continued(read(trends_export(searches[:60])), memory)
    assert list(cells(continued(read(trends_export(searches)), memory)).values()) == pytest.approx([100, 900], rel=0.03)


def test_years_of_noisy_pulls_do_not_drift_and_memory_stays_small():
    chance, memory, joined = np.random.default_rng(5), {}, {}
    truth = np.where(np.arange(400) % 97 == 0, 300.0, 100.0)
    for end in range(60, 400, 4):
        sample = truth[:end] * chance.normal(1, 0.05, end)
        joined |= cells(continued(read(trends_export(sample, first=end - 60)), memory))
    values = list(joined.values())
    assert np.median(values[-50:]) == pytest.approx(np.median(values[:50]), rel=0.1)
    assert len(json.dumps(memory)) < 2000


def test_pulls_that_cannot_be_joined_are_never_spliced():
    memory = {}
    first = continued(read(trends_export([50] * 30)), memory)
    sparse = continued(read(trends_export([0] * 50 + [3, 0])), memory)
    second = continued(read(trends_export([50] * 90, first=60)), memory)
    assert not len(sparse.observations) and "too few searches" in sparse.notes[-1]
    assert first.observations.series[0].id != second.observations.series[0].id


def test_exports_saved_into_a_folder_are_joined(tmp_path):
    searches = [400] + [100] * 70
    source = Polled(tmp_path, kind="trends", path="*.csv")
    (tmp_path / "multiTimeline.csv").write_bytes(trends_export(searches[:60]))
    assert len(cells(source()[0])) == 59
    (tmp_path / "multiTimeline (1).csv").write_bytes(trends_export(searches, first=10))
    assert list(cells(source()[0]).values()) == [25] * 11


def test_an_export_without_a_country_takes_it_from_the_settings(data):
    (reading,) = Polled(data, kind="trends", path="trends/ui_export/new2026_monthly_5y.csv", country="Germany")()
    assert reading.observations.series[0].origin == "DE"


def test_the_client_asks_little_and_joins_its_pulls(publishers, site):
    source = publishers.source("trends-client", terms=["refugee", "visa"], countries=["SY", "Sudan", "ER"])
    assert [len(reading.observations.series) for _ in range(3) for reading in source()] == [4, 2]
    explore, multiline = site.asked[1:3]
    assert json.loads(explore.query["req"][0])["comparisonItem"] == [
        {"keyword": "/m/0ccld", "time": "today 5-y", "geo": "SY"}
    ]
    assert multiline.query["token"][0].startswith("APP6") and len(site.paths("multiline")) == 6
    site.routes["/google/trends/api/widgetdata/multiline"] = timeline([value / 2 for value in range(20, 81)])
    assert list(cells(source(NOW + timedelta(days=1))[0], term="refugee", region="Syria").values()) == [79]


@pytest.mark.parametrize(
    "refusal",
    [Answer(status=429), FAULTS["403"], Answer(status=302, headers={"Location": "/sorry"}), FAULTS["page with 200"]],
)
def test_the_client_stops_for_a_day_when_refused(publishers, site, refusal):
    site.once["/google/trends"].append(refusal)
    source = publishers.source("trends-client", terms=["refugee"], countries=["SY", "AF"])
    for hours in (0, 23):
        assert source.attempt(NOW + timedelta(hours=hours)) == [] and "refuses" in str(source.error)
    assert len(site.asked) == 2
    assert source(NOW + timedelta(hours=25))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "sep=;\r\n" + text.replace(",", ";").replace("\n", ";\r\n"),
        lambda text: text.replace(",", "\t"),
        lambda text: re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", text),
    ],
)
def test_an_export_saved_again_in_a_spreadsheet_stays_search_interest(resave):
    original = trends_export(range(1, 20))
    again = read(resave(original.decode()).encode())
    assert cells(again, region="Syria") == cells(read(original))
    assert again.observations.series[0].role == "search"
