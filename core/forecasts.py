"""A forecast as it is stored and shown. For a daily series, periods are weeks from Monday."""

from dataclasses import dataclass
from datetime import datetime

from forenote.core.periods import Frequency


@dataclass(frozen=True)
class Step:
    """One period ahead, in people. The totals run from the first period ahead to this one."""

    horizon: int
    period: int
    q10: float
    q50: float
    q90: float
    total_q10: float
    total_q50: float
    total_q90: float
    chance: float | None = None
    """Of passing the capacity in this period, where one is set."""
    total_chance: float | None = None


@dataclass(frozen=True)
class Track:
    """How past forecasts at one horizon did."""

    horizon: int
    cases: int
    held: int
    """Outcomes inside the range from q10 to q90."""
    error_ratio: float | None
    """Mean absolute log error over that of "same as last period". Below 1 is better."""
    total_cases: int = 0
    total_held: int = 0
    """The same two counts for the running total up to this horizon."""


@dataclass(frozen=True)
class Nowcast:
    """Where a partly reported period will end."""

    frequency: Frequency
    period: int
    reported: float
    q10: float
    q50: float
    q90: float
    basis: str
    """What has been reported, such as `3 of 7 days`."""


@dataclass(frozen=True)
class Forecast:
    series_id: str
    frequency: Frequency
    made_at: int
    """The last period seen."""
    last: float
    """Its figure."""
    model: str
    steps: tuple[Step, ...]
    capacity: float | None = None
    total_capacity: float | None = None
    surge_risk: float | None = None
    """The chance that a surge starts within the horizon, where none is under way and such chances have shown skill."""
    backtest: tuple[Track, ...] = ()
    """The same method, run again over the past three years on today's figures."""
    nowcasts: tuple[Nowcast, ...] = ()
    issued_at: datetime | None = None
    """None for a forecast made from a file."""
    as_issued: tuple[Track, ...] = ()
    """The forecasts that were really issued, scored when their outcomes arrived."""
    doubted: float | None = None
    """A possible data error in or after the last period seen, which the forecast left out."""
