"""What a user can ask of a forecast. Light to import, so that settings are checked before any model loads."""

import difflib
import pkgutil
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.periods import Frequency
from forenote.core.records import MAX_VALUE, Series
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.forecasting import models

COMBINED = "combined"
DEFAULT_HORIZON = {Frequency.WEEK: 4, Frequency.MONTH: 3}
LONGEST_HORIZON = {Frequency.WEEK: 13, Frequency.MONTH: 6}


def model_names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(models.__path__))


def check_model(model: str) -> None:
    names = [COMBINED, *model_names()]
    if model not in names:
        near = "".join(f' Did you mean "{name}"?' for name in difflib.get_close_matches(model, names, n=1))
        raise SettingsError(f'There is no model "{model}".{near} The models are {", ".join(names)}.')


def check_horizon(frequency: Frequency, horizon: int) -> None:
    if not 1 <= horizon <= LONGEST_HORIZON[frequency]:
        raise SettingsError(f"The horizon must be from 1 to {LONGEST_HORIZON[frequency]} {frequency}s, not {horizon}.")


People = Annotated[float, Field(ge=0, le=MAX_VALUE)]


class Capacity(Settings):
    """A `[[forecast.capacity]]` table. The first that matches a series applies."""

    match: Match = Match.of({})
    people: People | None = None
    """In one month, or one week for daily and weekly series."""
    total: People | None = None
    """In all the periods ahead together."""

    @model_validator(mode="after")
    def _has_a_figure(self) -> Self:
        if self.people is None and self.total is None:
            raise ValueError("give people (in one week or month), total (over the periods ahead), or both")
        return self


class ForecastSettings(Settings):
    enabled: bool = True
    weeks: int = Field(DEFAULT_HORIZON[Frequency.WEEK], ge=1, le=LONGEST_HORIZON[Frequency.WEEK])
    """The horizon for daily and weekly series."""
    months: int = Field(DEFAULT_HORIZON[Frequency.MONTH], ge=1, le=LONGEST_HORIZON[Frequency.MONTH])
    model: str = COMBINED
    series_with_drivers: int = Field(100, ge=0)
    """Drivers are slow to fit, so only this many of each source's largest series get them."""
    capacity: tuple[Capacity, ...] = ()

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

    def capacities(self, series: Series) -> tuple[float | None, float | None]:
        return next(((one.people, one.total) for one in self.capacity if one.match(series)), (None, None))


def refresh(store: Any, now: datetime, settings: ForecastSettings, stop: Callable[[], bool]) -> int:
    """Until the service's loop calls `Config.refresher`."""
    from forenote.forecasting.refresh import refresh

    return refresh(store, now, settings, stop)
