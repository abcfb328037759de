"""Countries on watch, as facts without words. Every month here is the day number of its first day."""

from dataclasses import dataclass
from enum import StrEnum

MONTHS_AHEAD = 6
"""A watch speaks of a surge that starts within this many months."""
LONGEST_GAP = 3
"""A country that is back on watch after no more than this many months is still under the same watch."""
FEWEST_WATCHES = 5
"""Fewer earlier watches make no record."""
HIGH_ATTENTION = 1.5
"""Times the usual level."""


class SignalKind(StrEnum):
    CONFLICT = "conflict"
    UPSTREAM = "upstream"
    NEWS = "news"
    SEARCHES = "searches"
    OTHER = "other"

    @property
    def is_attention(self) -> bool:
        """It is judged as a multiple of its usual level, and by itself starts no watch."""
        return self not in (SignalKind.CONFLICT, SignalKind.UPSTREAM)


@dataclass(frozen=True)
class SignalRecord:
    """What followed a signal in the unit's own counts, for countries that mattered and were still calm."""

    watches: int = 0
    followed: int = 0
    """Those after which a surge started within `MONTHS_AHEAD`."""
    otherwise: float | None = None
    """The share of months without the signal after which one did."""

    @property
    def is_telling(self) -> bool:
        return self.watches >= FEWEST_WATCHES and self.otherwise is not None


@dataclass(frozen=True)
class Evidence:
    """One signal that is raised for one country."""

    kind: SignalKind
    source: str
    month: int
    """The last month of its figures. While its source is behind, that lies before the watch's month."""
    months: int
    """How many months `recent` is the mean of."""
    recent: float
    usual: float
    """Both are deaths or people a month. For attention, `usual` is 1."""
    starts: bool
    """It puts the country on watch by itself. Otherwise it only supports the watch."""
    record: SignalRecord
    """As it stood in the watch's month."""


@dataclass(frozen=True)
class OwnCounts:
    """A country's people in the unit's own counts, as a mean a month."""

    month: int
    """The last month that is counted."""
    recent: float
    usual: float | None
    """In the year before the recent months."""
    rising: bool


@dataclass(frozen=True)
class CountryWatch:
    """One country in one month, judged from figures up to that month."""

    country: str
    """Its ISO 3166 alpha-2 code. For a name that resolves to no country, that name in small letters."""
    name: str
    label: str
    """As the unit's own counts spell it. Empty if they had no figure for it by then."""
    month: int
    since: int
    rank: int
    matters: bool
    """To this unit, so that people are told."""
    evidence: tuple[Evidence, ...]
    """Those that start the watch come first."""
    own: OwnCounts | None

    @property
    def grounds(self) -> list[Evidence]:
        return [evidence for evidence in self.evidence if evidence.starts]


@dataclass(frozen=True)
class Topic:
    """One group of news, one search topic, or one series of another table."""

    kind: SignalKind
    source: str
    name: str
    times: float
    """Its latest month over its usual one."""


@dataclass(frozen=True)
class Attention:
    """The push-factor index: how much attention a country gets in news and searches."""

    month: int
    """A month that is not over stands for the last four weeks."""
    index: int
    """100 is the country's usual level."""
    topics: tuple[Topic, ...]
    """The highest first."""

    @property
    def is_high(self) -> bool:
        return self.index >= 100 * HIGH_ATTENTION


@dataclass(frozen=True)
class CountryLine:
    """One source's figures about one country, for consecutive months."""

    kind: SignalKind | None
    """None for the unit's own counts."""
    source: str
    first: int
    values: tuple[float | None, ...]
    """Deaths or people. For attention, an index on which 100 is usual."""
    series_id: str = ""
    """The series or sum that they come from, where there is just one."""


@dataclass(frozen=True)
class CountryProfile:
    """All that is known of one country, whether or not it is on watch."""

    country: str
    name: str
    label: str
    matters: bool
    own: OwnCounts | None
    attention: Attention | None
    lines: tuple[CountryLine, ...]


@dataclass(frozen=True)
class SignalSummary:
    kind: SignalKind
    source: str
    last_month: int | None
    """Of the figures that could be judged. None while its history is too short."""
    is_current: bool
    """They are recent enough to speak for the watchlist's month."""
    starts: bool
    record: SignalRecord


@dataclass(frozen=True)
class SuggestedLink:
    """A source whose counts have tended to move before the unit's own, and that is not named as upstream yet."""

    upstream: str
    downstream: str
    countries: int
    """How many were compared."""
    record: SignalRecord


class Unfit(StrEnum):
    """Why a table is not used."""

    NO_COUNTRIES = "no countries"
    NO_FLOW = "no flow"
    YEARLY = "yearly"
    NO_MONTH = "no whole month"


@dataclass(frozen=True)
class WatchlistBasis:
    """What a watchlist was made from."""

    month: int | None = None
    """The latest that could be judged."""
    source: str = ""
    """Of the unit's own counts. Empty where no source counts people by origin."""
    column: str = ""
    """Their label column that holds the origins."""
    signals: tuple[SignalSummary, ...] = ()
    suggested: tuple[SuggestedLink, ...] = ()
    unresolved: tuple[tuple[str, str], ...] = ()
    """Each source and name that stands for no country that Forenote knows."""
    unfit: tuple[tuple[str, Unfit], ...] = ()
    chosen: tuple[tuple[str, str], ...] = ()
    """Each source that counts several things, with the one that is used."""


@dataclass(frozen=True)
class CountryWatchlist:
    basis: WatchlistBasis
    history: tuple[CountryWatch, ...]
    """By month and rank."""
    profiles: tuple[CountryProfile, ...]

    @property
    def current(self) -> list[CountryWatch]:
        return [watch for watch in self.history if watch.month == self.basis.month]
