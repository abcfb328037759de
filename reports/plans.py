"""A plan in words, as a chart and as tables: the same in the report, the web page, the digest and its alert."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.forecasts import Occupancy, Plan
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.reports import forecast_words, words
from forenote.reports.chart import WIDE, Box, Chart, Fan, svg
from forenote.reports.language import _, ngettext, pgettext
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels
from forenote.reports.words import chance, number, percent, span

COLUMNS = ("period", "q10", "q50", "q90", "chance")
WORTH_A_DATE = 0.1
"""Below this chance, too few paths run out to say when."""


def _day(day: int) -> str:
    return words.period(Frequency.DAY, day)


def _end(plan: Plan, period: int) -> int:
    return periods.after(plan.frequency, period) - 1


def in_use(plan: Plan) -> str:
    if plan.counted and plan.counted[0] >= plan.today:
        day, beds = plan.counted
        text = ngettext("%(count)s bed was in use on %(day)s.", "%(count)s beds were in use on %(day)s.", round(beds))
        return text % {"count": number(beds), "day": _day(day)}
    beds = plan.past[-1][1]
    places = {"count": number(beds), "day": _day(plan.today)}
    if plan.counted:
        return ngettext(
            "Going by the count of %(counted)s and the arrivals since, about %(count)s bed was in use on %(day)s.",
            "Going by the count of %(counted)s and the arrivals since, about %(count)s beds were in use on %(day)s.",
            round(beds),
        ) % (places | {"counted": _day(plan.counted[0])})
    text = ngettext(
        "Going by past arrivals, about %(count)s bed was in use on %(day)s.",
        "Going by past arrivals, about %(count)s beds were in use on %(day)s.",
        round(beds),
    )
    return text % places


def ahead(plan: Plan) -> str:
    """The last period, and a higher one before it."""
    steps = plan.occupancy.steps
    peak, last = max(steps, key=lambda step: step.q50), steps[-1]
    places = {"day": _day(_end(plan, last.period)), "figure": number(last.q50), "range": span(last.q10, last.q90)}
    if peak.q50 <= 1.05 * max(last.q50, plan.past[-1][1]):
        return _("On %(day)s: about %(figure)s (80%% range %(range)s).") % places
    places |= {"peak": number(peak.q50), "peak_range": span(peak.q10, peak.q90)}
    return _("On %(day)s: about %(figure)s (80%% range %(range)s), after a peak of %(peak)s (%(peak_range)s).") % places


def _likely_day(occupancy: Occupancy) -> int | None:
    return occupancy.likely_day if (occupancy.chance or 0) >= WORTH_A_DATE else None


def _has_run_out(plan: Plan) -> bool:
    day = _likely_day(plan.occupancy)
    return day is not None and day <= plan.today


def likely_date(plan: Plan, occupancy: Occupancy) -> str:
    """Empty where the beds are unlikely to run out."""
    if (day := _likely_day(occupancy)) is None:
        return ""
    return pgettext("when the beds run out", "already") if day <= plan.today else _day(day)


def running_out(plan: Plan) -> str:
    """Empty if the number of beds is not given."""
    own = plan.occupancy
    if own.chance is None:
        return ""
    beds = round(own.beds or 0)
    if _has_run_out(plan):
        return ngettext(
            "The %(count)s bed is too few already, and the chance that it still is by then is %(chance)s.",
            "The %(count)s beds are too few already, and the chance that they still are by then is %(chance)s.",
            beds,
        ) % {"count": number(own.beds), "chance": chance(own.steps[-1].chance or 0)}
    text = ngettext(
        "The chance of needing more than the %(count)s bed by then is %(chance)s.",
        "The chance of needing more than the %(count)s beds by then is %(chance)s.",
        beds,
    ) % {"count": number(own.beds), "chance": chance(own.chance)}
    day = likely_date(plan, own)
    return " ".join([text, _("If so, the likely date is %(day)s.") % {"day": day}]) if day else text


def at_present_pace(plan: Plan) -> str:
    """Empty unless arrivals are rising, and the beds are given and not yet full."""
    if (pace := plan.pace) is None:
        return ""
    places = {"people": number(pace.people), "day": "" if pace.full_on is None else _day(pace.full_on)}
    if pace.full_on is None:
        text = _("At the present pace of about %(people)s arrivals a day, the beds last for a year or more.") % places
    else:
        text = _("At the present pace of about %(people)s arrivals a day, the beds are full on %(day)s.") % places
    if pace.rising_full_on is None or pace.rising_full_on == pace.full_on:
        return text
    return " ".join([text, _("If the rise goes on, they are full on %(day)s.") % {"day": _day(pace.rising_full_on)}])


def unseen(plan: Plan) -> str:
    """Empty unless the figures are short beside the stays."""
    if plan.unseen_before is None:
        return ""
    text = _("Nobody who came before %(day)s is counted. If some of them are still there, give the beds in use.")
    return text % {"day": _day(plan.unseen_before)}


def assumptions(plan: Plan) -> str:
    days = round(plan.mean_stay)
    stay = ngettext("for %(count)s day", "for %(count)s days", days) % {"count": number(days)}
    places = {"stay": stay if plan.mean_stay >= 1 else _("for less than a day"), "share": percent(plan.share)}
    if plan.share == 1:
        return _("This assumes that everyone who arrives needs a bed, %(stay)s on average.") % places
    return _("This assumes that %(share)s of arrivals need a bed, %(stay)s on average.") % places


def record(plan: Plan) -> str:
    if len(plan.backtest) < len(plan.occupancy.steps):
        return _("The series is too short for such a range to have a record.")
    last = plan.backtest[-1].held, plan.backtest[-1].cases
    text = _("In a backtest of the arrivals, such a range held %(times)s.") % {"times": forecast_words.times(*last)}
    return text + forecast_words.caution(last)


def describe(plan: Plan) -> str:
    """One paragraph for a message."""
    sentences = (in_use, unseen, ahead, running_out, at_present_pace, forecast_words.doubt, assumptions, record)
    return " ".join(filter(None, (sentence(plan) for sentence in sentences)))


def summary(plan: Plan) -> str:
    """What the command prints."""
    lines = [plan.name, describe(plan)]
    for what_if in plan.what_ifs:
        last = what_if.steps[-1]
        places = {"change": what_if.name, "figure": number(last.q50), "range": span(last.q10, last.q90)}
        line = _("With %(change)s: about %(figure)s (%(range)s).") % places
        if what_if.chance is not None:
            line += " " + _("The chance of running out is %(chance)s.") % {"chance": chance(what_if.chance)}
        lines.append(line)
    return "\n  ".join(lines)


def subject(plan: Plan, at_risk: bool) -> str:
    """Of the message that tells a change in `at_risk`."""
    if not at_risk:
        return _("Beds less likely to run out: %(plan)s") % {"plan": plan.name}
    if _has_run_out(plan):
        return _("Beds may have run out: %(plan)s") % {"plan": plan.name}
    return _("Beds may run out: %(plan)s, %(chance)s by %(day)s") % {
        "plan": plan.name,
        "chance": chance(plan.occupancy.chance or 0),
        "day": _day(_end(plan, plan.occupancy.steps[-1].period)),
    }


def chart(plan: Plan) -> Chart:
    """Beds in use at the end of each period. The line of the expected figure shows the beds there are."""
    steps = plan.occupancy.steps
    days, values = (np.array(column) for column in zip(*plan.past, strict=True))
    ends = np.array([_end(plan, step.period) for step in steps])
    bands = np.array([[values[-1]] * 3, *((step.q10, step.q50, step.q90) for step in steps)])
    blank = np.full(len(days) + len(ends), np.nan)
    beds = blank if plan.occupancy.beds is None else np.full(len(blank), plan.occupancy.beds)
    series = replace(plan.series, indicator=_("Beds in use"), labels=(), frequency=plan.frequency)
    none, fan = np.zeros(len(blank), bool), Fan(np.append(days[-1], ends), *bands.T)
    return Chart(series, np.append(days, ends), np.append(values, ends * np.nan), beds, beds, beds, none, none, (), fan)


def section(plan: Plan, box: Box = WIDE) -> Markup:
    """The chart, words and tables, for any page that has the charts' styles."""
    wording = {"describe": describe, "likely_date": likely_date, "chance": chance, "span": span}
    ends = [_day(_end(plan, step.period)) for step in plan.occupancy.steps]
    return Markup(render("plan/section.html", plan=plan, chart=svg(chart(plan), box), ends=ends, **wording))


def html(plan: Plan, title: str, credits: Sequence[str]) -> str:
    return render("plan/report.html", plan=plan, section=section(plan), title=title, credits=credits)


def _steps(plan: Plan, occupancy: Occupancy) -> Iterator[tuple[object, ...]]:
    return (
        (periods.label(plan.frequency, step.period), int(step.q10), int(step.q50), int(step.q90), step.chance)
        for step in occupancy.steps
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
