"""From a field of a settings model to a control of a form, and from what was typed back to a value for the file."""

import enum
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from forenote.core.selection import Match
from forenote.reports.language import N_, _, available, own_name
from forenote.settings.config import Config

Typed = Mapping[str, Sequence[str]]
"""What a form holds, by the names of its inputs."""
Choices = list[tuple[str, str]]

_SIMPLE = {bool: "switch", int: "number", float: "number", timedelta: "number", date: "date", time: "time"}
_SPANS = {"m": timedelta(minutes=1), "d": timedelta(days=1)}
_TRUTHS = {"true": True, "false": False}


@dataclass(frozen=True)
class Field:
    """The words for one key of a model. All else about its control comes from the model."""

    key: str
    """With a dot for a key within a table, as in `capacity.above`."""
    caption: str
    hint: str = ""
    words: Mapping[str, str] | Callable[[str], str | None] | None = None
    """For the values that the model allows."""
    offered: Callable[[Config], Sequence[str]] | None = None
    """The values, where they are names in the settings."""
    unit: Literal["", "%", "m", "d"] = ""
    """A share is typed in percent, and a duration in minutes or days."""
    fixed: bool = False
    """It is given when the block is added, and stays."""
    needed: bool = False
    """The form requires it, though the model does not."""


def language_field(hint: str) -> Field:
    return Field("language", N_("Language"), hint, words=own_name, offered=lambda config: available())


@dataclass(frozen=True)
class Control:
    field: Field
    kind: str
    """text, secret, number, date, time, switch, select, checks, lines or pairs."""
    required: bool
    default: Any
    choices: Choices
    limits: dict[str, float]

    @classmethod
    def of(cls, model: type[BaseModel], field: Field, config: Config) -> Self:
        *parents, last = field.key.split(".")
        for parent in parents:
            model = _bare(model.model_fields[parent].annotation)
        about = model.model_fields[last]
        shape = _bare(about.annotation)
        many = get_origin(shape) in (tuple, frozenset)
        values = field.offered(config) if field.offered else _allowed(_bare(get_args(shape)[0]) if many else shape)
        if shape is bool and about.default is None:
            values = list(_TRUTHS)
        if values is not None:
            kind = "checks" if many else "select"
        elif shape is Match or get_origin(shape) is dict:
            kind = "pairs"
        else:
            kind = "lines" if many else "secret" if shape is SecretStr else _SIMPLE.get(shape, "text")
        default = None if about.is_required() else about.get_default(call_default_factory=True)
        choices = [(value, _word(field, value)) for value in values or ()]
        return cls(field, kind, about.is_required() or field.needed, default, choices, _limits(about, field))

    @property
    def key(self) -> str:
        return self.field.key

    def typed(self, value: Any) -> dict[str, list[str]]:
        """The inputs that show a model's value."""
        if self.kind == "pairs":
            pairs = (value.root if isinstance(value, Match) else value) or {}
            return {f"{self.key}:key": list(pairs), f"{self.key}:values": ["\n".join(own) for own in pairs.values()]}
        if value is None or self.kind == "secret":
            texts = []
        elif self.kind == "checks":
            texts = [own for own, _word in self.choices if own in value]
        elif self.kind == "lines":
            texts = ["\n".join(value)]
        elif self.kind == "number":
            number = value / _SPANS[self.field.unit] if isinstance(value, timedelta) else value * self._scale
            texts = [f"{number:.12g}"]
        elif isinstance(value, bool):
            texts = [str(value).lower()] if value or self.kind == "select" else []
        else:
            texts = [f"{value:%H:%M}" if isinstance(value, time) else str(value)]
        return {self.key: texts}

    def read(self, typed: Typed) -> Any:
        """The value for the file, or None for an empty control. What makes no sense is left for the model to refuse."""
        texts = typed.get(self.key, ())
        text = texts[0].strip() if texts else ""
        match self.kind:
            case "pairs":
                return self._pairs(typed) or None
            case "checks":
                return list(texts)
            case "lines":
                return _lines(text) or None
            case "switch":
                return bool(text)
            case "secret":
                return texts[0] if text else None
            case "select" if [value for value, _word in self.choices] == list(_TRUTHS):
                return _TRUTHS.get(text)
            case "number" if re.fullmatch(r"-?\d{0,15}\.?\d{1,15}", text):
                if self.field.unit in _SPANS:
                    return f"{text}{self.field.unit}"
                number = round(float(text) / self._scale, 12)
                return int(number) if number.is_integer() else number
        return text or None

    def words(self, value: Any) -> str:
        """A model's value in a list of blocks. Empty where there is nothing to say."""
        if self.kind == "pairs":
            pairs = (value.root if isinstance(value, Match) else value) or {}
            return "; ".join(f"{key}: {', '.join(own)}" for key, own in pairs.items())
        texts = self.typed(value)[self.key]
        if self.kind == "switch":
            return _("yes") if texts else _("no")
        return ", ".join(dict(self.choices).get(text, text).replace("\n", ", ") for text in texts)

    @property
    def _scale(self) -> int:
        return 100 if self.field.unit == "%" else 1

    def _pairs(self, typed: Typed) -> dict[str, list[str]]:
        pairs: dict[str, list[str]] = {}
        for key, text in zip(typed.get(f"{self.key}:key", ()), typed.get(f"{self.key}:values", ()), strict=False):
            if bool(key.strip()) != bool(text.strip()):
                raise ValueError(_("give both a label and its values, or neither"))
            if key.strip():
                pairs.setdefault(key.strip(), []).extend(_lines(text))
        return pairs


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _bare(annotation: Any) -> Any:
    """Without its constraints, and without None. Of several types, the first."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = next(part for part in get_args(annotation) if part is not NoneType)
    return annotation


def _allowed(shape: Any) -> Sequence[str] | None:
    if get_origin(shape) is Literal:
        return get_args(shape)
    return [str(member.value) for member in shape] if isinstance(shape, enum.EnumType) else None  # type: ignore[var-annotated]


def _word(field: Field, value: str) -> str:
    if callable(field.words):
        return field.words(value) or value
    return _(field.words[value]) if field.words and value in field.words else value


def _limits(about: FieldInfo, field: Field) -> dict[str, float]:
    names = {"ge": "min", "gt": "min", "le": "max"}
    bounds = ((name, getattr(rule, key, None)) for rule in about.metadata for key, name in names.items())
    return {name: bound * (100 if field.unit == "%" else 1) for name, bound in bounds if isinstance(bound, int | float)}
