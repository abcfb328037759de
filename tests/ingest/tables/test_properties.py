"""Whatever the input: the right answer or a clear refusal."""

import csv
import io
from contextlib import suppress
from datetime import date

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forenote.core.errors import InputError
from forenote.core.records import Status
from forenote.ingest.tables.grid import build_grid
from forenote.ingest.tables.loading import load_grids
from tests.support.tables import days, figures, read, workbook

COUNTS = st.one_of(st.integers(0, 60), st.integers(1900, 2100), st.integers(0, 300_000), st.sampled_from(["<5", ":"]))
LABELS = ["Syria", "Türkiye", "NA", "MAR", "Congo, Dem. Rep.", "Stateless", 'the "other" group']
CALENDARS = {
    "%Y-%m": [date(2023 + month // 12, month % 12 + 1, 1) for month in range(9, 18)],
    "%Y-%m-%d": days(9, date(2024, 2, 24)),
}
STYLES = {"%Y-%m": ["%Y-%m", "%b %Y", "%YM%m", "%Y-%m-%d"], "%Y-%m-%d": ["%Y-%m-%d", "%d.%m.%Y", "%d %B %Y"]}


def as_csv(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


@settings(max_examples=120)
@given(st.data())
def test_any_way_of_saving_gives_the_same_figures(data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    clean = one_of(*CALENDARS)
    calendar, style = CALENDARS[clean][: data.draw(st.integers(2, 9))], one_of(*STYLES[clean])
    labels = data.draw(st.lists(st.sampled_from(LABELS), min_size=1, max_size=4, unique=True))
    table = {(label, day): data.draw(COUNTS) for label in labels for day in calendar}
    table[labels[0], calendar[0]] = 17
    mark = one_of("", " ", ".", ",")
    cells = {key: cell if isinstance(cell, str) else f"{cell:,}".replace(",", mark) for key, cell in table.items()}
    if one_of("wide", "long") == "wide":
        header = ["Nationality", *(f"{day:{style}}" for day in calendar)]
        body = [[label, *(cells[label, day] for day in calendar)] for label in labels]
    else:
        header, body = ["Period", "Nationality", "N"], [[f"{day:{style}}", who, n] for (who, day), n in cells.items()]
    above = one_of([], [["Arrivals in 2024"], []], [["Exported", "2024-07-01"], ["Year", "2024"]])
    rows = [header, *data.draw(st.permutations(body))]
    if one_of(False, True):
        rows = [row[::-1] for row in rows]
    reading = read(as_csv([*above, *rows, *one_of([], [[], ["Source: registry"]])], one_of(",", ";", "\t")))
    marks = {"<5": "withheld", ":": "missing"}
    assert figures(reading) == {(who, f"{day:{clean}}"): marks.get(n, n) for (who, day), n in table.items()}
    assert not reading.rejects


CELLS = st.one_of(
    st.sampled_from(
        ["", "Date", "Year", "Month", "Week", "Total", "N", "Office", "Report", "2024", "2023", "Jan", "Feb", "W05"]
    ),
    st.sampled_from(
        ["2024-01", "2024-02", "2024-01-01", "2024-01-02", "03/04/2024", "45292", "1", "2", "3", "<5", "-1"]
    ),
    st.text("0123456789 .,-/:eWM*٣²", max_size=10),
    st.text(max_size=5),
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "absent": st.just("zero"),
        "by": st.sampled_from(["", "Office"]),
        "published": st.just("Report"),
        "frequency": st.sampled_from(["day", "week", "month"]),
    },
)
STARTS = [
    [
        ["Report", "Date", "Office", "N"],
        *(["2024-01-09", f"2024-01-0{day}", office, "4"] for day in "123" for office in "AB"),
    ],
    [["", "2023", "2024", ""], ["Office", "Dec", "Jan", "Feb"], ["A", "1", "2", "3"], ["Total", "1", "2", "3"]],
    [["Office", "2024-01", "", "2024-02"], ["", "Men", "Women", "Men"], ["A", "1", "2", "3"]],
    [["Year", "Month", "Office", "N"], ["2024", "1", "A", "4"], ["2024", "2", "A", "5"]],
    [["", "", "", ""]] * 4,
]


def check_sound(content, **options):
    with suppress(InputError):
        table = read(content, **options).observations
        known = ~np.isin(table.status, (Status.MISSING, Status.WITHHELD))
        assert set(table.status.tolist()) <= set(Status)
        assert (table.value[known] >= 0).all()
        assert np.isnan(table.value[~known]).all()
        assert ((np.diff(table.row) > 0) | ((np.diff(table.row) == 0) & (np.diff(table.period) > 0))).all()
        assert len({one.id for one in table.series}) == len(set(table.row.tolist())) == len(table.series) > 0


@settings(max_examples=250)
@example(STARTS[3], [(0, 0, "Week")], {})
@given(st.sampled_from(STARTS), st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), CELLS), max_size=12), OPTIONS)
def test_any_edit_gives_sound_figures_or_a_refusal(start, edits, options):
    rows = [list(row) for row in start]
    for down, along, cell in edits:
        rows[down % len(rows)][along] = cell
    check_sound(as_csv(rows), **options)


FILES = [as_csv(STARTS[0]).encode(), workbook({"Data": STARTS[1]}), workbook({"Data": STARTS[1]}, "ods")]


@given(st.sampled_from(FILES), st.floats(0, 1), st.binary(max_size=8), st.booleans())
def test_any_damage_gives_sound_figures_or_a_refusal(data, where, noise, cut):
    at = int(where * len(data))
    check_sound(data[:at] + noise + (b"" if cut else data[at + len(noise) :]))


@given(
    st.lists(st.lists(st.text('a1 ,;"\n\r\té\x1e\x1f', max_size=5), max_size=5), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_text_gives_back_the_cells_that_were_written(rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows := [["sep=", ""], *rows])
    (grid,) = load_grids(text.getvalue().replace('"sep="', "sep=", 1).encode(), "counts.csv")
    assert grid.rows() == build_grid(rows, "counts.csv").rows()
