"""The UCDP source, against a local site."""

import json
from datetime import timedelta

import pytest

from forenote.core.errors import InputError
from forenote.core.records import Role
from forenote.ingest.files import read_bytes, read_file
from forenote.ingest.tables.options import TableOptions
from tests.support import ucdp
from tests.support.publishers import NOW, Polled, cells, total
from tests.support.sites import FAULTS
from tests.support.ucdp import event

YEARLY = [
    event(1, "Yemen (North Yemen)", "2025-03-05", 40),
    event(2, "Ethiopia", "2025-04-21", 410, until="2025-05-31"),
    event(3, "Mexico", "2025-06-01", 9, violence=2),
]
CANDIDATES = {
    "26_01_26_06": [event(10, "Mali", "2026-02-02", 30), event(11, "Mali", "2026-06-30", 5)],
    "26_0_7": [event(11, "Mali", "2026-06-30", 8), event(12, "Ethiopia", "2025-12-01", 77)],
    "26_0_8": [event(13, "Israel", "2026-08-03", 6, region="Gaza Strip"), event(14, "Mali", "2026-09-01", 2)],
}
LISTED = ["26_01_26_06", "26_0_8"]


def source(site, candidates=CANDIDATES, listed=LISTED, **settings):
    return Polled(kind="ucdp", since=2025, **ucdp.serve(site, YEARLY, candidates, listed), **settings)


def above_zero(reading, country):
    return {month: deaths for month, deaths in cells(reading, country=country).items() if deaths}


def test_the_yearly_dataset_and_the_candidates_make_one_table(site):
    (reading,) = (polled := source(site))()
    assert {series.origin: series.role for series in reading.observations.series} == dict.fromkeys(
        ["YE", "ET", "ML", "PS"], Role.EVENT
    )
    assert above_zero(reading, "Ethiopia") == {"2025-04": 100, "2025-05": 310}, "spread by days; no candidate for 2025"
    assert above_zero(reading, "Mali") == {"2026-02": 30, "2026-06": 8}, "July's unlisted file revises an event"
    months = list(cells(reading, country="Yemen"))
    assert (months[0], months[-1], len(months)) == ("2025-01", "2026-08", 20)
    assert list(reading.observations.flag[:20]) == [""] * 12 + ["provisional"] * 8
    assert "Jane" not in json.dumps(polled.memory) and "UCDP" in reading.credit


def test_a_month_without_a_file_is_unknown_and_not_zero(site):
    (reading,) = source(site, {name: CANDIDATES[name] for name in LISTED})()
    assert "2026-07" not in cells(reading, country="Mali")
    assert reading.notes == ("UCDP has no file for 2026-07, so those deaths are unknown.",)


def test_last_years_candidates_fill_the_time_before_the_new_yearly_dataset(site):
    candidates = {"25_01_25_12": [event(5, "Mali", "2025-11-02", 70)], "26_0_1": [event(6, "Mali", "2026-01-09", 3)]}
    address = ucdp.serve(site, [event(1, "Mali", "2024-03-05", 4)], candidates, ["26_0_1"], version="251")
    (reading,) = Polled(kind="ucdp", since=2024, **address)()
    assert above_zero(reading, "Mali") == {"2024-03": 4, "2025-11": 70, "2026-01": 3}
    assert len(cells(reading, country="Mali")) == 25


def test_only_what_is_new_is_fetched_and_a_withdrawn_event_becomes_a_zero(site):
    polled = source(site)
    polled()
    site.asked.clear()
    assert polled(NOW + timedelta(days=1)) == [] and site.paths() == ["/ucdp/index.html"]
    ucdp.serve(site, YEARLY, {"26_01_26_09": [event(14, "Mali", "2026-09-01", 2)]})
    (reading,) = polled(NOW + timedelta(days=2))
    assert not site.paths(".zip")
    assert above_zero(reading, "Mali") == {"2026-09": 2} and above_zero(reading, "Palestinian Territories") == {}


def test_the_settings_choose_countries_and_kinds_of_violence(site):
    (reading,) = source(site, countries=["MX", "Sweden"], violence=["non-state"])()
    assert len(reading.observations.series) == 2 and total(reading) == total(reading, country="Mexico") == 9


def test_a_check_leaves_the_large_file_alone(site):
    (reading,) = source(site)(dry_run=True)
    assert total(reading) == 6 and not site.paths(".zip")


@pytest.mark.parametrize("path", ["/ucdp/index.html", "/ucdp/ged/", "/ucdp/candidateged/GEDEvent_v26_0_8"])
@pytest.mark.parametrize("fault", ["page with 200", "404", "another format"])
def test_a_fault_publishes_nothing_and_the_next_poll_recovers(site, path, fault):
    polled = source(site)
    site.once[path].append(FAULTS[fault])
    assert polled.attempt() == [] and polled.error
    assert total(polled()[0]) == 494


@pytest.mark.parametrize("cut", [5, 40])
def test_a_file_that_is_cut_off_is_refused_without_quoting_it(cut):
    with pytest.raises(InputError, match="cut off") as refused:
        read_bytes(ucdp.events_file(YEARLY)[:-cut], "ged.csv", TableOptions())
    assert "Jane" not in str(refused.value)


def test_downloaded_files_are_read_as_they_are(data):
    assert total(read_bytes(ucdp.yearly_file(YEARLY), "ged261-csv.zip", TableOptions())) == 450
    reading = read_file(data / "ucdp/GEDEvent_v23_0_10.csv.gz", TableOptions())
    assert all(series.origin for series in reading.observations.series)
    assert list(cells(reading, country="Yemen")) == ["2023-10"]
    assert total(reading) == pytest.approx(10_580, rel=0.01), "but for the days of events outside October"
