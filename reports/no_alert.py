"""Why a period raised no alert, in plain words."""

import math
from collections.abc import Mapping
from functools import partial

from forenote.core.records import Measure
from forenote.core.verdicts import Direction, Event
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.thresholds import THRESHOLDS
from forenote.reports import reasons, words
from forenote.reports.heatmap import AS_EXPECTED, judged_cells
from forenote.reports.language import N_, _, ngettext
from forenote.reports.words import number

_UP, _DOWN = Direction.UP, Direction.DOWN
_NOT_WATCHED = {_UP: N_("The settings ask for no rises."), _DOWN: N_("The settings ask for no falls.")}
_TOLD_ALREADY = {
    _UP: N_("This rise had been told already, at %(figure)s %(when)s, and had not gone far enough beyond that."),
    _DOWN: N_("This fall had been told already, at %(figure)s %(when)s, and had not gone far enough beyond that."),
}
_MOVE_BACK = {
    (_UP, _UP): N_("That was a move back from an earlier rise, and no new rise."),
    (_UP, _DOWN): N_("That was a move back from an earlier rise, and no new fall."),
    (_DOWN, _UP): N_("That was a move back from an earlier fall, and no new rise."),
    (_DOWN, _DOWN): N_("That was a move back from an earlier fall, and no new fall."),
}
_NOT_ALONE = {
    _UP: N_("This one figure could not have moved the rate far enough to be told as a rise."),
    _DOWN: N_("This one figure could not have moved the rate far enough to be told as a fall."),
}
_NO_FIGURE = {
    _UP: N_("No figure would have been told as a rise."),
    _DOWN: N_("No figure would have been told as a fall."),
}
_FROM_ZERO = {
    _UP: N_("Any figure %(when)s would have been told as a rise."),
    _DOWN: N_("Zero %(when)s would have been told as a fall."),
}
_FROM_FIGURE = {
    _UP: N_("%(figure)s or more %(when)s would have been told as a rise."),
    _DOWN: N_("%(figure)s or fewer %(when)s would have been told as a fall."),
}
_ABOVE = N_("On its own, %(figure)s %(when)s was above its range of %(low)s to %(high)s.")
_BELOW = N_("On its own, %(figure)s %(when)s was below its range of %(low)s to %(high)s.")
_WITHIN = N_("On its own, %(figure)s %(when)s was within its range of %(low)s to %(high)s.")
_NEAR = N_("On its own, %(figure)s %(when)s was within a few people of its usual level.")

Needed = Mapping[Direction, float | None]
"""For each direction that is watched, the nearest figure that would have raised an alert."""


def why_no_alert(assessed: AssessedSeries, period: int, last: Event | None, needed: Needed) -> str:
    """`last` is the series' standing trend event before the period."""
    grid, baseline, column = assessed.assessment.grid, assessed.assessment.baseline, assessed.column(period)
    at = assessed.row, column
    if not 0 <= column < assessed.length or math.isnan(value := grid.values[at]):
        return _("There is no figure for it, or the publisher withheld it, and an unknown figure is never judged.")
    if grid.excluded[at]:
        return _("An analyst left its figure out.")
    if not needed:
        return _('The settings ask for neither rises nor falls here (direction = "none").')
    if any(least is not None and way.sign * (value - least) >= 0 for way, least in needed.items()):
        return _("These figures would raise one today. It was decided on other figures or rules.")
    windows = [baseline.windows[width] for width in reversed(baseline.widths)]
    window = next((each for each in windows if not math.isnan(each.expected[at])), None)
    if window is None:
        return _not_judged(assessed, column)
    observed, expected, low, high = assessed.sums(window, column)
    way, young = _UP if observed >= expected else _DOWN, int(baseline.young[at])
    show = partial(words.amount, assessed.series)
    facts = _("The figure was %(figure)s %(when)s, against a usual level of about %(level)s.") % {
        "figure": show(observed),
        "when": reasons.window_in_words(assessed.series.frequency, period, window.width),
        "level": show(expected),
    }
    decision = assessed.assessment.decisions.get(way)
    if decision is None:
        why = _(_NOT_WATCHED[way])
    elif last and last.is_alert and last.direction is way:
        why = _(_TOLD_ALREADY[way]) % {"figure": show(last.observed), "when": reasons.span(last)}
    elif last and decision.width[at]:
        why = _(_MOVE_BACK[last.direction, way])
    elif window.base is not None and window.base[at] < THRESHOLDS.least_base:
        why = _("A rate on fewer than %(count)s cases is not judged.") % {"count": number(THRESHOLDS.least_base)}
    elif window.base is not None and baseline.partial[at]:
        why = _("The period is partial, and its rate may yet move either way.")
    elif way is _DOWN and young and baseline.measure is Measure.FLOW:
        why = _("A young series is not judged for falls.")
    elif young and not low <= observed <= high:
        why = _("The series is young, so a change must be larger than usual to be told.")
    elif way is _DOWN and not baseline.whole[at]:
        why = _("The figures were partial, and a partial figure never shows a fall.")
    elif low <= observed <= high:
        why = _("That is within the expected range of %(low)s to %(high)s.") % {"low": show(low), "high": show(high)}
    elif abs(observed - expected) < (least := assessed.least_in(window.width)):
        why = ngettext(
            "The gap is under the minimum excess, which comes to %(count)s person here.",
            "The gap is under the minimum excess, which comes to %(count)s people here.",
            round(least),
        ) % {"count": number(least)}
    else:
        why = _("That is outside the expected range, as two figures in ten are, but not far enough for a trigger.")
    return " ".join(filter(None, [_on_its_own(assessed, period, window.width), facts, why]))


def _on_its_own(assessed: AssessedSeries, period: int, width: int) -> str:
    """How the period's week stands on a heat map, where the longer window that follows may stand otherwise."""
    series, assessment, column = assessed.series, assessed.assessment, assessed.column(period)
    unit, point = series.frequency.calendar.unit, assessment.baseline.point
    if width <= unit or series.measure is not Measure.FLOW:
        return ""
    days = assessed.row, slice(max(column + 1 - unit, 0), column + 1)
    matrices = (assessment.grid.values, point.expected, point.low, point.high)
    value, expected, low, high = (matrix[days] for matrix in matrices)
    cell = judged_cells(series.frequency, value, expected, low, high, assessment.grid.partial[days])
    if (shade := int(cell.shade[0])) < 0:
        return ""
    judged = cell.expected[0] + cell.excess[0]
    standing = _NEAR if not round(cell.low[0]) <= round(judged) <= round(cell.high[0]) else _WITHIN
    said = _(_ABOVE if shade > AS_EXPECTED else _BELOW if shade < AS_EXPECTED else standing) % {
        "figure": number(judged),
        "when": reasons.window_in_words(series.frequency, period, unit),
        "low": number(cell.low[0]),
        "high": number(cell.high[0]),
    }
    if shade == AS_EXPECTED:
        return said
    return " ".join([said, _("One week alone must lie far outside its range to raise an alert.")])


def _not_judged(assessed: AssessedSeries, column: int) -> str:
    frequency = assessed.series.frequency
    if column - assessed.column(assessed.first_period) >= frequency.calendar.young:
        return _("It cannot be judged: there are too many gaps just before it.")
    first = words.length(frequency, frequency.calendar.young)
    return _("It cannot be judged yet. A series needs %(length)s of earlier figures.") % {"length": first}


def would_need(assessed: AssessedSeries, period: int, needed: Needed) -> str:
    """Nothing for a figure that could not be judged, where "no figure" would read as "all is calm"."""
    series, column, baseline = assessed.series, assessed.column(period), assessed.assessment.baseline
    if 0 <= column < assessed.length and math.isnan(baseline.point.expected[assessed.row, column]):
        return ""
    sentences, when = [], reasons.window_in_words(series.frequency, period, 1)
    for way, least in needed.items():
        never = _NOT_ALONE if series.measure is Measure.RATE else _NO_FIGURE
        texts = never if least is None else _FROM_FIGURE if least else _FROM_ZERO
        sentences.append(_(texts[way]) % {"figure": words.amount(series, least), "when": when})
    return " ".join(sentences)
