"""Every real reply and export reads to the total in its manifest, or is refused with its cause."""

import csv
import gzip
import lzma
import tarfile
from datetime import UTC, date, datetime
from itertools import groupby

import numpy as np
import pytest

from forenote.core.errors import InputError
from forenote.core.records import Role, Status
from forenote.ingest.publishers import recognise
from forenote.ingest.tables.options import TableOptions
from tests.support.publishers import cells, frontex_workbook, total, workbook

EU28 = {"GEO": "European Union (28 countries)", "ASYL_APP": "First time applicant"}
JSON_STAT = "eurostat/jsonstat_migr_asyappctzm_2026-10-16_RETYPED.json"
TSV = "eurostat/tsv_migr_asyappctzm_2020-10-06.tsv"
CBP = "us_cbp/sbo-encounters-fy22-fy25-aug.csv"
BOATS = "uk/small_boats_time_series_2026-08-21.ods"
ALL = ("0", "9")


@pytest.fixture
def read(data):
    def read(name, **options):
        content = (data / name).read_bytes()
        # The name says nothing, so that only the content can be recognised.
        return recognise(
            gzip.decompress(content) if name.endswith(".gz") else content, "download", TableOptions(**options), None
        )

    return read


@pytest.mark.parametrize(
    ("name", "span", "labels", "expected"),
    [
        (JSON_STAT, ("2026-07",) * 2, {"geo": "EU27_2020"}, 34175),
        ("eurostat/sdmxcsv_migr_asyappctzm_2026-11-18_EXCERPT_RETYPED.csv", ("2015",) * 2, {"geo": "AT"}, 88175),
        (TSV, ("2015",) * 2, {"geo": "DE", "citizen": "TOTAL", "asyl_app": "NASY_APP"}, 441895),
        ("eurostat/old_browser_export_by_destination_2016-06-12.csv", ("2015",) * 2, EU28, 1256205),
        ("eurostat/old_browser_export_by_destination_2016-10-10.csv", ("2015",) * 2, EU28, 1257610),
        ("eurostat/old_browser_export_by_destination_2018-01-04.csv", ("2015",) * 2, EU28, 1257610),
        ("uk/small_boats_time_series_2026-08-07.ods", ("2026",) * 2, {}, 14561),
        ("uk/small_boats_time_series_2026-08-14.ods", ("2026",) * 2, {}, 15472),
        (BOATS, ("2026",) * 2, {}, 15897),
        ("uk/last7days_2026-08-22.html", ALL, {}, 332),
        ("uk/last7days_2026-03-08_BROKEN_no_header_row.html", ALL, {}, 816),
        ("uk/last7days_2026-04-04_BROKEN_raw_markdown.html", ALL, {}, 325),
        ("unhcr/odp_export_greece_monthly_RETYPED.csv", ("2019",) * 2, {}, 74613),
        ("unhcr/odp_timeseries_italy_monthly_RETYPED.json", ("2023",) * 2, {}, 157651),
        ("unhcr/italy_daily_sea_arrivals.csv", ("2023",) * 2, {}, 157444),
        (
            "unhcr/monthly_asylum_applications_origin_x_destination_2017-08-09.csv.gz",
            ("2015",) * 2,
            {"destination": "Germany"},
            441899,
        ),
        (CBP, ("2022-10", "2023-09"), {}, 2475669),
        ("gdelt/v2_original_zip/20150218230000.export.CSV.zip", ALL, {"group": "all"}, 2271),
        ("gdelt/v2_original_zip/20190121220000.export.CSV.zip", ALL, {"group": "all", "country": "Syria"}, 37),
        ("gdelt/v1/20160529.export.first1000.CSV", ALL, {"group": "all"}, 1000),
        ("trends/ui_export/classic_de_monthly_3terms.csv", ALL, {"term": "R"}, 14009),
        ("trends/ui_export/classic_en_daily_3terms.csv", ALL, {"term": "Hurricane Harvey"}, 201),
        ("trends/ui_export/classic_en_weekly_5terms.csv", ALL, {"term": "bio lebensmittel"}, 32),
        ("trends/ui_export/classic_en_weekly_5y.csv", ALL, {"region": "Germany"}, 14601),
        ("trends/ui_export/classic_es_weekly.csv", ALL, {"term": "comprar online"}, 9453),
        ("trends/ui_export/new2026_monthly_5y.csv", ALL, {"term": "alnatura"}, 4521),
        ("trends/widget_api/daily_2terms.multiline.txt", ALL, {"term": "1"}, 360),
        ("trends/widget_api/weekly_multigeo.multiline.txt", ALL, {"term": "1"}, 16974),
        ("trends/widget_api/weekly_partial.multiline.txt", ALL, {"term": "1"}, 20023),
        ("wikipedia/per_article_daily_200.json", ALL, {"article": "Chess"}, 9657),
    ],
)
def test_a_sample_reads_to_its_total(read, name, span, labels, expected):
    reading = read(name)
    assert total(reading, *span, **labels) == expected
    assert reading.credit and not reading.rejects


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("eurostat/async_queue_ticket_RETYPED.xml", "deferred"),
        ("eurostat/error_413_RETYPED.json", "too big"),
        ("eurostat/error_413_RETYPED.xml", "too big"),
        ("uk/mod_daily_page_2024-03-04_RETIRED_no_data.html", "retired"),
        ("wikipedia/per_article_404.json", "title is wrong"),
        ("gdelt/lists/lastupdate_20201229090000.txt", "list of files"),
        ("gdelt/lists/masterfilelist_first3.txt", "list of files"),
        ("trends/widget_api/autocomplete.txt", "no figures"),
        ("trends/widget_api/weekly_partial.explore.txt", "no figures"),
    ],
)
def test_a_reply_without_data_is_refused_with_its_cause(read, name, cause):
    with pytest.raises(InputError, match=cause):
        read(name)


@pytest.mark.parametrize(
    "name",
    [
        "eurostat/citizenship_x_destination_2017-03-29.csv",
        "eurostat/migr_asytpfm_by_destination_2023-06.csv",
        "frontex/detections_long_2025-06-19.csv.gz",
        "italy/sbarchi-per-giorno.csv",
        "uk/last7days_all_vintages.csv",
        "unhcr/greece_daily_arrivals.csv",
        "trends/long/ukraine_daily_indices_2022.csv",
    ],
)
def test_an_ordinary_table_is_left_to_the_table_reader(read, name):
    assert read(name) is None


def test_eurostat_keeps_codes_flags_and_its_stamp(read):
    reading = read(JSON_STAT)
    table = reading.observations
    by_geo = {dict(series.labels)["geo"]: series for series in table.series}
    assert len(table) == 60 and "UK" not in by_geo
    assert (by_geo["EL"].place, by_geo["EL"].total, by_geo["EU27_2020"].total) == ("GR", False, True)
    assert table.select([series is by_geo["IT"] for series in table.series]).flag.tolist() == [
        "break in time series",
        "",
    ]
    assert reading.published_at == datetime(2026, 10, 16, 21, tzinfo=UTC)


def test_summing_never_adds_a_total_to_its_parts(read):
    everyone = total(read(TSV), "2015", "2015", geo="DE", citizen="TOTAL", asyl_app="ASY_APP")
    assert total(read(TSV, by="geo"), "2015", "2015", geo="DE") == everyone
    export = "eurostat/old_browser_export_by_destination_2018-01-04.csv"
    everywhere = total(read(export), "2015", "2015", GEO="Total", ASYL_APP="Asylum applicant")
    assert total(read(export, by=[]), "2015", "2015") == pytest.approx(everywhere, rel=0.001)
    assert total(read(TSV, by=[]), "2015", "2015") == pytest.approx(everywhere, rel=0.001)
    events = read("gdelt/v2_original_zip/20150218230000.export.CSV.zip", by=[])
    assert total(events) == 2271
    parts = read(JSON_STAT)
    summed = cells(read(JSON_STAT, by=[]))
    assert summed["2026-07"] == total(parts, "2026-07", "2026-07") - 34175
    assert summed["2026-09"] == (155 + 10 + 140 + 25, "partial")


def test_eurostats_total_is_partial_while_countries_are_outstanding(read):
    figures = cells(
        read("eurostat/old_browser_export_by_destination_2018-01-04.csv"), GEO="Total", ASYL_APP="Asylum applicant"
    )
    assert figures["2017-11"] == (26800, "partial")
    assert isinstance(figures["2017-06"], float)


def test_the_uk_workbook_gives_any_sheet_and_column(read):
    days = read(BOATS, sheet="SB_01", value="Migrants arrived")
    assert (len(days.observations), total(days, "2022", "2022")) == (3154, 45755)
    assert (days.observations.flag == "revised").sum() == 9
    weeks = cells(read(BOATS, sheet="SB_02", value="Migrants prevented"))
    assert (weeks["2018-01-01"], weeks["2026-08-10"]) == ("missing", 270)
    with pytest.raises(InputError, match="Boats arrived"):
        read(BOATS, value="Boats")


def test_no_saved_daily_page_writes_into_another_year(data):
    with (data / "uk/last7days_all_vintages.csv").open(encoding="utf-8") as file:
        saved = {day: list(rows) for day, rows in groupby(csv.DictReader(file), lambda row: row["scraped_on"])}
    rejected = []
    for day, rows in saved.items():
        body = "".join(f"<tr><th>{row['date_text']}</th><td>{row['col2_migrants']}</td></tr>" for row in rows)
        page = f'<a href="/migrants-detected-crossing-the-english-channel"></a><table>{body}</table>'
        reading = recognise(page.encode(), "page.html", TableOptions(), None)
        rejected += [reject.where for reject in reading.rejects]
        assert all(0 < (date.fromisoformat(day) - date.fromisoformat(period)).days < 12 for period in cells(reading))
    assert rejected == ['the row "20 April 2025"'] * 2


def test_frontex_reads_to_its_total(data):
    reading = recognise(frontex_workbook(data), "a.xlsx", TableOptions(), None)
    origins = {dict(series.labels)["Nationality"]: series.origin for series in reading.observations.series}
    assert (len(reading.observations.series), total(reading, "2015", "2015")) == (831, 1822102)
    assert [origins[name] for name in ("Kosovo*", "Palestine^", "Congo (Kinshasa)", "Namibia", "Unknown")] == [
        "XK",
        "PS",
        "CD",
        "NA",
        None,
    ]


def test_frontex_in_its_layout_of_2018_with_months_laid_out_ahead():
    rows = [[], ["Route", "BorderLocation", "NationalityLong", 43101, 43132, 43160], ["Other", "Sea", "Mali", 0, 7, 0]]
    assert cells(recognise(workbook(Detections_of_IBC=rows), "a", TableOptions(), None), Nationality="Mali") == {
        "2018-01": 0,
        "2018-02": 7,
    }


def test_cbp_turns_fiscal_years_into_months_and_absent_rows_into_zeros(read):
    months = cells(read(CBP, by=[]))
    assert (min(months), max(months), len(months)) == ("2021-10", "2025-08", 47)
    by_title = read(CBP, by="Title of Authority")
    assert cells(by_title, **{"Title of Authority": "Title 42"})["2024-01"] == (0, "implied")
    assert "Month Grouping" not in dict(read(CBP).observations.series[0].labels)


def test_unhcrs_running_month_is_partial(read):
    reading = read("unhcr/odp_timeseries_italy_monthly_RETYPED.json")
    assert list(cells(reading).items())[-2:] == [("2026-10", 3825), ("2026-11", (1306, "partial"))]
    assert reading.observations.series[0].place == "IT"


def test_unhcrs_suppressed_cells_never_become_zero(data):
    with (
        lzma.open(data / "unhcr/monthly_asylum_applications_all_vintages.tar.xz") as file,
        tarfile.open(fileobj=file) as tar,
    ):
        start = b"".join(tar.extractfile(tar.next()).readlines()[:300])
    figures = cells(recognise(start, "a.csv", TableOptions(), None), destination="Albania", origin="Afghanistan")
    assert (figures["2012-09"], figures["2015-05"]) == (1, "withheld")


def test_trends_below_one_is_withheld_and_the_country_is_linked(read):
    table = read("trends/ui_export/classic_fr_weekly_2terms_lt1.csv").observations
    assert (len(table), np.sum(table.status == Status.WITHHELD)) == (2 * 262, 4)
    assert {(series.role, series.origin, series.frequency) for series in table.series} == {(Role.SEARCH, "FR", "week")}
