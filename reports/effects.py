"""A measure's effect in words, as a chart and as tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.forecasting.effects import Conclusion, EffectEstimate, PolicyEffect
from forenote.reports import words
from forenote.reports.chart import Chart, Fan, svg
from forenote.reports.language import _, ngettext
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels
from forenote.reports.words import number, percent, span

COLUMNS = ("observed", "without", "low", "high")
CHART_MONTHS = 24
LISTED_CONTROLS = 12
VAGUE = 5
"""An effect whose range ends at more than this many times its start has no useful size."""
BARS, FARTHEST = 33, 8.0
"""The chart of placebo runs has this many bars, and reaches this many usual errors to each side."""


def figures(effect: PolicyEffect) -> str:
    estimate, frequency = effect.estimate, effect.estimate.series.frequency
    count = round(estimate.observed)
    if effect.first != effect.last:
        counted = ngettext(
            "From %(first)s to %(last)s, %(count)s was counted.",
            "From %(first)s to %(last)s, %(count)s were counted.",
            count,
        )
    elif frequency is Frequency.DAY:
        counted = ngettext("On %(first)s, %(count)s was counted.", "On %(first)s, %(count)s were counted.", count)
    else:
        counted = ngettext("In %(first)s, %(count)s was counted.", "In %(first)s, %(count)s were counted.", count)
    counted %= {
        "first": words.period(frequency, effect.first),
        "last": words.period(frequency, effect.last),
        "count": number(count),
    }
    expected = _("Without the measure, about %(count)s would have been expected (90%% range %(range)s).") % {
        "count": number(estimate.without),
        "range": span(estimate.low, estimate.high),
    }
    return f"{counted} {expected}"


def conclusion(estimate: EffectEstimate) -> str:
    if estimate.conclusion is Conclusion.CANNOT_TELL:
        unclear = _(
            "The data cannot tell whether the measure changed anything, because the count lies inside that range."
        )
        if estimate.low > 0:
            needed = _("Only a count of fewer than %(low)s or more than %(high)s would have stood out.")
        else:
            needed = _("Only a count of more than %(high)s would have stood out.")
        return " ".join([unclear, needed % {"low": number(estimate.low), "high": number(estimate.high)}])
    least, most = sorted(abs(estimate.observed - bound) for bound in (estimate.low, estimate.high))
    fewer, vague = estimate.conclusion is Conclusion.FEWER, most > VAGUE * least
    if fewer and vague:
        text = _("That is about %(count)s fewer (%(range)s). The direction is clear, but the size is very uncertain.")
    elif vague:
        text = _("That is about %(count)s more (%(range)s). The direction is clear, but the size is very uncertain.")
    elif fewer:
        text = _("That is about %(count)s fewer (%(range)s), which is more than such series usually stray.")
    else:
        text = _("That is about %(count)s more (%(range)s), which is more than such series usually stray.")
    return text % {"count": number(abs(estimate.observed - estimate.without)), "range": span(least, most)}


def offset(effect: PolicyEffect) -> str:
    risen = [other for other in effect.elsewhere if other.conclusion is Conclusion.MORE]
    if not effect.elsewhere:
        return _("No other series with the same nationalities was at hand, so a diversion elsewhere would not show.")
    if not risen:
        return ngettext(
            "No clear rise was found in %(count)s other place that people may have gone to.",
            "No clear rise was found in %(count)s other places that people may have gone to.",
            len(effect.elsewhere),
        ) % {"count": number(len(effect.elsewhere))}
    more = sum(other.observed - other.without for other in risen)
    text = _("Elsewhere, about %(count)s more than expected were counted: %(places)s.") % {
        "count": number(more),
        "places": "; ".join(other.series.title for other in risen),
    }
    if effect.estimate.conclusion is not Conclusion.FEWER:
        return text
    share = more / (effect.estimate.without - effect.estimate.observed)
    offsets = _("That would offset all of the fall.") if share >= 1 else _("That would offset %(share)s of the fall.")
    return " ".join([text, offsets % {"share": percent(share)}])


def basis(effect: PolicyEffect) -> str:
    controls, runs = len(effect.estimate.controls), len(effect.estimate.placebos) - 1
    if controls:
        corrected = ngettext(
            "The series' own forecast was corrected by %(count)s control.",
            "The series' own forecast was corrected by %(count)s controls.",
            controls,
        ) % {"count": number(controls)}
    else:
        corrected = _("No other series could serve as a control, so this rests on the series' own forecast.")
    if runs:
        placebos = ngettext(
            "Of %(count)s placebo run, %(missed)s missed by as much.",
            "Of %(count)s placebo runs, %(missed)s missed by as much.",
            runs,
        ) % {"count": number(runs), "missed": number(effect.estimate.as_large)}
    else:
        placebos = _("The history is too short for placebo runs, so the range is a wide default.")
    return f"{corrected} {placebos}"


def describe(effect: PolicyEffect) -> list[str]:
    return [figures(effect), conclusion(effect.estimate), offset(effect), basis(effect)]


def _chart(effect: PolicyEffect, estimate: EffectEstimate) -> Markup:
    counts, start = np.append(estimate.before, estimate.after), len(estimate.before) - 1
    fan = Fan(effect.periods[start:], *np.vstack([[estimate.before[-1]] * 3, estimate.path]).T)
    blank, none = counts * np.nan, np.zeros(len(counts), bool)
    chart = Chart(
        replace(estimate.series, frequency=effect.frequency),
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
    return svg(chart.last(round(CHART_MONTHS * effect.frequency.per_year / 12) + len(estimate.after)))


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
        rows = (
            [*labels.of(estimate.series), *(round(getattr(estimate, name)) for name in COLUMNS)] for estimate in found
        )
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
            *([*labels.of(control), round(weight, 3)] for control, weight in main.controls),
        ],
        "elsewhere": sums(effect.elsewhere),
    }
