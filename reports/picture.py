"""Charts as one PNG, since mail programs and Word show no inline SVG."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes as Panel
from matplotlib.figure import Figure

from forenote.core.verdicts import Direction
from forenote.reports import captions
from forenote.reports.chart import NARROW, WIDE, Axes, Chart
from forenote.reports.language import _
from forenote.reports.titles import name_of, what_of
from forenote.reports.words import percent, plain

_INK, _SOFT, _LINE, _BAND, _FAN = "#1c2733", "#566573", "#dde3e9", "#8fa6ba", "#5d4091"
_SIDES = {Direction.UP: ("#b4470f", "^"), Direction.DOWN: ("#1f6a9c", "v")}
_LAYOUTS = {1: [[0, 0]], 2: [[0, 0], [1, 1]], 3: [[0, 0], [1, 2]], 4: [[0, 1], [2, 3]]}
_WIDTH, _HEIGHT, _KEY = 6.4, 1.9, 0.4


def png(charts: Sequence[Chart]) -> bytes:
    """Up to four, 640 points wide at twice the resolution."""
    layout = _LAYOUTS[len(charts)]
    figure = Figure((_WIDTH, _HEIGHT * len(layout) + _KEY), dpi=200, layout="constrained")
    grid, key = figure.add_gridspec(len(layout), 2), dict[str, Artist]()
    for at, chart in enumerate(charts):
        row = next(row for row, cells in enumerate(layout) if at in cells)
        wide = layout[row] == [at, at]
        panel = figure.add_subplot(grid[row, :] if wide else grid[row, layout[row].index(at)])
        _draw(panel, chart)
        _frame(panel, chart, wide)
        handles, labels = panel.get_legend_handles_labels()
        key |= {label: handle for label, handle in zip(labels, handles, strict=True) if label not in key}
    figure.legend(
        [*key.values()], [*key], loc="outside lower center", ncols=5, frameon=False, fontsize=7, labelcolor=_SOFT
    )
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # The text has the label too.
        figure.savefig(out, format="png", metadata={"Software": None})
    return out.getvalue()


def _draw(panel: Panel, chart: Chart) -> None:
    days, mean = chart.periods, chart.week_mean
    panel.fill_between(days, chart.low, chart.high, color=_BAND, alpha=0.3, linewidth=0, label=_("Expected range"))
    panel.plot(days, chart.expected, color=_SOFT, linewidth=0.7, linestyle="--", label=_("Usual level"))
    if mean is None:
        panel.plot(days, chart.value, color=_INK, linewidth=1.3, marker="o", markersize=1.6, label=_("Reported"))
    else:
        panel.plot(days, chart.value, color=_INK, linewidth=0.5, alpha=0.45, label=_("Each day"))
        panel.plot(days, mean, color=_INK, linewidth=1.3, label=_("Seven-day mean"))
    if fan := chart.fan:
        label = _("Forecast, %(share)s range") % {"share": percent(0.8)}
        panel.fill_between(fan.periods, fan.low, fan.high, color=_FAN, alpha=0.22, label=label)
        panel.plot(fan.periods, fan.centre, color=_FAN, linewidth=1.3, linestyle=":")
    for span in chart.spans:
        colour, marker = _SIDES[span.direction]
        panel.axvspan(span.first, span.last, color=colour, alpha=0.08, linewidth=0)
        if (at := np.isin(days, [alert.period for alert in span.alerts])).any():
            panel.plot(days[at], chart.value[at], marker, color=colour, markersize=5, label=_("Alert"), clip_on=False)
    if (doubted := chart.partial | chart.suspect).any():
        label = _("Partial or doubtful")
        panel.plot(
            days[doubted], chart.value[doubted], "o", color=_INK, mfc="white", markersize=4, clip_on=False, label=label
        )


def _frame(panel: Panel, chart: Chart, wide: bool) -> None:
    axes, series = Axes.of(chart, WIDE if wide else NARROW), chart.series
    margin = (axes.last - axes.first) / 80
    panel.set_xlim(axes.first - margin, axes.last + margin)
    panel.set_ylim(0, axes.top)
    if cut := axes.cut_off(chart.fan):
        panel.text(0.99, 0.97, f"↑ {cut}", transform=panel.transAxes, ha="right", va="top", fontsize=6.5, color=_FAN)
    dates = dict(axes.dates)
    panel.set_xticks([*dates], [*dates.values()])
    panel.set_yticks(axes.levels, [axes.label(level) for level in axes.levels])
    title = f"{name_of(series)}: {captions.by_frequency(what_of(series), series.frequency)}"
    room = 84 if wide else 42
    title = title if len(title) <= room else name_of(series)
    short = plain(title if len(title) <= room else f"{title[: room // 2 - 1]}…{title[-room // 2 :]}")
    panel.set_title(short, loc="left", fontsize=8, color=_INK, fontweight="bold", parse_math=False)
    panel.tick_params(labelsize=7, colors=_SOFT, length=0)
    panel.grid(axis="y", color=_LINE, linewidth=0.6)
    panel.set_axisbelow(True)
    panel.spines[:].set_visible(False)
