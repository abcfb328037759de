"""Why a period raised no alert, in plain words."""

import math
from collections.abc import Mapping

from forenote.core.periods import Frequency
from forenote.core.verdicts import Direction, Event
from forenote.detectors.assessment import AssessedSeries
from forenote.reports import reasons, words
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
        return _("There were too few earlier figures for a usual level, or too many gaps just before.")
    observed, expected, low, high = assessed.sums(window, column)
    way = _UP if observed >= expected else _DOWN
    facts = _("The figure was %(figure)s %(when)s, against a usual level of about %(level)s.") % {
        "figure": number(observed),
        "when": reasons.window_in_words(assessed.series.frequency, period, window.width),
        "level": number(expected),
    }
    decision = assessed.assessment.decisions.get(way)
    if decision is None:
        why = _(_NOT_WATCHED[way])
    elif last and last.is_alert and last.direction is way:
        why = _(_TOLD_ALREADY[way]) % {"figure": number(last.observed), "when": reasons.span(last)}
    elif last and decision.width[at]:
        why = _(_MOVE_BACK[last.direction, way])
    elif way is _DOWN and not baseline.whole[at]:
        why = _("The figures were partial, and a partial figure never shows a fall.")
    elif low <= observed <= high:
        why = _("That is within the expected range of %(range)s.") % {"range": words.span(low, high)}
    elif abs(observed - expected) < assessed.least_in(window.width):
        why = ngettext(
            "The gap is under the minimum excess of %(count)s person per 30 days.",
            "The gap is under the minimum excess of %(count)s people per 30 days.",
            round(assessed.least),
        ) % {"count": number(assessed.least)}
    else:
        why = _("That is outside the expected range, as two figures in ten are, but not far enough for a trigger.")
    return f"{facts} {why}"


def would_need(frequency: Frequency, period: int, needed: Needed) -> str:
    sentences, when = [], reasons.window_in_words(frequency, period, 1)
    for way, least in needed.items():
        texts = _NO_FIGURE if least is None else _FROM_FIGURE if least else _FROM_ZERO
        sentences.append(_(texts[way]) % {"figure": number(least), "when": when})
    return " ".join(sentences)
