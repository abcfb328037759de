import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.records import Role, digest
from forenote.ingest.publishers import gdelt
from forenote.ingest.publishers.cameo import classify
from forenote.ingest.publishers.gdelt_day import Stream
from tests.support.publishers import Gdelt, Polled, cells, gdelt_events, zipped
from tests.support.sites import FAULTS, Answer

MIDNIGHT = datetime(2026, 11, 20, tzinfo=UTC)
NOON = "20261119120000.export.CSV.zip"


def later(hours):
    return MIDNIGHT + timedelta(hours=hours)


@pytest.fixture
def server(site):
    return Gdelt(site, later(4))


@pytest.fixture
def source(site):
    return lambda **settings: Polled(
        kind="gdelt", base_url=f"{site.url}/gdeltv2", **{"backfill": "1d", "streams": ["english"], **settings}
    )


def test_every_real_event_is_read(data):
    stream = Stream()
    for slot, path in enumerate((data / "gdelt/v2_rezipped").glob("*.zip")):
        stream.add(slot, gdelt.events(gdelt.unzip(path.read_bytes())), ())
    assert stream.events == 144150
    assert all(stream.points[f"{country} conflict"] for country in ("UA", "IQ", "SD", "PS", "DE"))


def test_fips_codes_and_names_lead_to_one_country(data):
    with (data / "gdelt/lookups/fips_to_iso.tsv").open(encoding="utf-8") as file:
        codes = {code: countries.from_fips(code) for code, *_ in csv.reader(file, delimiter="\t")}
    assert [codes[code] for code in ("GM", "NI", "RI", "RB", "SZ", "WA", "GZ")] == [
        "DE",
        "NG",
        "RS",
        "RS",
        "CH",
        "NA",
        "PS",
    ]
    assert [iso for iso in codes.values() if iso and countries.resolve(countries.name(iso)) != iso] == []


def test_codes_are_text():
    assert [classify(code) for code in ("019", "010", "---", "")] == [None] * 4
    assert [classify(code) for code in ("190", "1451", "163")] == [("conflict", 3), ("social", 3), ("economic", 2)]


def test_a_slot_read_twice_counts_once():
    stream = Stream()
    for _ in range(2):
        stream.add(5, gdelt.events(gdelt_events("20260101000000", [("SY", "190", 3)])), ())
    assert (stream.events, stream.points) == (3, {"SY conflict": 9})


def test_a_zip_that_unpacks_past_the_cap_is_refused(monkeypatch):
    monkeypatch.setattr(gdelt, "MAX_UNZIPPED", 1000)
    with pytest.raises(InputError, match="holds more than"):
        gdelt.unzip(zipped("a", b"0" * 2000))


def test_both_streams_make_one_days_shares(server, site, source):
    server.events = lambda at, translated: (
        [("SY", "190", 1), ("US", "010", 9)] if translated else [("GM", "141", 2), ("", "010", 8)]
    )
    news = source(streams=["english", "translated"])
    (reading,) = news(later(4))
    assert cells(reading, country="Syria", group="conflict") == {"2026-11-19": 100_000 * 3 / 20}
    assert cells(reading, country="Germany", group="social") == {"2026-11-19": 100_000 * 4 / 20}
    assert cells(reading, country="Germany", group="conflict") == {"2026-11-19": 0}
    assert {(series.origin, series.role) for series in reading.observations.series} == {
        ("SY", Role.EVENT),
        ("DE", Role.EVENT),
    }
    assert [(link.country, link.group) for link in reading.links] == [("DE", "social")] * 2 + [("SY", "conflict")] * 2
    assert news(later(4)) == []
    assert len(site.paths(".zip")) == len(set(site.paths(".zip"))) == 2 * (96 + 17)


def test_gaps_do_not_lower_a_share_and_too_many_leave_the_day_out(server, source):
    usual = server.events
    server.events = lambda at, translated: None if at.hour < {18: 12, 19: 2, 20: 0}[at.day] else usual(at, translated)
    (reading,) = source(backfill="2d")(later(4))
    assert cells(reading, country="Syria", group="conflict") == {"2026-11-19": 30_000}
    assert set(reading.observations.flag) == {"from 88 of 96 news files"}
    assert "2026-11-18 is missing" in reading.notes[0]


def test_a_listed_file_that_comes_late_is_waited_for(server, source):
    server.newest, server.special["20261119234500.export.CSV.zip"] = later(0.5), Answer(status=404)
    news = source()
    assert news(later(0.5)) == []
    server.special.clear()
    (reading,) = news(later(0.75))
    assert set(reading.observations.flag) == {""}


@pytest.mark.parametrize(
    "answer", [FAULTS["page with 200"], FAULTS["500"], zipped("a.CSV", "cut")[:40], zipped("a.CSV", "a\tb\n")]
)
def test_a_broken_file_is_given_up_after_three_polls(server, source, answer):
    server.special[NOON] = answer
    news = source()
    first, second, (reading,) = (news(later(4)) for _ in range(3))
    assert first == second == []
    assert set(reading.observations.flag) == {"from 95 of 96 news files"}


@pytest.mark.parametrize("fault", ["page with 200", "404", "429"])
def test_nothing_is_given_up_while_every_file_fails(server, site, source, fault):
    site.routes["/gdeltv2/2026"] = FAULTS[fault]
    news = source()
    for _ in range(4):
        assert news.attempt(later(4)) == [] and news.error
    del site.routes["/gdeltv2/2026"]
    (reading,) = news(later(6))
    assert set(reading.observations.flag) == {""}


def test_a_backfill_resumes_where_its_time_ran_out(server, site, source):
    news, readings, sizes = source(backfill="2d", budget="0.02s"), [], []
    while sum(len(cells(reading, country="Syria", group="conflict")) for reading in readings) < 2:
        readings += news(later(4))
        sizes.append(len(json.dumps(news.memory)))
    assert len(sizes) > 2 and max(sizes) < 2000
    assert news.sooner and "2 days left" in news.progress[0]
    assert len(site.paths(".zip")) == len(set(site.paths(".zip")))
    assert [value for reading in readings for value in cells(reading, country="Syria", group="conflict").values()] == [
        30_000
    ] * 2


def test_catching_up_goes_no_further_back_than_the_backfill(server, source):
    news = source()
    news(later(4))
    server.newest = later(4 + 24 * 30)
    (reading,) = news(server.newest)
    assert list(cells(reading, country="Syria", group="conflict")) == ["2026-12-19"]


def test_a_feed_that_stands_still_is_reported_and_loses_nothing(server, source):
    server.newest = later(-20)
    news = source(backfill="2d")
    news.attempt(later(4))
    assert "no new file since 2026-11-19 04:00" in str(news.error)
    server.newest = later(5)
    assert cells(news(later(5))[0], country="Syria", group="conflict") == {"2026-11-19": 30_000}


def test_a_check_reads_one_file_a_stream(server, site, source):
    (reading,) = source(streams=["english", "translated"], backfill="90d")(later(4), dry_run=True)
    assert len(site.asked) == 4 and "10 events" in reading.notes[0]


def test_the_newest_days_come_first_and_a_late_file_holds_up_no_other_day(server, site, source):
    server.special[NOON] = FAULTS["500"]
    (reading,) = source(backfill="3d")(later(4))
    assert list(dict.fromkeys(path[9:17] for path in site.paths(".zip") if path[9:17] != "20261120")) == [
        "20261119",
        "20261118",
        "20261117",
    ]
    assert list(cells(reading, country="Syria", group="conflict")) == ["2026-11-17", "2026-11-18"]


def test_a_cursor_stored_by_the_first_release_carries_on(server, site, source):
    news = source(backfill="90d")
    begun = {"read": list(range(90)), "lost": [], "events": 900, "points": {"SY conflict": 270}, "links": {}}
    cursor = {"day": periods.parse("2026-11-19"), "streams": {"english": begun}, "failures": {}, "countries": ["SY"]}
    settings = {"base_url": f"{site.url}/gdeltv2", "countries": [], "streams": ["english"], "backfill": "P90D"}
    news.memory = {"settings": digest(settings), "cursor": cursor}
    (reading,) = news(later(4))
    assert cells(reading, country="Syria", group="conflict") == {"2026-11-19": 30_000}
    assert len(site.paths(".zip")) == 6 + 17
    assert Polled(kind="gdelt").source.remembered_settings()["base_url"] == "http://data.gdeltproject.org/gdeltv2/"
