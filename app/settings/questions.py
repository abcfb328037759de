"""The table reader's refusals as questions. Each names the options that settle it, and these become the answers."""

import re
from dataclasses import dataclass
from typing import Any

from forenote.ingest.tables.options import TableOptions
from forenote.reports.language import N_, _

Options = dict[str, Any]

_OPTION = re.compile(r'--(?P<key>[a-z][a-z-]*)(?: (?:"(?P<quoted>[^"]*)"|(?P<word>[a-z]+)))?')
_JOINED = (" ", " with ", ", with ")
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
    """The same without the sentences that the answers replace."""
    answers: list[Options]


def question(refusal: str, zone: str = "UTC") -> Question:
    """`zone` is the monitor's, which is the likeliest for a table whose own zone is in doubt."""
    answers = _answers(refusal, zone)
    sentences = re.split(r"(?<=\.) (?=[A-Z])", refusal)
    about = " ".join(sentence for sentence in sentences if "--" not in sentence)
    return Question(refusal, about if answers and about else refusal, answers)


def meaning(key: str, value: object) -> str | None:
    """What one option says about a table, as a sentence without its full stop."""
    if key in _NAMINGS:
        return _(_NAMINGS[key]) % {"name": value if isinstance(value, str) else ", ".join(map(str, _listed(value)))}
    return next((_(text) for said, text in _MEANINGS.items() if said == (key, value)), None)


def caption(answer: Options) -> str:
    return ". ".join(filter(None, (meaning(*option) for option in answer.items())))


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _answers(refusal: str, zone: str) -> list[Options]:
    answers: list[Options] = []
    previous: Options = {}
    end = 0
    for found in _OPTION.finditer(refusal):
        between, end = refusal[end : found.start()], found.end()
        key = found["key"].removeprefix("no-").replace("-", "_")
        if key not in TableOptions.model_fields or between.lower().endswith("leave out "):
            previous = {}
            continue
        values = _values(key, found, zone)
        # "--date X with --frequency week or --frequency month" is two answers, and both name the date.
        goes_on = between in _JOINED or (between == " or " and key in previous)
        if values and previous and between in _JOINED[:2]:
            answers.remove(previous)
        shared = previous if goes_on or between.endswith(" add ") else {}
        new = [shared | {key: value} for value in values]
        answers += new
        previous = new[-1] if new else {}
    return [answer for at, answer in enumerate(answers) if answer not in answers[:at]]


def _values(key: str, found: re.Match[str], zone: str) -> list[object]:
    rest = found.string[found.end("key") :]
    known: list[object] = [value for option, value in _MEANINGS if option == key]
    if key == "cumulative":
        return [not found["key"].startswith("no-")]
    if key == "time_zone":
        return [zone, "UTC"]
    if found["quoted"] is not None:
        return [found["quoted"]] if key in _NAMINGS or found["quoted"] in known else []
    if found["word"] in known:
        run = re.match(r" [a-z]+(?:(?:, | or | \(or )[a-z]+)*", rest)
        return [word for word in re.findall("[a-z]+", run[0] if run else "") if word in known]
    if key in _NAMINGS and (names := re.match(r'(?: with one of|\. The columns are) (".*")', rest)):
        return re.findall(r'"([^"]+)"', names[1])
    return []
