"""What is true of one month, as records without words."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from forenote.core.forecasts import Forecast, Plan
from forenote.core.records import Series
from forenote.core.verdicts import Event
from forenote.core.watchlist import CountryWatch
from forenote.situation import Shift, SourceTrouble
from forenote.situation.monthly.months import Figure


@dataclass(frozen=True)
class Line:
    """One row of a table. Only a flow of months, weeks or days has the two figures for the year to date."""

    name: Series
    month: Figure
    before: Figure
    year_before: Figure
    to_date: Figure | None
    to_date_before: Figure | None


@dataclass(frozen=True)
class Breakdown:
    column: str
    is_origin: bool
    lines: Sequence[Line]


@dataclass(frozen=True)
class Revision:
    month: int
    then: Figure
    now: Figure


@dataclass(frozen=True)
class Total:
    line: Line
    history: Sequence[tuple[int, Figure]]
    """Each month of two years, up to this one."""
    breakdowns: Sequence[Breakdown]
    minors: Line | None
    unaccompanied: Line | None
    flags: Sequence[str]
    compared_with: datetime | None
    """When the month before was first complete, and so the last report could be made."""
    revisions: Sequence[Revision]


@dataclass(frozen=True)
class Change:
    """An episode that was open in the month, while the month's figure lay on its side of the earlier level."""

    alert: Event
    figure: Figure
    earlier: float
    """The usual level before the episode, for as many periods as the figure has."""


@dataclass(frozen=True)
class Month:
    month: int
    known_at: datetime | None
    """None for today's figures."""
    totals: Sequence[Total]
    """Flows first, and then in the order of their sources."""
    forecast: Forecast | None
    """Of the first total that has a figure."""
    others: Sequence[Line]
    """Rates, quarters and years, and series that are in no total."""
    changes: Sequence[Change]
    """The largest first."""
    shifts: Sequence[Shift] | None
    """None if the store no longer knows them as they stood at `known_at`. So with the watches and the troubles."""
    plans: Sequence[Plan]
    other_plans: Sequence[str]
    """The names of those that were made from another month's figures."""
    watches: Sequence[CountryWatch] | None
    troubles: Sequence[SourceTrouble] | None
    credits: Sequence[tuple[str, str]]
    """Each source's name and credit."""
