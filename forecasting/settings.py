"""What a user can ask of a forecast. Light to import, so that settings are checked before any model loads."""

import difflib
import pkgutil
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.periods import Frequency
from forenote.core.records import ALL, MAX_VALUE, Series
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.forecasting import models

if TYPE_CHECKING:
    from forenote.detectors.rules import Policy

COMBINED = "combined"
DEFAULT_HORIZON = {Frequency.WEEK: 4, Frequency.MONTH: 3}
LONGEST_HORIZON = {Frequency.WEEK: 78, Frequency.MONTH: 18}
ENTRY_POINTS = "forenote.forecasters"


@cache
def model_entries() -> dict[str, EntryPoint]:
    """Where each forecaster is found, by name. Another package cannot take the name of one of Forenote's."""
    own = {
        module.name.replace("_", "-"): EntryPoint(
            module.name, f"{models.__name__}.{module.name}:FORECASTER", ENTRY_POINTS
        )
        for module in pkgutil.iter_modules(models.__path__)
    }
    added = {entry.name: entry for entry in entry_points(group=ENTRY_POINTS) if entry.name != COMBINED}
    return dict(sorted((added | own).items()))


def model_names() -> list[str]:
    return list(model_entries())


def check_model(model: str) -> None:
    names = [COMBINED, *model_names()]
    if model not in names:
        near = "".join(f' Did you mean "{name}"?' for name in difflib.get_close_matches(model, names, n=1))
        raise SettingsError(f'There is no model "{model}".{near} The models are {", ".join(names)}.')


def check_horizon(frequency: Frequency, horizon: int) -> None:
    if not 1 <= horizon <= LONGEST_HORIZON[frequency]:
        raise SettingsError(f"The horizon must be from 1 to {LONGEST_HORIZON[frequency]} {frequency}s, not {horizon}.")


People = Annotated[float, Field(ge=0, le=MAX_VALUE)]


def names_sums(match: Match) -> bool:
    return any(key.casefold() in ("sum", "series") or ALL in values for key, values in match.root.items())


class TotalCapacity(Settings):
    """A `[[forecast.capacity]]` table. The first that matches a series applies."""

    match: Match = Match.of({})
    total: People
    """In all the periods ahead together. The capacity for one period is the one that alerts use."""

    @model_validator(mode="wrap")
    @classmethod
    def _no_second_capacity(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        if isinstance(given, dict) and "people" in given:
            raise ValueError(
                'a capacity is now set once, for alerts and forecasts alike. Replace "people" with a [[rule]] that has '
                'the same match and capacity = { above = NUMBER, per = "week" } or per = "month"'
            )
        return validate(given)


class ForecastSettings(Settings):
    enabled: bool = True
    weeks: int = Field(DEFAULT_HORIZON[Frequency.WEEK], ge=1, le=LONGEST_HORIZON[Frequency.WEEK])
    """The horizon for daily and weekly series."""
    months: int = Field(DEFAULT_HORIZON[Frequency.MONTH], ge=1, le=LONGEST_HORIZON[Frequency.MONTH])
    model: str = COMBINED
    series_with_drivers: int = Field(100, ge=0)
    """Drivers are slow to fit, so only this many of each source's largest series get them."""
    capacity: tuple[TotalCapacity, ...] = ()

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        try:
            check_model(name)
        except ForenoteError as error:
            raise ValueError(str(error)) from None
        return name

    def horizon(self, frequency: Frequency) -> int:
        return self.months if frequency is Frequency.MONTH else self.weeks

    def capacities(self, series: Series, policy: "Policy") -> tuple[float | None, float | None]:
        """For one period of the series' forecast, and for its running total."""
        limit, period = policy(series).capacity, max(series.frequency.days, Frequency.WEEK.days)
        totals = (
            one.total for one in self.capacity if one.match(series) and (names_sums(one.match) or not series.derived)
        )
        each = None if limit is None else limit.above * period / (limit.per or series.frequency).days
        return each, next(totals, None)
