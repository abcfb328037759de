"""The decision: which named trigger, if any, a period meets. It is the same at every frequency.

A trigger sets bars for one trailing window. No bar depends on the latest figure, so raising that figure can only
add triggers for a rise. The triggers of flows are here, and the others in `young` and `levels`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from forenote.core.records import Bools, Floats, Ints, Measure
from forenote.core.verdicts import NEW_FLOW, YOUNG, Direction
from forenote.detectors import levels, young
from forenote.detectors.baseline import Baseline
from forenote.detectors.departure import Departure, departure
from forenote.detectors.findings import Findings, strictness
from forenote.detectors.rules import Rules
from forenote.detectors.thresholds import THRESHOLDS as T
from forenote.detectors.window import Window

LARGE, STEP, CLIMB, JUMP, AGREEMENT = "large", "step", "climb", "jump", "agreement"
GROWN = "grown"
FURTHER = "further"
"""The trigger of an open rise that climbs on although the usual level has followed it part of the way."""


@dataclass(frozen=True)
class Decision:
    """For one direction, by series and period."""

    met: Mapping[tuple[str, int], Bools]
    """By trigger and the width of its window."""
    width: Ints
    """The window to report: of those that meet a trigger, the one furthest out. Zero if none does."""
    large: Bools
    tripled: Bools
    """A rise to three times the usual level that would fill a reception centre."""
    raised: Bools
    """The month is no longer near the usual level. That opens nothing, but may escalate an open rise."""

    def trigger(self, row: int, column: int) -> str:
        """The first trigger that the reported window meets."""
        width = self.width.item(row, column)
        for (name, own), met in self.met.items():
            if own == width and met.item(row, column):
                return name
        return FURTHER


def decide(findings: Findings, direction: Direction, rules: Rules) -> Decision:
    baseline = findings.baseline
    is_flow = baseline.measure is Measure.FLOW
    met: dict[tuple[str, int], Bools] = {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for width in baseline.widths:
            window = baseline.windows[width]
            if found := list(_triggers(findings, window, direction, rules)):
                eligible = _eligible(findings, window, direction, rules)
                met |= {(name, width): eligible & where for name, where in found}
        counts_rise = is_flow and direction is Direction.UP and not findings.context
        if counts_rise and (starting := young.is_new_flow(findings, rules)).any():
            met[NEW_FLOW, baseline.scale.unit] = starting
        month = baseline.month
        raised = departure(baseline, month, month.expected, direction).times(T.near)
        raised &= _eligible(findings, month, direction, rules) & counts_rise
        return _reported(findings, met, raised & (rules.detector is None), direction)


def measured_from(baseline: Baseline, window: Window, direction: Direction) -> Floats:
    """The sum that `large`, `step` and `agreement` measure from, for this window.

    It is the usual level, but a low season does not lower it under the past year's mean for a rise: a unit that
    coped with that mean can cope with it again. Nor does a sharp season lift it over the surge base.
    """
    if direction is Direction.DOWN:
        return window.expected
    month = baseline.month
    level = np.minimum(np.fmax(month.expected, baseline.level * month.count), baseline.surge_base) + 0 * month.expected
    return level if window is month else np.maximum(level / month.count * window.count, window.expected)


def _triggers(findings: Findings, window: Window, direction: Direction, rules: Rules) -> Iterator[tuple[str, Bools]]:
    """Each trigger that applies to this window, with where it is met."""
    baseline = findings.baseline
    is_flow = baseline.measure is Measure.FLOW
    # A possible data error is always told, whatever the detectors make of it. They leave it out.
    suspected = baseline.outliers.suspected & (direction is Direction.UP)
    is_early = ~np.isnan(findings.start.level)
    asks_young = is_flow and direction is Direction.UP and not rules.detector and not findings.context
    if asks_young and baseline.young.any():
        yield YOUNG, young.is_risen(findings, window, rules)
    if is_flow and window.width not in baseline.scale.windows:
        return
    if rules.detector:
        named = {**findings.evidence, **findings.drift}[rules.detector]
        fired = named.towards(direction) >= named.neutral + (named.threshold - named.neutral) * strictness(rules)
        yield rules.detector, (fired & (direction.sign * baseline.unit.z > 0)) | suspected
    elif is_flow:
        for name, where in _flow_triggers(findings, window, direction, rules):
            # A few weeks show no scatter, and a few months do not show whether a fall is only the season.
            if direction is Direction.DOWN:
                where = where & ((baseline.young == 0) if name == LARGE else ~is_early & (baseline.young == 0))
            elif name != LARGE:
                where = where & (baseline.young == 0)
            yield name, where | suspected if name == JUMP else where
        if asks_young and window is baseline.month and is_early.any():
            yield GROWN, young.has_grown(findings, rules)
    else:
        yield from levels.triggers(findings, window, direction, rules)


def _flow_triggers(
    findings: Findings, window: Window, direction: Direction, rules: Rules
) -> Iterator[tuple[str, Bools]]:
    baseline, sign, strict = findings.baseline, direction.sign, strictness(rules)
    still = sign * baseline.unit.z > 0  # A long window stays high after a spike has passed.
    if sign > 0:
        still &= ~(findings.evidence["percentile"].rise < T.lump_share)

    # In the first months a plain multiple must be larger. A jump has the series' own scatter to go by.
    early = np.where(np.isnan(findings.start.level), 1, 1 + baseline.scale.month / findings.start.figures)

    def bar(times: float, widened: Floats | float = early) -> Floats:
        usual = 1 + (times - 1) * strict
        return np.where(baseline.learning, np.maximum(usual, T.learning_times * widened), usual)

    usual = departure(baseline, window, window.expected, direction)
    gap = T.root_gap * findings.gap_share(rules)
    jump = (sign * window.z >= T.clear_score * strict) & usual.times(bar(T.near, widened=1)) & (usual.root >= gap)
    if not findings.context:
        change = departure(baseline, window, measured_from(baseline, window, direction), direction)
        # A short window holds fewer people, so chance moves its root further.
        sizeable = still & (change.root >= gap * (baseline.scale.month / window.width) ** 0.5)
        sizeable &= usual.times(1 + (T.near - 1) * min(1, strict))
        # Lumpy series often drop to nothing for a while, so a fall must last, and leave the range or the past year's.
        lasting = True if direction is Direction.UP else _lasting_fall(findings, window)
        if window is baseline.month:
            yield LARGE, change.times(T.large_times) & (change.people >= T.large_people) & lasting
        if direction is Direction.UP:
            times = T.step_times if window is baseline.month else T.short_times
            yield STEP, sizeable & change.times(bar(times)) & usual.times(bar(T.further))
        if window is baseline.month and direction is Direction.UP:
            yield CLIMB, still & change.times(bar(T.near)) & usual.times(bar(T.further)) & _climbs(findings, rules)
        if window is baseline.month:
            votes = sum(found.towards(direction) >= found.threshold for found in findings.evidence.values())
            yield AGREEMENT, sizeable & change.times(bar(T.near)) & (votes >= T.agreeing) & lasting
    yield JUMP, jump & still


def _climbs(findings: Findings, rules: Rules) -> Bools:
    """The second month of a ramp that has reached the year's high. A step from the year's mean comes later."""
    baseline, scale = findings.baseline, findings.baseline.scale
    month, quarter = baseline.month, baseline.history.mean(scale.quarter, scale.month)
    since = Departure(month.observed * baseline.monthly(month.width), quarter * baseline.monthly(1), Direction.UP)
    steep = since.times(1 + (T.further - 1) * strictness(rules))
    steep &= since.root >= T.climb_root_gap * findings.gap_share(rules)
    steep &= since.times(np.exp(T.climb_moves * strictness(rules) * findings.movement.typical))
    # Where one period is a quarter or more, there is no month before to tell a ramp from a step.
    was_rising = (baseline.history.mean(scale.month, scale.month) >= quarter) & (scale.quarter > scale.month)
    return np.asarray(steep & was_rising & ~(findings.evidence["percentile"].rise < 1))


def _eligible(findings: Findings, window: Window, direction: Direction, rules: Rules) -> Bools:
    """What every trigger needs: the minimum excess, a figure that was published, and for a fall a complete one."""
    baseline = findings.baseline
    enough = departure(baseline, window, window.expected, direction).people >= findings.least_excess(rules)
    enough &= (direction.sign * (window.observed - window.expected) >= 1) & ~findings.grid.withheld
    if window.base is not None:  # A partial rate may yet move either way.
        return enough & ~(window.base < T.least_base) & ~baseline.partial
    return enough if direction is Direction.UP else enough & baseline.whole


def _lasting_fall(findings: Findings, window: Window) -> Bools:
    calm, percentile = findings.baseline.windows[findings.baseline.scale.calm], findings.evidence["percentile"]
    year_low = percentile.fall * (window.observed + 1) * calm.width / window.width
    unusual = ((window.observed < window.low) & (calm.observed < calm.low)) | (
        T.large_times * (calm.observed + 1) <= year_low
    )
    return unusual & (calm.observed * T.large_times <= calm.expected)


def _reported(
    findings: Findings, met: Mapping[tuple[str, int], Bools], raised: Bools, direction: Direction
) -> Decision:
    """Choose the window to report. One that holds an earlier suspected outlier counts only if no other triggers."""
    baseline, none = findings.baseline, np.zeros(findings.grid.values.shape, bool)
    width, furthest, tripled, clean = np.zeros(none.shape, np.int64), np.full(none.shape, -np.inf), none, none
    for size in dict.fromkeys(own for _, own in met):
        window, suspected = baseline.windows[size], baseline.outliers.within(size)
        here = np.any([where for (_, own), where in met.items() if own == size], axis=0) & ~(clean & suspected)
        usual = departure(baseline, window, np.nan_to_num(window.expected), direction)
        better = here & (direction.sign * usual.figure > furthest)
        width, furthest = np.where(better, size, width), np.where(better, direction.sign * usual.figure, furthest)
        clean = clean | (here & ~suspected)
        if direction is Direction.UP and not findings.context:
            tripled = tripled | (here & usual.times(T.severe_times) & (usual.people >= T.severe_people))
    large = np.any([none, *(where for (name, _), where in met.items() if name in (LARGE, NEW_FLOW))], axis=0)
    return Decision(met, width, large, tripled, raised)
