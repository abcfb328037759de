"""Forecasts and plans as they are stored and shown. For a daily series, periods are weeks.

Those of a flow begin on Monday, and those of a stock or a rate end on the weekday of its newest figure.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from forenote.core.periods import Frequency
from forenote.core.records import Measure, Series


@dataclass(frozen=True)
class Step:
    """One period ahead, in people, or in percent for a rate. The totals run from the first period ahead to this one.

    A stock or a rate is never summed over time. Its totals only repeat the period's figures, and are shown nowhere.
    """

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

    @classmethod
    def each_of(cls, sums: list[list[float]]) -> tuple["Track", ...]:
        """From each horizon's cases, those held, errors, errors of "same as last period", and the totals' counts."""
        return tuple(
            cls(step, int(cases), int(held), round(error / naive, 3) if naive else None, *map(int, totals))
            for step, (cases, held, error, naive, *totals) in enumerate(sums, start=1)
            if cases
        )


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
    measure: Measure = Measure.FLOW
    daily: bool = False
    """Its series has a figure for each day."""

    def dated(self, period: int) -> tuple[Frequency, int]:
        """What the figure of one of its periods is for. That of a daily stock is the week's last day."""
        return (Frequency.DAY, period + 6) if self.daily and self.measure is Measure.STOCK else (self.frequency, period)


@dataclass(frozen=True)
class Opinion:
    """An expert's 80% range for a series' mean count a period."""

    expert: str
    low: float
    high: float
    weight: float = 1.0
    round: int = 1
    start: int | None = None
    """The first period that the expert had not seen. None for the next one."""
    labels: tuple[tuple[str, str], ...] = ()
    """Enough of a series' labels to tell it from the others."""
    where: str = ""
    """The file and row, for messages."""


@dataclass(frozen=True)
class Region:
    """A row of a distribution key."""

    name: str
    share: float
    """The shares of a key add up to 1."""
    beds: float | None = None


@dataclass(frozen=True)
class BedStep:
    """Beds in use at the end of a period."""

    period: int
    q10: float
    q50: float
    q90: float
    chance: float | None
    """Of more than the beds there are."""


@dataclass(frozen=True)
class Occupancy:
    """Beds in use over the periods ahead: for a plan, one of its what-ifs or one of its regions."""

    name: str
    beds: float | None
    steps: tuple[BedStep, ...]
    chance: float | None
    """Of running out at the end of any of these periods."""
    likely_day: int | None
    """Of the paths that run out, half have done so by this day."""


@dataclass(frozen=True)
class Pace:
    """When the beds are full if a rise in arrivals lasts. A day is None where that is more than a year off."""

    people: float
    """A day, at present."""
    full_on: int | None
    """If arrivals stay at that."""
    rising_full_on: int | None
    """If they go on rising as they have lately."""


@dataclass(frozen=True)
class Plan:
    name: str
    series: Series
    """Whose arrivals fill the beds."""
    frequency: Frequency
    today: int
    """The last day that the figures cover."""
    past: tuple[tuple[int, float], ...]
    """Days up to today, each with the beds then in use as the arrivals imply them."""
    counted: tuple[int, float] | None
    """A day, and the beds that were counted to be in use on it."""
    mean_stay: float
    share: float
    occupancy: Occupancy
    what_ifs: tuple[Occupancy, ...]
    regions: tuple[Occupancy, ...]
    backtest: tuple[Track, ...]
    """Against the beds that the real arrivals would have filled, with the same stays."""
    doubted: float | None = None
    """A possible data error among the latest arrivals, which the plan left out."""
    pace: Pace | None = None
    unseen_before: int | None = None
    """The first day of the figures, if people who came earlier may well still be there. They are not counted."""


@dataclass(frozen=True)
class Passage:
    """What a count upstream says about one nationality downstream. Periods are those of the downstream forecast."""

    origin: str
    """Empty for the link as a whole."""
    upstream: str
    downstream: str
    frequency: Frequency
    found: bool
    """Knowing the counts upstream made forecasts better beyond chance, over all nationalities together."""
    lag: int
    cases: int
    error_ratio: float | None
    """Out of sample: the error with the link over the error without."""
    response: float = 0
    """A lasting rise upstream to x times its level is followed by x to this power downstream."""
    level: float = 0
    upstream_level: float = 0
    """These two are the recent mean counts a period."""
    shares: tuple[tuple[str, float], ...] = ()
    """The places downstream, each with its share of the next quarter."""
    share_errors: tuple[float, float] | None = None
    """In a backtest, the share of people put in the wrong place: by such shares, and by last quarter's."""


class LeadFinding(StrEnum):
    """What the tests of a driver found."""

    LEADING = "leading"
    NO_GAIN = "moves first, but did not improve forecasts"
    NOT_SPECIFIC = "no better than the same driver for other countries"
    FOLLOWS = "moves with or after the series"
    CHANCE = "no better than chance"
    TOO_SHORT = "too little history in common"
