"""A forecast in plain words, the same in the report, alerts, the digest and the web page."""

from forenote.core.forecasts import Forecast, Nowcast, Plan, Track
from forenote.core.periods import in_words
from forenote.reports.words import chance, number, percent, span

__all__ = ["accuracy", "chance", "describe", "so_far", "span"]

FEWEST_ISSUED = 12
"""Until this many issued forecasts have been scored, the backtest says more than they do."""
TOO_RARELY = 0.65
"""Over that many cases or more, an 80% range seldom holds less often than this by chance."""


def ahead(forecast: Forecast) -> str:
    """The next period and the total over the horizon."""
    first, last = forecast.steps[0], forecast.steps[-1]
    when = in_words(forecast.frequency, first.period)
    text = f"Forecast for {when}: about {number(first.q50)} (80% range {span(first.q10, first.q90)})."
    if last is first:
        return text
    total = f"about {number(last.total_q50)} ({span(last.total_q10, last.total_q90)})"
    return f"{text} Over {last.horizon} {forecast.frequency}s: {total}."


def against_capacity(forecast: Forecast) -> str:
    """Empty if no capacity is set."""
    worst, last, parts = max(forecast.steps, key=lambda step: step.chance or 0), forecast.steps[-1], []
    if forecast.capacity is not None and worst.chance is not None:
        parts.append(
            f"The chance of more than {number(forecast.capacity)} in a {forecast.frequency} is highest in "
            f"{in_words(forecast.frequency, worst.period)}, at {chance(worst.chance)}."
        )
    if forecast.total_capacity is not None and last.total_chance is not None:
        parts.append(
            f"The chance of more than {number(forecast.total_capacity)} in all is {chance(last.total_chance)}."
        )
    return " ".join(parts)


def accuracy(track: Track) -> str:
    """How the errors compare with those of "same as last period"."""
    if track.error_ratio is None or abs(track.error_ratio - 1) < 0.005:
        return "the same"
    return f"{abs(track.error_ratio - 1):.0%} {'smaller' if track.error_ratio < 1 else 'larger'}"


def record(forecast: Forecast) -> str:
    """How often the two ranges of `ahead` held. Each is given its own record."""
    horizon, unit = len(forecast.steps), forecast.frequency
    issued = sum(track.cases for track in forecast.as_issued if track.horizon == 1) >= FEWEST_ISSUED
    tracks = {track.horizon: track for track in (forecast.as_issued if issued else forecast.backtest)}
    if 1 not in tracks:
        return "The series is too short for such ranges to have a record."
    first = tracks[1].held, tracks[1].cases
    text = f"{'As issued' if issued else 'In a backtest'}, such ranges held {times(*first)}"
    if horizon == 1:
        return f"{text}.{caution(first)}"
    if horizon not in tracks or not tracks[horizon].total_cases:
        return f"{text} for one {unit}; the total has no record yet.{caution(first)}"
    total = tracks[horizon].total_held, tracks[horizon].total_cases
    return f"{text} for one {unit}, and {times(*total)} for the total.{caution(first, total)}"


def caution(*records: tuple[int, int]) -> str:
    """A sentence to add where a range held far too rarely. Each record is the outcomes held, and the cases."""
    poor = any(cases >= FEWEST_ISSUED and held < TOO_RARELY * cases for held, cases in records)
    return " That is well short of 80%, so allow for more than the range says." if poor else ""


def times(held: int, cases: int) -> str:
    return f"{number(held)} of {number(cases)} times ({percent(held / cases)})"


def doubt(forecast: Forecast | Plan) -> str:
    """Empty unless the latest figure was left out."""
    if forecast.doubted is None:
        return ""
    return (
        f"This leaves out a recent figure of {number(forecast.doubted)} as a possible data error. "
        "If that figure is right, the forecast is too low."
    )


def so_far(nowcast: Nowcast) -> str:
    when = in_words(nowcast.frequency, nowcast.period)
    return (
        f"So far {number(nowcast.reported)} in {when} ({nowcast.basis}), heading for about {number(nowcast.q50)} "
        f"({span(nowcast.q10, nowcast.q90)})."
    )


def describe(forecast: Forecast) -> str:
    """Two or three sentences for a message."""
    return " ".join(
        part for part in (ahead(forecast), doubt(forecast), against_capacity(forecast), record(forecast)) if part
    )
