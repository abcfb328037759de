"""What all settings models share."""

import difflib
import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from forenote.core import phrases
from forenote.core.phrases import gettext

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_duration(text: object) -> timedelta:
    """`30s`, `15m`, `6h`, `2d` or `1w`."""
    if isinstance(text, timedelta):
        return text
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", str(text).strip())
    if not match:
        raise ValueError(gettext('write a duration as a number and a unit, such as "30s", "15m", "6h", "2d" or "1w"'))
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


Duration = Annotated[timedelta, BeforeValidator(parse_duration), Field(ge=timedelta(0))]


class Settings(BaseModel):
    """Frozen, and refuses an unknown key with the nearest known one. Errors never repeat a value."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                near = difflib.get_close_matches(key, known, n=1)
                hint = (
                    gettext('did you mean "%(near)s"?', near=near[0])
                    if near
                    else gettext("the settings here are %(names)s", names=", ".join(known))
                )
                raise ValueError(gettext('unknown setting "%(key)s": %(hint)s', key=key, hint=hint))
        return given


def problems(error: ValidationError) -> str:
    """A validation error as users should read it: the key, then what is wrong with it."""
    lines = []
    for problem in error.errors():
        key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        lines.append(phrases.about(key, in_words(problem)))
    return phrases.join("; ", lines)


def in_words(problem: ErrorDetails) -> str:
    """A validator's own message, or pydantic's. Those that a form can cause are phrases."""
    context = problem.get("ctx", {})
    if problem["type"] == "value_error":
        return phrases.text_of(context["error"])
    limit = next(iter(context.values()), "")
    known = {
        "missing": gettext("Field required"),
        "greater_than": gettext("Input should be greater than %(limit)s", limit=limit),
        "greater_than_equal": gettext("Input should be greater than or equal to %(limit)s", limit=limit),
        "less_than": gettext("Input should be less than %(limit)s", limit=limit),
        "less_than_equal": gettext("Input should be less than or equal to %(limit)s", limit=limit),
        "int_parsing": gettext("Input should be a valid integer, unable to parse string as an integer"),
        "float_parsing": gettext("Input should be a valid number, unable to parse string as a number"),
        "literal_error": gettext("Input should be %(limit)s", limit=limit),
        "enum": gettext("Input should be %(limit)s", limit=limit),
        "string_pattern_mismatch": gettext("String should match pattern '%(limit)s'", limit=limit),
    }
    return phrases.of(problem["msg"], phrases.facts_of(known.get(problem["type"])))
