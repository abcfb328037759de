"""Who is told that a country is on watch. Each recipient hears of a watch once, and again only if it was wrong."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forenote.alerts.settings import Route, Topic
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.verdicts import Level
from forenote.core.watchlist import LONGEST_GAP, MONTHS_AHEAD, CountryWatch, WatchlistBasis
from forenote.store import Connection, watchlist
from forenote.store.messages import Notification, Word

KIND = "watch"
_MONTH = Frequency.MONTH
_MATTER = "watch:"
_ON, _WITHDRAWN = "on", "withdrawn"


def matter(country: str) -> str:
    """What stands for an episode in the record of who was told."""
    return _MATTER + country


@dataclass(frozen=True)
class WatchWord:
    """That a country is on watch on the figures up to a month, or that this no longer holds."""

    country: str
    month: int
    withdrawn: bool = False

    @classmethod
    def of(cls, word: Word) -> Self:
        state, month = word.id.split()
        return cls(word.episode.removeprefix(_MATTER), periods.parse(month), state == _WITHDRAWN)

    @property
    def word(self) -> Word:
        return Word(
            matter(self.country), f"{_WITHDRAWN if self.withdrawn else _ON} {periods.label(_MONTH, self.month)}"
        )


def stand_in(basis: WatchlistBasis, country: str, label: str) -> Series:
    """All of a country's people in the unit's own counts. Routes and silences take a watch if they take this."""
    origin = country if country.isupper() else None
    return Series(basis.source, "", _MONTH, ((basis.column or "origin", label),), origin=origin)


@dataclass(frozen=True)
class WatchState:
    """What is true of the countries lately. An older watch is no news, and needs no correction."""

    basis: WatchlistBasis
    oldest: int
    months: dict[str, list[int]]
    """By country, the months on watch from `oldest` on."""
    current: dict[str, CountryWatch]
    """Those that matter, by rank."""
    stand_ins: dict[str, Series]
    """Of every country, with those first."""

    @classmethod
    def read(cls, connection: Connection, now: datetime) -> Self | None:
        if not (basis := watchlist.basis(connection)).signals:
            return None
        oldest = periods.after(_MONTH, periods.from_date(now.date()), -MONTHS_AHEAD)
        months, current = defaultdict(list), {}
        for watch in watchlist.history(connection, since=oldest):
            months[watch.country].append(watch.month)
            if watch.month == basis.month and watch.matters and _rests_on(watch) >= oldest:
                current[watch.country] = watch
        labels = {key: own.label or own.name for key, own in watchlist.profiles(connection).items()}
        stand_ins = {country: stand_in(basis, country, labels[country]) for country in (*current, *labels)}
        return cls(basis, oldest, dict(months), current, stand_ins)

    def is_wrong(self, told: WatchWord) -> bool:
        """A watch that today's figures only start a little later still stands."""
        latest = periods.after(_MONTH, told.month, LONGEST_GAP + 1)
        stands = any(told.month <= month <= latest for month in self.months.get(told.country, ()))
        return told.month >= self.oldest and not stands

    def due(self, country: str, notifications: Sequence[Notification]) -> WatchWord | None:
        """From all that one recipient was told of a country, or that an analyst declined to tell."""
        said = [(WatchWord.of(Word(country, earlier.event_id)), earlier.declined) for earlier in notifications]
        believed = next((word for word, declined in reversed(said) if not declined), None)
        last, watch = said[-1][0] if said else None, self.current.get(country)
        if watch:
            same_watch_from = periods.after(_MONTH, watch.since, -LONGEST_GAP - 1)
            known = any(word and not word.withdrawn and word.month >= same_watch_from for word in (last, believed))
            return None if known else WatchWord(country, _rests_on(watch))
        if believed and last and not (believed.withdrawn or last.withdrawn) and self.is_wrong(believed):
            return WatchWord(country, believed.month, withdrawn=True)
        return None


def _rests_on(watch: CountryWatch) -> int:
    """The last month of its signals. A later one can lose the watch with no revision, once a late source comes."""
    return max(evidence.month for evidence in watch.grounds)


def routes_for(word: WatchWord, about: Series, routes: Sequence[Route], silenced: bool) -> list[Route]:
    """A correction follows its watch, whatever the routes and silences say by now."""
    own = [route for route in routes if route.match(about)]
    if word.withdrawn:
        return [route for route in own if _takes_watches(route)] or own or list(routes)
    return [] if silenced else [route for route in own if _takes_watches(route)]


def _takes_watches(route: Route) -> bool:
    """A route for severe alerts takes them only where it names them."""
    return Topic.WATCH in route.kinds and (route.level is not Level.SEVERE or "kinds" in route.model_fields_set)
