"""What all settings models share."""

import difflib
import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_duration(text: object) -> timedelta:
    """`30s`, `15m`, `6h`, `2d` or `1w`."""
    if isinstance(text, timedelta):
        return text
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", str(text).strip())
    if not match:
        raise ValueError('write a duration as a number and a unit, such as "30s", "15m", "6h", "2d" or "1w"')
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
                hint = f'did you mean "{near[0]}"?' if near else f"the settings here are {', '.join(known)}"
                raise ValueError(f'unknown setting "{key}": {hint}')
        return given


def problems(error: ValidationError) -> str:
    """A validation error as users should read it: the key, then what is wrong with it."""
    lines = []
    for problem in error.errors():
        key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        lines.append(f"{key}{': ' if key else ''}{problem['msg'].removeprefix('Value error, ')}")
    return "; ".join(lines)
