"""Real files, read to the totals in their manifest. Publishers' parsers are left out, to try the table reader."""

import numpy as np
import pandas as pd
import pytest

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.ingest import publishers
from forenote.ingest.files import read_file, read_vintages
from forenote.ingest.tables.options import TableOptions


@pytest.fixture(autouse=True)
def tables_only(monkeypatch):
    monkeypatch.setattr(publishers, "recognise", lambda *_: None)


def total(reading, prefix, *labels):
    table = reading.observations
    table = table.select([set(labels) <= {label for _, label in one.labels} for one in table.series])
    return np.nansum(table.value[np.char.startswith(periods.labels(table.series[0].frequency, table.period), prefix)])


@pytest.mark.parametrize(
    ("path", "options", "which", "wanted"),
    [
        ("unhcr/italy_daily_sea_arrivals.csv", {}, ["2023"], 157_444),
        ("unhcr/greece_daily_arrivals.csv", {}, ["2015-10"], 197_166),
        ("unhcr/odp_export_greece_monthly_RETYPED.csv", {}, ["2019"], 74_613),
        (
            "unhcr/monthly_asylum_applications_origin_x_destination_2017-08-09.csv.gz",
            {"absent": "missing", "by": "column A"},
            ["2015", "Germany"],
            441_899,
        ),
        (
            "uk/small_boats_time_series_2026-08-21.ods",
            {"sheet": "SB_01", "value": "Migrants arrived"},
            ["2022"],
            45_755,
        ),
        ("eurostat/migr_asytpfm_by_destination_2023-06.csv", {}, ["2022", "Poland"], 1_567_900),
        ("eurostat/citizenship_x_destination_2017-03-29.csv", {"absent": "zero"}, ["20", "Syria", "DE"], 272_140),
        (
            "eurostat/old_browser_export_by_destination_2016-06-12.csv",
            {},
            ["2015", "European Union (28 countries)", "First time applicant"],
            1_256_205,
        ),
        ("eurostat/tsv_migr_asyappctzm_2020-10-06.tsv", {}, ["2015", "M,PER,TOTAL,T,TOTAL,NASY_APP,DE"], 441_895),
        ("frontex/detections_long_2025-06-19.csv.gz", {"absent": "zero", "by": "route"}, ["2023"], 381_319),
        ("gdelt/aggregates/country_month_rootcode_2008-2021.csv.gz", {}, ["20", "total"], 578_400_919),
        ("trends/ui_export/classic_en_weekly_5y.csv", {}, ["20"], 14_601),
    ],
)
def test_manifest_totals(shared, path, options, which, wanted):
    reading = read_file(shared / "data" / path, TableOptions(**options))
    assert total(reading, *which) == wanted
    # Until 2010, Bulgaria gave its first-time applicants once a year, under December.
    yearly = ["year's total" in one.reason and one.where.startswith("Bulgaria") for one in reading.rejects]
    assert yearly == [True] * 3 * ("old_browser" in path)


@pytest.mark.parametrize(("panel", "series", "rows"), [("frontex", 185, 36_260), ("asylum", 592, 38_350)])
def test_yardstick_panels(shared, panel, series, rows):
    table = read_file(shared / "yardstick" / f"{panel}.csv.gz", TableOptions()).observations
    assert (len(table.series), len(table), table.series[0].dataset) == (series, rows, panel)
    assert "SY" in {one.origin for one in table.series}


def test_a_publisher_that_leaves_zeros_out(shared):
    with pytest.raises(InputError, match="--absent zero"):
        read_file(shared / "data/frontex/detections_long_2025-06-19.csv.gz", TableOptions())


def test_the_italian_reports(shared):
    reading = read_file(shared / "data/italy/sbarchi-per-giorno.csv", TableOptions(published="Data_Report"))
    assert (total(reading, "2023"), total(reading, "2023-07-15")) == (155_515, 1_232)
    assert periods.to_date(reading.observations.period.max()).isoformat() == "2025-09-15"
    named = {reject.where: reject.reason for reject in reading.rejects}
    assert (len(named), named["row 3372"]) == (8, '"0[VALORE]0" is not a count')
    assert named["row 3925"] == '"2025-02-31" is not a date that exists'


@pytest.mark.parametrize("published", ["vintage_date", "commit"])
def test_the_ukrainian_vintages(shared, published):
    path = shared / "data/unhcr/ukraine_daily_crossings_all_vintages.csv.gz"
    readings = read_vintages(path, TableOptions(published=published))
    stamps = [reading.published_at for reading in readings]
    assert len(set(stamps)) == 220
    assert stamps == sorted(stamps)
    assert len({one for reading in readings for one in reading.observations.series}) == 1
    assert sum(len(reading.observations) + len(reading.rejects) for reading in readings) == 60_510
    wrong = next(at for at, reading in enumerate(readings) if total(reading, "2023-06-11") == 4_678_178)
    assert total(readings[wrong + 1], "2023-06-11") == 127_583


@pytest.mark.parametrize(
    ("panel", "place"), [("frontex", "Eastern Borders Route"), ("sea", "UK"), ("somalia", "Baidoa")]
)
def test_real_counts_made_into_running_totals_are_known_and_undone(shared, panel, place):
    counts = pd.read_csv(shared / "yardstick" / f"{panel}.csv.gz", keep_default_na=False).query("place == @place")
    running = counts.assign(count=counts.groupby(["origin", counts["period"].str[:4]])["count"].cumsum())
    with pytest.raises(InputError, match="restart each January"):
        read_file(running, TableOptions())
    undone, plain = (
        read_file(*given) for given in ((running, TableOptions(cumulative=True)), (counts, TableOptions()))
    )
    assert undone.observations.value.tolist() == plain.observations.value.tolist()
