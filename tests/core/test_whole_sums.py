"""A sum is whole or partial alike, whoever adds it up. All figures are invented."""

import pytest

from forenote.core import rollups
from tests.support.tables import figures, lines, read

MONTHS = [f"2024-{month:02}" for month in range(1, 9)]
OFFICES = ("North", "South", "Islands")


def rows(usual, last, offices=OFFICES):
    months = zip(MONTHS, [usual] * (len(MONTHS) - 1) + [last], strict=True)
    return [(month, *pair) for month, counts in months for pair in zip(offices, counts, strict=True)]


def by_office(usual, last, offices=OFFICES, **options):
    return read(
        lines("month,office,count", *(",".join(map(str, row)) for row in rows(usual, last, offices))), **options
    )


def through_by(usual, last):
    return figures(by_office(usual, last, by=()))[MONTHS[-1],]


def through_repeats(usual, last):
    table = lines("month,count", *(f"{month},{count}" for month, _, count in rows(usual, last)))
    return figures(read(table, repeats="sum"))[MONTHS[-1],]


def through_a_publishers_total(usual, last):
    totalled = ((*counts, sum(filter(None, counts))) for counts in (usual, last))
    return figures(by_office(*totalled, (*OFFICES, "Total")))["Total", MONTHS[-1]]


def through_a_rollup(usual, last):
    return figures(rollups.derive(by_office(usual, last).observations))["All", MONTHS[-1]]


@pytest.mark.parametrize("summed", [through_by, through_repeats, through_a_publishers_total, through_a_rollup])
@pytest.mark.parametrize(
    ("usual", "last", "wanted"),
    [
        ((600, 365, 35), (600, 365, ""), 965),
        ((600, 365, 35), (550, 340, ""), 890),
        ((600, 350, 50), (600, 350, ""), 950),
        ((600, 349, 51), (600, 349, ""), ("partial", 949)),
        ((600, 365, 35), (2000, "", 35), ("partial", 2035)),
    ],
)
def test_a_late_part_counts_the_same_in_every_kind_of_sum(summed, usual, last, wanted):
    assert summed(usual, last) == wanted


def test_repeated_rows_that_have_changed_places_do_not_hide_a_large_gap():
    assert through_repeats((600, 365, 35), (365, 35, "")) == ("partial", 400)


@pytest.mark.parametrize(("office", "wanted"), [("Islands", 1000), ("South", ("partial", 1000))])
def test_a_partial_part_counts_the_same_in_every_kind_of_sum(office, wanted):
    usual = (600, 365, 35)
    noted = [(*row, "partial" if row[:2] == (MONTHS[-1], office) else "") for row in rows(usual, usual)]
    table = lines("month,office,count,status", *(",".join(map(str, row)) for row in noted))
    repeated = lines("month,count,status", *(f"{month},{count},{note}" for month, _, count, note in noted))
    assert figures(read(table, by=()))[MONTHS[-1],] == wanted
    assert figures(read(repeated, repeats="sum"))[MONTHS[-1],] == wanted
    assert figures(rollups.derive(read(table).observations))["All", MONTHS[-1]] == wanted
