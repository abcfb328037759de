import pytest

from forenote.core import periods
from forenote.core.errors import InputError, SettingsError
from forenote.ingest.sources.entry import read_pasted
from forenote.ingest.sources.registry import parse_source

TODAY = periods.parse("2024-05-20")
LABELS = {"post": ["North", "South"], "nationality": ["Syria", "Côte d'Ivoire"]}


def source(**settings):
    return parse_source({"name": "posts", "kind": "entry", "frequency": "day", "labels": LABELS} | settings)


def read(text, frequency="day", series=2):
    posts = source(frequency=frequency)
    cells = read_pasted(text, posts, posts.series[:series], TODAY - 1, TODAY)
    return {(one.origin, periods.label(one.frequency, day)): value for (one, day), value in cells.items()}


@pytest.mark.parametrize(
    "text",
    [
        "Syria,1200\nCôte d'Ivoire,7",
        "nationality;count\r\n\r\nSY;1.200\r\nIvory Coast;7\r\n",
        '2024-05-19,north,syria,"1,200"\n2024-05-19,North,CIV,7',
        "Syria\tIvory Coast\n1 200\t7",
        "Date\tPost\tSyria\tIvory Coast\n19/05/2024\tNorth\t1200\t7\n18/05/2024\tNorth\t\t",
        "\tNorth\nSyria\t1200\nIvory Coast\t7",
        "North\tSyria\t\nNorth\tSyria\t1200\nNorth\tIvory Coast\t7",
    ],
)
def test_a_table_is_the_same_however_it_is_pasted(text):
    assert read(text) == {("SY", "2024-05-19"): 1200, ("CI", "2024-05-19"): 7}


def test_one_series_needs_no_label():
    assert read("March 2024\t5\nApril 2024\t6", "month", series=1) == {("SY", "2024-03"): 5, ("SY", "2024-04"): 6}
    assert read("2024", series=1) == {("SY", "2024-05-19"): 2024}


@pytest.mark.parametrize(
    ("text", "frequency", "says"),
    [
        ("name,nationality,count\nJane Doe,Syria,1", "day", "Line 2: it names none of your series"),
        ("Syria,1\nSyria,1", "day", "Line 2: it is a second figure"),
        ("Syria\tSouth\t1", "day", "none of your series"),
        ("North,5", "day", "it fits 2 series"),
        ("Syria,Jane Doe", "day", "Line 1: write a whole number"),
        ("03/04/2024,Syria,5", "day", "day or the month first"),
        ("2024-05-21,Syria,5", "day", "has not begun"),
        ("2024-02-30,Syria,5", "day", "no such date"),
        ("2024-05,Syria,5", "day", "it is for a month"),
        ("2024-05-14,Syria,5", "week", "by its Monday"),
        ("2024-05-14,Syria,5\nIvory Coast,5", "day", "Line 2 does not start with a date"),
        ("Syria,Ivory Coast\n1,200,7", "day", "more cells"),
        ("date,count", "day", "holds no counts"),
        (" \n", "day", "Paste some counts"),
    ],
)
def test_what_cannot_be_read_is_refused_without_being_repeated(text, frequency, says):
    with pytest.raises(InputError, match=says) as caught:
        read(text, frequency)
    assert "Jane" not in str(caught.value)


@pytest.mark.parametrize(
    ("labels", "says"),
    [
        ({"origin": ["Turkey", "Türkiye"]}, "mean the same"),
        ({"post": ["North", "all"]}, "adds up the sums itself"),
        ({column: [f"{column}{number}" for number in range(40)] for column in "ab"}, "more than 1,000"),
    ],
)
def test_unusable_labels_are_refused(labels, says):
    with pytest.raises(SettingsError, match=says):
        source(labels=labels)


def test_quarters_years_and_rates_are_pasted_as_they_are_written():
    assert read("2023-Q4\t5\nQ1 2024\t6", "quarter", series=1) == {("SY", "2023-Q4"): 5, ("SY", "2024-Q1"): 6}
    assert read("2022\t2019\n2023\t6", "year", series=1) == {("SY", "2022"): 2019, ("SY", "2023"): 6}
    rates = source(measure="rate")
    pasted = read_pasted("Syria\t70,5 %\nIvory Coast\t8%", rates, rates.series[:2], TODAY - 1, TODAY)
    assert [(series.measure, value) for (series, _), value in pasted.items()] == [("rate", 70.5), ("rate", 8)]
    with pytest.raises(InputError, match="Line 1: write a percentage"):
        read_pasted("Syria\t3100", rates, rates.series[:2], TODAY - 1, TODAY)
