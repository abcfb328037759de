"""The triggers of flows in their first months, which have shown no season and little scatter yet."""

import numpy as np

from forenote.core.records import Bools, Floats
from forenote.core.verdicts import Direction
from forenote.detectors.departure import Departure, departure
from forenote.detectors.findings import Findings, strictness
from forenote.detectors.rules import Rules
from forenote.detectors.thresholds import THRESHOLDS as T
from forenote.detectors.window import Window


def is_risen(findings: Findings, window: Window, rules: Rules) -> Bools:
    """The bar is a multiple of its figures so far, and comes down as the history grows."""
    baseline, unit = findings.baseline, findings.baseline.scale.unit
    widening = 1 + unit / (2 * baseline.young)

    def bar(times: float) -> Floats:
        return np.asarray(1 + (times * widening - 1) * strictness(rules))

    own, is_day = Departure(window.observed, window.expected, Direction.UP), window.width < unit
    met = own.times(bar(T.young_small_times)) & (own.people >= findings.least_excess(rules) / 2)
    met &= own.root >= (T.day_root_gap if is_day else T.root_gap * widening) * findings.gap_share(rules)
    if not is_day:
        is_many = own.people * baseline.monthly(window.width) >= T.young_people * widening
        met |= own.times(bar(T.young_times)) & is_many
    # Some come in lumps, or book a week on one day. So it must stand out from the highest earlier figure too, and
    # the more so the further that one stood out.
    highest = findings.earlier_highest
    lumpiness = np.fmax(1, highest / (2 * baseline.point.expected + 1))
    met &= ~(window.observed < bar(T.young_times) * np.sqrt(window.width * lumpiness) * highest)
    # A long window stays high after a spike has passed.
    return met & (baseline.young > 0) & ~(baseline.unit.z <= 0)


def has_grown(findings: Findings, rules: Rules) -> Bools:
    """In its first months, it has multiplied since it started and is at its highest."""
    baseline, month, start = findings.baseline, findings.baseline.month, findings.start
    since = departure(baseline, month, start.level * month.count, Direction.UP)
    times = 1 + (T.further - 1 + month.width / start.figures) * strictness(rules)
    is_highest = ~(findings.evidence["percentile"].rise < 1)
    grown = since.times(times) & (since.people >= T.grown_people) & is_highest
    return grown & (month.observed >= T.near * month.expected)


def is_new_flow(findings: Findings, rules: Rules) -> Bools:
    """Until it has the full baseline, a new flow is measured from nothing. So is a vast one that begins its source."""
    baseline, unit, is_new = findings.baseline, findings.baseline.unit, findings.grid.new_flow[:, None]
    vast = T.vast_people * baseline.scale.frequency.days / baseline.scale.monthly_days
    least = np.maximum(np.where(is_new, T.large_people, vast), rules.min_excess)
    unproven = np.isnan(baseline.year) | np.isnan(unit.expected)
    return baseline.learning & unproven & (unit.observed * baseline.monthly(unit.width) >= least)
