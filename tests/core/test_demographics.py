"""Sums over ages and sexes. All figures are invented."""

import pytest

from forenote.core.rollups import plan
from tests.core.test_rollups import key, sums, table
from tests.support.tables import figures, lines, read

EVERYONE = [
    ("Age", {"0-17": 302, "18+": 1000, "Unaccompanied minors": 101}),
    ("Group", {"Under 18": 302, "18 and over": 1000, "Unaccompanied minors": 101}),
    ("Age", {"0-13": 200, "14-17": 102, "Adults": 1000, "UASC": 101}),
    ("Age", {"0-13": 200, "14-17": 102, "Minors": 302, "18+": 1000}),
    ("Age", {"0-17": 302, "15+": 1050, "18+": 1000}),
    ("Age", {"Accompanied 0-17": 201, "Unaccompanied 0-17": 101, "18+": 1000}),
    ("Age", {"18+": 1201, "Unaccompanied minors": 101}),
    ("Age", {"0-11 months": 2, "1-4 years": 100, "5-17 years": 200, "18+": 1000}),
    ("Age", {"0 to under 6": 2, "6 to under 18": 300, "18+": 1000}),
    ("Group", {"Men": 600, "Women": 400, "Children": 302, "Unaccompanied children": 101}),
    ("Group", {"Men": 600, "Women": 400, "Boys": 202, "Girls": 100, "Children": 302}),
    ("Group", {"Male": 802, "Female": 500, "Adults": 1000}),
    ("Group", {"Men": 802, "Women": 500}),
    ("Group", {"Male 0-17": 202, "Female 0-17": 100, "Male 18+": 600, "Female 18+": 400, "UAM": 101}),
    ("Group", {"Single adults": 900, "Adults in families": 100, "Children in families": 201, "UAC": 101}),
    ("Centre", {"Women's centre": 302, "Women": 500, "Block 1": 400, "Block 1-2": 100}),
]


@pytest.mark.parametrize(("column", "rows"), EVERYONE)
def test_nobody_is_counted_twice_or_left_out(column, rows):
    assert sums(table(column, rows))["All"] == 1302
    own = lines(f"Month,{column},N", *(f"2024-01,{label},{count}" for label, count in rows.items()))
    assert figures(read(own, by="")) == {("2024-01",): 1302}


def cube(ages):
    return {
        f"{origin},{sex},{age}": count * size
        for origin, size in (("Syria", 1), ("Iraq", 100))
        for sex in ("M", "F")
        for age, count in ages.items()
    }


def test_minors_and_the_unaccompanied_are_summed_for_each_nationality():
    given = table(
        "nationality,sex,age", cube({"0-13": 3, "14-17": 2, "18+": 9, "Unknown": 1, "Unaccompanied minors": 1})
    )
    found = sums(given)
    assert [found[f"{origin},All,Minors"] for origin in ("All", "Syria", "Iraq")] == [1010, 10, 1000]
    assert [found[f"{origin},All,Unaccompanied minors"] for origin in ("All", "Syria", "Iraq")] == [202, 2, 200]
    assert found["All,All,All"] == 3030
    syrian = next(rollup for rollup in plan(given.series) if key(rollup.series) == "Syria,All,Minors")
    assert (syrian.series.title, syrian.series.origin, syrian.label) == ("Syria · Minors · total", "SY", None)


def test_the_publishers_own_band_of_minors_is_used():
    found = sums(table("nationality,sex,age", cube({"Y_LT14": 3, "Y14-17": 2, "Y_LT18": 5, "Y_GE18": 10})))
    assert (found["Syria,All,Y_LT18"], [name for name in found if "Minors" in name]) == (10, [])


@pytest.mark.parametrize(
    "ages", [("0-14", "15-24", "25+"), ("0-4", "5-11", "18+"), ("0-13", "14-17"), ("0-13", "14-17", "Families")]
)
def test_no_sum_of_minors_is_partial_or_a_copy(ages):
    assert not [name for name in sums(table("nationality,sex,age", cube(dict.fromkeys(ages, 1)))) if "Minors" in name]


def test_columns_of_men_women_and_children_are_one_count():
    reading = read(lines("Month,Men,Women,Boys,Girls", "2024-01,600,400,202,100", "2024-02,60,40,20,10"))
    assert sums(reading.observations) == {"All": 130, "Minors": 30}


def test_a_group_of_the_settings_keeps_its_name():
    given = table("age", {"0-13": 3, "14-17": 2, "18-20": 1, "21+": 10})
    group = {"name": "Minors", "label": "age", "members": ["0-13", "14-17", "18-20"]}
    assert sums(given, group=[group]) == {"All": 16, "Minors": 6}


def test_an_office_with_only_a_total_is_added_to_one_with_only_parts():
    rows = ("North,Total,100", "South,Male,30", "South,Female,10")
    assert figures(read(lines("Month,Office,Sex,N", *(f"2024-01,{row}" for row in rows)), by="")) == {("2024-01",): 140}
