"""How old each source's figures are, and when to expect more."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise

from sqlalchemy import Connection

from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.store import releases, sources
from forenote.store.releases import Reach
from forenote.store.sources import SourceState

TWO_PERIODS = {
    Frequency.DAY: timedelta(days=4),  # Two days would be every weekend.
    Frequency.WEEK: timedelta(weeks=2),
    Frequency.MONTH: timedelta(days=62),
}
GAPS_REMEMBERED = 8
_USUAL_DELAY = {
    Frequency.DAY: timedelta(days=14),
    Frequency.WEEK: timedelta(days=14),
    Frequency.MONTH: timedelta(days=90),
}


@dataclass(frozen=True)
class SourceLine:
    """What a template is told about a source."""

    name: str
    credit: str
    condition: str
    series: int
    rejected: int
    latest: str
    """Its last period in words, or empty."""
    last_day: date | None
    age: int
    """Days since that period ended. Negative while it is under way."""
    received: datetime | None


def lines(connection: Connection, messaging: Messaging, now: datetime) -> dict[str, SourceLine]:
    """For the sources in the settings and those that other systems send."""
    states, reaches, found = sources.states(connection), releases.reach(connection), {}
    for name in sorted({*messaging.delays, *reaches}):
        state, own = states.get(name, SourceState(name)), reaches.get(name, [])
        if not is_watched(state, messaging):
            continue
        latest, last_day, age, received, reached = "", None, 0, None, None
        if own:
            front = max(own, key=lambda one: one.period)
            reached = front.frequency, front.period
            latest = periods.in_words(*reached)
            last_day = periods.to_date(periods.after(front.frequency, front.period) - 1)
            age = (now.astimezone(messaging.zone).date() - last_day).days
            received = max(one.changed_at for one in own).astimezone(messaging.zone)
        count, word = sum(one.series for one in own), condition(state, reached, messaging.delays.get(name), now)
        found[name] = SourceLine(
            name, state.credit or name, word, count, state.rejected, latest, last_day, age, received
        )
    return found


def condition(state: SourceState, latest: tuple[Frequency, int] | None, delay: timedelta | None, now: datetime) -> str:
    """`failing`, `overdue`, `waiting`, `old` or `fresh`, given the source's latest period."""
    if state.condition in ("failing", "overdue"):
        return state.condition
    if latest is None:
        return "waiting"
    # A file that was loaded today is not overdue, but its figures may have stopped years ago.
    frequency = latest[0]
    allowed = (_USUAL_DELAY[frequency] if delay is None else delay) + timedelta(days=2 * frequency.days)
    return "old" if now - end_of(*latest) > allowed else "fresh"


def end_of(frequency: Frequency, period: int) -> datetime:
    return datetime.combine(periods.to_date(periods.after(frequency, period)), time(), UTC)


def is_watched(state: SourceState, messaging: Messaging) -> bool:
    """False for a source that was taken out of the settings."""
    return state.name in messaging.delays or not state.kind


def overdue_at(reach: Reach, changes: Sequence[datetime], delay: timedelta | None) -> datetime:
    """`changes` are the last times that the source brought something, the latest first."""
    patience = TWO_PERIODS[reach.frequency]
    # Daily figures may come once a week. A gap that has come twice is a habit.
    gaps = sorted(later - earlier for later, earlier in pairwise(changes))
    habit = gaps[-2] * 1.5 if len(gaps) > 1 else timedelta(0)
    if delay is None:
        return changes[0] + max(patience, habit)
    next_ends = end_of(reach.frequency, periods.after(reach.frequency, reach.period))
    return max(next_ends + delay + patience / 2, changes[0] + max(patience / 2, habit))
