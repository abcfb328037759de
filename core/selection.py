"""Choosing series by their source and labels, for rules, routes and silences alike."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field, RootModel

from forenote.core import countries, phrases
from forenote.core.phrases import gettext
from forenote.core.records import ALL, Series

_FIELDS = {"source": "dataset", "indicator": "indicator", "frequency": "frequency", "series": "id"}
_COUNTRIES = ("origin", "place")
_SUM = "sum"


def _as_texts(given: object) -> object:
    if isinstance(given, bool):
        return ("yes" if given else "no",)
    values = given if isinstance(given, list | tuple) else [given]
    return tuple(str(value) if type(value) is int else value for value in values)


Values = Annotated[tuple[str, ...], BeforeValidator(_as_texts), Field(min_length=1)]


class _Wanted:
    """The values given for one key."""

    def __init__(self, key: str, values: Sequence[str]) -> None:
        self.key = key.casefold()
        patterns = (".*".join(map(re.escape, value.strip().casefold().split("*"))) for value in values)
        self.pattern = re.compile("|".join(patterns), re.DOTALL)
        self.countries = {code for value in values if (code := countries.resolve(value))}

    def holds(self, series: Series) -> bool:
        texts = [value for column, value in series.labels if column.casefold() == self.key]
        if self.key in _FIELDS:
            texts.append(getattr(series, _FIELDS[self.key]))
        if self.key == _SUM:
            texts.append("yes" if series.derived else "no")
        if self.key in _COUNTRIES and getattr(series, self.key) in self.countries:
            return True
        if any(self.pattern.fullmatch(text.casefold()) for text in texts):
            return True
        own = self.countries & {series.origin, series.place}
        return bool(own) and any(countries.resolve(text) in own for text in texts)


class Match(RootModel[dict[str, Values]]):
    """Every key must hold, with any one of its values. An empty match takes every series.

    A key is a label column, `source`, `indicator`, `frequency`, `origin`, `place`, `series` (an id) or `sum` (yes for
    a derived sum, no for any other series). Case does not matter, `*` stands for any text, and a country matches
    under any of its names and codes.
    """

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    root: dict[str, Values] = Field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, str | Sequence[str]]) -> "Match":
        return cls.model_validate(dict(given))

    @cached_property
    def _wanted(self) -> list[_Wanted]:
        return [_Wanted(key, values) for key, values in self.root.items()]

    @property
    def names_sums(self) -> bool:
        """It is written with derived sums in mind, and does not merely happen to take some."""
        values = {value.casefold() for values in self.root.values() for value in values}
        return ALL.casefold() in values or any(key.casefold() in (_SUM, "series") for key in self.root)

    def __call__(self, series: Series) -> bool:
        return all(wanted.holds(series) for wanted in self._wanted)

    def __str__(self) -> str:
        return phrases.join(
            ", ", (phrases.join(" = ", [key, phrases.either(values)]) for key, values in self.root.items())
        ) or gettext("every series")

    def why_none(self, known: Iterable[Series]) -> str:
        """A hint for a match that takes none of these series."""
        offered: dict[str, set[str]] = {key: set() for key in (*_COUNTRIES, _SUM)}
        for series in known:
            pairs = [*series.labels, *((key, getattr(series, field)) for key, field in _FIELDS.items())]
            for key, value in pairs:
                offered.setdefault(key.casefold(), set()).add(value)
        for key, values in self.root.items():
            if key.casefold() not in offered:
                return gettext(
                    'no series has a label "%(key)s"; the keys are %(names)s', key=key, names=", ".join(sorted(offered))
                )
            unknown = (value for value in values if value not in offered[key.casefold()])
            for value in unknown:
                if near := difflib.get_close_matches(value, offered[key.casefold()], n=1):
                    return gettext('did you mean %(key)s = "%(near)s"?', key=key, near=near[0])
        return gettext("no series has all of these labels")
