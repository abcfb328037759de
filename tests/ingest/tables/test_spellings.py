import pytest

from forenote.ingest.spellings import adopt_spellings
from tests.support.tables import figures, lines, read

KNOWN = read(
    lines("Month,Nationality,Office,Applications", "2024-01,Turkey,North,1", "2024-01,Niger,North,2")
).observations.series
TURKEY = KNOWN[1]


def adopted(*rows):
    return adopt_spellings(read(lines(*rows)).observations, KNOWN)


@pytest.mark.parametrize(
    "rows",
    [
        ["Month,Nationality,Office,Applications", "2024-02,Türkiye,North,3"],
        ["Month,Nationality,Office,Applications", "2024-02,TUR,NORTH,3"],
        ["APPLICATIONS,office,nationality,month", "3,North,Turkey,2024-02"],
        ["Month,Nationality,Office,Applications,Decisions", "2024-02,Turkey,North,3,9"],
    ],
)
def test_a_respelt_series_continues(rows):
    table = adopted(*rows)
    assert table.series[0] == TURKEY
    assert figures(table)["Turkey", "North", "2024-02"] == 3


def test_other_countries_and_indicators_stay_apart():
    assert adopted("Month,Nationality,Office,Applications", "2024-02,Nigeria,North,3").series[0] not in KNOWN
    assert adopted("Month,Nationality,Office,Decisions", "2024-02,Turkey,North,3").series[0] not in KNOWN


def test_a_new_series_is_spelt_like_its_neighbours():
    (series,) = adopted("Month,NATIONALITY,Office,Applications", "2024-02,Türkiye,South,3").series
    assert series.labels == (("Nationality", "Turkey"), ("Office", "South"))


def test_two_series_of_one_release_are_never_joined():
    known = read(lines("Month,Turkey,Iraq", "2024-01,1,2")).observations.series
    release = read(lines("Month,TURKEY,Türkiye,Iraq", "2024-02,3,4,5")).observations
    assert sorted(adopt_spellings(release, known).value) == [3, 4, 5]
