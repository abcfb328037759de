"""Rows that are added up, and cases that are counted. All names and figures are invented."""

import io

import pandas as pd
import pytest
from click.testing import CliRunner

import forenote
from forenote.cli import main
from forenote.core.errors import InputError, SettingsError
from forenote.ingest.files import UpdateReader
from forenote.ingest.tables.options import TableOptions
from tests.ingest.tables.test_file_source import Watch
from tests.ingest.tables.test_published_layouts import case
from tests.support.tables import days, figures, lines, read, rejected, workbook

REPEATED = "repeated_rows_month_and_week.csv"
HEADER = "Case number,Surname,Registered,Nationality,Office,Remark"
REGISTER = [
    "A-1001,Bédrovo,2024-03-04 09:15,Syria,North,diabetic",
    "A-1002,Fanovo,2024-03-04 11:40,Syria,South,",
    "A-1003,Ganovo,2024-03-04 14:02,Iraq,North,",
    "A-1004,Hanovo,2024-03-06 08:30,syria,North,",
    "A-1005,Kanovo,2024-03-10 16:45,Iraq,South,",
    "A-1006,Lanovo,2024-03-12 10:00,Syria,North,",
]
BY_NATIONALITY = {"count_rows": True, "date": "Registered", "by": "Nationality"}
WEEKS = {
    ("Iraq", "2024-03-04"): 2,
    ("Iraq", "2024-03-11"): ("partial", 0),
    ("Syria", "2024-03-04"): 3,
    ("Syria", "2024-03-11"): ("partial", 1),
}


def is_private(said):
    return not any(cell in str(said) for cell in ("ovo", "A-100", "diabetic"))


def test_repeated_rows_are_refused_with_the_option_that_adds_them():
    with pytest.raises(InputError, match="--repeats sum") as refusal:
        case(REPEATED)
    assert "--published" not in str(refusal.value)
    found = figures(case(REPEATED, repeats="sum"))
    assert ({key[0] for key in found}, len(found), sum(found.values())) == ({"Alder", "Birch"}, 16, 1034)
    assert sorted({key[-1] for key in found}) == [str(day) for day in days(8, step=7)]


def test_a_week_in_two_months_is_one_week():
    rows = ["31/01/2024,202404,7", "31/01/2024,202405,10", "29/02/2024,202405,10", "29/02/2024,202406,9"]
    assert figures(read(lines("Month End,Year Week,N", *rows), repeats="sum"))[("2024-01-29",)] == 20


@pytest.mark.parametrize(
    ("cells", "options", "wanted"),
    [
        (["10", "10"], {}, 20),
        (["10", ""], {}, ("partial", 10)),
        (["10", ""], {"blank": "zero"}, 10),
        (["", ""], {"blank": "zero"}, 0),
        (["10", "<5"], {}, ("partial", 10)),
        (["1000", "<5"], {}, 1000),
        (["<5", "<5"], {}, "withheld"),
        (["10", "-3"], {}, ("partial", 10)),
        ([":", ""], {}, "missing"),
    ],
)
def test_a_sum_of_rows_says_what_it_lacks(cells, options, wanted):
    table = lines("Month,N", "2024-01,5", *(f"2024-02,{cell}" for cell in cells), "2024-03,5")
    assert figures(read(table, repeats="sum", **options))[("2024-02",)] == wanted


def test_days_are_added_up_to_months_and_weeks():
    table = lines("Date,N", *(f"{day},10" for day in days(70)))
    months = figures(read(table, repeats="sum", frequency="month"))
    assert months == {("2024-01",): 310, ("2024-02",): 290, ("2024-03",): ("partial", 100)}
    assert list(figures(read(table, repeats="sum", frequency="week")).values()) == [70] * 10
    from_sunday = figures(read(table, repeats="sum", frequency="week", week_start="sunday"))
    assert list(from_sunday.items())[:2] == [(("2023-12-31",), ("partial", 60)), (("2024-01-07",), 70)]


def test_cases_are_counted_by_day_with_zeros_between():
    found = figures(read(lines(HEADER, *REGISTER), **BY_NATIONALITY))
    assert (found["Syria", "2024-03-04"], found["Syria", "2024-03-05"], len(found)) == (2, ("implied", 0), 18)


@pytest.mark.parametrize("form", ["titled", "workbook", "cp1252"])
def test_cases_are_counted_by_week_and_nothing_else_is_said_of_them(form):
    table = {
        "titled": lines("Register of Fanovo's unit", "", HEADER, *REGISTER[:3], HEADER, *REGISTER[3:]),
        "workbook": workbook({"Notes": [["Internal"]], "Cases": [row.split(",") for row in (HEADER, *REGISTER)]}),
        "cp1252": lines(HEADER, *REGISTER).replace(",", ";").encode("cp1252"),
    }[form]
    reading = read(table, frequency="week", **BY_NATIONALITY)
    assert figures(reading) == WEEKS
    assert is_private(reading)


def test_bad_rows_are_named_and_never_quoted():
    bad = ["A-1007,Manovo,ask Manovo,Syria,North,", "A-1008,Nanovo,Panovo,2024-03-05,Syria,North,diabetic"]
    bad.append("A-1009,Ranovo,5551001,Iraq,North,")
    reading = read(lines(HEADER, *bad, *REGISTER), frequency="week", **BY_NATIONALITY)
    assert (figures(reading), sorted(rejected(reading))) == (WEEKS, ["row 2", "row 3", "row 4"])
    assert is_private(reading.rejects)
    assert "5551001" not in str(reading.rejects)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "Surname"}, "tells persons apart"),
        ({"by": "Case number"}, "tells persons apart"),
        ({"by": "Nation"}, 'no header has "Nation"'),
        ({"date": "Remark"}, "no periods"),
    ],
)
def test_refusals_quote_no_case(options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(lines(HEADER, *REGISTER), **BY_NATIONALITY | options)
    assert is_private(refusal.value)


def test_a_label_that_differs_in_every_row_is_refused():
    table = lines("Registered,Who", *(f"{day},Tanovo {at}" for at, day in enumerate(days(12))))
    with pytest.raises(InputError, match="tells persons apart"):
        read(table, count_rows=True, date="Registered", by="Who")


def test_a_blank_label_is_never_a_total():
    table = lines("Registered,Office", "2024-03-04,North", "2024-03-04,", "2024-03-05,North")
    reading = read(table, count_rows=True, date="Registered", by="Office")
    assert [series.total for series in reading.observations.series] == [False, False]


def test_many_stamps_are_counted_on_their_local_day():
    stamps = pd.date_range("2024-03-04", "2024-03-06", freq="61s", tz="Asia/Kolkata", inclusive="left")
    table = lines("At", *stamps.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M:%S.000Z"))
    found = figures(read(table, count_rows=True, date="At", by="", time_zone="Asia/Kolkata"))
    assert found == {("2024-03-04",): (stamps.day == 4).sum(), ("2024-03-05",): (stamps.day == 5).sum()}


@pytest.mark.parametrize("named", [{}, {"date": "Registered"}, {"by": "Nationality"}])
def test_the_date_and_the_labels_must_be_named(named):
    with pytest.raises(SettingsError, match="only the columns that you name"):
        forenote.read(pd.DataFrame(), count_rows=True, **named)


def test_the_command_and_python_count_alike(tmp_path):
    (path := tmp_path / "register.csv").write_text(lines(HEADER, *REGISTER), "utf-8")
    options = ["--count-rows", "--date", "Registered", "--by", "", "--frequency", "week"]
    result = CliRunner().invoke(main, ["read", str(path), *options])
    frame = forenote.read(pd.read_csv(path), count_rows=True, date="Registered", by=[], frequency="week")
    assert pd.read_csv(io.StringIO(result.stdout))["value"].tolist() == frame["value"].tolist() == [5, 1]
    assert is_private(result.output)


def test_an_update_replaces_the_counts_of_its_periods():
    reader, rows = UpdateReader(TableOptions(**BY_NATIONALITY)), pd.read_csv(io.StringIO(lines(HEADER, *REGISTER)))
    reader.read(rows)
    assert figures(reader.read(rows.iloc[[5, 5]])) == {("Syria", "2024-03-12"): 2}


def test_a_watched_export_is_counted_again_when_it_grows(tmp_path):
    watch = Watch(tmp_path, frequency="week", **BY_NATIONALITY)
    watch.write("register.csv", lines(HEADER, *REGISTER), age=999)
    assert watch.poll() == [WEEKS]
    watch.write("register.csv", lines(HEADER, *REGISTER, "A-1007,Manovo,2024-03-17 09:00,Iraq,North,"), age=500)
    assert watch.poll()[0]["Iraq", "2024-03-11"] == 1
    assert is_private([watch.memory, watch.readings[0].notes])


def test_a_watched_file_adds_up_its_rows(tmp_path):
    watch = Watch(tmp_path, repeats="sum")
    watch.write("a.csv", lines("Month,N", "2024-01,5", "2024-01,5", "2024-02,7"))
    assert watch.poll() == [{("2024-01",): 10, ("2024-02",): 7}]
