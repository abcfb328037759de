"""The table reader's refusals as questions. The options that would settle one become its answers."""

from dataclasses import dataclass
from typing import Any

from forenote.core import phrases
from forenote.core.errors import InputError
from forenote.reports.language import N_, _

Options = dict[str, Any]

_MEANINGS = {
    ("absent", "zero"): N_("A missing row means that there were none"),
    ("absent", "missing"): N_("A missing row means that the figure is unknown"),
    ("blank", "zero"): N_("An empty cell means that there were none"),
    ("blank", "missing"): N_("An empty cell means that the figure is unknown"),
    ("measure", "flow"): N_("They count people who came in each period"),
    ("measure", "stock"): N_("They count people who are there at the time"),
    ("measure", "rate"): N_("They are percentages"),
    ("cumulative", True): N_("They are running totals"),
    ("cumulative", False): N_("They are each period's own count"),
    ("repeats", "sum"): N_("Add up the rows that repeat"),
    ("rate_unit", "fraction"): N_("0.7 means 70 in a hundred"),
    ("rate_unit", "percent"): N_("0.7 means 0.7 in a hundred"),
    ("date_order", "dmy"): N_("The day comes first"),
    ("date_order", "mdy"): N_("The month comes first"),
    ("date_order", "ymd"): N_("The year comes first"),
    ("thousands", ","): N_("The comma stands between thousands"),
    ("thousands", "."): N_("The point stands between thousands"),
    ("thousands", "none"): N_("The mark stands before decimals"),
    ("frequency", "day"): N_("Each figure is for a day"),
    ("frequency", "week"): N_("Each figure is for a week"),
    ("frequency", "month"): N_("Each figure is for a month"),
    ("frequency", "quarter"): N_("Each figure is for a quarter"),
    ("frequency", "year"): N_("Each figure is for a year"),
    ("week_dates", "start"): N_("A week's date is its first day"),
    ("week_dates", "end"): N_("A week's date is its last day"),
    ("week_start", "monday"): N_("Weeks start on Monday"),
    ("week_start", "sunday"): N_("Weeks start on Sunday"),
}
_NAMINGS = {
    "sheet": N_("Read the sheet “%(name)s”"),
    "date": N_("The period is in “%(name)s”"),
    "value": N_("The counts are in “%(name)s”"),
    "published": N_("“%(name)s” dates each report, and the latest wins"),
    "time_zone": N_("The days are those of the time zone %(name)s"),
}


@dataclass(frozen=True)
class Question:
    full: str
    """The refusal, which names options as the command line writes them."""
    about: str
    """The same without the remedy, which the answers replace."""
    answers: list[Options]


def question(refusal: InputError, zone: str = "UTC") -> Question:
    """`zone` is the monitor's, which is the likeliest for a table whose own zone is in doubt."""
    answers = refusal.answers
    if zone != "UTC" and {"time_zone": "UTC"} in answers:
        answers = [{"time_zone": zone}, *answers]
    return Question(str(refusal), phrases.about(refusal.where, refusal.problem), answers)


def meaning(key: str, value: object) -> str | None:
    """What one option says about a table, as a sentence without its full stop."""
    if key == "measure" and isinstance(value, str) and "=" in value:
        column, _equals, measure = value.rpartition("=")
        return _("%(subject)s: %(text)s") % {"subject": column, "text": meaning(key, measure) or measure}
    if key in _NAMINGS:
        return _(_NAMINGS[key]) % {"name": value if isinstance(value, str) else ", ".join(map(str, _listed(value)))}
    return next((_(text) for said, text in _MEANINGS.items() if said == (key, value)), None)


def caption(answer: Options) -> str:
    return ". ".join(filter(None, (meaning(*option) for option in answer.items())))


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]
