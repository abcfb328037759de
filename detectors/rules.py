"""What a user may set about the judging of a series."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model, field_validator

from forenote.core.errors import SettingsError
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.settings import Settings
from forenote.core.verdicts import Direction
from forenote.detectors.base import Detector
from forenote.detectors.cusum import Cusum
from forenote.detectors.drift import Drift
from forenote.detectors.ewma import Ewma
from forenote.detectors.momentum import Momentum
from forenote.detectors.percentile import Percentile
from forenote.detectors.regression import Regression
from forenote.detectors.river_detectors import RIVER_DETECTORS

ENTRY_POINTS = "forenote.detectors"
USUAL_SENSITIVITY = 5.0
USUAL_MIN_EXCESS = 30.0


class Capacity(Settings):
    """A fixed limit: "tell me above 900 a week"."""

    above: float = Field(ge=0)
    per: Frequency | None = None
    """By default the series' own period. A daily series is summed over 7 days for a week and 30 for a month.

    The limit of a stock or a rate is a level, and takes none.
    """


class _OwnRules(Settings):
    sensitivity: float = Field(USUAL_SENSITIVITY, ge=0, le=10)
    """Higher gives earlier and more alerts."""
    min_excess: float = Field(USUAL_MIN_EXCESS, ge=0)
    """People per 30 days above or below the expected figure, scaled to the window judged."""
    direction: Literal["both", "up", "down", "none"] = "both"
    detector: str | None = None
    """One detector as the trigger, instead of the named triggers."""
    capacity: Capacity | None = None

    # A new detector joins with one line here.
    cusum: Cusum = Cusum()
    ewma: Ewma = Ewma()
    momentum: Momentum = Momentum()
    percentile: Percentile = Percentile()
    regression: Regression = Regression()

    @field_validator("detector")
    @classmethod
    def _known_detector(cls, name: str | None) -> str | None:
        if name is not None and name not in NAMED_DETECTORS:
            raise ValueError(f"choose one of {', '.join(NAMED_DETECTORS)}")
        return name

    @property
    def detectors(self) -> list[Detector]:
        return [getattr(self, name) for name in DETECTORS]

    @property
    def drift_detectors(self) -> list[Detector]:
        """The one of river's that is the trigger, if any is."""
        return [getattr(self, self.detector)] if self.detector and self.detector not in DETECTORS else []

    @property
    def directions(self) -> list[Direction]:
        return [direction for direction in Direction if self.direction in ("both", direction)]


def _added_detectors() -> dict[str, Any]:
    """river's and those of other packages, each as a field under its own name. A package may take one of river's."""
    fields: dict[str, Any] = {detector.name: (type(detector), detector) for detector in RIVER_DETECTORS}
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name):
        try:
            found = point.load()
            detector = found()
        except Exception as error:  # Another package's module can raise anything.
            raise SettingsError(f'the detector "{point.name}" cannot be loaded from {point.value}: {error}') from error
        if not isinstance(detector, Detector) or detector.name != point.name or point.name in _OwnRules.model_fields:
            raise SettingsError(f'{point.value} must be a Detector with a name of its own, "{point.name}"')
        fields[point.name] = found, detector
    return fields


if TYPE_CHECKING:
    Rules = _OwnRules
else:
    Rules = create_model("Rules", __base__=_OwnRules, __module__=__name__, **_added_detectors())

NAMED_DETECTORS: dict[str, Detector] = {
    name: field.default for name, field in Rules.model_fields.items() if isinstance(field.default, Detector)
}
"""All that can be named as the trigger."""
DETECTORS = {name: detector for name, detector in NAMED_DETECTORS.items() if not isinstance(detector, Drift)}
"""Those that judge every series. river's take one series at a time, which is slow, so they run only when named."""

Policy = Callable[[Series], Rules]
"""Which rules hold for a series."""


def same_rules(rules: Rules | None = None) -> Policy:
    """One set of rules, by default the defaults, for every series."""
    chosen = rules or Rules()
    return lambda _: chosen
