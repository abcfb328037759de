"""A publisher's total that lacks places which have not reported. All figures are invented."""

import pytest

from tests.ingest.tables.test_published_layouts import CASES, MONTHS, case, replayed
from tests.support.tables import days, figures, lines, read

EU = "eu_total_lacks_members.csv"


def last_total(last_row, header="Month,North,South,Abroad,Total", usual="600,300,100,1000", **options):
    table = lines(header, *(f"{month},{usual}" for month in MONTHS[:6]), f"{MONTHS[6]},{last_row}")
    return figures(read(table, **options))[header.rpartition(",")[2], MONTHS[6]]


@pytest.mark.parametrize("as_own_table", [False, True])
def test_the_eu_total_is_partial_while_members_are_outstanding(as_own_table):
    reading = read((CASES / EU).read_text().replace('"TIME"', '"Month"')) if as_own_table else case(EU)
    union = {key[-1]: value for key, value in figures(reading).items() if key[0].startswith("European Union")}
    assert (union["2015-03"], union["2015-04"]) == (5975, ("partial", 1105))


def test_replay_reports_no_fall_of_the_eu_total(tmp_path):
    assert replayed(tmp_path, EU).empty


@pytest.mark.parametrize(
    ("last_row", "wanted"),
    [
        ("600,,100,700", ("partial", 700)),
        ("2000,,100,2100", ("partial", 2100)),  # A rise elsewhere does not hide the gap.
        ("600,,100,1010", 1010),  # The publisher has estimated the South.
        ("600,<5,100,703", 703),
        ("600,0,100,700", 700),
    ],
)
def test_a_total_beside_a_late_office(last_row, wanted):
    assert last_total(last_row) == wanted


def test_a_blank_that_means_zero_leaves_the_total_whole():
    assert last_total("600,,100,700", blank="zero") == 700


def test_a_negligible_office_leaves_the_total_whole():
    assert last_total("600,300,,900", usual="600,300,5,905") == 900


def test_a_late_country_outside_the_bloc_leaves_its_total_whole():
    header, usual = "Month,France,Italy,Norway,EU27", "600,300,100,900"
    assert last_total("500,300,,800", header, usual) == 800
    assert last_total("600,,100,600", header, usual) == ("partial", 600)


def test_a_nationality_without_a_row_leaves_the_total_whole():
    rows = [f"{month},{row}" for month in MONTHS[:6] for row in ("Syria,600", "Iraq,300", "Total,900")]
    table = lines("Month,Nationality,N", *rows, f"{MONTHS[6]},Syria,600", f"{MONTHS[6]},Total,600")
    assert figures(read(table))["Total", MONTHS[6]] == 600


def test_an_office_that_closes_on_sundays_is_not_late_then():
    rows = (f"{day},60,{',60' if day.weekday() == 6 else '30,90'}" for day in days(28))
    assert figures(read(lines("Date,North,South,Total", *rows)))["Total", "2024-01-28"] == 60


def test_totals_at_every_level_lack_a_late_district():
    usual = ("N,Hill,100", "N,Lake,200", "N,,300", "S,Port,400", "S,Cape,50", "S,,450", ",,750")
    last = ("N,Hill,100", "N,,100", "S,Port,400", "S,Cape,50", "S,,450", ",,550")
    rows = [*(f"{month},{row}" for month in MONTHS[:6] for row in usual), *(f"{MONTHS[6]},{row}" for row in last)]
    found = figures(read(lines("Month,Region,District,N", *rows)))
    assert [found[region, "", MONTHS[6]] for region in ("N", "S", "")] == [("partial", 100), 450, ("partial", 550)]


def test_an_office_that_leaves_a_zero_out_is_not_late():
    usual = ("N,Syria,60", "N,Iraq,30", "S,Syria,20", "S,Iraq,10", "Total,Syria,80", "Total,Iraq,40")
    last = ("N,Syria,60", "S,Syria,20", "S,Iraq,10", "Total,Syria,80", "Total,Iraq,10")
    rows = [*(f"{month},{row}" for month in MONTHS[:6] for row in usual), *(f"{MONTHS[6]},{row}" for row in last)]
    assert figures(read(lines("Month,Office,Nationality,N", *rows)))["Total", "Iraq", MONTHS[6]] == 10
