"""Flows, stocks and rates: telling them apart, and what may be added up."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pydantic import ValidationError

from forenote.core.errors import InputError
from forenote.ingest.files import UpdateReader, read_bytes
from forenote.ingest.tables.options import TableOptions
from tests.support.tables import days, figures, lines, read, rejected, workbook

DECISIONS = lines(
    "Month,Office,Decisions,Granted,Recognition rate",
    "2024-01,North,900,631,70.1",
    "2024-01,South,3,2,66.7",
    "2024-02,North,800,412,51.5",
    "2024-02,South,200,20,10.0",
    "2024-03,North,700,333,47.6",
    "2024-03,South,0,0,#DIV/0!",
)
WANDERING = (3100 + np.random.default_rng(1).integers(-40, 45, 60).cumsum()).tolist()


def daily(header, values):
    return lines(f"Date;{header}", *(f"{day};{value}" for day, value in zip(days(len(values)), values, strict=True)))


def measures(reading):
    return {series.title: series.measure for series in reading.observations.series}


def rates(reading):
    """{(label, ..., period): (value, base)}"""
    table = reading.observations
    table = table.select([series.measure == "rate" for series in table.series])
    return {key: (value, base) for (key, value), base in zip(figures(table).items(), table.base.tolist(), strict=True)}


@pytest.mark.parametrize(
    ("header", "measure"),
    [
        *((header, "stock") for header in ("Occupancy", "Pending applications", "Children in care", "Belegung")),
        *((header, "stock") for header in ("Anhängige Verfahren", "Dossiers en instance", "Presenze", "Bezetting")),
        *((header, "rate") for header in ("Recognition rate", "Schutzquote", "Taux d'accord", "Occupancy (%)")),
        *((header, "flow") for header in ("Arrivals", "New residents", "Stockholm", "Admitted to beds", "People")),
        *((header, "flow") for header in ("Returns of detainees", "Menschenhandel", "Beneficiaries")),
    ],
)
def test_headers_tell(header, measure):
    reading = read(daily(header, [70, 75, 72]))
    assert measures(reading) == {header: measure}
    assert any("--measure" in note for note in reading.notes) == (measure != "flow")


def test_labels_titles_and_dates_tell_too():
    long = lines("Month,Indicator,Value", "2024-01,Arrivals,40", "2024-01,Pending,900", "2024-01,Granted,70%")
    assert measures(read(long)) == {"Arrivals": "flow", "Pending": "stock", "Granted": "rate"}
    wide = lines(",2024-01,2024-02", 'Arrivals,"1,040",980', "Occupancy,900,950", "Grant rate,70.125,64.5")
    assert measures(read(wide)) == {"Arrivals": "flow", "Occupancy": "stock", "Grant rate": "rate"}
    assert [figures(read(wide))[name, "2024-01"] for name in ("Arrivals", "Grant rate")] == [1040, 70.125]
    assert measures(read("People in asylum accommodation\n" + daily("People", [5, 6]))) == {"People": "stock"}
    as_at = lines("Date (as at...),Claims", "31 Mar 2024,900", "30 Jun 2024,950")
    assert measures(read(as_at)) == {"Claims": "stock"}
    assert measures(read("From the Population Statistics Database\n" + daily("Value", [5, 6]))) == {"Value": "flow"}
    assert measures(read(lines("End of month,Claims", "2024-01-31,9", "2024-02-29,7"))) == {"Claims": "flow"}
    outcomes = lines("Month,Outcome,Claims", "2024-01,Granted,40", "2024-01,Pending,90")
    assert set(measures(read(outcomes)).values()) == {"flow"}


def test_the_figures_can_belie_a_header_or_bear_a_title_out():
    assert figures(read(daily("Occupancy", [0.7, 0.85]))) == {("2024-01-01",): 70, ("2024-01-02",): 85}
    assert measures(read(daily("Arrival rate", [3400, 3600]), value="Arrival rate")) == {"Arrival rate": "flow"}
    assert measures(read(lines("Recognition rate", "Origin,2023,2024", "Syria,90.1,88"))) == {"Syria": "rate"}
    assert measures(read(lines("Claims and grant rate", "Origin,2023,2024", "Syria,90,88"))) == {"Syria": "flow"}


def test_unhcr_populations_are_stocks_but_for_returns():
    header = "Year,Country of asylum,Refugees under UNHCR's mandate,Asylum-seekers,Returned refugees"
    found = measures(read(lines(header, "2022,Kenya,500,60,7", "2023,Kenya,540,150,9")))
    assert list(found.values()) == ["stock", "stock", "flow"]


def test_the_option_overrules_for_the_table_or_by_name():
    content = daily("Occupancy;People;Rate", ["10;20;30", "11;21;31"])
    assert measures(read(content)) == {"Occupancy": "stock", "People": "flow", "Rate": "rate"}
    assert measures(read(content, measure="flow")) == {"Occupancy": "flow", "People": "flow", "Rate": "rate"}
    assert measures(read(content, measure="rate")) == {"Rate": "rate"}
    for named in ("people=stock, Occupancy=flow", {"People": "stock", "Occupancy": "flow"}):
        assert measures(read(content, measure=named)) == {"Occupancy": "flow", "People": "stock", "Rate": "rate"}
    with pytest.raises(InputError, match='--measure names "Beds"'):
        read(content, measure="Beds=stock")
    for wrong in ({"measure": "level"}, {"measure": "A=stock,flow"}, {"measure": "stock", "cumulative": True}):
        with pytest.raises(ValidationError):
            TableOptions(**wrong)


def test_the_option_reads_a_share_and_spares_the_counts_among_rates():
    assert measures(read(daily("Arrivals;Share", ["90;50", "70;20"]), measure="Share=rate"))["Share"] == "rate"
    wide = lines(",2024-01,2024-02", "Decisions,900,300", "Grant rate,70,67")
    assert measures(read(wide, measure="rate")) == {"Decisions": "flow", "Grant rate": "rate"}


def test_figures_that_move_as_a_stock_raise_a_question_once():
    content = daily("People", WANDERING)
    with pytest.raises(InputError, match=r"--measure stock.*--measure flow"):
        read(content)
    assert [measures(read(content, measure=own)) for own in ("stock", "flow")] == [
        {"People": "stock"},
        {"People": "flow"},
    ]
    running = read_bytes(content.encode(), "counts.csv", TableOptions(), loaded_before=True)
    assert measures(running) == {"People": "flow"}
    assert any("They are read as a flow" in note for note in running.notes)


def test_smooth_flows_raise_no_question():
    assert measures(read(daily("Arrivals", WANDERING))) == {"Arrivals": "flow"}
    for seed in range(10):
        calm = np.random.default_rng(seed).poisson(20_000, 30)
        for counts in (calm, [*calm, 60_000, 61_000]):
            assert measures(read(daily("People", counts))) == {"People": "flow"}


def test_a_rising_stock_is_no_running_total():
    reading = read("Pending cases, to date\n" + daily("Pending", range(900, 1500, 20)))
    assert list(figures(reading).values()) == list(range(900, 1500, 20))
    assert not any("cumulative" in note for note in reading.notes)


@pytest.mark.parametrize("header", ["Occupancy", "Grant rate"])
@pytest.mark.parametrize("options", [{}, {"absent": "zero"}])
def test_an_absent_row_is_no_zero(header, options):
    content = lines(f"Date,{header}", *(f"{day},50" for at, day in enumerate(days(60)) if at % 3))
    assert list(figures(read(content, **options)).values()) == [50] * 40


def test_stocks_add_up_over_places_and_never_over_time():
    rows = [f"{day},{place},{at},{100 + at}" for at, day in enumerate(days(17)[2:]) for place in "AB"]
    content = lines("Date,Centre,Arrivals,Occupancy", *rows)
    weeks = ["2024-01-01", "2024-01-08", "2024-01-15"]
    both = figures(read(content, by="", frequency="week", repeats="sum"))
    assert [both["Occupancy", week] for week in weeks] == [208, 222, ("partial", 228)]
    assert [both["Arrivals", week] for week in weeks] == [("partial", 20), 112, ("partial", 78)]
    alone = figures(read(content, value="Occupancy", frequency="week"))
    assert [alone["A", week] for week in weeks] == [104, 111, ("partial", 114)]
    unlabelled = lines("Date,Occupancy", *(f"{day},{100 + at}" for at, day in enumerate(days(7)) for _ in "AB"))
    assert figures(read(unlabelled, frequency="week", repeats="sum")) == {("2024-01-01",): 212}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Granted", ["70.5%", "8%", "100%"]),
        ("Quote", ["70,5 %", "8,0 %", "100 %"]),
        ("Rate", ["0.705", "0.08", "1"]),
        ("Rate (%)", ["70.5", "8", "100"]),
        ("Kabul", ["%70,5", "%8", "%100"]),
    ],
)
def test_rates_are_in_percent(header, cells):
    assert list(figures(read(daily(header, cells))).values()) == [70.5, 8, 100]


def test_a_workbooks_percent_cells_need_no_guess():
    rows = [["Month", "Full (%)", "Literal"], ["2024-01", 0.705, 70], ["2024-02", 3.5, 80]]
    book, out = openpyxl.load_workbook(io.BytesIO(workbook({"Cover": [["Simulated"]], "Beds": rows}))), io.BytesIO()
    for cell, form in {"B2": "0.0%", "B3": "0%", "C2": '0"%"', "C3": '0"%"'}.items():
        book["Beds"][cell].number_format = form
    book.save(out)
    assert read(out.getvalue()).observations.value.tolist() == [70, 80, 70.5, 350]

    plain, out = zipfile.ZipFile(io.BytesIO(workbook({"Beds": [row[:2] for row in rows]}, "ods"))), io.BytesIO()
    with zipfile.ZipFile(out, "w") as marked:
        for name in plain.namelist():
            marked.writestr(name, plain.read(name).replace(b'value-type="float"', b'value-type="percentage"'))
    assert list(figures(read(out.getvalue())).values()) == [70.5, 350]


def test_an_unclear_unit_is_asked_for():
    content = daily("Rate (%)", [0.7, 0.5])
    with pytest.raises(InputError, match=r"could be 60% or 0.6%.*--rate-unit"):
        read(content)
    assert list(figures(read(content, rate_unit="fraction")).values()) == [70, 50]
    assert list(figures(read(content, rate_unit="percent")).values()) == [0.7, 0.5]
    beside = read(daily("Arrivals;Refused (%)", ["31;0.7", "47;0.5"]))
    assert measures(beside) == {"Arrivals": "flow"}
    assert any("--rate-unit" in note for note in beside.notes)


def test_a_percentage_among_counts_is_rejected():
    assert rejected(read(daily("Arrivals", [5, "12%", 7]))) == ["row 3"]


def test_counts_keep_their_names_beside_a_rate_and_shares_are_not_read():
    with_rate = read(daily("Arrivals;Grant rate;Share;% change", ["31;70;12;-4", "47;55;14;+3"])).observations
    assert [series.title for series in with_rate.series] == ["Arrivals", "Grant rate"]
    assert with_rate.ids[0] == read(daily("Arrivals", [31, 47])).observations.ids[0]


@pytest.mark.parametrize("options", [{}, {"value": "Recognition rate"}, {"measure": "rate"}])
def test_a_rate_carries_the_denominator_that_reproduces_it(options):
    assert list(rates(read(DECISIONS, **options)).values()) == [
        *((70.1, 900), (51.5, 800), (47.6, 700)),
        *((66.7, 3), (10, 200), ("missing", 0)),
    ]


def test_a_denominator_may_be_a_sum_or_stand_in_another_row():
    summed = daily("Granted;Refused;Rate", ["7;3;0.7", "1;2;0.33", "45;5;0.9", "20;60;0.25"])
    assert list(rates(read(summed)).values()) == [(70, 10), (33, 3), (90, 50), (25, 80)]
    wide = lines(",2024-01,2024-02", "Decisions,900,3", "Granted,631,2", "Grant rate,70%,67%")
    assert list(rates(read(wide)).values()) == [(70, 900), (67, 3)]


def test_options_name_the_counts_of_a_rate():
    content = daily("Decisions;Granted", ["200;50", "4;3"])
    assert list(rates(read(content, numerator="granted", denominator="Decisions")).values()) == [(25, 200), (75, 4)]
    named = read(daily("Decisions;Rate", ["200;25", "4;75"]), denominator="Decisions")
    assert list(rates(named).values()) == [(25, 200), (75, 4)]
    with pytest.raises(InputError, match='--denominator names "Cases"'):
        read(DECISIONS, denominator="Cases")


def test_merged_rates_are_worked_out_again():
    by_month = rates(read(DECISIONS, by="", measure="rate"))
    assert list(by_month.values()) == [(pytest.approx(70.0997), 903), (43.2, 1000), (pytest.approx(47.5714), 700)]
    by_quarter = rates(read(DECISIONS, frequency="quarter", repeats="sum", measure="rate"))
    assert by_quarter["South", "2024-Q1"] == (pytest.approx(100 * 22 / 203), 203)
    beds = daily("Occupied;Capacity;Occupancy rate", [f"{100 + 2 * at};200;{50 + at}" for at in range(14)])
    assert list(rates(read(beds, frequency="week")).values()) == [(56, 200), (63, 200)]


def test_rates_without_their_counts_are_never_added():
    for options in ({"by": ""}, {"frequency": "quarter", "repeats": "sum"}):
        rows = (f"2024-0{month},{office},{month},70" for month in (1, 2) for office in "AB")
        content = lines("Month,Office,Arrivals,Grant rate", *rows)
        assert set(measures(read(content, **options)).values()) == {"flow"}
        with pytest.raises(InputError, match="rates cannot be added up"):
            read(content, value="Grant rate", **options)


def test_a_sum_takes_no_stock_or_rate_among_its_flows():
    wide = lines(",2024-01,2024-02", "Sea,30,40", "Land,5,6", "Pending,900,950", "Share by sea,86%,87%")
    assert figures(read(wide, by="")) == {("2024-01",): 35, ("2024-02",): 46}


def test_later_rows_are_read_as_the_first_were():
    reader, columns = UpdateReader(TableOptions()), ["month", "decisions", "granted", "rate"]
    reader.read(pd.DataFrame([["2024-01", 10, 7, 0.7], ["2024-02", 40, 10, 0.25]], columns=columns))
    update = reader.read(pd.DataFrame([["2024-03", 3, 3, 1.0]], columns=columns))
    assert rates(update) == {("rate", "2024-03"): (100, 3)}


def test_later_rows_may_lack_a_named_label_and_keep_an_unclear_rate_out():
    reader, columns = UpdateReader(TableOptions(measure="Centre A=stock")), ["month", "place", "people", "refused %"]
    first = [["2024-01", "Centre A", 90, 0.7], ["2024-01", "Post B", 8, 0.2]]
    assert measures(reader.read(pd.DataFrame(first, columns=columns))) == {"Centre A": "stock", "Post B": "flow"}
    update = reader.read(pd.DataFrame([["2024-02", "Post B", 9, 0.4]], columns=columns))
    assert figures(update) == {("Post B", "2024-02"): 9}
