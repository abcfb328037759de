"""A forecast in plain words, the same in the report, alerts, the digest and the web page."""

from forenote.core.forecasts import Forecast, Nowcast, Plan, Step, Track
from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.reports.language import N_, _, ngettext
from forenote.reports.words import chance, length, number, percent, period, rate, span

__all__ = ["accuracy", "chance", "describe", "so_far", "span"]

FEWEST_ISSUED = 12
"""Until this many issued forecasts have been scored, the backtest says more than they do."""
TOO_RARELY = 0.65
"""With `FEWEST_ISSUED` cases or more, an 80% range seldom holds less often than this by chance."""

_HIGHEST_CHANCE = {
    Frequency.WEEK: N_("The chance of more than %(capacity)s in a week is highest in %(period)s, at %(chance)s."),
    Frequency.MONTH: N_("The chance of more than %(capacity)s in a month is highest in %(period)s, at %(chance)s."),
    Frequency.QUARTER: N_("The chance of more than %(capacity)s in a quarter is highest in %(period)s, at %(chance)s."),
    Frequency.YEAR: N_("The chance of more than %(capacity)s in a year is highest in %(period)s, at %(chance)s."),
}
_HIGHEST_CHANCE_OF_LEVEL = N_("The chance of standing above %(capacity)s is highest for %(period)s, at %(chance)s.")
_FOR_ONE = {
    Frequency.WEEK: N_("for one week"),
    Frequency.MONTH: N_("for one month"),
    Frequency.QUARTER: N_("for one quarter"),
    Frequency.YEAR: N_("for one year"),
}
_SAME_AS_LAST = {
    Frequency.WEEK: N_("“same as last week”"),
    Frequency.MONTH: N_("“same as last month”"),
    Frequency.QUARTER: N_("“same as last quarter”"),
    Frequency.YEAR: N_("“same as last year”"),
}
_AS_ISSUED = (
    # Translators: "times" and "total" are such as "29 of 36 times (81%)", and "for_one" is such as "for one week".
    N_("As issued, such ranges held %(times)s."),
    N_("As issued, such ranges held %(times)s %(for_one)s; the total has no record yet."),
    N_("As issued, such ranges held %(times)s %(for_one)s, and %(total)s for the total."),
    # Translators: "length" is such as "4 weeks".
    N_("As issued, such ranges held %(times)s %(for_one)s, and %(total)s for %(length)s ahead."),
)
_IN_BACKTEST = (
    N_("In a backtest, such ranges held %(times)s."),
    N_("In a backtest, such ranges held %(times)s %(for_one)s; the total has no record yet."),
    N_("In a backtest, such ranges held %(times)s %(for_one)s, and %(total)s for the total."),
    N_("In a backtest, such ranges held %(times)s %(for_one)s, and %(total)s for %(length)s ahead."),
)


def figure(forecast: Forecast, value: float | None) -> str:
    """In people, or in percent."""
    return rate(value) if forecast.measure is Measure.RATE else number(value)


def bounds(forecast: Forecast, low: float, high: float) -> str:
    return _("%(low)s to %(high)s") % {"low": figure(forecast, low), "high": figure(forecast, high)}


def same_as_last(frequency: Frequency) -> str:
    """The forecast that errors are compared with."""
    return _(_SAME_AS_LAST[frequency])


def ahead(forecast: Forecast) -> str:
    """The next period, and then a flow's total over the horizon, or where a stock or rate stands at its end."""

    def places(step: Step) -> dict[str, str]:
        when, centre = period(*forecast.dated(step.period)), figure(forecast, step.q50)
        return {"period": when, "figure": centre, "range": bounds(forecast, step.q10, step.q90)}

    first, last = forecast.steps[0], forecast.steps[-1]
    text = _("Forecast for %(period)s: about %(figure)s (80%% range %(range)s).") % places(first)
    if last is first:
        return text
    if forecast.measure is not Measure.FLOW:
        return " ".join([text, _("For %(period)s: about %(figure)s (%(range)s).") % places(last)])
    total = _("Over %(length)s: about %(figure)s (%(range)s).") % {
        "length": length(forecast.frequency, last.horizon),
        "figure": number(last.total_q50),
        "range": span(last.total_q10, last.total_q90),
    }
    return f"{text} {total}"


def against_capacity(forecast: Forecast) -> str:
    """Empty if no capacity is set."""
    worst, last, parts = max(forecast.steps, key=lambda step: step.chance or 0), forecast.steps[-1], []
    if forecast.capacity is not None and worst.chance is not None:
        when = period(*forecast.dated(worst.period))
        places = {"capacity": figure(forecast, forecast.capacity), "period": when, "chance": chance(worst.chance)}
        text = _HIGHEST_CHANCE[forecast.frequency] if forecast.measure is Measure.FLOW else _HIGHEST_CHANCE_OF_LEVEL
        parts.append(_(text) % places)
    if forecast.total_capacity is not None and last.total_chance is not None:
        places = {"capacity": number(forecast.total_capacity), "chance": chance(last.total_chance)}
        parts.append(_("The chance of more than %(capacity)s in all is %(chance)s.") % places)
    return " ".join(parts)


def accuracy(track: Track) -> str:
    """How the errors compare with those of "same as last period"."""
    if track.error_ratio is None or abs(track.error_ratio - 1) < 0.005:
        return _("the same")
    text = _("%(share)s smaller") if track.error_ratio < 1 else _("%(share)s larger")
    return text % {"share": percent(abs(track.error_ratio - 1))}


def record(forecast: Forecast) -> str:
    """How often the two ranges of `ahead` held. Each is given its own record."""
    horizon = len(forecast.steps)
    issued = sum(track.cases for track in forecast.as_issued if track.horizon == 1) >= FEWEST_ISSUED
    tracks = {track.horizon: track for track in (forecast.as_issued if issued else forecast.backtest)}
    if 1 not in tracks:
        return _("The series is too short for such ranges to have a record.")
    one_period, without_total, with_total, with_last = _AS_ISSUED if issued else _IN_BACKTEST
    first = tracks[1].held, tracks[1].cases
    places = {"times": times(*first), "for_one": _(_FOR_ONE[forecast.frequency])}
    if horizon == 1 or (forecast.measure is not Measure.FLOW and horizon not in tracks):
        return _(one_period) % places + caution(first)
    if forecast.measure is not Measure.FLOW:
        last = tracks[horizon].held, tracks[horizon].cases
        places |= {"total": times(*last), "length": length(forecast.frequency, horizon)}
        return _(with_last) % places + caution(first, last)
    if horizon not in tracks or not tracks[horizon].total_cases:
        return _(without_total) % places + caution(first)
    total = tracks[horizon].total_held, tracks[horizon].total_cases
    return _(with_total) % (places | {"total": times(*total)}) + caution(first, total)


def caution(*records: tuple[int, int]) -> str:
    """A sentence to append where a range held far too rarely. Each record is the outcomes held, and the cases."""
    if not any(cases >= FEWEST_ISSUED and held < TOO_RARELY * cases for held, cases in records):
        return ""
    return " " + _("That is well short of %(share)s, so allow for more than the range says.") % {"share": percent(0.8)}


def times(held: int, cases: int) -> str:
    text = ngettext("%(held)s of %(count)s time (%(share)s)", "%(held)s of %(count)s times (%(share)s)", cases)
    return text % {"held": number(held), "count": number(cases), "share": percent(held / cases)}


def doubt(forecast: Forecast | Plan) -> str:
    """Empty unless the latest figure was left out."""
    if forecast.doubted is None:
        return ""
    return _(
        "This leaves out a recent figure of %(figure)s as a possible data error. "
        "If that figure is right, the forecast is too low."
    ) % {"figure": number(forecast.doubted)}


def so_far(nowcast: Nowcast) -> str:
    return _("So far %(reported)s in %(period)s (%(basis)s), heading for about %(figure)s (%(range)s).") % {
        "reported": number(nowcast.reported),
        "period": period(nowcast.frequency, nowcast.period),
        "basis": nowcast.basis,
        "figure": number(nowcast.q50),
        "range": span(nowcast.q10, nowcast.q90),
    }


def describe(forecast: Forecast) -> str:
    """Two or three sentences for a message."""
    return " ".join(
        part for part in (ahead(forecast), doubt(forecast), against_capacity(forecast), record(forecast)) if part
    )
