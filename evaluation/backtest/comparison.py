"""Methods side by side at an equal number of alerts, on the figures as they first came out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat

import numpy as np
from tqdm import tqdm

from forenote.core.records import Bools, Floats, Ints
from forenote.detectors.rules import Policy
from forenote.evaluation.backtest import intervals, methods
from forenote.evaluation.backtest.injection import Injected
from forenote.evaluation.backtest.intervals import Estimate
from forenote.evaluation.backtest.methods import CHANCE, Dial, Family, Method
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.backtest.scoring import Score, by_chance, lead_days, score, untold
from forenote.evaluation.backtest.sending import QUIET_SECONDS
from forenote.evaluation.backtest.targets import Truth

REACH = 2.0
"""Curves run from no alerts to this many times Forenote's."""
_FARTHEST_DIAL = 8
_FINEST_DIAL = 1 / 32
_SETTINGS = {Family.OWN: 7, Family.DETECTOR: 6, Family.PEER: 14}
"""How many are tried for a curve. Forenote's own take longest."""
_NEAR = 0.25
"""Further settings are tried until those on both sides of the equal number are this share of it apart."""


@dataclass(frozen=True)
class Setting:
    alerts: float
    """On the real series, whichever truth is scored."""
    scores: Mapping[str, Score]


@dataclass(frozen=True)
class Curve:
    method: Method
    settings: Sequence[Setting]
    """By number of alerts, from none."""

    def at(self, alerts: float) -> Setting:
        """Between two settings, their mixture. Beyond the keenest, that one."""
        for fewer, more in pairwise(self.settings):
            if alerts <= more.alerts:
                share = (alerts - fewer.alerts) / (more.alerts - fewer.alerts)
                return Setting(
                    alerts, {kind: own.towards(more.scores[kind], share) for kind, own in fewer.scores.items()}
                )
        return self.settings[-1]


@dataclass(frozen=True)
class MethodResult:
    """One method against one truth."""

    method: Method
    alerts: float
    in_time: Estimate
    caught: Estimate
    gap: Estimate
    """Its share in time, less Forenote's."""
    false: float
    lead: float
    """The median, over the targets that it caught."""
    timeliness: Estimate
    timeliness_gap: Estimate
    untold: float
    """Large surges without an alert."""


@dataclass(frozen=True)
class Comparison:
    series: int
    series_years: float
    alerts: int
    """Forenote's, which every method is held to."""
    truths: Sequence[Truth]
    clusters: Mapping[str, Ints]
    curves: Sequence[Curve]
    quiet: int
    """The peers' quiet time, in months."""

    def standings(self, truth: Truth) -> list[MethodResult]:
        """Best first."""
        ours, basis = self.curves[0].at(self.alerts).scores[truth.kind], (truth.weights, self.clusters[truth.kind])
        found = []
        for curve in self.curves:
            setting = curve.at(self.alerts)
            theirs = setting.scores[truth.kind]
            shares = intervals.share(theirs.in_time, *basis), intervals.share(theirs.caught, *basis)
            gap = intervals.difference(theirs.in_time - ours.in_time, *basis)
            timely = (
                intervals.share(theirs.timeliness, *basis),
                intervals.difference(theirs.timeliness - ours.timeliness, *basis),
            )
            lead = median(lead_days(theirs, truth))
            found.append(
                MethodResult(
                    curve.method, setting.alerts, *shares, gap, theirs.false, lead, *timely, untold(theirs, truth)
                )
            )
        return sorted(found, key=lambda result: -round(result.timeliness.value, 9))

    def points(self, curve: Curve, truth: Truth, measure: str = "timeliness") -> list[tuple[float, Estimate]]:
        """Alerts a series-year, and the timeliness or another measure of `Score`."""
        basis = truth.weights, self.clusters[truth.kind]
        return [
            (setting.alerts / self.series_years, intervals.share(getattr(setting.scores[truth.kind], measure), *basis))
            for setting in curve.settings
        ]


def median(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else float("nan")


def compare(
    published: Published, policy: Policy, real: Sequence[Truth], injected: Injected | None, quiet: int
) -> Comparison | None:
    """None if there is no target, or if Forenote raises no alert: every method would then be held to none."""
    if not real and not injected:
        return None
    made = injected.truths if injected else []
    on_copies = methods.dials(injected.panel, injected.rules.__getitem__, quiet) if injected else repeat((None, None))
    pairs = zip(methods.dials(published.first, policy, quiet), on_copies, strict=False)
    curves, budget = [], 0

    def chance(alerts: float) -> Setting:
        share = min(alerts / published.scored.sum(), 1)
        scores = {truth.kind: by_chance(share, published.scored, truth) for truth in real}
        return Setting(alerts, scores | {truth.kind: by_chance(share, np.isfinite(truth.day), truth) for truth in made})

    for (method, dial), (_, copies) in tqdm(pairs, "Comparing", methods.count(), delay=QUIET_SECONDS, leave=False):
        if method.family is Family.OWN and not (budget := int((dial(0) & published.scored).sum())):
            return None
        settings = [chance(0)]
        for turn, marks in sweep(_only(dial, published.scored), budget, _SETTINGS[method.family]):
            scores = _scores(marks, real) | (_scores(copies(turn), made) if copies else {})
            settings.append(Setting(int(marks.sum()), scores))
        curves.append(Curve(method, settings))
    curves.append(Curve(CHANCE, [chance(budget * times) for times in np.linspace(0, REACH, 9).tolist()]))
    clusters = {truth.kind: _clusters([target.rows[0] for target in truth.targets]) for truth in real}
    clusters |= {truth.kind: _clusters(injected.sources) for truth in made} if injected else {}
    return Comparison(
        len(published.final.series), published.series_years, budget, [*real, *made], clusters, curves, quiet
    )


def sweep(dial: Dial, budget: int, most: int) -> list[tuple[float, Bools]]:
    """Settings with different numbers of alerts, fewest first, that cover the curve and lie close round `budget`."""
    tried = {0.0: dial(0.0)}
    counts = {0.0: int(tried[0.0].sum())}
    while (turn := _next_turn(counts, budget, len(tried) < most)) is not None:
        tried[turn] = dial(turn)
        counts[turn] = int(tried[turn].sum())
    # Of settings with equally many alerts, the one nearest to the usual setting stands.
    kept = {counts[turn]: turn for turn in sorted(tried, key=abs, reverse=True) if counts[turn]}
    return [(kept[alerts], tried[kept[alerts]]) for alerts in sorted(kept)]


def _next_turn(counts: Mapping[float, int], budget: int, spare: bool) -> float | None:
    """Reach the budget and close in on it. With settings to spare, reach both ends, then fill the widest gap."""
    turns, fewest, most = sorted(counts), min(counts.values()), max(counts.values())
    higher, lower = max(2 * turns[-1], 1.0), min(2 * turns[0], -1.0)
    gaps = [(low, high) for low, high in pairwise(turns) if high - low > _FINEST_DIAL]
    if most < budget and higher <= _FARTHEST_DIAL:
        return higher
    if fewest > budget and lower >= -_FARTHEST_DIAL:
        return lower
    for low, high in gaps if budget not in counts.values() else ():
        if counts[low] < budget < counts[high] and counts[high] - counts[low] > _NEAR * budget:
            return (low + high) / 2
    if not spare:
        return None
    if most < 0.8 * REACH * budget and higher <= _FARTHEST_DIAL / 2:
        return higher
    if fewest > budget / 2 and lower >= -_FARTHEST_DIAL / 2:
        return lower
    widths = {(low + high) / 2: min(counts[high], REACH * budget) - counts[low] for low, high in gaps}
    return max(widths, key=widths.__getitem__) if widths and max(widths.values()) > 1 else None


def _only(dial: Dial, scored: Bools) -> Dial:
    return lambda turn: dial(turn) & scored


def _scores(marks: Bools, truths: Sequence[Truth]) -> dict[str, Score]:
    return {truth.kind: score(np.where(marks, truth.day, np.inf), truth) for truth in truths}


def _clusters(rows: Sequence[int]) -> Ints:
    """By series, where there are enough series to tell how they differ. Otherwise each target stands alone."""
    return np.array(rows) if len(set(rows)) >= intervals.LEAST_CLUSTERS else np.arange(len(rows))
