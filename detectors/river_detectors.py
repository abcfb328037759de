"""river's drift detectors, with river's names for their parameters.

river's own defaults suit streams of thousands of values, and would stay silent for years of monthly figures.
"""

from typing import Any, Self

from pydantic import Field, model_validator

from forenote.core.records import Floats
from forenote.detectors.baseline import Baseline
from forenote.detectors.drift import LONGEST_RUN, Drift, ErrorDrift

ADWIN_STRETCH = 4
"""ADWIN's bound presumes hundreds of values. On logarithms that are not stretched it finds next to nothing."""
_LONGEST_WINDOW = LONGEST_RUN // 2


def _river() -> Any:
    from river import drift

    return drift


class PageHinkley(Drift):
    name = "page_hinkley"
    title = "Page-Hinkley"

    min_instances: int = Field(3, ge=1, le=_LONGEST_WINDOW)
    delta: float = Field(0.005, ge=0)
    threshold: float = Field(1.0, gt=0)
    alpha: float = Field(0.9999, gt=0, le=1)

    def start(self) -> Any:
        return _river().PageHinkley(**dict(self), mode="up")


class Adwin(Drift):
    name = "adwin"
    title = "ADWIN"
    two_sided = True

    delta: float = Field(0.1, gt=0, lt=1)
    clock: int = Field(1, ge=1, le=_LONGEST_WINDOW)
    max_buckets: int = Field(5, ge=2, le=_LONGEST_WINDOW)
    min_window_length: int = Field(1, ge=1, le=_LONGEST_WINDOW)
    grace_period: int = Field(3, ge=1, le=_LONGEST_WINDOW)

    def start(self) -> Any:
        return _river().ADWIN(**dict(self))

    def signal(self, baseline: Baseline, sign: int) -> Floats:
        return ADWIN_STRETCH * super().signal(baseline, sign)


class Kswin(Drift):
    name = "kswin"
    title = "KSWIN"
    two_sided = True

    alpha: float = Field(0.1, gt=0, lt=1)
    window_size: int = Field(12, ge=2, le=_LONGEST_WINDOW)
    stat_size: int = Field(3, ge=1)
    seed: int = 0

    @model_validator(mode="after")
    def _holds_two_samples(self) -> Self:
        if self.window_size < 2 * self.stat_size:
            raise ValueError("window_size must be at least twice stat_size")
        return self

    def start(self) -> Any:
        return _river().KSWIN(**dict(self))


class Ddm(ErrorDrift):
    name = "ddm"
    title = "DDM"

    warm_start: int = Field(6, ge=0, le=_LONGEST_WINDOW)
    drift_threshold: float = Field(3.0, gt=0)

    def start(self) -> Any:
        return _river().binary.DDM(**dict(self))


class Eddm(ErrorDrift):
    name = "eddm"
    title = "EDDM"

    warm_start: int = Field(2, ge=0, le=_LONGEST_WINDOW)
    beta: float = Field(0.9, gt=0, le=1)

    def start(self) -> Any:
        return _river().binary.EDDM(**dict(self), alpha=1)  # alpha only sets river's warnings, and must reach beta.


class Fhddm(ErrorDrift):
    name = "fhddm"
    title = "FHDDM"

    sliding_window_size: int = Field(4, ge=1, le=_LONGEST_WINDOW)
    confidence_level: float = Field(0.2, gt=0, lt=1)

    def start(self) -> Any:
        return _river().binary.FHDDM(**dict(self))

    def signal(self, baseline: Baseline, sign: int) -> Floats:
        """Unlike the others, it looks for a fall in the share of ones."""
        return 1 - super().signal(baseline, sign)


class HddmA(ErrorDrift):
    name = "hddm_a"
    title = "HDDM-A"

    drift_confidence: float = Field(0.1, gt=0, lt=1)

    def start(self) -> Any:
        return _river().binary.HDDMA(**dict(self))


class HddmW(ErrorDrift):
    name = "hddm_w"
    title = "HDDM-W"

    drift_confidence: float = Field(0.3, gt=0, lt=1)
    lambda_val: float = Field(0.3, gt=0, lt=1)

    def start(self) -> Any:
        return _river().binary.HDDMW(**dict(self))


RIVER_DETECTORS: tuple[Drift, ...] = (PageHinkley(), Adwin(), Kswin(), Ddm(), Eddm(), Fhddm(), HddmA(), HddmW())
