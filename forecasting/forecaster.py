"""The contract between a forecaster and the rest."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any

import numpy as np

from forenote.core.errors import SettingsError
from forenote.core.records import Bools, Floats
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.panel import Panel
from forenote.forecasting.settings import model_entries


class Fits:
    """Fitted models by what they were fitted to, so that a refresh repeats no fit of the one before."""

    def __init__(self, earlier: "Fits | None" = None) -> None:
        self._earlier: dict[bytes, Any] = earlier._used if earlier else {}
        self._used: dict[bytes, Any] = {}

    def fit(self, model: Any, inputs: Floats, outcomes: Floats) -> Any:
        """`model` is a scikit-learn estimator whose fit depends on nothing but its parameters and these cases."""
        key = hashlib.sha256(repr(model).encode() + inputs.tobytes() + outcomes.tobytes()).digest()
        if key not in self._used:
            self._used[key] = self._earlier[key] if key in self._earlier else model.fit(inputs, outcomes)
        return self._used[key]


@dataclass(frozen=True, eq=False)
class Task:
    """What a forecaster is asked."""

    panel: Panel
    drivers: Drivers
    horizon: int
    wanted: Bools
    """Series × the panel's last periods: where a forecast is to be made. Each such cell has a figure."""
    fits: Fits = field(default_factory=Fits)
    refit_months: int = 1
    """A pooled model is refitted no more often than this."""
    tables: dict[int, list[Any]] = field(default_factory=dict, init=False)
    """The pooled models' cases, by their number of lags."""

    @property
    def first(self) -> int:
        """The panel's column at which `wanted` begins."""
        return len(self.panel.periods) - int(self.wanted.shape[1])

    @property
    def steps(self) -> range:
        return range(1, self.horizon + 1)

    def blank(self) -> Floats:
        return np.full((self.horizon, *self.wanted.shape), np.nan)


class Joins(Enum):
    """When a forecaster is part of the default."""

    ALWAYS = auto()
    FEW_SERIES = auto()
    """It is fitted series by series, which is slow, and adds nothing once there is a panel to learn from."""
    FEW_SERIES_OR_DRIVERS = auto()
    NEVER = auto()
    """It runs only when it is chosen by name."""


@dataclass(frozen=True)
class Forecaster:
    title: str
    joins: Joins
    medians: Callable[[Task], Floats]
    """Steps ahead × the shape of `task.wanted`: the median of log(1 + count), or NaN where it has too little to go on.

    A forecast uses nothing later than its own column, and does not depend on the horizon or on what else is wanted.
    """


@cache
def forecasters() -> dict[str, Forecaster]:
    """Forenote's own, and those that other packages add."""
    found = {}
    for name, entry in model_entries().items():
        found[name] = entry.load()
        if not isinstance(found[name], Forecaster):
            raise SettingsError(f'The model "{name}" cannot be used: {entry.value} is not a Forecaster.')
    return found
