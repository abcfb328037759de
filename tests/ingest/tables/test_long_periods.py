"""Quarters and years, in the spellings and layouts that publishers use."""

from datetime import date

import pandas as pd
import pytest

from forenote.core.errors import InputError
from forenote.ingest.files import UpdateReader
from forenote.ingest.tables.options import TableOptions
from tests.support.tables import days, figures, lines, read, rejected, workbook

QUARTERS = [(year, number) for year in (2023, 2024) for number in (1, 2, 3, 4)]
COUNTS = [510, 430, 620, 580, 470, 690, 540, 600]
BY_QUARTER = {(f"{year}-Q{number}",): count for (year, number), count in zip(QUARTERS, COUNTS, strict=True)}
BY_YEAR = {(str(year),): count for year, count in zip(range(2017, 2025), COUNTS, strict=True)}
RANGES = ["Jan-Mar", "Apr-Jun", "Jul-Sep", "Oct-Dec"]


def spelt(pattern):
    ends = pd.date_range("2023-03-31", periods=8, freq="QE")
    return [
        pattern.format(
            y=year,
            q=number,
            roman=["I", "II", "III", "IV"][number - 1],
            months=RANGES[number - 1],
            first=date(year, 3 * number - 2, 1),
            last=end.date(),
        )
        for (year, number), end in zip(QUARTERS, ends, strict=True)
    ]


def table(cells, header="Period;Claims", counts=COUNTS):
    return lines(header, *(f"{cell};{count}" for cell, count in zip(cells, counts, strict=False)))


@pytest.mark.parametrize(
    "pattern",
    [
        *("{y}-Q{q}", "{y}Q{q}", "Q{q} {y}", "{y} Q{q} [p]", "{q}Q{first:%y}", "T{q} {y}", "{y}K{q}", "{y}KW0{q}"),
        *("{q}. Quartal {y}", "{q}e trimestre {y}", "{y} {q}e kwartaal*", "{roman} kwartał {y}", "{q}º trim. {y}"),
        *("{months} {y}", "{y} Q{q} ({months})", "{first:%b %Y} - {last:%b %Y}", "{first} to {last}"),
        *("Quarter ending {last:%B %Y}", "{last}", "{first}", "{last:%d %b %Y}", "{last:%Y-%m}", "{last:%b-%y}"),
        *("{first:%d.%m.%Y}", "As at {last:%d %b %Y}", "End of {last:%B %Y}"),
    ],
)
def test_spellings_of_quarters_down_and_across(pattern):
    cells = spelt(pattern)
    assert figures(read(table(cells))) == BY_QUARTER
    across = read(lines(";".join(["Office", *cells]), ";".join(["North", *map(str, COUNTS)])))
    assert figures(across) == {("North", *key): count for key, count in BY_QUARTER.items()}


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("Quarter", "{y}-{q}"),
        ("Quartal", "{roman}/{y}"),
        ("Quarter", "{y}{q}"),
        ("Year;Quarter", "{y};{q}"),
        ("Year;Quarter", "{y};{y} Q{q}"),
        ("EN_YEAR;EN_QUARTER", "{y};Q{q}"),
        ("Année;Période", "{y};T{q}"),
        ("Year;Months", "{y};{months}"),
        ("Quarter;Year;Published", "Q{q};{y};2025-02-27"),
    ],
)
def test_quarters_that_the_header_or_a_second_column_completes(header, pattern):
    assert figures(read(table(spelt(pattern), f"{header};Claims"))) == BY_QUARTER


@pytest.mark.parametrize(
    "pattern", ["{}", "{}*", "{}JJ00", "Year {}", "Jan-Dec {}", "{}-12", "{}-12-31", "{}-01-01", "YE Dec {}"]
)
def test_spellings_of_years_down_and_across(pattern):
    cells = [pattern.format(year) for (year,) in BY_YEAR]
    assert figures(read(table(cells))) == BY_YEAR
    across = read(lines(";".join(["Office", *cells, "Total"]), ";".join(["North", *map(str, COUNTS), "4440"])))
    assert figures(across) == {("North", *key): count for key, count in BY_YEAR.items()}


def test_counts_that_look_like_years_make_no_header():
    reading = read(lines("Year,Office,Claims", "2021,North,1987", "2022,North,2010", "2023,North,:", "2024,North,40"))
    assert list(figures(reading).values()) == [1987, 2010, "missing", 40]


@pytest.mark.parametrize("ending", ["xlsx", "xls"])
@pytest.mark.parametrize("heads", [["Q1", "Q2", "Q3", "Q4"], [1, 2, 3, 4]])
def test_years_over_quarters(heads, ending):
    rows = [
        ["Asylum claims by office"],
        ["Office", 2023, None, None, None, "2023 Total", 2024, None, None, None, "2024 Total"],
        [None, *heads, None, *heads, None],
        ["North", *COUNTS[:4], 2140, *COUNTS[4:], 2300],
        ["South", *[7] * 4, 28, *[8] * 4, 32],
    ]
    reading = read(workbook({"Table": rows}, ending))
    assert {key[1:]: count for key, count in figures(reading).items() if key[0] == "North"} == BY_QUARTER
    assert not reading.rejects


def test_quarters_against_years_either_way_round():
    assert figures(read(lines("Year,Q1,Q2,Q3,Q4", "2023,510,430,620,580", "2024,470,690,540,600"))) == BY_QUARTER
    rows = (f"Q{at + 1},{COUNTS[at]},{COUNTS[at + 4]}" for at in range(4))
    assert figures(read(lines("Quarter,2023,2024", *rows))) == BY_QUARTER


def test_the_shortest_periods_are_read_unless_the_option_names_others():
    mixed = table([*spelt("{y}KW0{q}"), "2023JJ00", "2024JJ00"], counts=[*COUNTS, 2140, 2300])
    assert figures(read(mixed)) == BY_QUARTER
    assert figures(read(mixed, frequency="year")) == {("2023",): 2140, ("2024",): 2300}
    with pytest.raises(InputError, match="covers more than a month"):
        read(mixed, frequency="month")


def test_the_latest_twelve_months_beside_calendar_years_are_left_out():
    reading = read(
        lines("Date,2022,2023,Year ending June 2023,Year ending June 2024,% change", "Claims,81,67,78,75,-4%")
    )
    assert figures(reading) == {("Claims", "2022"): 81, ("Claims", "2023"): 67}
    assert any("overlap" in note for note in reading.notes)


def test_the_year_may_stand_in_the_title_or_beside_the_date_of_the_export():
    titled = read(lines("Claims in 2024", "Office,Q1,Q2", "North,50,60"))
    assert figures(titled) == {("North", "2024-Q1"): 50, ("North", "2024-Q2"): 60}
    exported = table([f"{year};2025-05-01" for (year,) in BY_YEAR], "Year;Extract date;Claims")
    assert figures(read(exported)) == BY_YEAR


def test_a_quarter_beside_dates_or_terminals_changes_nothing():
    rows = (f"{day},2024,Q2 2024,T{gate},{10 * gate}" for day in days(3) for gate in (1, 2))
    found = figures(read(lines("Date,Year,Quarter,Gate,Arrivals", *rows)))
    assert found["T2", "2024-01-03"] == 20
    assert len(found) == 6


@pytest.mark.parametrize(
    ("header", "pattern", "label"),
    [
        ("Period", "Year ending June {end}", "year ending June"),
        ("Period", "Apr {start} - Mar {end}", "year ending March"),
        ("Year ending", "{end}-06-30", "year ending June"),
        ("Year", "{start}/{short}", "fiscal year"),
        ("Period", "{start}-{short}", "fiscal year"),
        ("Period", "FY{end}", "fiscal year"),
        ("Fiscal Year", "{end}", "fiscal year"),
    ],
)
def test_other_years_say_what_they_are_and_go_by_their_end(header, pattern, label):
    cells = [pattern.format(start=year - 1, end=year, short=year % 100) for year in range(2011, 2015)]
    found = figures(read(table(cells, f"{header};Claims")))
    assert found == {(label, str(year)): count for year, count in zip(range(2011, 2015), COUNTS, strict=False)}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (table(spelt("Year ending {last:%B %Y}")), "overlap"),
        (table(spelt("{last}"), "Year ending;Claims"), "overlap"),
        (table(spelt("FY{y} Q{q}")), "fiscal years"),
        (table(spelt("{y};Q{q}"), "Fiscal year;Quarter;Claims"), "fiscal years"),
        (table(spelt("2023/24;Q{q}")[:4], "Year;Quarter;Claims"), "fiscal years"),
        (lines("Month,FY2023,FY2024", "Oct,5,6", "Nov,7,8", "Dec,9,4"), "fiscal years"),
        (table(["2023;Apr-Jun", "2023;Jul-Sep", "2023;Oct-Dec", "2023;Jan-Mar"], "Year;Months;N"), "fiscal years"),
        ("Claims by financial year\n" + table(spelt("{y};Q{q}"), "Year;Quarter;Claims"), "fiscal years"),
        (lines("Fiscal year,Q1,Q2,Q3,Q4", "2023,1,2,3,4", "2024,1,2,3,4"), "fiscal years"),
        (table(["1990", "1991"], "Year of birth;People"), "no column holds periods"),
        (table(["2023-S1", "2023-S2", "2024-S1"]), "half-years"),
        (table(["2023;H1", "2023;H2", "2024;H1"], "Year;Half;Claims"), "half-years"),
        (table(["2023-06-30", "2023-12-31", "2024-06-30", "2024-12-31"]), "ambiguous"),
        (table(spelt("{y};{q}"), "Year;Period;Claims"), "--frequency quarter"),
        (table(["2022-06", "2023-06", "2024-06"]), "--frequency year"),
        (table(["2024-03", "2024-06"]), "--frequency quarter"),
    ],
)
def test_what_would_need_a_guess_is_refused(content, reason):
    with pytest.raises(InputError, match=reason):
        read(content)


def test_the_options_that_refusals_name_read_the_table():
    numbered = table(spelt("{y};{q}"), "Year;Period;Claims")
    assert figures(read(numbered, date="Year,Period", frequency="quarter")) == BY_QUARTER
    assert figures(read(table(["2017-06", "2018-06"]), frequency="year")) == {("2017",): 510, ("2018",): 430}


def test_quarters_in_a_grid_of_months_are_never_one_months():
    months = pd.period_range("2023-01", periods=24, freq="M")
    content = table(months, counts=[cell for count in COUNTS for cell in ("", "", count)])
    with pytest.raises(InputError, match=r"quarterly.*--frequency quarter"):
        read(content)
    assert figures(read(content, frequency="quarter")) == BY_QUARTER


def test_a_last_year_that_is_dated_early_is_partial():
    reading = read(table(["2021-12-31", "2022-12-31", "2023-12-31", "2024-06-30"]))
    assert list(figures(reading).values()) == [510, 430, 620, ("partial", 580)]
    assert rejected(read(table(["2021", "2022", "2023", "Jan-Jun 2024"]))) == ["row 5"]


@pytest.mark.parametrize("pattern", ["%Y-%m", "%Y-%m-01", "%Y-%m-%d"])
def test_months_add_up_to_quarters(pattern):
    content = table(f"{day:{pattern}}" for day in pd.date_range("2024-01-31", periods=8, freq="ME"))
    found = figures(read(content, frequency="quarter", repeats="sum"))
    assert found == {("2024-Q1",): 1560, ("2024-Q2",): 1740, ("2024-Q3",): ("partial", 1140)}
    with pytest.raises(InputError, match="--repeats sum"):
        read(content, frequency="quarter")


def test_running_totals_by_quarter():
    cells = [f"{year}-Q{number}" for year in (2022, 2023, 2024) for number in (1, 2, 3, 4)]
    content = table(cells, counts=[100, 210, 330, 460] * 3)
    with pytest.raises(InputError, match="restart each January"):
        read(content)
    assert list(figures(read(content, cumulative=True)).values()) == [100, 110, 120, 130] * 3


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-Q3"], "2024-Q3"),
        (["2024"], "2024"),
        (["2024-03"], "2024-03"),
        (["2024-03-31", "2024-06-30"], "2024-Q1"),
        (["2023-12-31", "2024-12-31"], "2023"),
        (["2024-01-31", "2024-02-29"], "2024-01"),
        (["2024-03-15", "2024-03-18", "2024-03-19"], "2024-03-15"),
        ([1709251200000, 1709337600000, 1709424000000], "2024-03-01"),
    ],
)
def test_young_files(cells, first):
    assert next(iter(figures(read(table(cells, "Date;Claims"))))) == (first,)


def test_quarters_that_come_one_at_a_time():
    reader = UpdateReader(TableOptions())
    updates = [reader.read(pd.DataFrame({"date": [day], "claims": [9]})) for day in spelt("{last}")[:3]]
    assert [list(figures(update)) for update in updates] == [[], [("2023-Q1",), ("2023-Q2",)], [("2023-Q3",)]]
