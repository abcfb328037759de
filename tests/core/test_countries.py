import csv

import pytest

from forenote.core import countries


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("TR", ["TR", "TUR", "Turkey", "Türkiye", "TURKIYE", "Türkei", "Turquie", " turkey "]),
        ("SY", ["Syria", "Syrian Arab Rep.", "Syrien", "Συρία"]),
        ("GR", ["EL", "GR", "Greece"]),
        ("GB", ["UK", "GBR", "United Kingdom of Great Britain and Northern Ireland"]),
        ("XK", ["XK", "XKX", "Kosovo*", "Kosovo (under United Nations Security Council Resolution 1244/99)"]),
        ("CD", ["Dem. Rep. of the Congo", "Congo (Kinshasa)"]),
        ("CG", ["Congo", "Congo (Brazzaville)"]),
        ("CI", ["Côte d’Ivoire", "Cote d'Ivoire", "Ivory Coast"]),
        ("NA", ["NA", "NAM", "Namibia"]),
        ("NE", ["Niger"]),
        ("NG", ["Nigeria"]),
        (None, ["N/A", "na", "no", "and", "", "Total", "Stateless", "Syri", "UP", "IZ", "Serbia and Kosovo"]),
    ],
)
def test_resolve(code, spellings):
    assert {countries.resolve(text) for text in spellings} == {code}


def test_fips_is_a_system_of_its_own():
    fips = ["GM", "NI", "RI", "RB", "WE", "GZ", "KV", "WA", "OS", "DE"]
    assert [countries.from_fips(code) for code in fips] == ["DE", "NG", "RS", "RS", "PS", "PS", "XK", "NA", None, None]
    assert countries.resolve("GM") == "GM"


def test_fips_agrees_with_an_independent_table(shared):
    with (shared / "data/gdelt/lookups/fips_to_iso.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["iso2"] not in ("AN", "CS")]  # dissolved
    assert [countries.from_fips(row["fips"]) for row in rows] == [row["iso2"] for row in rows]


def test_name_and_position():
    assert [countries.name(code) for code in ("SY", "XK", "??")] == ["Syria", "Kosovo", "??"]
    assert countries.position("SY") == pytest.approx((35, 37), abs=2)
    assert countries.position("??") is None
