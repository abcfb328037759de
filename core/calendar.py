"""The calendar: one row for each frequency, with every span and limit that depends on it.

A new frequency is a member of `Frequency` and a row of `_CALENDARS`. Other modules read `frequency.calendar`.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property


class Frequency(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"

    @cached_property
    def calendar(self) -> "Calendar":
        return next(calendar for calendar in _CALENDARS if calendar.frequency is self)

    @cached_property
    def days(self) -> int:
        return self.calendar.days

    @cached_property
    def months(self) -> int:
        return self.calendar.months

    @cached_property
    def per_year(self) -> int:
        return self.calendar.year

    def periods_in(self, months: int) -> int:
        """About that many months, in periods. It is one period at least."""
        return max(1, round(months * self.per_year / 12))


@dataclass(frozen=True, kw_only=True)
class ForecastCalendar:
    """Spans are in periods of `frequency`, unless their name says otherwise."""

    frequency: Frequency
    """The frequency at which forecasts are made. Days are forecast by the week."""
    horizon: int
    longest_horizon: int
    longest_lead: int
    """The most periods by which a driver is tested for moving before a series."""
    training: int
    """The moving window that a series' elastic net is fitted on."""
    chart_months: int
    plan_months: int
    """The past that a forecast's chart shows, and a plan's."""


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """Spans are in periods, unless their name or comment says otherwise."""

    frequency: Frequency
    adjective: str
    written: str
    """How files write a period, as a format of its first day and its quarter."""
    days: int
    """The length of a period for scaling rates, which are stated per 30 days."""
    months: int
    """The calendar months in a period. Zero where every period is exactly `days` long."""
    year: int
    """A seasonal year. For days it is 52 whole weeks, so that weekdays line up."""

    # The baseline, the detectors and episodes.
    baseline: int
    """What the usual level is the mean of: a year, or three where a year is a single figure."""
    month: int
    """About a month, or one longer period. The baseline ends this far back, so that a rise is not part of it."""
    windows: tuple[int, ...]
    """The trailing sums that are judged: a week, a fortnight and a month, as far as the periods allow."""
    least: int
    """The history that the full baseline needs, before the latest month."""
    young: int
    """The history needed before anything is expected."""
    sharp: int
    smooth: int
    """How widely earlier years are averaged for a sharp and for a smooth season."""
    calm: int
    """How long figures must be back near their earlier level to end an episode."""
    trust: float
    """How firmly the baseline prefers the model with the smallest past errors."""
    shift_units: int
    """The weeks or months that are searched for a shift between series. An end is declared well after the fall."""

    # Lateness.
    awaited_units: int
    """The weeks or months after its last figure for which a regular part is late. After that it has stopped."""
    behind_days: int
    """A series is overdue once its source has gone on this far without it."""
    delay_days: int
    """How long after a period a source may take to publish it, where the settings do not say."""
    patience_days: int
    """How long a source may bring nothing new: about two periods, but long enough for a weekend in daily figures."""

    # The store.
    unsettled_days: int
    """How far back figures are commonly revised."""
    checkpoint_spacing: int
    """The periods between two checkpoints of the engine's state."""

    # Charts.
    message_chart: int
    sparkline: int
    page_span: str
    """What a series' page shows at first."""
    episode_lead_days: int
    """What an episode's page shows before its start."""

    # Evaluation.
    assumed_delay_days: int
    """From a period's last day to its publication, where neither the data nor the user says."""
    injected_cases: int
    """For each shape of break, at most."""

    forecast: ForecastCalendar

    @property
    def unit(self) -> int:
        """The shortest window. One day says little, so a daily series counts with its last week."""
        return self.windows[0]

    @property
    def quarter(self) -> int:
        """A quarter of a year, or one longer period."""
        return max(1, self.year // 4)

    @property
    def monthly_days(self) -> int:
        """`days`, for the bars that are set in people a month. A quarter or a year must clear them as one month does,
        since it is a single figure too."""
        return min(self.days, 30)

    @property
    def decay(self) -> float:
        """What an error weighs one period later. It halves in a year, or in eight quarters or years."""
        return float(0.5 ** (1 / max(self.year, 8)))


# fmt: off
_BY_WEEK = ForecastCalendar(
    frequency=Frequency.WEEK, horizon=4, longest_horizon=78, longest_lead=8, training=156,
    chart_months=15, plan_months=12,
)
_BY_MONTH = ForecastCalendar(
    frequency=Frequency.MONTH, horizon=3, longest_horizon=18, longest_lead=6, training=72,
    chart_months=48, plan_months=24,
)
_BY_QUARTER = ForecastCalendar(
    frequency=Frequency.QUARTER, horizon=2, longest_horizon=8, longest_lead=2, training=40,
    chart_months=96, plan_months=48,
)
_BY_YEAR = ForecastCalendar(
    frequency=Frequency.YEAR, horizon=1, longest_horizon=3, longest_lead=1, training=30,
    chart_months=240, plan_months=120,
)
_CALENDARS = (
    Calendar(
        frequency=Frequency.DAY, adjective="daily", written="{0:%Y-%m-%d}", days=1, months=0, year=364,
        baseline=364, month=28, windows=(7, 14, 28), least=28, young=7,
        sharp=21, smooth=77, calm=56, trust=30, shift_units=5,
        awaited_units=8, behind_days=7, delay_days=14, patience_days=4, unsettled_days=21, checkpoint_spacing=16,
        message_chart=120, sparkline=120, page_span="1y", episode_lead_days=120,
        assumed_delay_days=1, injected_cases=40, forecast=_BY_WEEK,
    ),
    Calendar(
        frequency=Frequency.WEEK, adjective="weekly", written="{0:%Y-%m-%d}", days=7, months=0, year=52,
        baseline=52, month=4, windows=(1, 2, 4), least=4, young=2,
        sharp=3, smooth=11, calm=8, trust=12, shift_units=9,
        awaited_units=13, behind_days=14, delay_days=14, patience_days=14, unsettled_days=84, checkpoint_spacing=12,
        message_chart=60, sparkline=52, page_span="1y", episode_lead_days=730,
        assumed_delay_days=3, injected_cases=100, forecast=_BY_WEEK,
    ),
    Calendar(
        frequency=Frequency.MONTH, adjective="monthly", written="{0:%Y-%m}", days=30, months=1, year=12,
        baseline=12, month=1, windows=(1,), least=3, young=1,
        sharp=1, smooth=3, calm=2, trust=5, shift_units=7,
        awaited_units=6, behind_days=59, delay_days=90, patience_days=62, unsettled_days=280, checkpoint_spacing=8,
        message_chart=36, sparkline=36, page_span="3y", episode_lead_days=730,
        assumed_delay_days=30, injected_cases=150, forecast=_BY_MONTH,
    ),
    Calendar(
        frequency=Frequency.QUARTER, adjective="quarterly", written="{0:%Y}-Q{1}", days=90, months=3, year=4,
        baseline=4, month=1, windows=(1,), least=2, young=1,
        sharp=1, smooth=1, calm=1, trust=3, shift_units=4,
        awaited_units=4, behind_days=180, delay_days=180, patience_days=184, unsettled_days=730, checkpoint_spacing=8,
        message_chart=24, sparkline=20, page_span="all", episode_lead_days=1825,
        assumed_delay_days=60, injected_cases=150, forecast=_BY_QUARTER,
    ),
    Calendar(
        frequency=Frequency.YEAR, adjective="yearly", written="{0:%Y}", days=360, months=12, year=1,
        baseline=3, month=1, windows=(1,), least=2, young=1,
        sharp=1, smooth=1, calm=1, trust=3, shift_units=3,
        awaited_units=2, behind_days=729, delay_days=365, patience_days=550, unsettled_days=1100, checkpoint_spacing=8,
        message_chart=20, sparkline=15, page_span="all", episode_lead_days=5475,
        assumed_delay_days=120, injected_cases=150, forecast=_BY_YEAR,
    ),
)
# fmt: on
