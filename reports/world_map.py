"""Circles on the outlines of the land, as inline SVG. It draws no border, and so takes no side on any."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np
from markupsafe import Markup

from forenote.core import countries
from forenote.core.records import Floats
from forenote.reports.pages import render

WIDE, NARROW = (960, 430), (360, 270)
"""A map's width and height. Text in a scaled-down drawing cannot be read, so a phone gets one of its own."""
RADIUS = 12
"""The smallest circle is as wide as a finger needs."""

_MARGIN = 40
_CLOSEST = 1.3
"""The least width that a map shows, in Earth radii, so that a single country still has coasts round it."""
_WHOLE_WORLD = ((-125.0, 62.0), (-125.0, -40.0), (155.0, -40.0), (155.0, 62.0))
_LETTER, _LINE = 6.6, 14
"""About how wide and high a name's letters are."""


@dataclass(frozen=True)
class Marker:
    country: str
    """Its ISO code."""
    sign: str
    """A few characters inside the circle, such as its rank."""
    name: str
    description: str
    """For screen readers, and for the pointer."""
    weight: int = 0
    """From 0 to 3. A heavier circle is larger."""
    is_filled: bool = True
    link: str = ""


@dataclass(frozen=True)
class _Circle:
    marker: Marker
    x: float
    y: float
    radius: int
    home: tuple[float, float] | None
    """The country's own position, if the circle has been pushed off it."""
    name_at: tuple[float, float, str] | None
    """The name's position and SVG anchor. None if there is no room for it."""


def world_map(markers: Sequence[Marker], description: str, size: tuple[int, int] = WIDE) -> Markup:
    """The part of the world that holds the markers. The first of them come first for the keyboard and for names.

    A country without a position is left out. The page must include `templates/style.css`.
    """
    rings, circles = laid_out(markers, size)
    land = "".join(map(_path, rings))
    return Markup(render("map.svg", size=size, land=land, circles=circles, description=description))


def laid_out(markers: Sequence[Marker], size: tuple[int, int]) -> tuple[list[Floats], list[_Circle]]:
    """The coasts and the circles of a map of that size, for any way of drawing it."""
    located = [(marker, position[::-1]) for marker in markers if (position := countries.position(marker.country))]
    points = _project(np.array([position for _, position in located] or _WHOLE_WORLD))
    frame, extent = np.array(size, float), np.maximum(np.ptp(points, axis=0), (_CLOSEST, 1e-9))
    scale, centre = ((frame - 2 * _MARGIN) / extent).min(), (points.min(axis=0) + points.max(axis=0)) / 2

    def placed(projected: Floats) -> Floats:
        return np.asarray((projected - centre) * scale + frame / 2)

    rings = (
        ring for ring in map(placed, _coasts()) if (ring.max(axis=0) > 0).all() and (ring.min(axis=0) < frame).all()
    )
    circles = _circles([marker for marker, _ in located], placed(points)[: len(located)], frame)
    return [ring.clip(-2, frame + 2) for ring in rings], circles


def _project(degrees: Floats) -> Floats:
    """Longitudes and latitudes in the Equal Earth projection, with y downwards."""
    a1, a2, a3, a4 = 1.340264, -0.081106, 0.000893, 0.003796
    longitude, latitude = np.radians(degrees).T
    angle = np.arcsin(math.sqrt(3) / 2 * np.sin(latitude))
    slope = a1 + 3 * a2 * angle**2 + 7 * a3 * angle**6 + 9 * a4 * angle**8
    x = 2 * longitude * np.cos(angle) / (math.sqrt(3) * slope)
    return np.column_stack([x, -(a1 * angle + a2 * angle**3 + a3 * angle**7 + a4 * angle**9)])


@cache
def _coasts() -> list[Floats]:
    lines = resources.files("forenote.reports").joinpath("land.tsv").read_text("utf-8").splitlines()
    rings = ([pair.split(",") for pair in line.split("\t")] for line in lines if not line.startswith("#"))
    return [_project(np.array(ring, float)) for ring in rings]


def _path(ring: Floats) -> str:
    corners = ring.round().astype(int)
    distinct = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
    return f"M{' '.join(f'{x},{y}' for x, y in distinct.tolist())}Z" if len(distinct) > 2 else ""


def _circles(markers: Sequence[Marker], homes: Floats, frame: Floats) -> list[_Circle]:
    growth = frame[0] // 320
    radii = np.array([RADIUS + growth * min(marker.weight, 3) for marker in markers])
    placed = np.column_stack([_moved_apart(homes, radii, frame), radii]).round(1).tolist()
    taken = [(x - radius, y - radius, x + radius, y + radius) for x, y, radius in placed]
    circles = []
    for marker, (x, y, radius), home in zip(markers, placed, map(tuple, homes.round(1).tolist()), strict=True):
        is_moved = math.dist(home, (x, y)) > radius
        # In a crowd, a name could be taken for a neighbour's.
        is_crowded = sum(math.dist((x, y), other[:2]) < 4 * radius for other in placed) > 3
        name_at = None if is_crowded else _room_for(marker.name, x, y, radius + 3, taken, frame)
        circles.append(_Circle(marker, x, y, int(radius), home if is_moved else None, name_at))
    return circles


def _room_for(
    name: str, x: float, y: float, gap: float, taken: list[tuple[float, float, float, float]], frame: Floats
) -> tuple[float, float, str] | None:
    """To the right, to the left, below or above. The place is added to `taken`."""
    width = _LETTER * len(name)
    for across, down, anchor, share in (
        (gap, 0, "start", 0),
        (-gap, 0, "end", 1),
        (0, gap + _LINE / 2, "middle", 0.5),
        (0, -gap - _LINE / 2, "middle", 0.5),
    ):
        left, top = x + across - share * width, y + down - _LINE / 2
        right, bottom = left + width, top + _LINE
        is_inside = min(left, top) >= 0 and right <= frame[0] and bottom <= frame[1]
        if is_inside and not any(
            left < box[2] and box[0] < right and top < box[3] and box[1] < bottom for box in taken
        ):
            taken.append((left, top, right, bottom))
            return round(x + across, 1), round(bottom - 3, 1), anchor
    return None


def _moved_apart(centres: Floats, radii: Floats, frame: Floats) -> Floats:
    """Neighbours push each other aside, so that each can be seen and touched."""
    # Two countries may share a position, and would then have no direction to part in.
    centres = centres + np.arange(len(centres))[:, None] * 1e-3
    needed = radii[:, None] + radii + 1
    np.fill_diagonal(needed, 0)
    for _ in range(200):
        offsets = centres[:, None] - centres
        distance = np.hypot(offsets[..., 0], offsets[..., 1])
        overlap = np.maximum(needed - distance, 0)
        if overlap.max(initial=0) < 0.5:
            break
        push = (offsets * (overlap / (2 * np.maximum(distance, 1e-9)))[..., None]).sum(axis=1)
        centres = np.clip(centres + push, radii[:, None], frame - radii[:, None])
    return centres
