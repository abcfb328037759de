"""How fresh each source is, and whether the monitor itself is running.

The commands, messages, pages and metrics all ask here. The view `report_sources` states the same rule in SQL.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from sqlalchemy import Connection

from forenote.core import periods, phrases
from forenote.core.periods import Frequency
from forenote.store import faults, marks, publications, release_log, releases, sources
from forenote.store.faults import Trouble
from forenote.store.releases import Reach
from forenote.store.sources import SourceState

CONDITIONS = ("retired", "failing", "held", "overdue", "rejected", "waiting", "old", "incomplete", "fresh")
"""A source is in the first of these that applies."""
STOPPED_AFTER = timedelta(hours=26)
"""Long enough for `run --once` on a daily schedule."""
_FIRST_ROUND_WITHIN = timedelta(minutes=3)


@dataclass(frozen=True)
class SourceStatus:
    name: str
    kind: str
    credit: str
    condition: str
    """One of `CONDITIONS`."""
    series: int
    frequency: Frequency | None
    period: str | None
    """The latest that any of its series has."""
    period_ends: datetime | None
    changed_at: datetime | None
    polled_at: datetime | None
    succeeded_at: datetime | None
    failures: int
    failure: str | None
    rejected: int
    silent_series: int
    notes: tuple[str, ...]
    detail: str
    """Why it is failing, held, rejected or incomplete. Otherwise empty."""
    stored_share: float | None
    """Of a large release that is being stored."""

    @property
    def is_troubled(self) -> bool:
        return self.condition not in ("fresh", "retired")

    @property
    def latest(self) -> str:
        """Its last period in words, or empty."""
        return phrases.period(self.frequency, periods.parse(self.period)) if self.frequency and self.period else ""

    @property
    def last_day(self) -> date | None:
        return self.period_ends.date() - timedelta(days=1) if self.period_ends else None


@dataclass(frozen=True)
class FreshnessSummary:
    sources: list[SourceStatus]
    ran_at: datetime | None
    """When `forenote run` last did its round. None if it never has on this store."""
    stopped: bool
    starting: bool
    """It has yet to do its first round, because it has just begun to store a large release."""

    @property
    def troubled(self) -> list[SourceStatus]:
        return [status for status in self.sources if status.is_troubled]


def summary(connection: Connection, now: datetime) -> FreshnessSummary:
    ran_at, found = marks.get(connection, marks.RAN), listing(connection, now)
    begun = (status.changed_at for status in found if status.stored_share and status.changed_at)
    starting = ran_at is None and any(abs(now - at) < _FIRST_ROUND_WITHIN for at in begun)
    return FreshnessSummary(found, ran_at, ran_at is not None and abs(now - ran_at) > STOPPED_AFTER, starting)


def listing(connection: Connection, now: datetime) -> list[SourceStatus]:
    """The sources that the service has polled and those that other systems send, the troubled ones first."""
    states, reaches, held = sources.states(connection), releases.reach(connection), held_sources(connection)
    silent = Counter(fault.source for fault in faults.current(connection, Trouble.SILENT))
    shares = publications.stored_shares(connection)
    found = [
        _status(state, reaches.get(name, []), held.get(name), silent[name], shares.get(name), now)
        for name in sorted({*states, *reaches})
        for state in [states.get(name) or SourceState(name)]
    ]
    return sorted(found, key=lambda status: not status.is_troubled)


def watched(connection: Connection, now: datetime) -> dict[str, SourceStatus]:
    """`listing` by name, without the sources that have left the settings."""
    return {status.name: status for status in listing(connection, now) if status.condition != "retired"}


def held_sources(connection: Connection) -> dict[str, str]:
    """For each source that has a release held, what is wrong with it."""
    found: dict[str, list[str]] = {}
    for release in sorted(release_log.held(connection), key=lambda release: release.name):
        text = phrases.join(" ", (sentence for _, sentence in release.findings))
        found.setdefault(release.source, []).append(phrases.join(": ", (release.name, text)))
    return {source: phrases.join(" ", texts[:3]) for source, texts in found.items()}


def end_of(frequency: Frequency, period: int) -> datetime:
    return datetime.combine(periods.to_date(periods.after(frequency, period)), time(), UTC)


def storing(share: float) -> str:
    """How far a release has come. It is rounded down, so that it never reads as finished."""
    whole = math.floor(round(100 * share, 6)) / 100
    return phrases.gettext(
        "%(share)s of a large release is stored so far. Totals and alerts may still be missing.",
        share=phrases.of(f"{whole:.0%}", ["percent", whole]),
    )


def _status(
    state: SourceState, reaches: Sequence[Reach], held: str | None, silent: int, share: float | None, now: datetime
) -> SourceStatus:
    front = max(reaches, key=lambda reach: end_of(reach.frequency, reach.period), default=None)
    applies = (
        state.retired,
        state.failure,
        held,
        state.overdue_since,
        state.newest_rejected,
        front is None,
        front and _is_old(front, state.delay, now),
        phrases.join(" ", (state.left_out, state.lacking)) or share,
        True,
    )
    condition, cause = next(pair for pair in zip(CONDITIONS, applies, strict=True) if pair[1])
    return SourceStatus(
        name=state.name,
        kind=state.kind,
        credit=state.credit,
        condition=condition,
        series=sum(reach.series for reach in reaches),
        frequency=front.frequency if front else None,
        period=periods.label(front.frequency, front.period) if front else None,
        period_ends=end_of(front.frequency, front.period) if front else None,
        changed_at=max((reach.changed_at for reach in reaches), default=None),
        polled_at=state.polled_at,
        succeeded_at=state.succeeded_at,
        failures=state.failures,
        failure=state.failure,
        rejected=state.rejected,
        silent_series=silent,
        notes=tuple(state.notes),
        detail=phrases.join(" ", (cause if isinstance(cause, str) else None, storing(share) if share else None)),
        stored_share=share,
    )


def _is_old(front: Reach, delay: timedelta | None, now: datetime) -> bool:
    """A file that was loaded today is not overdue, but its figures may have stopped years ago."""
    usual = timedelta(days=front.frequency.calendar.delay_days)
    allowed = (usual if delay is None else delay) + timedelta(days=2 * front.frequency.days)
    return now - end_of(front.frequency, front.period) > allowed
