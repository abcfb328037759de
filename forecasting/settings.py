"""What a user can ask of a forecast. Light to import, so that settings are checked before any model loads."""

import difflib
import pkgutil
import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.periods import Frequency
from forenote.core.records import MAX_VALUE, Measure, Series
from forenote.core.selection import Match
from forenote.core.settings import Duration, Settings
from forenote.forecasting import models

if TYPE_CHECKING:
    from forenote.detectors.rules import Policy

COMBINED, QUICK = "combined", "quick"
COMBINATIONS = (COMBINED, QUICK)
"""The default, and its light models alone, refitted once a year. Every other name is that of one forecaster."""
LONGEST_HORIZON = {frequency: frequency.calendar.forecast.longest_horizon for frequency in Frequency}
ENTRY_POINTS = "forenote.forecasters"
NEURAL_MODELS, NEURAL_LIBRARIES = ("cnn-lstm",), ("keras", "jax")


@cache
def model_entries() -> dict[str, EntryPoint]:
    """Where each forecaster is found, by name. Another package cannot take the name of one of Forenote's."""
    own = {
        module.name.replace("_", "-"): EntryPoint(
            module.name, f"{models.__name__}.{module.name}:FORECASTER", ENTRY_POINTS
        )
        for module in pkgutil.iter_modules(models.__path__)
    }
    added = {entry.name: entry for entry in entry_points(group=ENTRY_POINTS) if entry.name not in COMBINATIONS}
    return dict(sorted((added | own).items()))


def model_names() -> list[str]:
    return list(model_entries())


def check_model(model: str) -> None:
    names = [*COMBINATIONS, *model_names()]
    if model not in names:
        near = "".join(f' Did you mean "{name}"?' for name in difflib.get_close_matches(model, names, n=1))
        raise SettingsError(f'There is no model "{model}".{near} The models are {", ".join(names)}.')
    if model in NEURAL_MODELS and not all(map(find_spec, NEURAL_LIBRARIES)):
        raise SettingsError(
            f'The model "{model}" needs Keras and JAX, which are not installed. '
            'In Forenote\'s folder, run: pip install --constraint constraints.txt ".[neural]"'
        )


def check_horizon(frequency: Frequency, horizon: int) -> None:
    if not 1 <= horizon <= LONGEST_HORIZON[frequency]:
        raise SettingsError(f"The horizon must be from 1 to {LONGEST_HORIZON[frequency]} {frequency}s, not {horizon}.")


People = Annotated[float, Field(ge=0, le=MAX_VALUE)]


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


class SourceLink(Settings):
    """A `[[forecast.link]]` table: people whom one source counts are later counted by the other."""

    upstream: str
    downstream: str

    @model_validator(mode="after")
    def _two_sources(self) -> Self:
        if self.upstream == self.downstream:
            raise ValueError("upstream and downstream must be two different sources")
        return self


class ForecastSettings(Settings):
    enabled: bool = True
    weeks: int = Field(Frequency.WEEK.calendar.forecast.horizon, ge=1, le=LONGEST_HORIZON[Frequency.WEEK])
    """The horizon for daily and weekly series."""
    months: int = Field(Frequency.MONTH.calendar.forecast.horizon, ge=1, le=LONGEST_HORIZON[Frequency.MONTH])
    model: str = COMBINED
    series_with_drivers: int = Field(100, ge=0)
    """Drivers are slow to fit, so only this many of each source's largest series get them."""
    capacity: tuple[TotalCapacity, ...] = ()
    link: tuple[SourceLink, ...] = ()

    @field_validator("model")
    @classmethod
    def _known_model(cls, name: str) -> str:
        try:
            check_model(name)
        except ForenoteError as error:
            raise ValueError(str(error)) from None
        return name

    def horizon(self, frequency: Frequency, asked: int | None = None) -> int:
        """The one that was asked for, if it is allowed, and otherwise that of the settings."""
        chosen = {Frequency.WEEK: self.weeks, Frequency.MONTH: self.months}
        check_horizon(frequency, horizon := asked or chosen.get(frequency, frequency.calendar.forecast.horizon))
        return horizon

    def capacities(self, series: Series, policy: "Policy") -> tuple[float | None, float | None]:
        """For one period of the series' forecast, and for its running total. That of a stock or rate is a level."""
        limit, period = policy(series).capacity, series.frequency.calendar.forecast.frequency.days
        totals = (
            capacity.total
            for capacity in self.capacity
            if capacity.match(series) and (capacity.match.names_sums or not series.derived)
        )
        if series.measure is not Measure.FLOW:
            return None if limit is None else limit.above, None
        each = None if limit is None else limit.above * period / (limit.per or series.frequency).days
        return each, next(totals, None)


class WhatIf(Settings):
    arrivals: float = Field(1, ge=0, le=1000)
    """Arrivals from now on are this many times the forecast."""
    stay: float = Field(0, ge=-3650, le=3650)
    """Stays last this many days longer on average."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_text(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """From `arrivals=+50%`, `stay=+10d`, or both with a comma between them."""
        if not isinstance(given, str):
            return validate(given)
        changes = {}
        for part in given.replace(" ", "").split(","):
            if found := re.fullmatch(r"arrivals=([+-]\d{1,5}(?:\.\d+)?)%", part):
                changes["arrivals"] = 1 + float(found[1]) / 100
            elif found := re.fullmatch(r"stay=([+-]\d{1,4}(?:\.\d+)?)([dw])", part):
                changes["stay"] = float(found[1]) * (7 if found[2] == "w" else 1)
            else:
                raise ValueError('write a what-if as "arrivals=+50%", as "stay=+10d", or as both with a comma between')
        return validate(changes)

    def __str__(self) -> str:
        parts = (
            f"arrivals {abs(self.arrivals - 1):.0%} {'higher' if self.arrivals > 1 else 'lower'}"
            * (self.arrivals != 1),
            f"stays {abs(self.stay):g} days {'longer' if self.stay > 0 else 'shorter'}" * (self.stay != 0),
        )
        return " and ".join(filter(None, parts)) or "no change"


class PlanOptions(Settings):
    """Each is an option of `forenote plan` and a key of a `[[plan]]`."""

    match: Match = Match()
    stay: Annotated[Duration, Field(ge=timedelta(hours=1), le=timedelta(days=3650))] | None = None
    """The mean stay."""
    share: float = Field(1, gt=0, le=1)
    """Of arrivals, those who need a bed."""
    beds: People | None = None
    occupancy: People | None = None
    """Beds counted to be in use."""
    occupancy_on: date | None = None
    """The day of that count. By default the last day that the figures cover."""
    occupancy_from: str | None = None
    """In place of those two: the column, file or source of a stock, whose latest figure is the count."""
    horizon: int | None = Field(None, ge=1, le=max(LONGEST_HORIZON.values()))
    what_if: tuple[WhatIf, ...] = Field((), max_length=20)

    @model_validator(mode="after")
    def _a_day_needs_a_count(self) -> Self:
        if self.occupancy_on and self.occupancy is None:
            raise ValueError("occupancy_on is the day of a count, so give occupancy too")
        if self.occupancy_from is not None and self.occupancy is not None:
            raise ValueError("give either occupancy, a count of beds, or occupancy_from, a stock to take it from")
        return self


class PlanSettings(PlanOptions):
    """A `[[plan]]` table."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    source: str
    stays: str | None = None
    regions: str | None = None
    """These two name files."""
    alert_at: float = Field(0.25, gt=0.01, le=0.99)
    """People are told when the chance of running out reaches this."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.stay is None) == (self.stays is None):
            raise ValueError('give either stay, such as "30d", or stays, a file with a table of stays')
        if self.occupancy is not None and self.occupancy_on is None:
            raise ValueError("give occupancy_on, the day on which the beds were counted, such as 2026-03-01")
        return self
