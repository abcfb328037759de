"""Layouts that agencies publish. The files in cases/ and all figures here are invented."""

import io
import resource
import subprocess
import sys
import zipfile
from datetime import date
from itertools import accumulate
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from forenote.cli import main
from forenote.core import periods
from forenote.core.errors import InputError
from forenote.ingest.files import UpdateReader, read_bytes, read_file
from forenote.ingest.sources.registry import parse_source
from forenote.ingest.tables.options import TableOptions
from tests.support.tables import days, figures, lines, read, rejected, workbook

CASES = Path(__file__).parent / "cases"
MONTHS = [str(month) for month in pd.period_range("2021-01", periods=48, freq="M")]
COUNTS = [90 + at * 37 % 23 for at in range(400)]


def case(name, **options):
    return read_file(CASES / name, TableOptions(**options))


def totals(reading):
    return {tuple(label for _, label in one.labels) for one in reading.observations.series if one.total}


def by_month(values, start=0, header="Month,N"):
    return lines(header, *(f"{month},{value}" for month, value in zip(MONTHS[start:], values, strict=False)))


def replayed(tmp_path, name, *options):
    result = CliRunner().invoke(main, ["replay", str(CASES / name), *options, "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    return pd.read_csv(tmp_path / "alerts.csv", dtype={"period": str})


# Subtotals


@pytest.mark.parametrize("by", ["Country", ""])
def test_subtotals_with_blank_labels_are_counted_once(by):
    assert next(iter(figures(case("levels_blank_label.csv", by=by)).values())) == 879


def test_each_level_of_blank_labels_is_a_total():
    assert totals(case("levels_blank_label.csv")) == {("Freedonia", one, "") for one in ("", "North", "South", "East")}
    assert figures(case("levels_blank_label.csv", by="Region"))["North", "2024-01"] == 353


LEAVES = ["N,Hill,10", "N,Lake,20", "S,Port,40", "S,Cape,5"]


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        ([*LEAVES[:2], "N,,30", *LEAVES[2:], "S,,45", ",,75"], 75),
        ([",,75", *LEAVES], 75),
        ([",,82", "N,,30", "E,,7", *LEAVES], 82),  # East has no districts, and South no subtotal.
        (["N,,30", "E,,7", *LEAVES], 82),
        ([*LEAVES, "N,,3", ",,2"], 80),  # These blanks mean "not known".
        ([*LEAVES, "N,,30", "S,,45", "Total,,75"], 75),
        (["N,Hill,10", "N,Lake,20", "S,Hill,1", "S,Lake,2", ",Hill,11", ",Lake,22", "N,,30", "S,,3", ",,33"], 33),
        (["N,,33", "S,,47", ",,80", *LEAVES, "N,Ford,<5", "S,Dune,<5"], 80),
    ],
)
def test_other_shapes_of_blank_subtotals(rows, wanted):
    table = lines("Month,Region,District,N", *(f"{month},{row}" for month in MONTHS[:6] for row in rows))
    assert set(figures(read(table, by="")).values()) == {wanted}


def test_groups_named_below_their_rows():
    found = figures(reading := case("group_named_below.xlsx"))
    assert (found["Total", "", "2024-03"], found["Air", "North", "2024-03"]) == (2280, 110)
    assert len(totals(reading)) == 4
    assert figures(case("group_named_below.xlsx", by=""))["2024-03",] == 2280


@pytest.mark.parametrize(
    ("header", "rows", "part"),
    [
        ("Mode,Region", [",N,1", ",S,2", "Air,,3", ",N,10", ",S,20", "Land,,30"], ("Land", "S")),
        (
            "Mode,Region",
            ["Total,,33", ",N,1", ",S,2", "Total Air,,3", ",E,10", ",W,20", "Total Land,,30"],
            ("Land", "W"),
        ),
        ("Mode,Region", [",N,1", ",S,2", "Air,Total,3", ",N,10", ",S,20", "Land,Total,30"], ("Land", "S")),
        ("Where", ["N,1", "S,2", "Air total,3", "N,10", "S,20", "Land total,30", "Grand total,33"], ("S", "Land")),
        ("Where", ["Air (total),3", "N,1", "S,2", "Land (total),30", "N,10", "S,20"], ("S", "Land")),
        (
            "Mode,Region,Office",
            [
                ",,a,1",
                ",,b,2",
                ",N - Total,,3",
                "Air - Total,,,3",
                ",,a,10",
                ",N - Total,,10",
                ",,c,20",
                ",S - Total,,20",
                "Land - Total,,,30",
                "Total,,,33",
            ],
            ("Land", "S", "c"),
        ),
    ],
)
def test_other_shapes_of_groups(header, rows, part):
    tables = [lines(f"{header},Jan 2024,Feb 2024", *(f"{row},{row.rpartition(',')[2]}" for row in rows))]
    if "," in header:
        tables.append(lines(f"Month,{header},N", *(f"2024-0{month},{row}" for month in (1, 2) for row in rows)))
    for table in tables:
        assert figures(read(table))[*part, "2024-02"] == 20
        assert figures(read(table, by=""))["2024-02",] == 33


# Running totals and yearly figures


def test_year_to_date_is_refused_until_it_is_declared():
    with pytest.raises(InputError, match=r"running totals that restart each January.*--cumulative"):
        case("year_to_date.csv")
    found = figures(case("year_to_date.csv", cumulative=True))
    assert found["2024-06",] == 95 and max(found.values()) < 110 and len(found) == 48
    assert figures(case("year_to_date.csv", cumulative=False))["2022-02",] == 197


def test_the_new_options_are_settings_and_flags():
    source = parse_source({"kind": "file", "name": "a", "path": "a", "cumulative": True, "blank": "zero", "year": 2024})
    assert source.table_options() == TableOptions(cumulative=True, blank="zero", year=2024)
    flags = ["--cumulative", "--blank", "zero", "--year", "2024"]
    assert "2024-06,month,95,ok" in CliRunner().invoke(main, ["read", str(CASES / "year_to_date.csv"), *flags]).stdout


def running(dates, run):
    counts = pd.Series(COUNTS[: len(dates)], pd.DatetimeIndex(dates))
    return counts.groupby(run(counts.index)).cumsum().to_frame("n")


@pytest.mark.parametrize(
    ("frame", "said", "known_from"),
    [
        (running(pd.date_range("2023-01", periods=14, freq="MS"), lambda at: at.year), "January", 0),
        (running(pd.date_range("2021-10", periods=30, freq="MS"), lambda at: at.to_period("Y-SEP")), "October", 0),
        (running(pd.date_range("2022-04", periods=17, freq="MS"), lambda at: at.to_period("Y-MAR")), "April", 0),
        (running(days(120, date(2023, 1, 2), 7), lambda at: at.isocalendar().year.to_numpy()), "January", 0),
        (running(days(120, date(2023, 1, 2), 7), lambda at: at.year), "January", 0),
        (running(days(400), lambda at: at.year), "January", 0),
        (running(days(70), lambda at: at.month), "month", 0),
        (running(pd.date_range("2022-01", periods=30, freq="MS"), lambda at: at.year)[4:], "January", 5),
    ],
)
def test_other_running_totals(frame, said, known_from):
    with pytest.raises(InputError, match=f"restart each {said}"):
        read_file(frame, TableOptions())
    found = [one for one in figures(read_file(frame, TableOptions(cumulative=True))).values() if one != "missing"]
    assert found == COUNTS[known_from : known_from + len(found)] and len(found) >= len(frame) - 1


def test_running_totals_that_never_restart():
    table = by_month(accumulate(COUNTS[:20], initial=5000))
    assert list(figures(read(table, cumulative=True)).values()) == ["missing", *COUNTS[:20]]
    for said in ("Cumulative arrivals\n" + table, table.replace(",N", ",Arrivals YTD")):
        with pytest.raises(InputError, match="--cumulative"):
            read(said)
        assert figures(read(said, cumulative=True))["2021-02",] == COUNTS[0]


def test_a_gap_or_a_fall_in_a_running_total_makes_no_surge():
    reading = read(by_month([100, 200, ":", 400, 500, 6, 700, 800, 900, 1000]), cumulative=True)
    assert list(figures(reading).values()) == [100, 100, "missing", "missing", 100, "missing", 100, 100, 100]
    assert [one.reason for one in reading.rejects] == ["the running total falls from 500 to 6"]


def test_counts_are_not_taken_for_running_totals():
    wave = [100, 130, 150, 210, 400, 900, 1500, 2600, 4000, 9000, 800, 700, 750]
    for values in (wave, [*range(1000, 1012), 90, 95]):
        assert list(figures(read(by_month(values))).values()) == values
    with pytest.raises(InputError, match="no running totals"):
        read(by_month(COUNTS), cumulative=True)


def test_running_totals_beside_counts():
    sums = [total for year in (0, 12) for total in accumulate(COUNTS[year : year + 12])]
    table = by_month((f"{one},{total}" for one, total in zip(COUNTS, sums, strict=False)), header="Month,New,Tally")
    with pytest.raises(InputError, match=r'"Tally" holds running totals.*--value "New"'):
        read(table)


def test_running_totals_a_row_at_a_time():
    frame, reader = pd.read_csv(CASES / "year_to_date.csv"), UpdateReader(TableOptions(cumulative=True))
    found = {}
    for at in range(len(frame)):
        found |= figures(reader.read(frame[at : at + 1]))
    assert found == figures(case("year_to_date.csv", cumulative=True))


@pytest.mark.parametrize("options", [{}, {"absent": "zero"}])
@pytest.mark.parametrize(
    "table",
    [
        (CASES / "yearly_as_december.csv").read_text(),
        lines("Date,N", "31.12.2022,900", "31.12.2023,950"),
        lines("Date,N", "2019-12-31,900", "2020-12-28,950", "2021-12-20,970", "2022-06-30,400"),
        lines("Place,2021-01,2022-01,2023-01", "North,900,950,970"),
    ],
)
def test_yearly_figures_are_never_one_months(table, options):
    assert {series.frequency for series in read(table, **options).observations.series} == {"year"}


@pytest.mark.parametrize("years", [[2020], [2018, 2019, 2020]])
def test_years_before_a_monthly_table_begins_are_rejected(years):
    table = by_month(COUNTS[:24]) + lines(*(f"{year}-12,1190" for year in years))
    reading = read(table, absent="zero")
    assert (list(figures(reading).values()), len(reading.rejects)) == (COUNTS[:24], len(years))


def test_a_series_that_begins_with_a_surge_in_december_keeps_it():
    rows = [f"{month},Mali,{count}" for month, count in zip(MONTHS, COUNTS, strict=False)]
    rows += ["2022-12,Haiti,900", *(f"{month},Haiti,20" for month in MONTHS[24:])]
    assert figures(read(lines("Month,Origin,N", *rows)))["Haiti", "2022-12"] == 900
    assert not read(by_month([3100, 450, 7, 6, 8, 14, 28, 75, 82], start=11)).rejects


# Blanks and absent rows


def test_blanks_that_mean_zero_do_not_hide_a_rise(tmp_path):
    alerts = replayed(tmp_path, "blank_means_zero.csv", "--by", "")
    assert ["2024-09", "up", 4280] in alerts[["period", "direction", "observed"]].to_numpy().tolist()
    for options in ({}, {"blank": "zero"}):
        assert all(isinstance(one, float) for one in figures(case("blank_means_zero.csv", by="", **options)).values())


def test_a_blank_stays_missing_and_the_notes_name_the_option():
    reading = case("blank_means_zero.csv")
    assert figures(reading)["Peru", "2021-01"] == "missing" and "--blank zero" in " ".join(reading.notes)
    assert figures(case("blank_means_zero.csv", blank="zero"))["Peru", "2021-01"] == 0


def test_blank_zero_leaves_marks_and_months_ahead_alone():
    found = figures(read(lines("Origin,Jan,Feb,Mar,Apr", "Mali,5,-,7,", "Peru,,:,1,"), blank="zero", year=2024))
    assert list(found.values()) == [5, 0, 7, "missing", 0, "missing", 1, "missing"]


def test_bursts_among_blanks_give_whole_sums_but_a_late_office_does_not():
    bursts = [300 if at % 3 == 0 else "" for at in range(24)]
    rows = {"Boats": bursts, "Airport": COUNTS[:24], "Land": [*COUNTS[:23], ""]}
    table = lines(",".join(["Office", *MONTHS[:24]]), *(",".join(map(str, [name, *own])) for name, own in rows.items()))
    assert [key for key, one in figures(read(table, by="")).items() if isinstance(one, tuple)] == [("2022-12",)]


def test_a_tiny_part_that_is_absent_leaves_a_sum_whole():
    rows = [f"{month},Mali,900" for month in MONTHS[:12]] + ["2021-01,Peru,0", "2021-06,Peru,2"]
    assert set(figures(read(lines("Month,Origin,N", *rows), by="")).values()) == {900, 902}


def test_a_series_without_a_figure_is_named():
    assert 'for 1 series: "Peru"' in " ".join(read(lines("Origin,2024-01,2024-02", "Mali,5,6", "Peru,<5,:")).notes)


def test_a_new_nationality_loads_and_is_reported_in_its_first_week(tmp_path):
    alerts = replayed(tmp_path, "new_nationality.csv").query("Nationality == 'Haiti'")
    assert alerts[["period", "kind", "observed"]].iloc[0].tolist() == ["2026-06-29", "opened", 900]
    assert not alerts["reason"][1:].str.contains("error").any()
    found = figures(case("new_nationality.csv"))
    assert [one for key, one in found.items() if key[0] == "Haiti"] == [900, 1500, 2600]


def test_nationalities_may_come_and_go_and_a_loaded_source_may_grow_gaps():
    rows = [f"{month},{origin},50" for month in MONTHS for origin in ("Mali", "Peru")]
    rows += [f"{month},Cuba,9" for month in MONTHS[:5]] + [
        f"2024-12,{origin},9" for origin in ("Haiti", "Chad", "Iran")
    ]
    assert len(read(lines("Month,Origin,N", *rows)).observations.series) == 6
    gappy = lines("Month,Origin,N", *rows, "2021-01,Haiti,1")
    with pytest.raises(InputError, match="--absent"):
        read(gappy)
    assert len(read_bytes(gappy.encode(), "a.csv", TableOptions(), loaded_before=True).observations.series) == 6


# Periods


@pytest.mark.parametrize(
    ("name", "period", "wanted", "count"),
    [
        ("period_cbs_month.csv", "2024-03", 503, 12),
        ("period_cbs_week.csv", "2024-01-15", 503, 11),
        ("period_austrian_week.csv", "2024-01-15", 503, 11),
        ("dotted_first_of_month.csv", "2024-02", 502, 6),
        ("calendar_year_iso_week.csv", "2024-12-30", 212, 20),
    ],
)
def test_period_codes(name, period, wanted, count):
    reading = case(name)
    assert (figures(reading)[period,], len(reading.observations), reading.rejects) == (wanted, count, ())


@pytest.mark.parametrize(
    ("code", "third", "longer"),
    [
        ("2024MM0{}", "2024-03", ["2024KW01", "2024KW02", "2024HJ01", "2024JJ00"]),
        ("2024M0{}*", "2024-03", ["2024K1", "2024-Q1", "2024"]),
        ("2024-M0{}", "2024-03", ["2024-A1", "2024 1e kwartaal", "1. Quartal 2024", "Jahr 2024"]),
        ("A10-20240{}", "2024-03", []),
        ("2024M01D0{}", "2024-01-03", []),
        ("2024U0{}", "2024-01-15", []),
        ("2024V0{}", "2024-01-15", []),
        ("2024SM0{}", "2024-01-15", []),
        ("2024KW0{}", "2024-01-15", []),
        ("2024W10{}", "2024-01-15", ["2024JJ00"]),
        ("2024 week {} (7 dagen)", "2024-01-15", []),
        ("KALW-20240{}", "2024-01-15", []),
    ],
)
def test_other_period_codes(code, third, longer):
    cells = {code.format(at): COUNTS[at] for at in range(1, 8)} | dict.fromkeys(longer, 900)
    down = lines("X;Y", *(f"{cell};{count}" for cell, count in cells.items()))
    across = lines(";".join(["Origin", *cells]), ";".join(["Mali", *map(str, cells.values())]))
    for reading in (read(down), read(across)):
        found = {key[-1]: one for key, one in figures(reading).items()}
        assert (found[third], len(found), reading.rejects) == (COUNTS[3], 7, ())


@pytest.mark.parametrize("written", ["{0.year},{1}", "{0.year}-W{1:02}"])
@pytest.mark.parametrize("shift", [0, 6])
@pytest.mark.parametrize("order", [list, reversed, sorted])
@pytest.mark.parametrize("start", [date(2019, 11, 4), date(2020, 11, 2), date(2021, 11, 1), date(2024, 11, 4)])
def test_a_calendar_year_beside_an_iso_week(start, order, shift, written):
    mondays = days(16, start, 7)
    cells = [written.format(days(7, monday)[shift], monday.isocalendar().week) for monday in mondays]
    rows = [
        f"{origin},{cell},{count}" for origin in ("Mali", "Peru") for cell, count in zip(cells, COUNTS, strict=False)
    ]
    found = figures(read(lines("Origin,Year,Week,N" if "," in written else "Origin,Week,N", *order(rows))))
    assert [found["Peru", str(monday)] for monday in mondays] == COUNTS[:16] and len(found) == 32


def test_a_year_with_two_first_weeks():
    mondays = days(53, date(2024, 1, 1), 7)
    rows = [f"{monday.year},{monday.isocalendar().week},{COUNTS[at]}" for at, monday in enumerate(mondays)]
    assert list(figures(read(lines("Year,Week,N", *rows))).values()) == COUNTS[:53]
    assert list(figures(read(lines("Year,Week,N", *rows[:52]))).values()) == COUNTS[:52]


def test_the_year_in_the_title():
    reading = case("year_in_title.csv", by="")
    assert figures(reading)["2024-03",] == 61 and "taken from the title" in " ".join(reading.notes)
    assert figures(case("year_in_title.csv", year=2020))["Mali", "2020-03"] == 30


ACROSS, DOWN = lines("Origin,Jan,Feb,Mar", "Mali,1,2,3"), lines("Monat;Anträge", "Januar;1", "Februar;2", "März;3")


@pytest.mark.parametrize(
    "table",
    [
        "Applications January to March 2024 (as of 10 January 2025)\n" + ACROSS,
        "Asylanträge 2024\nStand: 15.01.2025\n\n" + DOWN,
        "Year,2024\nExported,2025-01-10\n" + lines("Month,N", "1,1", "2,2", "3,3"),
        ACROSS.replace("Origin", "Arrivals in 2024"),
        workbook({"Data 2024": [["Origin", "Jan", "Feb", "Mar"], ["Mali", 1, 2, 3]]}),
    ],
)
def test_other_titles(table):
    assert {key[-1]: one for key, one in figures(read(table)).items()} == {"2024-01": 1, "2024-02": 2, "2024-03": 3}


@pytest.mark.parametrize("title", ["", "Updated January 2025", "2023 and 2024", "FY 2024", "Arrivals 2023/24"])
def test_a_title_that_does_not_settle_the_year(title):
    for table in (ACROSS, DOWN):
        with pytest.raises(InputError, match="--year"):
            read(f"{title}\n{table}")
        assert list(figures(read(f"{title}\n{table}", year=2024)))[-1][-1] == "2024-03"


@pytest.mark.parametrize("months", [("Nov", "Dec", "Jan", "Feb"), (11, 12, 1, 2)])
def test_one_year_is_not_offered_for_months_of_two(months):
    with pytest.raises(InputError, match="turn of a year") as refusal:
        read(lines("Arrivals 2024", "Month,N", *(f"{month},5" for month in months)))
    assert "--year" not in str(refusal.value)


def test_periods_that_have_not_begun():
    today = periods.parse("2024-02-14")
    rows = [f"{day},{count}" for day, count in zip(days(9, step=7), [5, 6, 7, 8, "4 (est)", 9, 3, 0, ""], strict=True)]
    table = lines("Week,N", *rows, "2025-02-12,7", "2023-01-22,7").encode()
    reading = read_bytes(table, "a.csv", TableOptions(absent="zero"), today=today)
    assert list(figures(reading).values()) == [5, 6, 7, 8, 9, 3]
    assert rejected(reading) == ["row 6", "row 11", "row 12"]
    assert [one.period for one in reading.rejects[:2]] == [periods.parse("2024-01-29"), periods.parse("2025-02-12")]
    assert reading.rejects[1].reason == "2025-02-12 has not begun"


# Columns and text


@pytest.mark.parametrize("name", ["hxl_tag_row.csv", "code_and_coordinates.csv"])
def test_tags_codes_and_coordinates_are_no_series(name):
    series = case(name).observations.series
    named = ("Arrivals", "Origin") if "hxl" in name else ("People", "Place")
    assert [(one.indicator, *dict(one.labels)) for one in series] == [named, named]
    assert figures(case(name, by=""))["2024-03",] == 306


@pytest.mark.parametrize(
    ("header", "north", "south"),
    [
        ("Place,Lat,Long", "North,-12.5,130.125", "South,37.251,14.502"),
        ("Place,X,Y", "North,500123,4649776", "South,500900,4649001"),
        ("Place,Kennziffer,Einwohner", "North,11,48000", "South,12,9100"),
        ("admin1Pcode,Place", "1,North", "2,South"),
        ("LS", "311", "427"),
    ],
)
def test_other_numbers_that_describe_a_place(header, north, south):
    rows = [
        f"{month},{place},{COUNTS[at] + len(place)}" for at, month in enumerate(MONTHS[:6]) for place in (north, south)
    ]
    assert [one.indicator for one in read(lines(f"Month,{header},People", *rows)).observations.series] == ["People"] * 2


def test_a_count_that_stays_at_zero_is_still_a_count():
    table = by_month((f"{count},0" for count in COUNTS), header="Month,Arrivals,Deaths")
    assert len(read(table).observations.series) == 2


def test_tags_under_periods_across():
    table = lines("Arrivals", "Origin,2024-01,2024-02", "#country +origin,#affected+jan,#affected+feb", "Mali,1,2")
    assert figures(read(table)) == {("Mali", "2024-01"): 1, ("Mali", "2024-02"): 2}


def test_polish_letters():
    assert {"Łódź", "Białystok"} <= {key[0] for key in figures(case("polish_cp1250.csv"))}


@pytest.mark.parametrize(
    ("page", "header", "labels"),
    [
        ("cp1250", "Měsíc;Kraj;Počet", ["Plzeňský", "Jihočeský"]),
        ("cp1250", "Hónap;Megye;Fő", ["Győr", "Békés"]),
        ("cp1251", "Месец;Център;Брой", ["София", "Харманли"]),
        ("cp1252", "Mois;Nationalité;Demandes", ["Guinée", "Érythrée", "Haïti"]),
        ("cp1252", "Month;Origin;N", ["Türkiye", "Mali"]),
        ("cp1252", "month;region;count", ["München", "Köln"]),
        ("cp1253", "Μήνας;Νησί;Αφίξεις", ["Λέσβος", "Χίος"]),
        ("cp1254", "Ay;İl;Sayı", ["İzmir", "Muğla"]),  # noqa: RUF001
        ("utf-16-le", "Month;Origin;N", ["Türkiye", "Mali"]),
    ],
)
def test_code_pages(page, header, labels):
    table = lines(
        header, *(f"{month};{label};{COUNTS[at]}" for at, month in enumerate(MONTHS[:12]) for label in labels)
    )
    assert {key[0] for key in figures(read(table.encode(page)))} == set(labels)


def test_a_guess_from_one_accented_word_is_shown_and_can_be_overruled():
    table = lines("month;region;count", *(f"{month};España;5" for month in MONTHS[:3])).encode("cp1252")
    guessed = read(table)
    assert any(guessed.observations.series[0].title in note and "--encoding" in note for note in guessed.notes)
    assert read(table, encoding="cp1252").observations.series[0].title == "España"


# Limits


def test_a_stray_cell_in_a_tiny_ods_is_refused_within_little_memory():
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))

    command = [sys.executable, "-m", "forenote", "read", str(CASES / "stray_cell.ods")]
    done = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode > 0 and "cell CM1048014, far beyond its table" in done.stderr


def rewritten(data, member, old, new):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(out, "w") as archive:
        assert old in given.read(member)
        for name in given.namelist():
            archive.writestr(name, given.read(name).replace(old, new) if name == member else given.read(name))
    return out.getvalue()


def test_a_stray_cell_in_an_xlsx_that_does_not_give_its_size():
    data, sheet = workbook({"Data": [["Month", "N"], ["2024-01", 5]]}), "xl/worksheets/sheet1.xml"
    stray = b'<row r="900000"><c r="XFD900000"><v>1</v></c></row></sheetData>'
    with pytest.raises(InputError, match="XFD900000"):
        read(rewritten(data, sheet, b"</sheetData>", stray))
    formatted = rewritten(data, sheet, b"</sheetData>", stray.replace(b"><v>1</v></c>", b' s="0"/>'))
    assert figures(read(rewritten(formatted, sheet, b"A1:B2", b"A1:XFD900000"))) == {("2024-01",): 5}


@pytest.mark.parametrize(("count", "cell", "said"), [(60_000, "5", "60,001 columns"), (5000, "a", "columns of text")])
def test_too_many_columns(count, cell, said):
    with pytest.raises(InputError, match=said):
        read(
            lines(
                "Month" + "".join(f",c{at}" for at in range(count)),
                *(f"{month},5" + f",{cell}" * (count - 1) for month in MONTHS[:3]),
            )
        )


# Several of these at once


def test_years_over_quarters_over_months_with_groups_below():
    def across(level):
        return [level, level, level, 3 * level, 3 * level] * 2

    rows = [
        ["Asylum claimants by office type, January 2023 - March 2024"],
        [],
        ["Office type and province", None, 2023, None, None, None, "2023 Total", 2024, None, None, None, "2024 Total"],
        [None, None, *["Q1", None, None, None, None] * 2],
        [None, None, *["Jan", "Feb", "Mar", "Q1 Total", None] * 2],
        *([None, "North", *across(10)], [None, "South", *["--"] * 10], ["Airport - Total", None, *across(15)]),
        *([None, "North", *across(200)], [None, "South", *across(300)], ["Border - Total", None, *across(500)]),
        ["Total", None, *across(515)],
        ["Notes: values between 0 and 5 are shown as --."],
    ]
    reading = read(workbook({"Claims": rows}), absent="missing")
    assert (figures(reading)["Border", "South", "2024-02"], reading.rejects) == (300, ())
    assert reading.observations.series[0].labels[0][0] == "Office type and province"
    assert list(figures(read(workbook({"Claims": rows}), by="", absent="missing")).values()) == [515] * 6


def test_tagged_columns_that_restate_the_date():
    header = [
        "admin1Name,reportingDate,yearReportingDate,monthReportingDate,people,note",
        "#adm1+name,#date,#date+year,#date+month,#affected,own",
    ]
    rows = [
        f"{place},{month}-01,{month[:4]},{int(month[5:])},{COUNTS[at] * len(place)},"
        for at, month in enumerate(MONTHS)
        for place in ("North", "East")
    ]
    assert [one.indicator for one in read(lines(*header, *rows)).observations.series] == ["people"] * 2


def test_running_totals_among_many_series_that_hardly_move():
    sums = [total for year in (0, 12) for total in accumulate(COUNTS[year : year + 12])]
    rows = [",".join(map(str, ["Mali", *sums])), *(f"Land {letter}" + ",0" * 24 for letter in "abcdefghijkl")]
    with pytest.raises(InputError, match="running totals"):
        read(lines(",".join(["Origin", *MONTHS[:24]]), *rows))


@pytest.mark.parametrize("between", ["", "0"])
def test_yearly_figures_in_a_monthly_grid(between):
    yearly = [1200 if month.endswith("12") else between for month in MONTHS]
    with pytest.raises(InputError, match="yearly"):
        read(by_month(yearly))
    reading = read(by_month((f"{one},{other}" for one, other in zip(COUNTS, yearly, strict=False)), header="Month,A,B"))
    assert len(reading.rejects) == 4 and 1200 not in figures(reading).values()
