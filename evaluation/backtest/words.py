"""An evaluation in sentences, for the terminal and the report alike."""

import math
from collections import Counter

from forenote.detectors.rules import Rules
from forenote.evaluation.backtest.comparison import Comparison
from forenote.evaluation.backtest.methods import Family
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.backtest.results import CalendarResult, Evaluation, Timing, TruthResult
from forenote.evaluation.backtest.targets import EVENTS, SURGES, Truth
from forenote.reports.words import counted

TITLES = {
    EVENTS: "Your events",
    SURGES: "Surges by rule",
    "steps": "Injected steps",
    "ramps": "Injected ramps",
    "spikes": "Injected spikes",
}
FITTED = (
    "Forenote's thresholds were chosen with this surge rule in view, on other figures, so the rule favours it. The "
    "injected breaks and your own events are the independent tests."
)


def lead(days: float) -> str:
    if math.isnan(days):
        return "–"
    return (
        "on the day" if not round(days) else f"{counted(abs(round(days)), 'day')} {'before' if days > 0 else 'after'}"
    )


def settings(in_force: Counter[Rules]) -> str:
    """From how many series have which rules."""
    [(rules, count)] = in_force.most_common(1)
    others = f" {in_force.total() - count:,} series have other settings." if len(in_force) > 1 else ""
    return (
        f"Sensitivity {rules.sensitivity:g} of 10; minimum excess {rules.min_excess:g} people per 30 days; "
        f"trigger: {rules.detector or 'the named triggers'}.{others}"
    )


def extent(part: CalendarResult) -> str:
    published = part.published
    return (
        f"{int(published.scored.any(axis=1).sum()):,} {published.frequency.calendar.adjective} series, "
        f"{published.series_years:,.1f} series-years: {counted(part.alerts, 'alert')} about rises, "
        f"{part.alerts / published.series_years:.2f} a series-year."
    )


def dating(published: Published, stated: bool) -> str:
    real, figures = int((published.real & published.scored).sum()), int(published.scored.sum())
    delay = f"{counted(published.delay, 'day')} after {'the' if real else 'its'} period ended"
    assumed = "" if stated else " (assumed: set it with --delay)"
    if not real:
        return f"Each figure is taken as published {delay}{assumed}."
    rest = f" The rest are taken as published {delay}{assumed}." if real < figures else ""
    return f"{real:,} of the {figures:,} scored figures are dated by their real releases, with their revisions.{rest}"


def account(result: TruthResult) -> str:
    false = (
        counted(result.false, "false alarm")
        if result.truth.kind == SURGES
        else f"{counted(result.false, 'alert')} fit none"
    )
    if not result.cases:
        return f"There was none; {false}."
    shares = ", ".join(f"{len(result.having(outcome)):,} {outcome}" for outcome in Timing)
    first = (
        "" if math.isnan(result.lead) else f" The median first alert came {lead(result.lead)}{_of_start(result.lead)}."
    )
    large = f" Large surges untold: {result.untold:,} of {len(result.large):,}." if result.large else ""
    return f"Of {len(result.cases):,}: {shares}; {false}. Timeliness {result.timeliness:.2f}.{large}{first}"


def _of_start(days: float) -> str:
    return " the start" if round(days) else " of the start"


def ranking(comparison: Comparison, truth: Truth) -> str:
    """Forenote against the best of the established methods, and whether the gap is more than noise."""
    standings = comparison.standings(truth)
    ours = next(result for result in standings if result.method.family is Family.OWN)
    best = next(result for result in standings if result.method.family is Family.PEER)
    verdict = "no clear difference"
    if best.timeliness_gap.high < 0 or best.timeliness_gap.low > 0:
        verdict = f"Forenote is {'more' if best.timeliness_gap.high < 0 else 'less'} timely"
    large = any(target.large for target in truth.targets)
    untold = f" Large surges untold: {ours.untold:.0f} against {best.untold:.0f}." if large else ""
    own = ours.timeliness
    return (
        f"Forenote's timeliness is {own.value:.2f} ({own.low:.2f} to {own.high:.2f}), "
        f"the best peer's {best.timeliness.value:.2f} ({best.method.name}): {verdict}.{untold}"
    )


def not_compared(part: CalendarResult) -> str:
    if part.alerts:
        return "Methods are not compared: there is no event, no surge, and no calm stretch to inject a break into."
    return "Forenote raised no alert, so there is no number of alerts to compare methods at."


def sampling(part: CalendarResult) -> str:
    scored = int(part.published.scored.any(axis=1).sum())
    if not part.comparison or part.comparison.series >= scored:
        return ""
    return (
        f"The comparison uses a sample of {part.comparison.series:,} of the {scored:,} series: those that your events "
        "name, then a random draw of those that ever reach 30 people a month. --sample sets how many."
    )


def summary(evaluation: Evaluation) -> str:
    lines = []
    for part in evaluation.parts:
        lines += [extent(part), dating(part.published, evaluation.options.delay is not None)]
        lines += [f"{TITLES[result.truth.kind]}. {account(result)}" for result in part.accounts]
        if comparison := part.comparison:
            lines += [f"With {counted(comparison.alerts, 'alert')} for every method:"]
            lines += [f"  {TITLES[truth.kind]}: {ranking(comparison, truth)}" for truth in comparison.truths]
            lines += [sampling(part), FITTED]
        else:
            lines += [not_compared(part)]
    lines += [
        f"Not scored, {listed.where}: it starts outside its series' scored periods." for listed in evaluation.outside
    ]
    if evaluation.too_short:
        lines += [f"Not scored: {evaluation.too_short:,} series with no more than a year of history."]
    return "\n".join(filter(None, lines))
