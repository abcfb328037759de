"""Publishers' real releases, played in order, are held only where they would have doubled a series."""

import pytest

from benchmarks.vintages import SOURCES, play


def held(vintages, absent=None):
    return {day: list(map(str, one.renames)) for day, one in play(vintages, absent) if one.findings}


@pytest.mark.parametrize("source", ["Ukraine", "UK workbook", "UK daily page", "Eurostat"])
def test_ordinary_vintages_pass(shared, source):
    assert held(SOURCES[source](shared / "data")) == {}


def test_a_code_that_frontex_gained_is_a_rename(shared):
    assert held(SOURCES["Frontex"](shared / "data"), "zero") == {"2025-06-19": ['nat "" is now "XKX"']}


def test_of_unhcrs_vintages_only_the_one_with_other_columns_is_held(shared):
    """These are the hard ones, with new columns, new punctuation, and Serbia restated. The benchmark plays all 33."""
    days = ("2015-10-18", "2015-10-21", "2015-10-22", "2016-07-22", "2016-11-21", "2016-12-16", "2017-08-09")
    assert list(held(one for one in SOURCES["UNHCR"](shared / "data") if one[0] in days)) == ["2015-10-21"]
