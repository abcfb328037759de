"""Which column is the period, and which day a date or a week's number means. All figures are invented."""

from datetime import date

import pandas as pd
import pytest

from forenote.core.errors import InputError
from forenote.ingest.files import UpdateReader, read_file
from forenote.ingest.tables.options import TableOptions
from tests.ingest.tables.test_published_layouts import CASES, COUNTS, case
from tests.support.tables import days, figures, lines, read, rejected, workbook


def extent(reading):
    """The first and last period, the number of figures, and their sum."""
    found = figures(reading)
    assert not reading.rejects
    return min(key[-1] for key in found), max(key[-1] for key in found), len(found), sum(found.values())


def midnights(zone, start="2024-03-20", count=21, step="D"):
    return pd.date_range(start, periods=count, freq=step, tz=zone).tz_convert("UTC")


def stamped(moments, form="%Y-%m-%dT%H:%M:%SZ"):
    return lines(
        "time,n", *(f"{moment.strftime(form)},{count}" for moment, count in zip(moments, COUNTS, strict=False))
    )


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("utc_month_start.csv", ("2023-01", "2024-06", 18, 9384)),
        ("utc_day_clock_change.csv", ("2024-03-20", "2024-04-09", 21, 1170)),
        ("epi_week_53.csv", ("2025-11-09", "2026-02-08", 14, 1465)),
        ("week_header_unknown.csv", ("2023-12-31", "2024-03-17", 12, 1255)),
        ("dhis2_sunday.csv", ("2023-12-31", "2024-03-17", 12, 1037)),
        ("created_at_beside_date.csv", ("2024-03-01", "2024-03-06", 12, 295)),
    ],
)
def test_cases(name, wanted):
    assert extent(case(name)) == wanted


# Local midnight


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Athens", "Australia/Sydney", "America/New_York"])
@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M:%S+00:00", "%m/%d/%Y %I:%M %p UTC"])
def test_midnights_across_a_clock_change(zone, form):
    assert extent(read(stamped(midnights(zone), form)))[:3] == ("2024-03-20", "2024-04-09", 21)


def test_midnights_as_seconds_in_a_workbook_and_in_a_frame():
    moments = midnights("Europe/Rome", "2023-01-01", 18, "MS")
    seconds = lines("time,n", *(f"{int(moment.timestamp())},5" for moment in moments))
    book = workbook({"Data": [["time", "n"], *([moment.tz_localize(None).to_pydatetime(), 5] for moment in moments)]})
    frame = read_file(pd.DataFrame({"time": moments, "n": 5}), TableOptions())
    assert {extent(reading)[:2] for reading in (read(seconds), read(book), frame)} == {("2023-01", "2024-06")}


def test_midnights_that_a_server_in_another_zone_wrote():
    moments = midnights("Europe/Rome").tz_convert("America/New_York")
    assert extent(read(stamped(moments, "%Y-%m-%dT%H:%M:%S%z")))[:2] == ("2024-03-20", "2024-04-09")


def test_a_late_report_beside_its_own_offset_keeps_its_day():
    moments = pd.date_range("2024-03-20 23:00", periods=21, tz="Europe/Rome")
    assert extent(read(stamped(moments, "%Y-%m-%dT%H:%M:%S%z")))[:2] == ("2024-03-20", "2024-04-09")


def test_months_show_their_midnight_without_a_clock_change():
    assert extent(read(stamped(midnights("Africa/Nairobi", "2023-01-01", 6, "MS"))))[:2] == ("2023-01", "2023-06")


def test_one_late_hour_in_utc_is_ambiguous():
    table = stamped(midnights("Europe/Istanbul"))
    with pytest.raises(InputError, match=r"2024-03-19T21:00:00Z.*--time-zone"):
        read(table)
    assert extent(read(table, time_zone="Europe/Istanbul"))[0] == "2024-03-20"
    assert extent(read(table, time_zone="UTC"))[0] == "2024-03-19"


@pytest.mark.parametrize(
    "clock", ["T17:00:00", " 23:00", "T23:59:59Z", "T12:00:00Z", "T00:00:00+02:00", "T23:00+01:00"]
)
def test_other_times_leave_the_date_as_written(clock):
    assert extent(read(lines("time,n", *(f"{day}{clock},5" for day in days(9)))))[:2] == ("2024-01-01", "2024-01-09")


def test_a_later_row_is_read_in_the_zone_that_the_first_ones_showed():
    reader, rows = UpdateReader(TableOptions()), pd.DataFrame({"time": midnights("Europe/Rome"), "n": 5})
    reader.read(rows[:-1])
    assert figures(reader.read(rows[-1:])) == {("2024-04-09",): 5}


def test_an_unknown_zone_is_named():
    with pytest.raises(ValueError, match="Europe/Rome"):
        TableOptions(time_zone="Rome")


# Numbered weeks


def weekly(header, *weeks):
    return lines(f"Year,{header},N", *(f"{year},{week},{100 + week}" for year, week in weeks))


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("Epiweek", "2023-12-31"),
        ("MMWR week", "2023-12-31"),
        ("Semaine épidémiologique", "2023-12-31"),
        ("Epi week (ISO)", "2024-01-01"),
        ("Week of registration", "2024-01-01"),
    ],
)
def test_headers_of_weeks(header, first):
    reading = read((CASES / "week_header_unknown.csv").read_text("utf-8").replace("Semana epidemiológica", header))
    assert (reading.observations.series[0].frequency, extent(reading)[0], extent(reading)[3]) == ("week", first, 1255)


def test_numbers_under_an_unknown_header_are_asked_about():
    table = weekly("SE", *((2024, week) for week in range(1, 13)))
    with pytest.raises(InputError, match='--date "Year,SE" with --frequency week'):
        read(table)
    assert extent(read(table, date="Year,SE", frequency="week"))[:3] == ("2024-01-01", "2024-03-18", 12)


@pytest.mark.parametrize(
    ("header", "form"),
    [("Year,Week", '"2,024",{}'), ("Year,Week", "2024,{}.0E+00"), ("Year Week", "202 40{}"), ("Year Week", "202.40{}")],
)
def test_a_number_format_on_years_and_weeks(header, form):
    table = lines(f"{header},N", *(f"{form.format(week)},5" for week in range(1, 5)))
    assert extent(read(table))[:3] == ("2024-01-01", "2024-01-22", 4)


def test_the_option_says_when_weeks_start():
    weeks = [(2026, 1), (2026, 2)]
    assert extent(read(weekly("Week", *weeks), week_start="sunday"))[0] == "2026-01-04"
    assert extent(read(weekly("Epi week", *weeks), week_start="monday"))[0] == "2025-12-29"


def test_a_week_53_of_only_one_calendar():
    assert extent(read(weekly("Epi week", (2015, 52), (2015, 53), (2016, 1))))[:2] == ("2015-12-21", "2016-01-04")
    [reject] = read(weekly("Week", (2025, 51), (2025, 52), (2025, 53))).rejects
    assert "--week-start" in reject.reason


def test_a_calendar_year_beside_a_week_from_sunday():
    table = weekly("Epi week", (2024, 51), (2024, 52), (2024, 1), (2025, 2))
    assert figures(read(table))[("2024-12-29",)] == 101


@pytest.mark.parametrize(("code", "first"), [("Wed", "2024-01-03"), ("Thu", "2024-01-04"), ("Sat", "2023-12-30")])
def test_weeks_from_other_days(code, first):
    assert extent(read(lines("Period,N", f"2024{code}W1,5", f"2024{code}W2,6")))[0] == first


# Numbers that are no weeks


def test_day_numbers_are_never_weeks():
    with pytest.raises(InputError, match="numbers the days"):
        case("day_number.csv", year=2024)
    rows = lines("Year,Day,N", *(f"2024,{day},{COUNTS[day]}" for day in range(1, 41)))
    across = lines("March,2024", f"Site,{','.join(map(str, range(1, 32)))}", f"Port,{','.join(map(str, COUNTS[:31]))}")
    for table, options in ((rows, {}), (rows, {"date": "Year,Day"}), (across, {})):
        with pytest.raises(InputError, match="numbers the days"):
            read(table, **options)


def test_months_that_count_on_are_never_weeks():
    with pytest.raises(InputError, match="cannot be read"):
        read(lines("Month,N", *(f"{month},{COUNTS[month]}" for month in range(1, 41))), year=2024)


# Two columns of dates


def beside_arrivals(header):
    rows = (
        f"{day},{days(1, date(2024, 4, 5 + at))[0]},Camp {at % 2},{COUNTS[at]}"
        for at, day in enumerate(sorted(days(6) * 2))
    )
    return lines(f"Arrival,{header},Site,N", *rows)


@pytest.mark.parametrize("header", ["created_at", "CreationDate", "Last modified", "_submission_time"])
def test_a_rows_own_stamp_is_not_the_period(header):
    assert extent(read(beside_arrivals(header)))[:3] == ("2024-01-01", "2024-01-06", 12)


def test_two_dates_that_do_not_keep_step_are_asked_about():
    with pytest.raises(InputError, match='--date "Interview" or --date "Arrival"'):
        read(beside_arrivals("Interview"))


def test_a_stamp_does_not_displace_year_and_month():
    rows = [f"2023,{at + 1},{day},5" for at, day in enumerate(days(9))]
    assert extent(read(lines("Year,Month,created_at,N", *rows)))[:2] == ("2023-01", "2023-09")
    with pytest.raises(InputError, match='--date "Year,Month"'):
        read(lines("Year,Month,Checked,N", *rows))


def test_a_stamp_alone_is_the_period():
    reading = read(lines("created_at,Year,Month,N", *(f"{day},2024,1,5" for day in days(9))))
    assert (extent(reading)[:2], rejected(reading)) == (("2024-01-01", "2024-01-09"), [])
