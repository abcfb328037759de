"""A measure's effect in words, as a chart and as tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.forecasting.effects import Conclusion, EffectEstimate, PolicyEffect
from forenote.reports.chart import Chart, Fan, svg
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels
from forenote.reports.words import counted, number, percent, span

COLUMNS = ("observed", "without", "low", "high")
CHART_MONTHS = 24
LISTED_CONTROLS = 12
VAGUE = 5
"""An effect whose range ends at more than this many times its start has no useful size."""
BARS, FARTHEST = 33, 8.0
"""Of the chart of placebo runs, which reaches this many usual errors to each side."""


def stretch(effect: PolicyEffect) -> str:
    own = effect.estimate.series.frequency
    first, last = (periods.in_words(own, period) for period in (effect.first, effect.last))
    return f"From {first} to {last}" if first != last else f"{'On' if own is Frequency.DAY else 'In'} {first}"


def figures(effect: PolicyEffect) -> str:
    one = effect.estimate
    return (
        f"{stretch(effect)}, {number(one.observed)} were counted. Without the measure, about {number(one.without)} "
        f"would have been expected (90% range {span(one.low, one.high)})."
    )


def conclusion(one: EffectEstimate) -> str:
    if one.conclusion is Conclusion.CANNOT_TELL:
        seen = f"fewer than {number(one.low)} or more than" if one.low > 0 else "more than"
        return (
            "The data cannot tell whether the measure changed anything, because the count lies inside that range. "
            f"Only a count of {seen} {number(one.high)} would have stood out."
        )
    least, most = sorted(abs(one.observed - bound) for bound in (one.low, one.high))
    text = f"That is about {number(abs(one.observed - one.without))} {one.conclusion} ({span(least, most)})"
    if most > VAGUE * least:
        return f"{text}. The direction is clear, but the size is very uncertain."
    return f"{text}, which is more than such series usually stray."


def offset(effect: PolicyEffect) -> str:
    risen = [one for one in effect.elsewhere if one.conclusion is Conclusion.MORE]
    if not effect.elsewhere:
        return "No other series with the same nationalities was at hand, so a diversion elsewhere would not show."
    if not risen:
        return (
            f"No clear rise was found in {counted(len(effect.elsewhere), 'other place')} that people may have gone to."
        )
    more = sum(one.observed - one.without for one in risen)
    places = "; ".join(one.series.title for one in risen)
    text = f"Elsewhere, about {number(more)} more than expected were counted: {places}."
    if effect.estimate.conclusion is not Conclusion.FEWER:
        return text
    share = more / (effect.estimate.without - effect.estimate.observed)
    return f"{text} That would offset {'all' if share >= 1 else percent(share)} of the fall."


def basis(effect: PolicyEffect) -> str:
    one, runs = effect.estimate, len(effect.estimate.placebos) - 1
    controls = (
        f"The series' own forecast was corrected by {counted(len(one.controls), 'control')}."
        if one.controls
        else "No other series could serve as a control, so this rests on the series' own forecast."
    )
    if not runs:
        return f"{controls} The history is too short for placebo runs, so the range is a wide default."
    return f"{controls} Of {counted(runs, 'placebo run')}, {number(one.as_large)} missed by as much."


def describe(effect: PolicyEffect) -> list[str]:
    return [figures(effect), conclusion(effect.estimate), offset(effect), basis(effect)]


def _chart(effect: PolicyEffect, one: EffectEstimate) -> Markup:
    counts, start = np.append(one.before, one.after), len(one.before) - 1
    fan = Fan(effect.periods[start:], *np.vstack([[one.before[-1]] * 3, one.path]).T)
    blank, none = counts * np.nan, np.zeros(len(counts), bool)
    chart = Chart(
        replace(one.series, frequency=effect.frequency),
        effect.periods,
        counts,
        blank,
        blank,
        blank,
        none,
        none,
        (),
        fan,
    )
    return svg(chart.last(round(CHART_MONTHS * effect.frequency.per_year / 12) + len(one.after)))


def html(effect: PolicyEffect, title: str, credits: Sequence[str]) -> str:
    placebos = effect.estimate.placebos.clip(-FARTHEST, FARTHEST)
    bars = np.histogram(placebos[:-1], BARS, (-FARTHEST, FARTHEST))[0]
    return render(
        "effect.html",
        effect=effect,
        title=title,
        credits=credits,
        sentences=describe(effect),
        chart=_chart(effect, effect.estimate),
        unit=effect.frequency.value,
        by_day=effect.estimate.series.frequency is Frequency.DAY,
        bars=(bars / max(bars.max(), 1)).tolist(),
        own=float(placebos[-1] / FARTHEST),
        listed=LISTED_CONTROLS,
        span=span,
    )


def tables(effect: PolicyEffect, read: Sequence[Series]) -> dict[str, list[Sequence[object]]]:
    """By their files' names, each with its header first. `read` are the series that decide the label columns."""
    labels, main = Labels(read, (*COLUMNS, "weight", "period")), effect.estimate

    def sums(found: Sequence[EffectEstimate]) -> list[Sequence[object]]:
        rows = ([*labels.of(one.series), *(round(getattr(one, name)) for name in COLUMNS)] for one in found)
        return [[*labels.header, *COLUMNS], *rows]

    starts = periods.labels(effect.frequency, effect.periods[len(main.before) :]).tolist()
    steps = zip(
        starts,
        (np.column_stack([main.after, main.path[:, [1, 0, 2]]]) * effect.lengths[:, None]).round().astype(int).tolist(),
        strict=True,
    )
    return {
        "effect": sums([main]),
        "periods": [
            [*labels.header, "period", *COLUMNS],
            *([*labels.of(main.series), start, *own] for start, own in steps),
        ],
        "controls": [
            [*labels.header, "weight"],
            *([*labels.of(one), round(weight, 3)] for one, weight in main.controls),
        ],
        "elsewhere": sums(effect.elsewhere),
    }
