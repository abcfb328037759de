"""A plan in words, as a chart and as tables: the same in the report, the web page, the digest and its alert."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.forecasts import Occupancy, Plan
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.reports import forecast_words
from forenote.reports.chart import WIDE, Box, Chart, Fan, svg
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels
from forenote.reports.words import chance, counted, number, percent, span

COLUMNS = ("period", "q10", "q50", "q90", "chance")
WORTH_A_DATE = 0.1
"""Below this chance, too few paths run out to say when."""


def _day(day: int) -> str:
    return periods.in_words(Frequency.DAY, day)


def _end(plan: Plan, period: int) -> int:
    return periods.after(plan.frequency, period) - 1


def in_use(plan: Plan) -> str:
    if plan.counted and plan.counted[0] >= plan.today:
        return f"{number(plan.counted[1])} beds were in use on {_day(plan.counted[0])}."
    basis = f"the count of {_day(plan.counted[0])} and the arrivals since" if plan.counted else "past arrivals"
    return f"Going by {basis}, about {number(plan.past[-1][1])} beds were in use on {_day(plan.today)}."


def ahead(plan: Plan) -> str:
    """The last period, and a higher one before it."""
    steps = plan.occupancy.steps
    peak, last = max(steps, key=lambda step: step.q50), steps[-1]
    text = f"On {_day(_end(plan, last.period))}: about {number(last.q50)} (80% range {span(last.q10, last.q90)})"
    if peak.q50 <= 1.05 * max(last.q50, plan.past[-1][1]):
        return f"{text}."
    return f"{text}, after a peak of {number(peak.q50)} ({span(peak.q10, peak.q90)})."


def likely_date(plan: Plan, occupancy: Occupancy) -> str:
    """Empty where the beds are unlikely to run out."""
    if occupancy.likely_day is None or (occupancy.chance or 0) < WORTH_A_DATE:
        return ""
    return "already" if occupancy.likely_day <= plan.today else _day(occupancy.likely_day)


def running_out(plan: Plan) -> str:
    """Empty if the number of beds is not given."""
    own, when = plan.occupancy, likely_date(plan, plan.occupancy)
    if own.chance is None:
        return ""
    if when == "already":
        still = chance(own.steps[-1].chance or 0)
        return (
            f"The {number(own.beds)} beds are too few already, and the chance that they still are by then is {still}."
        )
    text = f"The chance of needing more than the {number(own.beds)} beds by then is {chance(own.chance)}."
    return f"{text} If so, the likely date is {when}." if when else text


def assumptions(plan: Plan) -> str:
    who = "everyone who arrives needs" if plan.share == 1 else f"{percent(plan.share)} of arrivals need"
    stay = counted(plan.mean_stay, "day") if plan.mean_stay >= 1 else "less than a day"
    return f"This assumes that {who} a bed, for {stay} on average."


def record(plan: Plan) -> str:
    if len(plan.backtest) < len(plan.occupancy.steps):
        return "The series is too short for such a range to have a record."
    last = plan.backtest[-1].held, plan.backtest[-1].cases
    held = forecast_words.times(*last)
    return f"In a backtest of the arrivals, such a range held {held}.{forecast_words.caution(last)}"


def describe(plan: Plan) -> str:
    """One paragraph for a message."""
    parts = (in_use(plan), ahead(plan), running_out(plan), forecast_words.doubt(plan), assumptions(plan), record(plan))
    return " ".join(filter(None, parts))


def summary(plan: Plan) -> str:
    """What the command prints."""
    lines = [plan.name, describe(plan)]
    for one in plan.what_ifs:
        last = one.steps[-1]
        risk = "" if one.chance is None else f" The chance of running out is {chance(one.chance)}."
        lines.append(f"With {one.name}: about {number(last.q50)} ({span(last.q10, last.q90)}).{risk}")
    return "\n  ".join(lines)


def subject(plan: Plan, at_risk: bool) -> str:
    """Of the message that tells a change in `at_risk`."""
    if not at_risk:
        return f"Beds less likely to run out: {plan.name}"
    if likely_date(plan, plan.occupancy) == "already":
        return f"Beds may have run out: {plan.name}"
    until = _day(_end(plan, plan.occupancy.steps[-1].period))
    return f"Beds may run out: {plan.name}, {chance(plan.occupancy.chance or 0)} by {until}"


def chart(plan: Plan) -> Chart:
    """Beds in use at the end of each period. The line of the expected figure shows the beds there are."""
    steps = plan.occupancy.steps
    days, values = (np.array(column) for column in zip(*plan.past, strict=True))
    ends = np.array([_end(plan, step.period) for step in steps])
    bands = np.array([[values[-1]] * 3, *((step.q10, step.q50, step.q90) for step in steps)])
    blank = np.full(len(days) + len(ends), np.nan)
    beds = blank if plan.occupancy.beds is None else np.full(len(blank), plan.occupancy.beds)
    series = replace(plan.series, indicator="Beds in use", labels=(), frequency=plan.frequency)
    none, fan = np.zeros(len(blank), bool), Fan(np.append(days[-1], ends), *bands.T)
    return Chart(series, np.append(days, ends), np.append(values, ends * np.nan), beds, beds, beds, none, none, (), fan)


def section(plan: Plan, box: Box = WIDE) -> Markup:
    """The chart, words and tables, for any page that has the charts' styles."""
    words = {"describe": describe, "likely_date": likely_date, "chance": chance, "span": span}
    ends = [_day(_end(plan, step.period)) for step in plan.occupancy.steps]
    return Markup(render("plan/section.html", plan=plan, chart=svg(chart(plan), box), ends=ends, **words))


def html(plan: Plan, title: str, credits: Sequence[str]) -> str:
    return render("plan/report.html", plan=plan, section=section(plan), title=title, credits=credits)


def _steps(plan: Plan, occupancy: Occupancy) -> Iterator[tuple[object, ...]]:
    return (
        (periods.label(plan.frequency, one.period), int(one.q10), int(one.q50), int(one.q90), one.chance)
        for one in occupancy.steps
    )


def tables(plan: Plan, each: Mapping[Series, Occupancy], read: Sequence[Series]) -> dict[str, list[Sequence[object]]]:
    """By their files' names, each with its header first. `read` are the series that decide the label columns."""
    labels = Labels(read, COLUMNS)

    def of_series(found: Mapping[Series, Occupancy]) -> list[Sequence[object]]:
        rows = ([*labels.of(series), *cells] for series, own in found.items() for cells in _steps(plan, own))
        return [[*labels.header, *COLUMNS], *rows]

    def named(column: str, found: Sequence[Occupancy]) -> list[Sequence[object]]:
        return [[column, *COLUMNS], *([own.name, *cells] for own in found for cells in _steps(plan, own))]

    return {
        "occupancy": of_series(each),
        "rollup_occupancy": of_series({plan.series: plan.occupancy} if plan.series.derived else {}),
        "what_ifs": named("what_if", plan.what_ifs),
        "regions": named("region", plan.regions),
    }
