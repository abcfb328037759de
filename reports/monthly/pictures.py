"""The monthly report's chart and map, as PNG. They hold no label of the user's, whose script a font might lack."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Circle

from forenote.core.periods import Frequency
from forenote.reports import words, world_map
from forenote.reports.chart import ticks
from forenote.reports.world_map import Marker

_INK, _SOFT, _LINE, _BAR, _BLUE = "#1c2733", "#566573", "#dde3e9", "#8fa6ba", "#1f4e79"
_WIDTH = 6.8


def bars(months: Sequence[int], values: Sequence[float], partial: Sequence[bool]) -> bytes:
    """The last month, and the same month of earlier years, are dark. A partial month is hatched."""
    figure = Figure((_WIDTH, 2.4), dpi=200, layout="constrained")
    panel, last = figure.add_subplot(), len(months) - 1
    for at, value in enumerate(values):
        colour = _BAR if (last - at) % 12 else _BLUE
        if partial[at]:
            panel.bar(at, value, facecolor="white", edgecolor=colour, hatch="////", linewidth=0.6)
        else:
            panel.bar(at, value, color=colour)
    levels, named = ticks(max(1, *values)), range(last % 3, last + 1, 3)
    panel.set_yticks(levels, [words.number(level) for level in levels])
    panel.set_xticks(named, [words.short_period(Frequency.MONTH, months[at]) for at in named])
    panel.set_xlim(-0.7, last + 0.7)
    panel.tick_params(labelsize=7, colors=_SOFT, length=0)
    panel.grid(axis="y", color=_LINE, linewidth=0.6)
    panel.set_axisbelow(True)
    panel.spines[:].set_visible(False)
    return _png(figure)


def origins(markers: Sequence[Marker]) -> bytes:
    width, height = world_map.WIDE
    figure = Figure((_WIDTH, _WIDTH * height / width), dpi=200)
    panel = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    panel.set_axis_off()
    land, circles = world_map.laid_out(markers, world_map.WIDE)
    for ring in land:
        panel.fill(*ring.T, color=_LINE, linewidth=0)
    for circle in circles:
        if circle.home:
            panel.plot(*zip(circle.home, (circle.x, circle.y), strict=True), color=_SOFT, linewidth=0.5, zorder=1)
        panel.add_patch(Circle((circle.x, circle.y), circle.radius, color=_BLUE, zorder=2))
        panel.text(circle.x, circle.y, circle.marker.sign, color="white", size=7, ha="center", va="center_baseline")
        if circle.name_at:
            x, y, anchor = circle.name_at
            side = {"start": "left", "end": "right", "middle": "center"}[anchor]
            panel.text(x, y, circle.marker.name, color=_INK, size=6.5, ha=side)
    return _png(figure)


def _png(figure: Figure) -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format="png", metadata={"Software": None})
    return out.getvalue()
