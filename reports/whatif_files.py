"""What-if runs as a page with its chart, and as CSV files."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, fields, replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.records import ALL
from forenote.core.whatif import Balance, Comparison, Estimate, Outcome, Run
from forenote.reports import network
from forenote.reports.chart import NARROW, WIDE, Axes, Box, Fan, ticks
from forenote.reports.language import _
from forenote.reports.pages import render
from forenote.reports.whatif import NO_PREDICTION, Wording
from forenote.reports.words import number

_DIGIT = 7
"""About how wide a digit on the axis is."""
_FIGURES = ("mean", "q10", "q50", "q90")
_OWN_COLUMNS = ("scenario", "horizon", "period", "without", *_FIGURES, "note")


def chart(made: Comparison, box: Box = WIDE) -> Markup:
    """The arrivals of all places, and each outcome's central figures. Up to two outcomes also get their ranges."""
    days, counts = (np.array(column) for column in zip(*made.past, strict=True))
    ahead, fans = np.append(days[-1], made.periods), []
    for _name, outcome in Wording(made).outcomes:
        bands = np.array([[counts[-1]] * 3, *((step.q10, step.q50, step.q90) for step in outcome.whole)])
        fans.append(Fan(ahead, *bands.T))
    ranged = fans if len(fans) == 2 else fans[:1]
    # A wide range must not flatten the central figures, so it may run off the top. The table under the chart has it.
    central = max(1, *counts, *(fan.centre.max() for fan in fans))
    levels = ticks(max(central, min(max(fan.high.max() for fan in ranged), 1.5 * central)))
    box = replace(box, left=max(box.left, _DIGIT * len(number(levels[-1])) + 8))
    axes = Axes(int(days[0]), int(ahead[-1]), levels, box)
    return Markup(
        render("whatif/chart.svg", axes=axes, days=days, counts=counts, fans=fans, ranged=ranged, **vars(box))
    )


def section(made: Comparison) -> Markup:
    """For any page that has the charts' styles."""
    # Scenarios mostly share one network, which is then drawn once.
    networks: dict[object, list[Run]] = {}
    for run in made.runs:
        networks.setdefault(run.links, []).append(run)
    return Markup(
        render(
            "whatif/section.html",
            made=made,
            said=Wording(made),
            no_prediction=_(NO_PREDICTION),
            charts={"wide": chart(made), "narrow": chart(made, NARROW)},
            networks=[(runs, network.drawing(runs[0].links, made)) for runs in networks.values()],
        )
    )


def html(made: Comparison, title: str, credits: Sequence[str]) -> str:
    return render("whatif/report.html", section=section(made), title=title, credits=credits)


def _steps(made: Comparison, outcome: Outcome) -> Iterator[tuple[str, int, str, Estimate]]:
    for place, steps in (*outcome.places.items(), (ALL, outcome.whole)):
        for horizon, (period, step) in enumerate(zip(made.periods, steps, strict=True), start=1):
            yield place, horizon, periods.label(made.frequency, period), step


def _figures(step: Estimate) -> tuple[float, int, int, int]:
    return round(step.mean, 2), int(step.q10), int(step.q50), int(step.q90)


def tables(made: Comparison) -> dict[str, list[Sequence[object]]]:
    """By their files' names, each with its header first. `whatif` is for the first scenario."""
    said, note = Wording(made), _(NO_PREDICTION)
    place = made.column if made.column and made.column not in _OWN_COLUMNS else "place"
    first = zip(_steps(made, made.runs[0].outcome), _steps(made, made.unchanged), strict=True)
    compared = [
        (name, *key, *_figures(step), note) for name, outcome in said.outcomes for *key, step in _steps(made, outcome)
    ]
    beds = [
        (name, plan.name, periods.label(made.frequency, step.period), *map(int, astuple(step)[1:4]), step.chance, note)
        for name, outcome in said.outcomes
        for plan in outcome.beds
        for step in plan.steps
    ]
    links = [
        (
            said.name(run),
            *astuple(link.start),
            *astuple(link.end),
            link.delay,
            link.share,
            link.evidence,
            link.added,
            note,
        )
        for run in made.runs
        for link in run.links
    ]
    balances = [
        (said.name(run), said.assumed(run), *(round(people, 2) for people in astuple(run.balance)), note)
        for run in made.runs
    ]
    ends = ("from_source", "from", "to_source", "to")
    return {
        "whatif": [
            (place, "horizon", "period", "without", *_FIGURES),
            *((*key, round(usual.mean, 2), *_figures(step)) for (*key, step), (*_key, usual) in first),
        ],
        "comparison": [("scenario", place, "horizon", "period", *_FIGURES, "note"), *compared],
        "beds": [("scenario", "plan", "period", "q10", "q50", "q90", "chance", "note"), *beds],
        "network": [("scenario", *ends, "delay", "share", "evidence", "added", "note"), *links],
        "assumptions": [("scenario", "assumed", *(field.name for field in fields(Balance)), "note"), *balances],
    }
