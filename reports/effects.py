"""A measure's effect in words, as a chart and as tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Series
from forenote.forecasting.effects import Conclusion, EffectEstimate, PolicyEffect
from forenote.reports import words
from forenote.reports.chart import Chart, Fan, svg
from forenote.reports.language import _, ngettext
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels
from forenote.reports.words import amount, number, percent

COLUMNS = ("observed", "without", "low", "high")
CHART_MONTHS, CHART_PERIODS = 24, 12
"""The chart shows the longer of these two before the measure."""
LISTED_CONTROLS = 12
VAGUE = 5
"""An effect whose range ends at more than this many times its start has no useful size."""
BARS, FARTHEST = 33, 8.0
"""The chart of placebo runs has this many bars, and reaches this many usual errors to each side."""


def bounds(estimate: EffectEstimate) -> str:
    low, high = (amount(estimate.series, end) for end in (estimate.low, estimate.high))
    return _("%(low)s to %(high)s") % {"low": low, "high": high}


def figures(effect: PolicyEffect) -> str:
    estimate, frequency = effect.estimate, effect.estimate.series.frequency
    count, last = round(estimate.observed), (frequency, effect.last)
    if estimate.series.measure is Measure.RATE:  # That of a daily rate is the mean of its last week.
        last = effect.frequency, int(effect.periods[-1])
    if estimate.series.measure is not Measure.FLOW:
        counted = _("For %(last)s, the figure was %(count)s.")
    elif effect.first != effect.last:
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
        "last": words.period(*last),
        "count": amount(estimate.series, estimate.observed),
    }
    expected = _("Without the measure, about %(count)s would have been expected (90%% range %(range)s).") % {
        "count": amount(estimate.series, estimate.without),
        "range": bounds(estimate),
    }
    return f"{counted} {expected}"


def conclusion(estimate: EffectEstimate) -> str:
    if estimate.conclusion is Conclusion.CANNOT_TELL:
        unclear = _(
            "The data cannot tell whether the measure changed anything, because the count lies inside that range."
        )
        if estimate.series.measure is Measure.RATE:
            needed = _("Only a rate below %(low)s or above %(high)s would have stood out.")
        elif estimate.low > 0:
            needed = _("Only a count of fewer than %(low)s or more than %(high)s would have stood out.")
        else:
            needed = _("Only a count of more than %(high)s would have stood out.")
        ends = {"low": amount(estimate.series, estimate.low), "high": amount(estimate.series, estimate.high)}
        return " ".join([unclear, needed % ends])
    least, most = sorted(abs(estimate.observed - bound) for bound in (estimate.low, estimate.high))
    fewer, vague = estimate.conclusion is Conclusion.FEWER, most > VAGUE * least
    gap = abs(estimate.observed - estimate.without)
    if estimate.series.measure is Measure.RATE:
        text = (
            _("That is about %(points)s lower (%(range)s).")
            if fewer
            else _("That is about %(points)s higher (%(range)s).")
        )
        apart = _("%(low)s to %(high)s") % {"low": number(least, 1), "high": number(most, 1)}
        return text % {"points": words.points(gap), "range": apart}
    if fewer and vague:
        text = _("That is about %(count)s fewer (%(range)s). The direction is clear, but the size is very uncertain.")
    elif vague:
        text = _("That is about %(count)s more (%(range)s). The direction is clear, but the size is very uncertain.")
    elif fewer:
        text = _("That is about %(count)s fewer (%(range)s), which is more than such series usually stray.")
    else:
        text = _("That is about %(count)s more (%(range)s), which is more than such series usually stray.")
    return text % {"count": number(gap), "range": words.span(least, most)}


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
    if effect.estimate.series.measure is Measure.RATE:
        places = "; ".join(other.series.title for other in risen)
        return _("Elsewhere, the rate was higher than expected: %(places)s.") % {"places": places}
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
    return svg(chart.last(max(effect.frequency.periods_in(CHART_MONTHS), CHART_PERIODS) + len(estimate.after)))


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
        unit=effect.frequency,
        by_day=effect.estimate.series.frequency is Frequency.DAY,
        bars=(bars / max(bars.max(), 1)).tolist(),
        own=float(placebos[-1] / FARTHEST),
        listed=LISTED_CONTROLS,
        amount=amount,
        bounds=bounds,
    )


def tables(effect: PolicyEffect, read: Sequence[Series]) -> dict[str, list[Sequence[object]]]:
    """By their files' names, each with its header first. `read` are the series that decide the label columns."""
    labels, main = Labels(read, (*COLUMNS, "weight", "period")), effect.estimate

    def written(figure: float) -> float:
        return round(figure, 1) if main.series.measure is Measure.RATE else round(figure)

    def sums(found: Sequence[EffectEstimate]) -> list[Sequence[object]]:
        rows = (
            [*labels.of(estimate.series), *(written(getattr(estimate, name)) for name in COLUMNS)] for estimate in found
        )
        return [[*labels.header, *COLUMNS], *rows]

    starts = periods.labels(effect.frequency, effect.periods[len(main.before) :]).tolist()
    steps = zip(
        starts,
        (np.column_stack([main.after, main.path[:, [1, 0, 2]]]) * effect.lengths[:, None]).tolist(),
        strict=True,
    )
    return {
        "effect": sums([main]),
        "periods": [
            [*labels.header, "period", *COLUMNS],
            *([*labels.of(main.series), start, *map(written, own)] for start, own in steps),
        ],
        "controls": [
            [*labels.header, "weight"],
            *([*labels.of(control), round(weight, 3)] for control, weight in main.controls),
        ],
        "elsewhere": sums(effect.elsewhere),
    }
