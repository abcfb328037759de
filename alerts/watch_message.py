"""Countries on watch in messages: a watch's own message, the digest's table, and the origins of an alert."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from operator import itemgetter
from typing import Any
from urllib.parse import quote

from forenote.alerts import items
from forenote.alerts.settings import Messaging
from forenote.alerts.watches import WatchState, WatchWord, stand_in
from forenote.core import periods, vocabulary
from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.core.verdicts import Direction
from forenote.core.watchlist import MONTHS_AHEAD, Attention, CountryWatch, WatchlistBasis
from forenote.forecasting.watchlist.selection import country_key
from forenote.reports import watchlist_words, words
from forenote.reports.language import _
from forenote.reports.words import country_label
from forenote.situation import Situation, Story
from forenote.store import Connection, context, sources, watchlist

IN_FULL, IN_DIGEST, IN_ALERT, REPORTS = 5, 10, 3, 2
_MONTH = Frequency.MONTH


@dataclass(frozen=True)
class WatchItem:
    """docs/watchlist.md lists these fields for those who write templates."""

    country: str
    name: str
    rank: int
    since: str
    signals: str
    reasons: Sequence[str]
    people: str
    usual: str
    """A month, in the unit's own counts."""
    index: str
    attention: str
    link: str | None
    reports: Sequence[str] = ()


def watch_items(connection: Connection, watches: Sequence[CountryWatch], messaging: Messaging) -> list[WatchItem]:
    profiles, mask = watchlist.profiles(connection, [watch.country for watch in watches]), messaging.mask
    return [
        WatchItem(
            watch.country,
            country_label(watch.name),
            watch.rank,
            watchlist_words.month(watch.since),
            watchlist_words.signals(watch.grounds),
            watchlist_words.reasons(replace(watch, evidence=tuple(watch.grounds)), mask),
            mask.show(watch.own.recent if watch.own else None),
            mask.show(watch.own.usual if watch.own else None),
            words.number(attention.index if attention else None),
            watchlist_words.attention(attention) if attention else "",
            items.link(messaging, f"/countries/{quote(watch.country, safe='')}"),
        )
        for watch in watches
        for attention in [profiles[watch.country].attention]
    ]


def message_values(
    connection: Connection, state: WatchState, said: Sequence[WatchWord], messaging: Messaging, now: datetime
) -> dict[str, Any]:
    """What the `watch` templates are given."""
    watches = [state.current[word.country] for word in said if not word.withdrawn]
    profiles, today = watchlist.profiles(connection, [word.country for word in said]), periods.from_date(now.date())
    shown, used = watch_items(connection, watches, messaging), [state.basis.source]
    for at, watch in enumerate(watches):
        used += _sources([watch], profiles[watch.country].attention)
        around = context.related(connection, state.stand_ins[watch.country], today, today, REPORTS)
        shown[at] = replace(
            shown[at],
            reports=[report.url for report in around.reports if report.url.startswith(("https://", "http://"))],
        )
    withdrawn = [
        (country_label(profiles[word.country].name), watchlist_words.month(word.month))
        for word in said
        if word.withdrawn
    ]
    credits = sources.credits(connection)
    used += [signal.source for signal in state.basis.signals if withdrawn and signal.starts]
    return {
        "watches": shown[:IN_FULL],
        "more_watches": shown[IN_FULL:],
        "withdrawn": withdrawn,
        "credits": list(dict.fromkeys(credits.get(name, name) for name in used if name)),
        "link": items.link(messaging, "/countries"),
    }


def message_data(state: WatchState, said: Sequence[WatchWord], messaging: Messaging) -> dict[str, Any]:
    """For a webhook. A held message is out of date once this differs."""
    watches = [state.current.get(word.country) for word in said if not word.withdrawn]
    withdrawn = [word for word in said if word.withdrawn and state.is_wrong(word)]
    return {
        "watches": {watch.country: _as_data(watch, messaging) for watch in watches if watch},
        "withdrawn": {word.country: periods.label(_MONTH, word.month) for word in withdrawn},
    }


def _as_data(watch: CountryWatch, messaging: Messaging) -> dict[str, Any]:
    signals = [
        {"kind": raised.kind.value, "source": raised.source, "period": periods.label(_MONTH, raised.month)}
        | {"recent": messaging.mask.cell(raised.recent), "usual": messaging.mask.cell(raised.usual)}
        | asdict(raised.record)
        for raised in watch.grounds
    ]
    return {"name": watch.name, "since": periods.label(_MONTH, watch.since), "signals": signals}


@dataclass(frozen=True)
class DigestWatchlist:
    month: str
    watches: Sequence[WatchItem]
    more: int
    """Those that matter and are not listed."""
    small: Sequence[str]
    """The names of those that are small in the unit's counts."""
    notes: Sequence[str]


def for_digest(connection: Connection, takes: Callable[[Series], bool], messaging: Messaging) -> DigestWatchlist | None:
    """None where there is no signal, or the routes take no whole country."""
    basis = watchlist.basis(connection)
    if basis.month is None or not basis.signals:
        return None
    known = watchlist.profiles(connection).values()
    taken = {own.country for own in known if takes(stand_in(basis, own.country, own.label or own.name))}
    if not taken:
        return None
    watches = [watch for watch in watchlist.current(connection) if watch.country in taken]
    large = [watch for watch in watches if watch.matters]
    return DigestWatchlist(
        watchlist_words.month(basis.month),
        watch_items(connection, large[:IN_DIGEST], messaging),
        len(large[IN_DIGEST:]),
        [country_label(watch.name) for watch in watches if not watch.matters],
        watchlist_words.limits(basis),
    )


def about_origins(
    connection: Connection, ranked: Sequence[Story], situation: Situation
) -> tuple[list[tuple[str, str]], list[str]]:
    """Some origins of an alert's rises, each as its name and what is known of it, and the sources of that.

    The origin that leads comes first. Another needs a watch or high attention, and its rise may have been told before.
    """
    basis, began = watchlist.basis(connection), dict[str, int]()
    for series, since in _rises(ranked, situation) if basis.signals else ():
        if country := _origin(series, basis):
            began.setdefault(country, since)
    profiles, found = watchlist.profiles(connection, began), []
    for place, country in enumerate(country for country in began if country in profiles):
        # A watch from before a rise that has lasted for years explains nothing now.
        start = max(began[country], periods.after(_MONTH, basis.month or 0, -MONTHS_AHEAD))
        history = watchlist.history(connection, country, periods.after(_MONTH, start, -MONTHS_AHEAD))
        attention = profiles[country].attention
        if history or (attention and (attention.is_high or not place)):
            is_on_watch = bool(history) and history[-1].month == basis.month
            found.append(((bool(place), not is_on_watch), country_label(profiles[country].name), history, attention))
    lines, used = [], []
    for _order, name, history, attention in sorted(found, key=itemgetter(0))[:IN_ALERT]:
        texts = [_watched(history, basis) if history else "", watchlist_words.attention(attention) if attention else ""]
        lines.append((name, " ".join(filter(None, texts))))
        used += _sources(history, attention)
    return lines, used


def _rises(ranked: Sequence[Story], situation: Situation) -> Iterator[tuple[Series, int]]:
    """The series of the stories about more people, and then of all open rises, each with its rise's first period."""
    up = [story for story in ranked if story.alert.direction is Direction.UP and not story.alert.doubted]
    up = [story for story in up if story.alert.series.role is Role.COUNT]
    for story in up:
        largest = [parts[0].series for parts in story.breakdowns if parts]
        for series in (story.alert.series, *largest, *(member.series for member in story.members)):
            yield series, story.alert.since
    yield from ((rise.series, rise.event.since) for rise in situation.rises if up and rise.event and not rise.doubted)


def _sources(watches: Iterable[CountryWatch], attention: Attention | None) -> list[str]:
    grounds = [evidence.source for watch in watches for evidence in watch.grounds]
    return grounds + [topic.source for topic in (attention.topics if attention else ())]


def _origin(series: Series, basis: WatchlistBasis) -> str | None:
    own = basis.source, basis.column
    named = (label for name, label in series.labels if vocabulary.ORIGIN.within(name) or (series.dataset, name) == own)
    return series.origin or next(map(country_key, named), None)


def _watched(history: Sequence[CountryWatch], basis: WatchlistBasis) -> str:
    last = history[-1]
    if last.month == basis.month:
        text = _("On watch since %(since)s (%(signals)s).")
    elif last.month == last.since:
        text = _("It was on watch in %(since)s (%(signals)s).")
    else:
        text = _("It was on watch from %(since)s to %(until)s (%(signals)s).")
    return text % {
        "since": watchlist_words.month(last.since),
        "until": watchlist_words.month(last.month),
        "signals": watchlist_words.signals(
            raised for watch in history if watch.since == last.since for raised in watch.grounds
        ),
    }
