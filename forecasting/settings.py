"""Forecasts in the service: the `[forecast]` settings and the refresh. Light to import."""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, field_validator, model_validator

from forenote.core.errors import ForenoteError
from forenote.core.periods import Frequency
from forenote.core.records import MAX_VALUE, Series
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.forecasting.choices import COMBINED, DEFAULT_HORIZON, LONGEST_HORIZON, check_model

if TYPE_CHECKING:
    from forenote.store.database import Store

log = logging.getLogger(__name__)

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


def refresh(store: "Store", now: datetime, settings: ForecastSettings, stop: Callable[[], bool] = lambda: False) -> int:
    """Score the forecasts whose outcomes have arrived, and issue new ones where figures changed. Returns how many.

    When nothing changed it costs two small queries. Otherwise it takes from a second to minutes, so call it away from
    the alerts' path; it takes the write lock only to save. It gives up between models once `stop` returns true.
    A source that fails is logged and tried again after its next release, and the others go on.
    """
    if not settings.enabled:
        return 0
    from forenote.forecasting.due import due
    from forenote.store import forecasts

    with store.read() as connection:
        waiting = due(connection, settings.model_dump_json())
    issued = 0
    for dataset, fingerprint in waiting.items():
        from forenote.forecasting.refresh import Stopped, refresh_dataset

        try:
            issued += refresh_dataset(store, dataset, now, settings, stop)
        except Stopped:
            break
        except (ForenoteError, ArithmeticError, ValueError):
            log.exception("The forecasts of %s could not be refreshed", dataset)
        with store.write() as connection:
            forecasts.refreshed(connection, dataset, fingerprint, now)
    return issued
