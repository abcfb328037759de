from datetime import timedelta

import pytest

from forenote.core.errors import InputError
from forenote.ingest.publishers import recognise
from forenote.ingest.tables.options import TableOptions
from tests.support.publishers import NOW, Eurostat, Polled, cells
from tests.support.sites import Answer

DEFERRED = Answer(b'{"warning":{"status":413,"label":"ASYNCHRONOUS_RESPONSE. Your request will be treated later."}}')
FIGURES = {
    ("SY", "EL", "2015-07"): (900, ""),
    ("SY", "EL", "2026-07"): (1200, "bp"),
    ("SY", "EL", "2026-08"): (None, "|C"),
    ("NA", "DE", "2026-07"): (0, ""),
    ("TOTAL", "DE", "2026-07"): (9000, ""),
}


@pytest.fixture
def server(site):
    return Eurostat(site, dict(FIGURES))


@pytest.fixture
def source(site):
    usual = {"kind": "eurostat", "base_url": f"{site.url}/eurostat", "citizens": ["Syria", "NA", "TOTAL"]}
    return lambda **settings: Polled(**{**usual, "destinations": ["GR", "Germany"], **settings})


@pytest.mark.parametrize("form", ["json-stat", "sdmx-csv", "tsv"])
def test_every_format_gives_the_same_series_with_flags(server, source, form):
    (reading,) = source(format=form)()
    table = reading.observations
    assert cells(reading, citizen="SY", geo="EL") == {"2015-07": 900, "2026-07": 1200, "2026-08": "withheld"}
    assert {"break in time series, provisional", "confidential"} <= set(table.flag)
    assert {(one.labels, one.indicator, one.origin, one.place, one.total) for one in table.series} == {
        ((("citizen", "SY"), ("geo", "EL")), "Asylum applicants", "SY", "GR", False),
        ((("citizen", "NA"), ("geo", "DE")), "Asylum applicants", "NA", "DE", False),
        ((("citizen", "TOTAL"), ("geo", "DE")), "Asylum applicants", None, "DE", True),
    }


def test_an_unchanged_table_costs_one_small_request(server, site, source):
    asylum = source()
    asylum()
    site.asked.clear()
    assert asylum() == []
    assert [(asked.query["lastTimePeriod"], asked.query["geo"]) for asked in site.asked] == [(["1"], ["DE"])]
    server.updated, server.figures["SY", "EL", "2026-07"] = "2026-11-19T23:00:00+0100", (1250, "")
    assert cells(asylum()[0], citizen="SY")["2026-07"] == 1250


def test_new_settings_fetch_an_unchanged_table(server, source):
    before, after = source(citizens=["NA"]), source()
    before()
    after.memory = before.memory
    assert cells(after()[0], citizen="SY")


def test_a_deferred_reply_is_asked_for_again_and_reported_if_it_lasts(server, site, source):
    answer = site.routes[path := "/eurostat/statistics/1.0/data/migr_asyappctzm"]
    site.routes[path] = lambda asked: answer(asked) if "lastTimePeriod" in asked.query else DEFERRED
    asylum = source()
    assert asylum() == [] and asylum.sooner
    with pytest.raises(InputError, match="kept deferring"):
        asylum(NOW + timedelta(days=1))
    site.routes[path] = answer
    assert cells(asylum()[0], citizen="SY")["2026-07"] == 1200


@pytest.mark.parametrize("end", ["AVAILABLE", "EXPIRED"])
def test_a_ticket_is_followed_across_polls(server, site, source, data, end):
    ticket = "f9044d49-7f83-4500-b8f7-284db98ffc6e"
    site.once["/eurostat/sdmx"].append(Answer((data / "eurostat/async_queue_ticket_RETYPED.xml").read_bytes()))
    for status in ("PROCESSING", end):
        body = f"<ns0:status><ns1:key>{ticket}</ns1:key><ns1:status>{status}</ns1:status></ns0:status>"
        site.once[f"/eurostat/1.0/async/status/{ticket}"].append(Answer(body.encode()))
    site.routes[f"/eurostat/1.0/async/data/{ticket}"] = lambda _: server.sdmx(site.asked[1])
    asylum = source(format="sdmx-csv")
    assert asylum() == asylum() == []
    assert cells(asylum()[0], citizen="SY")["2026-07"] == 1200
    assert len(site.paths("sdmx")) == (1 if end == "AVAILABLE" else 2)


def test_a_request_that_is_too_large_is_split_into_one_release(server, source):
    server.most_months = 2
    (reading,) = source()()
    assert list(cells(reading, citizen="SY")) == ["2015-07", "2026-07", "2026-08"]
    server.most_months = 0
    with pytest.raises(InputError, match="too big"):
        source()()


def test_unknown_codes_and_dimensions_are_named(server, source):
    assert "Eurostat has no figures for citizen ER." in source(citizens=["SY", "ER"])()[0].notes
    with pytest.raises(InputError, match="code that it does not know"):
        source(citizens=["ER"])()
    with pytest.raises(InputError, match="ASYL_APP is not defined"):
        source(filters={"asyl_app": "NASY_APP"})()


@pytest.mark.parametrize(
    "text",
    [
        "STRUCTURE,STRUCTURE_ID,STRUCTURE_NAME,citizen,Country of citizenship,geo,Geopolitical entity (reporting),"
        "TIME_PERIOD,Time,OBS_VALUE,Observation value,OBS_FLAG,Observation status\n"
        "dataflow,ESTAT:MIGR_ASYTPFM(1.0),Decisions,UA,Ukraine,PL,Poland,2023-01,,18715,,p,provisional\n",
        "DATAFLOW,LAST UPDATE,citizen,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n"
        "ESTAT:MIGR_ASYTPFM$DEFAULTVIEW(1.0),01/02/23 11:00:00,UA:Ukraine,PL:Poland,2023-01,18715,p\n",
        "\N{BYTE ORDER MARK}DATAFLOW;LAST UPDATE;citizen;geo;TIME_PERIOD;OBS_VALUE;OBS_FLAG\r\n"
        "ESTAT:MIGR_ASYTPFM(1.0);01/02/23 11:00:00;Ukraine;Poland;2023-01;18715;p\r\n",
        "citizen,geo\\time\t2023M01 \nUA,PL\t18715 p\n",
        '"TIME","GEO","CITIZEN","Value","Flag and Footnotes"\n"2023M01","Poland","Ukraine","18 715","p"\n',
    ],
)
def test_the_other_shapes_of_download(text):
    reading = recognise(text.encode(), "a", TableOptions(), None)
    (series,) = reading.observations.series
    assert (cells(reading), series.origin, series.place) == ({"2023-01": 18715}, "UA", "PL")
    assert reading.observations.flag.tolist() == ["provisional"]


def test_a_daily_table_is_not_taken_for_a_monthly_one():
    with pytest.raises(InputError, match="read by month, quarter or year"):
        recognise(b"freq,geo\\TIME_PERIOD\t2023-01-01 \t2023-01-02 \nD,PL\t5 \t10 \n", "a", TableOptions(), None)


def test_a_row_that_is_cut_off_gives_no_figure():
    reading = recognise(
        b"citizen,geo\\TIME_PERIOD\t2023-01 \t2023-02 \nUA,PL\t5 \t10 \nUA,DE\t187", "a", TableOptions(), None
    )
    assert cells(reading) == {"2023-01": 5, "2023-02": 10}
    assert [reject.where for reject in reading.rejects] == ["row 3"]


@pytest.mark.parametrize("form", ["json-stat", "sdmx-csv", "tsv"])
@pytest.mark.parametrize(
    ("table", "code", "period", "measure"),
    [
        ("migr_asyappctza", "A", "2025", "flow"),
        ("migr_eiord1", "Q", "2026-Q2", "flow"),
        ("migr_asypenctzm", "M", "2026-07", "stock"),
    ],
)
def test_quarters_years_and_stocks(site, source, form, table, code, period, measure):
    Eurostat(site, {("SY", "EL", period): (900, "")}, table, (code, "PER", "T", "FRST", "TOTAL"))
    (reading,) = source(table=table, format=form)()
    assert cells(reading) == {period: 900}
    assert reading.observations.series[0].measure == measure


def test_a_download_in_percent_is_a_rate_and_is_never_added_up():
    data = b"freq,unit,geo\\TIME_PERIOD\t2023 \t2024 \nA,PC,DE\t51.5 \t44.4 p\nA,PC,FR\t31.4 \t37.6 \n"
    reading = recognise(data, "rates.tsv", TableOptions(), None)
    assert cells(reading, geo="DE") == {"2023": 51.5, "2024": 44.4}
    assert {series.measure for series in reading.observations.series} == {"rate"}
    with pytest.raises(InputError, match="cannot be added up"):
        recognise(data, "rates.tsv", TableOptions(by=()), None)
