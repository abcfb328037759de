"""Numbers, periods and times as the pages write them."""

from datetime import datetime, timedelta

from babel.dates import format_timedelta
from jinja2 import Environment

from forenote.core import periods
from forenote.core.forecasts import Step
from forenote.core.periods import Frequency
from forenote.core.verdicts import Event
from forenote.reports import forecast_words
from forenote.reports.pages import number
from forenote.store.listings.figures import FigureRow
from forenote.web.site import site


def install(environment: Environment) -> None:
    environment.trim_blocks = environment.lstrip_blocks = True
    for function in (number, signed, figure, counted, short, moment, ago):
        environment.filters[function.__name__] = function
    environment.globals["forecast_words"] = forecast_words


def signed(value: float | None, digits: int = 0) -> str:
    if value is None:
        return number(None)
    return f"{value:+,.{digits}f}".replace("-", "−") if round(value, digits) else "0"


def figure(value: float | None, status: str = "ok") -> str:
    """Zero, missing, withheld and partial are four different things."""
    if value is None:
        return "withheld" if status == "withheld" else "no figure"
    text = f"{value:,.2f}".rstrip("0").rstrip(".") if value < 100 else number(value)
    return f"{text} so far" if status == "partial" else text


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def short(label: str, frequency: str) -> str:
    """`Mar 2024`, `4 Mar 2024` or `week of 4 Mar 2024`."""
    day = periods.to_date(periods.parse(label))
    if frequency == Frequency.MONTH:
        return f"{day:%b %Y}"
    return f"{'week of ' if frequency == Frequency.WEEK else ''}{day.day} {day:%b %Y}"


def moment(instant: datetime) -> str:
    local = instant.astimezone(site().config.zone)
    return f"{local.day} {local:%b %Y, %H:%M}"


def ago(instant: datetime | None) -> str:
    if instant is None:
        return "never"
    gap = instant - site().clock()
    if abs(gap) < timedelta(minutes=1):
        return "just now"
    return format_timedelta(gap, threshold=1.5, add_direction=True, locale="en")


def reading(row: FigureRow, frequency: Frequency, alert: Event | None) -> str:
    """One point of a chart."""
    text = f"{_heading(row.period, frequency)}: {figure(row.value, row.status)}"
    if row.expected is not None:
        text += f", expected {number(row.low)} to {number(row.high)}"
    remarks = [row.flag, *row.notes, f"{'rise' if alert.direction == 'up' else 'fall'} {alert.kind}" if alert else ""]
    return " · ".join(filter(None, [text, *remarks]))


def forecast_reading(step: Step, frequency: Frequency) -> str:
    when = _heading(periods.label(frequency, step.period), frequency)
    return f"{when}: forecast about {number(step.q50)}, 80% range {forecast_words.span(step.q10, step.q90)}"


def _heading(label: str, frequency: Frequency) -> str:
    text = short(label, frequency)
    return text[0].upper() + text[1:]
