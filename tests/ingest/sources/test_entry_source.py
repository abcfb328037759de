import pytest

from forenote.core import periods
from forenote.core.errors import InputError, SettingsError
from forenote.ingest.sources.pasted import LEAVE_OUT, UNLABELLED, read_pasted
from forenote.ingest.sources.registry import parse_source

TODAY = periods.parse("2024-05-20")
LABELS = {"post": ["North", "South"], "nationality": ["Syria", "Côte d'Ivoire"]}


def source(**settings):
    return parse_source({"name": "posts", "kind": "entry", "frequency": "day", "labels": LABELS} | settings)


def read(text, frequency="day", series=2):
    posts = source(frequency=frequency)
    cells = read_pasted(text, posts, posts.series[:series], TODAY - 1, TODAY).cells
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
        "Date\tSyria\tIvory Coast\tTotal\tRemarks\n19.5.2024\t1200\t7\t1207\tSyria again\nTotal\t1200\t7\t1207\t",
        "Arrivals in May\n\nNationality\t18/05/2024\t19/05/2024\tTotal\nSyria\t\t1200\t1200\nIvory Coast\t\t7\t7",
        "\t18 May\t19 May\nSyria\t\t1200\nIvory Coast\t\t7\nTotal\t\t1207",
        "Weekday\tDate\tCountry\tPeople\tShare\nSunday\t2024-05-19\tSyria\t1200\t99%\nSunday\t2024-05-19\tCIV\t7\t1%",
        "\tNorth\t\nDate\tSyria\tIvory Coast\n2024-05-19\t1200\t7",
        "Year\tMonth\tDay\tNorth · Syria\tNorth · Ivory Coast\n2024\t5\t19\t1200\t7",
        "North\tSyria\t\nNorth\tSyria\t1200\nNorth\tIvory Coast\t7",
    ],
)
def test_a_table_is_the_same_however_it_is_pasted(text):
    assert read(text) == {("SY", "2024-05-19"): 1200, ("CI", "2024-05-19"): 7}


def test_one_series_needs_no_label():
    assert read("March 2024\t5\nApril 2024\t6", "month", series=1) == {("SY", "2024-03"): 5, ("SY", "2024-04"): 6}
    assert read("2024", series=1) == read("Syria\n2024") == {("SY", "2024-05-19"): 2024}


@pytest.mark.parametrize(
    ("text", "frequency", "says"),
    [
        ("surname,nationality,count\nJane Doe,Syria,1", "day", "one row a person"),
        ("Syria,1\nSyria,1", "day", "Line 2: it is a second figure"),
        ("Syria\tSouth\t1", "day", 'cannot enter counts for "South"'),
        ("Syria,forty\nIvory Coast,7", "day", "Line 1: write a whole number"),
        ("Syria,4\nIvory Coast,<5", "day", "Line 2: write a whole number"),
        ("date;Syria;CIV\n2024-05-19;4;Jane", "day", 'Line 2, under "CIV": write a whole'),
        (";2024-05-18;2024-05-19\nSyria;4;-3", "day", "Line 2, column C: write a whole"),
        ("Syria,Jane Doe", "day", "holds no counts"),
        ("2024-05-21,Syria,5", "day", "has not begun"),
        ("2024-02-30,Syria,5", "day", "no such date"),
        ("2024-05,Syria,5", "day", "it is for a month"),
        ("2024-05-14,Syria,5", "week", "by its Monday"),
        ("2024-05-14,Syria,5\nIvory Coast,5", "day", "Line 2"),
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
    assert [(series.measure, value) for (series, _), value in pasted.cells.items()] == [("rate", 70.5), ("rate", 8)]
    with pytest.raises(InputError, match="Line 1: write a percentage"):
        read_pasted("Syria\t3100", rates, rates.series[:2], TODAY - 1, TODAY)


def answered(text, *answers, series=3, **settings):
    """Gives the answers in turn, as the choices come up."""
    posts = source(labels={"post": ["North", "South"], "nationality": ["Syria", "Mali", "Other"]}, **settings)
    given, waiting = {}, list(answers)
    while True:
        pasted = read_pasted(text, posts, posts.series[:series], TODAY - 1, TODAY, given)
        if not waiting:
            return pasted
        assert not pasted.cells
        given[next(choice.key for choice in pasted.choices if choice.key not in given)] = waiting.pop(0)


def figures(pasted):
    return {(one.title, periods.label(one.frequency, day)[5:]): value for (one, day), value in pasted.cells.items()}


def test_a_count_that_looks_like_a_year_is_no_header():
    assert read("Syria\t2019\nIvory Coast\t2020") == {("SY", "2024-05-19"): 2019, ("CI", "2024-05-19"): 2020}


def test_what_is_respelt_or_left_out_is_named_and_a_total_is_checked():
    pasted = answered("Date\tSyria\tOthers\tTotal\tRemarks\n2024-05-18\t4\t1\t5\t\n2024-05-19\t40\t2\t6\tFog")
    assert (pasted.read_as, sorted(pasted.left_out)) == ({"Others": "Other"}, ["Remarks", "Total"])
    assert pasted.wrong_totals == [('Line 3, under "Total"', 6, 42)]
    assert figures(pasted)["North · Other", "05-19"] == 2


def test_an_analyst_chooses_the_post():
    (choice,) = answered("Syria,4\nMali,5", series=6).choices
    assert (choice.subject, list(choice.options)) == ("post", ["North", "South"])
    assert figures(answered("Syria,4", "South", series=6)) == {("South · Syria", "05-19"): 4}
    assert not answered("Syria,4", "Elsewhere", series=6).cells


@pytest.mark.parametrize("text", ["Syira\tChad\tBoats\tOther\n4\t2\t9\t1", "Syira\t4\nChad\t2\nBoats\t9\nOther\t1"])
def test_an_unknown_label_is_named_and_its_author_says_what_it_is(text):
    asked = [(choice.subject, choice.suggested) for choice in answered(text).choices]
    assert asked == [("Syira", "Syria"), ("Chad", ""), ("Boats", "")]
    pasted = answered(text, "Syria", "Other", LEAVE_OUT)
    assert figures(pasted) == {("North · Syria", "05-19"): 4, ("North · Other", "05-19"): 3}
    assert pasted.left_out == ["Boats"]


def test_of_two_columns_of_numbers_the_author_says_which_holds_the_counts():
    text = "Nationality;People;Boats\nSyria;40;2"
    assert figures(answered(text, UNLABELLED, LEAVE_OUT)) == {("North · Syria", "05-19"): 40}
    with pytest.raises(InputError, match="second figure"):
        answered(text, UNLABELLED, UNLABELLED)


def test_rates_are_never_added_up():
    with pytest.raises(InputError, match="second figure"):
        answered("Chad\t20%\nOther\t10%", "Other", measure="rate")


def test_an_ambiguous_date_is_asked_about_unless_the_days_run_on():
    assert answered("03/04/2024,Syria,5").choices[0].options == {"dmy": "2024-04-03", "mdy": "2024-03-04"}
    assert figures(answered("03/04/2024,Syria,5", "mdy")) == {("North · Syria", "03-04"): 5}
    assert ("North · Syria", "04-03") in figures(answered("02/04/2024,Syria,4\n03/04/2024,Syria,5"))
