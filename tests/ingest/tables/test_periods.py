from datetime import date

import pytest
from babel.dates import format_date

from forenote.core.countries import LANGUAGES
from forenote.core.errors import InputError
from tests.support.tables import days, figures, lines, read, rejected


def periods_of(cells, header="Period", **options):
    reading = read(lines(f"{header};Arrivals", *(f"{cell};{at}" for at, cell in enumerate(cells))), **options)
    assert not reading.rejects
    return reading.observations.series[0].frequency, [key[0] for key in figures(reading)]


@pytest.mark.parametrize(
    "style",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d-%b-%y"),
        *("%B %d, %Y", "%a %d %b %Y", "%a %d/%m/%Y", "%Y-%m-%dT00:00:00+01:00", "%d/%m/%Y 00:00", "%d %B %Y*"),
    ],
)
def test_days(style):
    wanted = days(45, date(2024, 1, 20))
    assert periods_of([f"{day:{style}}" for day in wanted]) == ("day", [str(day) for day in wanted])


def test_serial_numbers():
    assert periods_of([45351, 45352]) == ("day", ["2024-02-29", "2024-03-01"])


@pytest.mark.parametrize(
    "style",
    ["%Y-%m", "%YM%m", "%m/%Y", "%m.%Y", "%Y%m", "%b-%y", "%b%Y", "%B %Y", "%Y-%m-01", "%Y-%m-28", "01/%m/%Y", "%Y %b"],
)
def test_months(style):
    wanted = [date(year, month, 1) for year in (2023, 2024) for month in range(1, 13)]
    assert periods_of([f"{day:{style}}" for day in wanted]) == ("month", [f"{day:%Y-%m}" for day in wanted])


def test_months_dated_on_their_last_day():
    assert periods_of(["2024-01-31", "2024-02-29", "2024-03-31"]) == ("month", ["2024-01", "2024-02", "2024-03"])


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("style", ["LLLL y", "d MMMM y"])
def test_month_names(language, style):
    cells = [format_date(date(2024, month, 1), style, locale=language) for month in range(1, 13)]
    assert periods_of(cells) == ("month", [f"2024-{month:02}" for month in range(1, 13)])


@pytest.mark.parametrize("style", ["{}-W{:02}", "{}W{:02}", "KW {1}/{0}", "Week {1} {0}", "{}-{:02}", "{}{:02}"])
def test_week_codes(style):
    cells = [style.format(*week) for week in [(2020, 52), (2020, 53), (2021, 1)]]
    assert periods_of(cells, "Week") == ("week", ["2020-12-21", "2020-12-28", "2021-01-04"])


def test_a_week_is_named_by_its_first_day():
    sundays, mondays = ["2024-01-07", "2024-01-14"], ["2024-01-01", "2024-01-08"]
    assert periods_of(sundays) == ("week", sundays)
    assert periods_of(sundays, "Week ending") == periods_of(sundays, week_dates="end") == ("week", mondays)
    assert periods_of(["2024-01-01 - 2024-01-07", "2024-01-08 - 2024-01-14"]) == ("week", mondays)


@pytest.mark.parametrize(
    ("table", "wanted"),
    [
        (["Year,Month,N", "2023,12,1", "2024,1,2"], ["2023-12", "2024-01"]),
        (["N,Monat,Jahr", "1,Dezember,2023", "2,Januar,2024"], ["2023-12", "2024-01"]),
        (
            ["Year,Month,N", "2023,Nov,1", ",Dec,2", "2024,Jan,3", ",Feb,4"],
            ["2023-11", "2023-12", "2024-01", "2024-02"],
        ),
        (["Year,Week no.,N", "2020,53,1", "2021,1,2"], ["2020-12-28", "2021-01-04"]),
        (["Day,Month,Year,N", "3,4,2024,1", "4,4,2024,2"], ["2024-04-03", "2024-04-04"]),
        (
            ["Date,Year,Month,Weekday,N", "2024-04-03,2024,4,Wed,1", "2024-04-04,2024,4,Thu,2"],
            ["2024-04-03", "2024-04-04"],
        ),
        (["Start,End,N", "2024-01-01,2024-01-07,1", "2024-01-08,2024-01-14,2"], ["2024-01-01", "2024-01-08"]),
    ],
)
def test_a_period_in_several_columns(table, wanted):
    assert figures(read(lines(*table))) == {(period,): at for at, period in enumerate(wanted, 1)}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["03/04/2024", "04/04/2024", "05/04/2024"], r'"03/04/2024".*--date-order'),
        ([f"01/{month:02}/2024" for month in range(1, 13)], "--date-order"),
        (["13/04/2024", "14/04/2024", "04/15/2024", "04/16/2024", "17/04/2024"], "mixes dates"),
        (["2024-04-03"], "only one date.*--frequency"),
        (["2024-01-01", "2024-01-15", "2024-01-29"], "--frequency"),
        (["January", "February"], "no year"),
        ([f"{day:%b-%d}" for day in days(60)], "no year"),
        (["04-Mar", "05-Mar"], "no year"),
    ],
)
def test_ambiguous_periods_are_refused_with_cause_and_remedy(cells, cause):
    with pytest.raises(InputError, match=cause):
        periods_of(cells)


def test_the_options_settle_them():
    cells = ["03/04/2024", "04/04/2024"]
    assert periods_of(cells, date_order="dmy") == ("day", ["2024-04-03", "2024-04-04"])
    assert periods_of(cells, date_order="mdy") == ("month", ["2024-03", "2024-04"])
    assert periods_of(["2024-04-03"], frequency="week") == ("week", ["2024-04-03"])


@pytest.mark.parametrize("slip", ["2024-02-30", "2024-02-06", "2042-02-03", "soon", ""])
def test_one_slip_does_not_change_the_calendar(slip):
    cells = [str(day) for day in days(20, step=7)]
    cells[5] = slip
    reading = read(lines("Date,Arrivals", *(f"{cell},9" for cell in cells)))
    assert rejected(reading) == ["row 7"]
    assert (reading.observations.series[0].frequency, len(reading.observations)) == ("week", 19)


def test_counts_in_the_range_of_serial_numbers_are_counts():
    table = lines("Month,First time applicants", "2024-01,45292", "2024-02,61010", "2024-03,52870")
    assert list(figures(read(table)).values()) == [45_292, 61_010, 52_870]


def test_week_codes_that_look_like_months():
    assert periods_of(["2024-12", "2024-13", "2024-14"]) == ("week", ["2024-03-18", "2024-03-25", "2024-04-01"])
    assert periods_of(["2024-01", "2024-02"], frequency="week") == ("week", ["2024-01-01", "2024-01-08"])
