"""A parser gives the right answer or a clear refusal, whatever it is handed."""

import json
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forenote.core.errors import InputError
from forenote.core.records import MAX_VALUE, Status
from forenote.ingest.publishers import recognise
from forenote.ingest.tables.options import TableOptions
from tests.support.publishers import Eurostat, cells, gdelt_events, timeline, workbook, zipped
from tests.support.sites import Asked

MONTHS = [f"2024-{month:02}" for month in range(1, 7)]
EVENTS = gdelt_events("20240101120000", [("SY", "190", 2), ("GM", "010", 1)])


class _Nowhere:
    routes = property(lambda _: {})


def eurostat(figures, form):
    server = Eurostat(_Nowhere(), figures)
    if form == "JSON":
        return server.json_stat(Asked("GET", "", {"sinceTimePeriod": ["0"]}, {}))
    return server.sdmx(Asked("GET", "/......", {"format": [form], "startPeriod": ["0"], "endPeriod": ["9"]}, {}))


SOME = {("SY", geo, month): (1250, "p") for geo in ("DE", "TOTAL") for month in MONTHS[:2]}
FILES = {
    **{form: eurostat(SOME, form) for form in ("JSON", "TSV", "SDMX-CSV")},
    "notice": b'{"error":[{"status":404,"id":100,"label":"ERR_NOT_FOUND"}]}',
    "browser": b'"TIME","GEO","UNIT","Value"\n"2008M01","Belgium","Person","1,460"\n"2008M02","Belgium","Person",":"\n',
    "uk page": b'<meta name="govuk:public-updated-at" content="2026-05-03T10:00:00+01:00">'
    b'<a href="/migrants-detected-crossing-the-english-channel"></a>'
    b"<table><tr><th>1 May 2026</th><td>5</td></tr><tr><th>2 May 2026</th><td>120</td></tr></table>",
    "cbp": b"Fiscal Year,Month (abbv),Citizenship,Encounter Count\n2024,OCT,CUBA,12\n2025 (FYTD),OCT,HAITI,3\n",
    "unhcr json": b'{"data":{"timeseries":[{"month":1,"year":2024,"individuals":50}]}}',
    "unhcr csv": b"sep=;\ndata_date;individuals\n2024-01-01;5\n2024-01-03;70\n",
    "applications": b"Albania,Iraq,2012,May,1\nAlbania,Mali,2013,June,*\n",
    "wikimedia": b'{"items":[{"project":"uk.wikipedia","granularity":"daily","timestamp":"2024010100","views":4}]}',
    "trends csv": b"Category: All\n\nWeek,a: (Mali)\n2024-01-07,<1\n2024-01-14,100\n",
    "trends widget": timeline([1, 50, 100]),
    "gdelt": EVENTS,
    "gdelt zip": zipped("20240101120000.export.CSV", EVENTS),
    "frontex": workbook(Detections_of_IBC=[["Route", "Nationality", "JAN2024"], ["East", "Mali", 3]]),
}
ODD = [
    b"",
    b"-1",
    b"1e999",
    b"NaN",
    b"9" * 400,
    b"9999",
    b"0001",
    b"null",
    b"[]",
    b"{}",
    b"true",
    b'"',
    b",",
    b"\t",
    b"\n",
    b"\xff",
    b"\0",
    b"<![",
]


def read(content):
    return recognise(content, "download", TableOptions(), None)


@pytest.mark.parametrize("name", FILES)
def test_the_undamaged_files_are_recognised(name):
    if name == "notice":
        with pytest.raises(InputError, match="ERR_NOT_FOUND"):
            read(FILES[name])
    else:
        assert len(read(FILES[name]).observations)


@settings(max_examples=600)
@given(
    st.sampled_from(list(FILES)),
    st.lists(st.tuples(st.integers(0, 10_000), st.sampled_from(ODD)), min_size=1, max_size=3),
)
def test_a_damaged_file_gives_sound_figures_or_a_refusal(name, changes):
    tokens = re.findall(rb"\w+|\W", FILES[name])
    for at, odd in changes:
        tokens[at % len(tokens)] = odd
    with suppress(InputError):
        if reading := read(b"".join(tokens)):
            table = reading.observations
            blank = np.isin(table.status, [Status.MISSING, Status.WITHHELD])
            assert np.isnan(table.value[blank]).all()
            assert ((table.value[~blank] >= 0) & (table.value[~blank] <= MAX_VALUE)).all()
            assert all(isinstance(flag, str) for flag in table.flag)


@settings(max_examples=200)
@given(
    st.sampled_from(["JSON", "SDMX-CSV", "TSV", "unhcr json", "wikimedia", "trends widget", "frontex"]),
    st.integers(1, 99),
)
def test_a_file_that_is_cut_off_gives_no_other_figure(name, percent):
    def figures(table):
        numbers = zip(table.row, table.period, table.value, strict=True)
        return {(table.series[row].id, period, value) for row, period, value in numbers}

    with suppress(InputError):
        if reading := read(FILES[name][: len(FILES[name]) * percent // 100]):
            assert figures(reading.observations) <= figures(read(FILES[name]).observations)


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from(["SY", "NA", "UNK"]), st.sampled_from(["EL", "NO", "DE"]), st.sampled_from(MONTHS)),
        st.tuples(st.integers(0, 10**7), st.sampled_from(["", "p", "bd"])),
        min_size=1,
    )
)
def test_eurostats_formats_give_back_what_was_written(figures):
    for form in ("JSON", "TSV", "SDMX-CSV"):
        reading = read(eurostat(figures, form))
        found = {
            (citizen, geo, month): value
            for citizen, geo in {key[:2] for key in figures}
            for month, value in cells(reading, citizen=citizen, geo=geo).items()
            if value != "missing"
        }
        assert found == {key: value for key, (value, _) in figures.items()}


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(MONTHS), st.integers(0, 3)), min_size=1))
def test_two_figures_for_one_period_are_kept_only_if_they_agree(rows):
    entries = [{"year": 2024, "month": int(month[5:]), "individuals": count} for month, count in rows]
    entries.append({"year": 2024, "month": 12, "individuals": 1})
    said = {month: {count for other, count in rows if other == month} for month, _ in rows}
    found = cells(read(json.dumps({"data": {"timeseries": entries}}).encode()))
    assert found == {month: min(counts) for month, counts in said.items() if len(counts) == 1} | {
        "2024-12": (1, "partial")
    }


@settings(max_examples=150)
@given(st.binary(min_size=200, max_size=2000))
def test_a_workbooks_packed_bytes_are_never_taken_for_text(content):
    text = b"a: b\nWeek,a: (Mali)\n"
    assert read(b"PK\x03\x04" + text + content) is None
