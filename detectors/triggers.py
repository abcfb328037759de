"""The decision: which named trigger, if any, a period meets. It is the same for days, weeks and months.

A trigger sets bars for one trailing window. No bar depends on the latest figure, so raising that figure can only
add triggers for a rise.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from forenote.core.matrix import Matrix
from forenote.core.records import Bools, Floats, Ints
from forenote.core.verdicts import NEW_FLOW, Direction
from forenote.detectors.base import Evidence
from forenote.detectors.baseline import Baseline, Window
from forenote.detectors.rules import USUAL_MIN_EXCESS, USUAL_SENSITIVITY, Rules
from forenote.detectors.thresholds import THRESHOLDS as T

LARGE, STEP, JUMP, AGREEMENT = "large", "step", "jump", "agreement"
FURTHER = "further"
"""The trigger of an open rise that climbs on although the usual level has followed it part of the way."""


@dataclass(frozen=True)
class Findings:
    """All that the decision weighs."""

    grid: Matrix
    baseline: Baseline
    evidence: Mapping[str, Evidence]
    """Of the detectors that judge every series."""
    drift: Mapping[str, Evidence]
    """Of the drift detector that the rules name, if any."""
    context: bool
    """The series are events or searches, so no bar in people applies."""


@dataclass(frozen=True)
class Decision:
    """For one direction, by series and period."""

    met: Mapping[tuple[str, int], Bools]
    """By trigger and the width of its window."""
    width: Ints
    """The window to report: of those that meet a trigger, the one furthest out. Zero if none does."""
    large: Bools
    severe: Bools
    raised: Bools
    """The month is no longer near the usual level. That opens nothing, but may escalate an open rise."""

    def trigger(self, row: int, column: int) -> str:
        """The first trigger that the reported window meets."""
        width = self.width.item(row, column)
        for (name, own), met in self.met.items():
            if own == width and met.item(row, column):
                return name
        return FURTHER


@dataclass(frozen=True)
class Departure:
    """How far one window lies from a level, in one direction. Both are in people per 30 days."""

    figure: Floats
    level: Floats
    direction: Direction

    @property
    def people(self) -> Floats:
        return self.direction.sign * (self.figure - self.level)

    @property
    def root(self) -> Floats:
        return np.asarray(self.direction.sign * (np.sqrt(self.figure) - np.sqrt(self.level)))

    def times(self, factor: float | Floats) -> Bools:
        if self.direction is Direction.UP:
            return self.figure >= factor * self.level
        return self.figure * factor <= self.level


def decide(findings: Findings, direction: Direction, rules: Rules) -> Decision:
    baseline = findings.baseline
    met: dict[tuple[str, int], Bools] = {}
    with np.errstate(invalid="ignore"):
        for width in baseline.scale.windows:
            window = baseline.windows[width]
            eligible = _eligible(findings, window, direction, rules)
            met |= {(name, width): eligible & where for name, where in _triggers(findings, window, direction, rules)}
        if direction is Direction.UP and not findings.context and findings.grid.new_flow.any():
            met[NEW_FLOW, baseline.scale.unit] = _new_flow(findings, rules)
        month = baseline.month
        raised = _departure(baseline, month, month.expected, direction).times(T.near)
        raised &= _eligible(findings, month, direction, rules) & (direction is Direction.UP and not findings.context)
        return _reported(findings, met, raised & (rules.detector is None), direction)


def per_30_days(baseline: Baseline, sums: Floats, width: int) -> Floats:
    return sums * (30 / (width * baseline.scale.frequency.days))


def least_excess(rules: Rules, context: bool) -> float:
    """The minimum excess, per 30 days."""
    return 0 if context else rules.min_excess


def measured_from(baseline: Baseline, window: Window, direction: Direction) -> Floats:
    """The sum that `large`, `step` and `agreement` measure from, for this window.

    It is the usual level, but a low season does not lower it under the past year's mean for a rise: a unit that
    coped with that mean can cope with it again. Nor does a sharp season lift it over the surge base.
    """
    if direction is Direction.DOWN:
        return window.expected
    month = baseline.month
    level = np.minimum(np.maximum(month.expected, baseline.level * month.count), baseline.surge_base)
    return level if window is month else np.maximum(level / month.count * window.count, window.expected)


def _triggers(findings: Findings, window: Window, direction: Direction, rules: Rules) -> Iterator[tuple[str, Bools]]:
    """Each trigger that applies to this window, with where it is met."""
    baseline, sign = findings.baseline, direction.sign
    strictness = T.per_sensitivity ** (rules.sensitivity - USUAL_SENSITIVITY)
    # A possible data error is always told, whatever the detectors make of it. They leave it out.
    suspected = baseline.outliers.suspected & (direction is Direction.UP)
    still = sign * baseline.unit.z > 0  # A long window stays high after a spike has passed.
    if sign > 0 and not rules.detector:
        still &= ~(findings.evidence["percentile"].rise < T.lump_share)
    if rules.detector:
        named = {**findings.evidence, **findings.drift}[rules.detector]
        fired = named.towards(direction) >= named.neutral + (named.threshold - named.neutral) * strictness
        yield rules.detector, (fired & still) | suspected
        return

    def bar(times: float) -> Floats:
        usual = 1 + (times - 1) * strictness
        return np.where(baseline.learning, max(usual, T.learning_times), usual)

    usual = _departure(baseline, window, window.expected, direction)
    gap = T.root_gap * strictness * min(1, least_excess(rules, findings.context) / USUAL_MIN_EXCESS) ** 0.5
    jump = (sign * window.z >= T.clear_score * strictness) & usual.times(bar(T.near)) & (usual.root >= gap)
    if not findings.context:
        change = _departure(baseline, window, measured_from(baseline, window, direction), direction)
        # A short window holds fewer people, so chance moves its root further.
        sizeable = still & (change.root >= gap * (baseline.scale.month / window.width) ** 0.5)
        sizeable &= usual.times(1 + (T.near - 1) * min(1, strictness))
        # Lumpy series often drop to nothing for a while, so a fall must last, and leave the range or the past year's.
        lasting = True if direction is Direction.UP else _lasting_fall(findings, window)
        if window is baseline.month:
            yield LARGE, change.times(T.large_times) & (change.people >= T.large_people) & lasting
        if direction is Direction.UP:
            times = T.step_times if window is baseline.month else T.short_times
            yield STEP, sizeable & change.times(bar(times)) & usual.times(bar(T.further))
        if window is baseline.month:
            votes = sum(found.towards(direction) >= found.threshold for found in findings.evidence.values())
            yield AGREEMENT, sizeable & change.times(bar(T.near)) & (votes >= T.agreeing) & lasting
    yield JUMP, (jump & still) | suspected


def _eligible(findings: Findings, window: Window, direction: Direction, rules: Rules) -> Bools:
    """What every trigger needs: the minimum excess, a figure that was published, and for a fall a complete one."""
    baseline = findings.baseline
    enough = _departure(baseline, window, window.expected, direction).people >= least_excess(rules, findings.context)
    enough &= (direction.sign * (window.observed - window.expected) >= 1) & ~findings.grid.withheld
    return enough if direction is Direction.UP else enough & baseline.whole


def _lasting_fall(findings: Findings, window: Window) -> Bools:
    calm, percentile = findings.baseline.windows[findings.baseline.scale.calm], findings.evidence["percentile"]
    year_low = percentile.fall * (window.observed + 1) * calm.width / window.width
    unusual = ((window.observed < window.low) & (calm.observed < calm.low)) | (
        T.large_times * (calm.observed + 1) <= year_low
    )
    return unusual & (calm.observed * T.large_times <= calm.expected)


def _new_flow(findings: Findings, rules: Rules) -> Bools:
    """Until it has a usual level, a new flow is measured from nothing."""
    baseline, unit = findings.baseline, findings.baseline.unit
    large = per_30_days(baseline, unit.observed, unit.width) >= max(T.large_people, rules.min_excess)
    return findings.grid.new_flow[:, None] & baseline.learning & np.isnan(unit.expected) & large


def _departure(baseline: Baseline, window: Window, level: Floats, direction: Direction) -> Departure:
    width = window.width
    return Departure(per_30_days(baseline, window.observed, width), per_30_days(baseline, level, width), direction)


def _reported(
    findings: Findings, met: Mapping[tuple[str, int], Bools], raised: Bools, direction: Direction
) -> Decision:
    """Choose the window to report. One that holds an earlier suspected outlier counts only if no other triggers."""
    baseline, none = findings.baseline, np.zeros(findings.grid.values.shape, bool)
    width, furthest, severe, clean = np.zeros(none.shape, np.int64), np.full(none.shape, -np.inf), none, none
    for size in baseline.scale.windows:
        window, suspected = baseline.windows[size], baseline.outliers.within(size)
        here = np.any([where for (_, own), where in met.items() if own == size], axis=0) & ~(clean & suspected)
        usual = _departure(baseline, window, np.nan_to_num(window.expected), direction)
        better = here & (direction.sign * usual.figure > furthest)
        width, furthest = np.where(better, size, width), np.where(better, direction.sign * usual.figure, furthest)
        clean = clean | (here & ~suspected)
        if direction is Direction.UP and not findings.context:
            severe = severe | (here & usual.times(T.severe_times) & (usual.people >= T.severe_people))
    large = np.any([none, *(where for (name, _), where in met.items() if name in (LARGE, NEW_FLOW))], axis=0)
    return Decision(met, width, large, severe, raised)
