import math
import xml.etree.ElementTree as ET
from itertools import combinations

import pytest
from matplotlib.path import Path

from forenote.reports.world_map import NARROW, RADIUS, WIDE, Marker, world_map


def drawn(codes, size=WIDE, name="{}"):
    markers = [
        Marker(code, str(rank), name.format(code), code, rank % 4, link=f"/{code}") for rank, code in enumerate(codes)
    ]
    return ET.fromstring(world_map(markers, "Countries", size))


def circles(svg):
    return [tuple(float(circle.get(key)) for key in ("cx", "cy", "r")) for circle in svg.iter("circle")]


@pytest.mark.parametrize("codes", [["AF"], ["ML", "AF", "BO", "MN", "ZM"]])
def test_each_circle_lies_on_land_with_north_at_the_top(codes):
    svg = drawn(codes)
    rings = (ring.rstrip("Z").split() for ring in svg.find("path").get("d").split("M")[1:])
    land = [Path([tuple(map(int, corner.split(","))) for corner in ring]) for ring in rings]
    assert all(any(ring.contains_point((x, y)) for ring in land) for x, y, _ in circles(svg))
    at = dict(zip(codes, circles(svg), strict=True))
    assert sorted(at, key=lambda code: at[code][0]) == [code for code in ("BO", "ML", "ZM", "AF", "MN") if code in at]
    assert min(at, key=lambda code: at[code][1]) == ("MN" if "MN" in at else "AF")


@pytest.mark.parametrize("size", [WIDE, NARROW])
def test_neighbours_can_each_be_touched_and_the_keyboard_follows_the_ranks(size):
    codes = ["SY", "LB", "PS", "IL", "JO", "IQ", "CY", "EG", "VE", "MM"]
    svg = drawn(codes, size)
    assert [link.get("href") for link in svg.iter("a")] == [f"/{code}" for code in codes]
    found = circles(svg)
    assert all(math.dist(first[:2], other[:2]) >= first[2] + other[2] for first, other in combinations(found, 2))
    assert all(r >= RADIUS and r <= x <= size[0] - r and r <= y <= size[1] - r for x, y, r in found)


def test_a_name_stays_text_and_a_place_without_a_position_is_left_out():
    svg = drawn(["SY", "AQ"], name="<b>{}</b>")
    assert [text.text for text in svg.iter("text")] == ["0", "<b>SY</b>"]
    assert circles(drawn([])) == [] and drawn([]).find("path").get("d")
