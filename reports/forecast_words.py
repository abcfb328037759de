"""A forecast in plain words, the same in the report, alerts, the digest and the web page."""

from forenote.core.forecasts import Forecast, Nowcast, Track
from forenote.core.periods import in_words

FEWEST_ISSUED = 12
"""Until this many issued forecasts have been scored, the backtest says more than they do."""


def chance(share: float) -> str:
    return "1% or less" if share < 0.015 else "99% or more" if share >= 0.985 else f"{share:.0%}"


def span(low: float, high: float) -> str:
    return f"{low:,.0f} to {high:,.0f}"


def ahead(forecast: Forecast) -> str:
    """The next period and the total over the horizon."""
    first, last = forecast.steps[0], forecast.steps[-1]
    when = in_words(forecast.frequency, first.period)
    text = f"Forecast for {when}: about {first.q50:,.0f} (80% range {span(first.q10, first.q90)})."
    if last is first:
        return text
    total = f"about {last.total_q50:,.0f} ({span(last.total_q10, last.total_q90)})"
    return f"{text} Over {last.horizon} {forecast.frequency}s: {total}."


def against_capacity(forecast: Forecast) -> str:
    """Empty if no capacity is set."""
    worst, last, parts = max(forecast.steps, key=lambda step: step.chance or 0), forecast.steps[-1], []
    if forecast.capacity is not None and worst.chance is not None:
        parts.append(
            f"The chance of more than {forecast.capacity:,.0f} in a {forecast.frequency} is highest in "
            f"{in_words(forecast.frequency, worst.period)}, at {chance(worst.chance)}."
        )
    if forecast.total_capacity is not None and last.total_chance is not None:
        parts.append(f"The chance of more than {forecast.total_capacity:,.0f} in all is {chance(last.total_chance)}.")
    return " ".join(parts)


def accuracy(track: Track) -> str:
    """How the errors compare with those of "same as last period"."""
    if track.error_ratio is None or abs(track.error_ratio - 1) < 0.005:
        return "the same"
    return f"{abs(track.error_ratio - 1):.0%} {'smaller' if track.error_ratio < 1 else 'larger'}"


def record(forecast: Forecast) -> str:
    """How often such ranges held."""
    issued = sum(track.cases for track in forecast.as_issued) >= FEWEST_ISSUED
    tracks = forecast.as_issued if issued else forecast.backtest
    if not tracks:
        return "The series is too short for such ranges to have a record."
    held, cases = sum(track.held for track in tracks), sum(track.cases for track in tracks)
    return (
        f"{'As issued' if issued else 'In a backtest'}, such ranges held {held} of {cases} times ({held / cases:.0%})."
    )


def so_far(nowcast: Nowcast) -> str:
    when = in_words(nowcast.frequency, nowcast.period)
    return (
        f"So far {nowcast.reported:,.0f} in {when} ({nowcast.basis}), heading for about {nowcast.q50:,.0f} "
        f"({span(nowcast.q10, nowcast.q90)})."
    )


def describe(forecast: Forecast) -> str:
    """Two or three sentences for a message."""
    return " ".join(part for part in (ahead(forecast), against_capacity(forecast), record(forecast)) if part)
