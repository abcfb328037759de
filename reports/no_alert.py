"""Why a period raised no alert, in plain words."""

import math
from collections.abc import Mapping

from forenote.core.periods import Frequency
from forenote.core.verdicts import Direction, Event
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.triggers import per_30_days
from forenote.reports import reasons, words
from forenote.reports.words import number

_NOUNS = {Direction.UP: "rise", Direction.DOWN: "fall"}

Needed = Mapping[Direction, float | None]
"""For each direction that is watched, the nearest figure that would have raised an alert."""


def why_no_alert(one: AssessedSeries, period: int, last: Event | None, needed: Needed) -> str:
    """`last` is the series' standing trend event before the period."""
    grid, baseline, column = one.assessment.grid, one.assessment.baseline, one.column(period)
    at = one.row, column
    if not 0 <= column < one.length or math.isnan(value := grid.values[at]):
        return "There is no figure for it, or the publisher withheld it, and an unknown figure is never judged."
    if grid.excluded[at]:
        return "An analyst left its figure out."
    if not needed:
        return 'The settings ask for neither rises nor falls here (direction = "none").'
    if any(least is not None and way.sign * (value - least) >= 0 for way, least in needed.items()):
        return "These figures would raise one today. It was decided on other figures or rules."
    windows = [baseline.windows[width] for width in reversed(baseline.scale.windows)]
    window = next((each for each in windows if not math.isnan(each.expected[at])), None)
    if window is None:
        return "There were too few earlier figures for a usual level, or too many gaps just before."
    observed, expected, low, high = one.sums(window, column)
    way = Direction.UP if observed >= expected else Direction.DOWN
    seen = f"{number(observed)} {reasons.window_in_words(one.series.frequency, period, window.width)}"
    facts = f"The figure was {seen}, against a usual level of about {number(expected)}."
    people = abs(
        per_30_days(baseline, window.observed, window.width)[at]
        - per_30_days(baseline, window.expected, window.width)[at]
    )
    decision = one.assessment.decisions.get(way)
    if decision is None:
        return f"{facts} The settings ask for no {_NOUNS[way]}s."
    if last and last.is_alert and last.direction is way:
        told = f"{number(last.observed)} {reasons.span(last)}"
        return f"{facts} This {_NOUNS[way]} had been told already, at {told}, and had not gone far enough beyond that."
    if last and decision.width[at]:
        return f"{facts} That was a move back from an earlier {_NOUNS[last.direction]}, and no new {_NOUNS[way]}."
    if way is Direction.DOWN and not baseline.whole[at]:
        return f"{facts} The figures were partial, and a partial figure never shows a fall."
    if low <= observed <= high:
        return f"{facts} That is within the expected range of {words.span(low, high)}."
    if people < one.least:
        return f"{facts} The gap is under the minimum excess of {number(one.least)} people per 30 days."
    return f"{facts} That is outside the expected range, as two figures in ten are, but not far enough for a trigger."


def would_need(frequency: Frequency, period: int, needed: Needed) -> str:
    sentences = []
    for way, least in needed.items():
        if least is None:
            sentences.append(f"No figure would have been told as a {_NOUNS[way]}.")
        else:
            figure = f"{number(least)} or {'more' if way is Direction.UP else 'fewer'}" if least else "Zero"
            figure = "Any figure" if not least and way is Direction.UP else figure
            when = reasons.window_in_words(frequency, period, 1)
            sentences.append(f"{figure} {when} would have been told as a {_NOUNS[way]}.")
    return " ".join(sentences)
