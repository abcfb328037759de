"""DataFrames, whole and a few rows at a time."""

import io

import numpy as np
import pandas as pd
import pytest

from forenote.core.errors import InputError
from forenote.ingest.files import UpdateReader, read_file
from forenote.ingest.tables.options import TableOptions
from forenote.reports.figures_table import figures_frame, print_figures
from tests.support.tables import figures, lines, read

MONTHS = pd.period_range("2023-11", periods=4, freq="M")
LONG = pd.DataFrame({"month": MONTHS.repeat(2), "origin": ["Mali", "NA"] * 4, "people": range(2010, 2018)})
WANTED = {(origin, str(month)): people for month, origin, people in LONG.itertuples(index=False)}
STAMPED = LONG.assign(month=LONG["month"].dt.to_timestamp())


def of_frame(frame, **options):
    return figures(read_file(frame, TableOptions(**options)))


@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        STAMPED,
        STAMPED.assign(month=STAMPED["month"].dt.date),
        STAMPED.assign(month=STAMPED["month"].dt.tz_localize("Europe/Athens")),
        STAMPED.assign(month=STAMPED["month"] + pd.offsets.MonthEnd()),
        STAMPED.set_index("month"),
        STAMPED.set_index("month").rename_axis(None),
        LONG.set_index(["origin", "month"]),
        LONG.set_axis(range(2020, 2028)),
        LONG.astype({"month": "category", "origin": "category", "people": "Int64"}),
        LONG.astype({"month": str, "origin": "string", "people": "Float32"}),
        LONG.assign(people=pd.Series(list(np.arange(2010, 2018)), dtype=object)),
        LONG.assign(year=MONTHS.repeat(2).year, month=MONTHS.repeat(2).month),
        LONG.pivot(index="month", columns="origin", values="people"),
        LONG.pivot(index="origin", columns="month", values="people"),
        STAMPED.pivot_table(index="origin", columns="month"),
        LONG.pivot_table("people", "origin", [MONTHS.repeat(2).year, MONTHS.repeat(2).strftime("%b")], sort=False),
        pd.read_csv(io.StringIO("Arrivals,,\n" + LONG.to_csv(index=False)), header=None, keep_default_na=False),
    ],
)
def test_a_frame_gives_what_its_file_would(frame):
    assert of_frame(frame) == WANTED


def test_what_is_not_available_is_missing_and_a_fraction_is_no_thousand():
    frame = pd.DataFrame({"n": pd.array([1.234, None, 2.5, 3.25], "Float64")}, MONTHS)
    assert list(of_frame(frame).values()) == [1.234, "missing", 2.5, 3.25]


def test_one_weekly_period_shows_that_it_is_a_week():
    frame = pd.DataFrame({"week ending": pd.period_range("2024-03-06", periods=1, freq="W"), "n": [5]})
    assert figures_frame(read_file(frame, TableOptions()).observations).to_numpy().tolist() == [
        ["2024-03-04", "week", 5, "ok"]
    ]


def test_the_printed_table_reads_back_as_itself():
    rows = [f"{day},{office},{n}" for day, n in (("2024-01-01", "<5"), ("2024-07-01", 7)) for office in ("", 31, 42)]
    table = lines("Week,Unit no,N", *rows, "2024-01-08,31,", "2024-01-15,31,9")
    first = read(table, by="Unit no", value="N", absent="missing").observations
    frame, out = figures_frame(first), io.StringIO()
    print_figures(first, out)
    assert out.getvalue() == frame.to_csv(index=False, float_format="%g", lineterminator="\n")
    assert of_frame(frame) == figures(read(out.getvalue())) == figures(first)


def test_a_frame_with_a_publishers_columns_is_read_as_its_file():
    columns = {"Fiscal Year": 2024, "Month (abbv)": ["OCT", "NOV"], "Citizenship": "CUBA", "Encounter Count": [3, 4]}
    assert of_frame(pd.DataFrame(columns)) == {("CUBA", "2023-10"): 3, ("CUBA", "2023-11"): 4}


@pytest.mark.parametrize("table", [pd.DataFrame(), LONG[:0], LONG["people"], LONG[["people"]]])
def test_a_frame_without_figures_is_refused(table):
    with pytest.raises(InputError):
        of_frame(table)


@pytest.mark.parametrize("options", [{}, {"by": "", "absent": "zero"}])
def test_row_by_row_gives_what_the_whole_table_does(options):
    days = pd.date_range("2024-01-08", periods=12, freq="7D").strftime("%m/%d/%Y")
    whole = pd.DataFrame({"Date": days.repeat(2), "Office code": [1, 2] * 12, "N": ["1,200", "1"] * 12})
    whole = whole.drop(13)
    reader = UpdateReader(TableOptions(**options))
    found = figures(reader.read(whole[:6]))
    for at in range(6, len(whole)):
        found |= figures(reader.read(whole[at : at + 1]))
    assert found == of_frame(whole, **options)


def test_an_update_gives_only_what_it_changes():
    reader = UpdateReader(TableOptions(by=""))
    reader.read(LONG)
    assert not figures(reader.read(LONG)) and not figures(reader.read(LONG[:0]))
    assert figures(reader.read(LONG[:1].assign(origin="MLI", people=0))) == {("2023-11",): 2011}
    assert figures(reader.read(LONG[:1].assign(people=None))) == {("2023-11",): ("partial", 2011)}
    rejected = reader.read(LONG[2:4].assign(people=[-1, 7]))
    assert (figures(rejected), len(rejected.rejects)) == ({("2023-12",): 2019}, 1)
    with pytest.raises(InputError, match='"origin"'):
        reader.read(LONG.drop(columns="origin")[:1])


def test_an_update_may_bring_a_new_column():
    wide, reader = LONG.pivot(index="month", columns="origin", values="people"), UpdateReader(TableOptions())
    reader.read(wide[:1])
    assert figures(reader.read(wide[1:2][["Mali"]].assign(Peru=4))) == {
        ("Mali", "2023-12"): 2012,
        ("Peru", "2023-12"): 4,
    }
    across = UpdateReader(TableOptions())
    across.read(wide.T.iloc[:, :3])
    assert figures(across.read(wide.T.iloc[:1, 3:])) == {("Mali", "2024-02"): 2016}


@pytest.mark.parametrize(
    ("step", "written"), [("7D", "%Y-%m-%d"), ("D", "%m/%d/%Y"), ("MS", "%Y-%m-%d"), ("MS", "%d/%m/%Y")]
)
def test_the_first_rows_wait_until_their_dates_can_be_understood(step, written):
    whole = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=15, freq=step).strftime(written), "n": 7})
    reader, found = UpdateReader(TableOptions()), {}
    assert "wait for more dates" in reader.read(whole[:1]).notes[0]
    for at in range(1, len(whole)):
        found |= figures(reader.read(whole[at : at + 1]))
    assert found == of_frame(whole)
