"""From what an analyst types to a series, an episode, a period or a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache

from forenote.alerts.settings import WEEKDAYS
from forenote.core import countries, periods
from forenote.core.errors import ForenoteError
from forenote.core.records import Measure, Series
from forenote.core.selection import Match
from forenote.core.settings import parse_duration
from forenote.reports.titles import name_of
from forenote.reports.words import plain
from forenote.store import Connection, current, figures, record, series
from forenote.store.episodes import Episode, Standing

SHORT_ID = 8
_OFFERED = 10


def _id_start(words: Sequence[str]) -> str | None:
    return words[0] if len(words) == 1 and re.fullmatch(r"[0-9a-f]{6,16}", words[0]) else None


def episode_by_id(connection: Connection, words: Sequence[str]) -> Episode | None:
    start = _id_start(words)
    found = record.episodes_by_id(connection, start) if start else []
    return found[0] if len(found) == 1 else None


def all_series(connection: Connection, words: Sequence[str]) -> list[Series]:
    """Words are an id's first digits, or KEY=VALUE pairs and labels that must all hold."""
    if episode := episode_by_id(connection, words):
        return [episode.alert.series]
    known, start = series.find(connection), _id_start(words)
    if start and (found := [candidate for candidate in known if candidate.id.startswith(start)]):
        return found
    match = match_of([word for word in words if "=" in word])
    found = list(filter(match, known))
    if known and not found:
        raise ForenoteError(f"No series has {match}: {match.why_none(known)}")
    fold = cache(countries.fold)  # A large source repeats a few labels many times.

    def texts(candidate: Series) -> Iterator[str]:
        return map(
            fold, (candidate.dataset, candidate.indicator, *(value for _, value in candidate.labels), candidate.title)
        )

    for word in (word for word in words if "=" not in word):
        # A whole label first, so that Niger does not also mean Nigeria.
        wanted, country = countries.fold(word), countries.resolve(word)
        exact = [
            candidate
            for candidate in found
            if wanted in texts(candidate) or (country and country in (candidate.origin, candidate.place))
        ]
        found = exact or [
            candidate for candidate in found if wanted and any(wanted in text for text in texts(candidate))
        ]
    if not found:
        raise ForenoteError(f'No series matches "{" ".join(words)}". `forenote status --series` lists them.')
    return found


def match_of(pairs: Sequence[str]) -> Match:
    given: dict[str, list[str]] = {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        given.setdefault(key.strip(), []).append(value.strip())
    return Match.of(given)


def _meant(found: Sequence[Series]) -> Sequence[Series]:
    """Labels that fit just one reported series mean that one, though they fit the sums that hold it too."""
    reported = list({candidate for candidate in found if not candidate.derived})
    return reported if len(reported) == 1 else found


def one_series(connection: Connection, words: Sequence[str]) -> Series:
    return _only(all_series(connection, words))


def _only(matching: Sequence[Series]) -> Series:
    if len(found := _meant(matching)) > 1:
        raise _several("series", [f"{candidate.id[:SHORT_ID]}  {describe(candidate)}" for candidate in found])
    return found[0]


def episodes_of(connection: Connection, words: Sequence[str]) -> Sequence[Episode]:
    """By id, or the open episodes of the matching series, or else the latest one."""
    if episode := episode_by_id(connection, words):
        return [episode]
    matching = all_series(connection, words)
    ids = {candidate.id for candidate in matching}
    if found := [candidate for candidate in current.open_episodes(connection) if candidate.alert.series.id in ids]:
        meant = set(_meant([candidate.alert.series for candidate in found]))
        return [candidate for candidate in found if candidate.alert.series in meant]
    own = record.episodes_of(connection, _only(matching))
    return sorted(own, key=lambda candidate: candidate.alert.period)[-1:]


def one_episode(connection: Connection, words: Sequence[str]) -> Episode:
    found = episodes_of(connection, words)
    if not found:
        raise ForenoteError("That series has had no alert.")
    if len(found) > 1:
        lines = [
            f"{episode.id[:SHORT_ID]}  {describe(episode.alert.series)}, {episode.alert.rule}" for episode in found
        ]
        raise _several("open episodes", lines)
    return found[0]


def require_open(episode: Episode) -> None:
    if episode.state is not Standing.OPEN:
        raise ForenoteError(
            f"No episode of {describe(episode.alert.series)} is open: the last one was {episode.state}."
        )


def describe(named: Series) -> str:
    measure = [] if named.measure is Measure.FLOW else [f"a {named.measure}"]
    details = dict.fromkeys([named.dataset, named.indicator, f"by {named.frequency}", *measure])
    return plain(f"{name_of(named)} ({', '.join(details)})")


def _several(what: str, lines: Sequence[str]) -> ForenoteError:
    more = [f"and {len(lines) - _OFFERED} more"] if len(lines) > _OFFERED else []
    return ForenoteError(
        "\n  ".join([f"That matches {len(lines)} {what}. Give more labels, or an id:", *lines[:_OFFERED], *more])
    )


def stored_periods(connection: Connection, subject: Series, first: str, last: str | None = None) -> list[int]:
    """The series' periods that hold any day from `first` to `last`. `2024-03` is that whole month."""
    try:
        start, stop = periods.parse(first), periods.last_day(last or first)
    except ValueError:
        raise ForenoteError(
            "Write a period as 2024, 2024-Q1 or 2024-03, or as 2024-03-04 for a day or its week."
        ) from None
    days = figures.as_of(connection, [subject]).period
    found = days[(days <= stop) & (periods.shift(subject.frequency, days, 1) > start)]
    if not len(found):
        span = " to ".join(periods.label(subject.frequency, int(day)) for day in (days[0], days[-1]))
        raise ForenoteError(f"{describe(subject)} has no figure there. Its figures run from {span}.")
    return list(found.tolist())


def periods_of_each(
    connection: Connection, chosen: Sequence[Series], first: str, last: str | None
) -> dict[Series, list[int]]:
    """`stored_periods` of those series that have any."""
    found = {}
    for member in chosen:
        with suppress(ForenoteError):
            found[member] = stored_periods(connection, member, first, last)
    return found or {chosen[0]: stored_periods(connection, chosen[0], first, last)}


def instant(text: str, zone: tzinfo) -> datetime:
    """A date means the end of that day. A time without a zone is local."""
    try:
        if len(text) <= len("2024-03-04"):
            return datetime.combine(date.fromisoformat(text), time.max, zone)
        given = datetime.fromisoformat(text)
    except ValueError:
        raise ForenoteError(f'"{text}" is no date. Write 2024-03-09, or 2024-03-09T14:00 for a time.') from None
    return given if given.tzinfo else given.replace(tzinfo=zone)


def expiry(text: str, zone: tzinfo, now: datetime) -> datetime:
    """`3d` from now, the end of the coming `friday`, or a date or time."""
    if text.lower() in WEEKDAYS:
        today = now.astimezone(zone).date()
        day = today + timedelta(days=(WEEKDAYS.index(text.lower()) - today.weekday()) % 7)
        return datetime.combine(day, time.max, zone)
    try:
        return now + parse_duration(text)
    except OverflowError:
        raise ForenoteError("A silence must end within a year.") from None
    except ValueError:
        return instant(text, zone)
