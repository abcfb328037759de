"""From what a source read to its log: rows that cannot be right are rejected, and each table passes the gate."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from forenote.core import phrases
from forenote.core.records import Observations, Status
from forenote.ingest.gate import dates
from forenote.ingest.gate.judgement import NEWEST_DAYS
from forenote.ingest.reading import Reading, Reject
from forenote.ingest.sources.readings import FileReading, SourceTable
from forenote.store import release_log, sources
from forenote.store.release_log import LoggedRelease, ReleaseState
from forenote.streams.admission import Gate, Masking
from forenote.streams.submission import Arrival, Submitted, submit

_NAMED_REJECTS = 3


@dataclass(frozen=True)
class Received:
    submitted: Submitted
    held: Sequence[LoggedRelease]
    rejects: Sequence[Reject]


def receive(gate: Gate, reading: Reading, today: int, now: datetime) -> Received:
    """In the gate's transaction. The publication is left for the caller to send."""
    connection, name = gate.connection, gate.source.name
    files = reading if isinstance(reading, FileReading) else None
    for hold in release_log.held(connection, name):
        if files and hold.name not in files.names:
            release_log.change(connection, hold, state=ReleaseState.MENDED, decided_at=now)
    tables = files.tables if files else [SourceTable.of("", reading)] * bool(len(reading.observations))
    checked = _Checked(gate, today, list(reading.rejects))
    admitted = gate.admit(checked.tables(tables), now)
    held = [release for release, *_ in admitted if release.state is ReleaseState.HELD]
    if tables or not files:
        rejects, newest = checked.rejects, None if held else _in_words(checked.newest, gate.mask)
        sources.save(connection, name, rejected=len(rejects), newest_rejected=newest)
        sources.replace_rejects(connection, name, ((reject.where, reject.reason) for reject in rejects))
    return Received(submit(connection, name, Arrival.of(connection, admitted), now), held, checked.rejects)


@dataclass
class _Checked:
    """Gathers the rejected cells of a reading while its tables go to the gate."""

    gate: Gate
    today: int
    rejects: list[Reject]
    newest: list[Reject] = field(default_factory=list)

    def tables(self, given: Sequence[SourceTable]) -> Iterator[SourceTable]:
        gate, first = self.gate, self.today
        for table in given:
            figures, future = dates.begun(gate.filed(table.figures), self.today)
            self.rejects += future
            unread = table.unread | ({None} if future else set())
            if not gate.source.whole and (waiting := release_log.held(gate.connection, gate.source.name)):
                # A later part does not say again what the held one said, so they are judged together.
                figures = Observations.concat([gate.table_of(waiting[0]).figures, figures])
            last = int(figures.period[figures.status != Status.MISSING].max(initial=0))
            first = min(first, int(figures.period.min(initial=first)))
            self.newest = self._newest(first, last) if gate.compares(figures) else []
            if self.newest and unread:  # A row that was rejected for its date is not absent, so it implies no zero.
                figures = figures.take((figures.status != Status.IMPLIED) | (figures.period < last))
            yield replace(table, figures=figures, rejects=table.rejects + len(future), unread=unread)

    def _newest(self, first: int, last: int) -> list[Reject]:
        """Cells of the last period or later, and newly rejected ones unless they lie well within the history."""
        if not self.rejects:
            return []
        gate = self.gate
        last = max([last, *gate.last_periods.values()])
        before = Counter(reason for _, reason in sources.rejects(gate.connection, gate.source.name))
        fresh = Counter(reject.reason for reject in self.rejects[: sources.KEPT_REJECTS]) - before
        recent, was_loaded = last - 2 * NEWEST_DAYS, sources.state(gate.connection, gate.source.name).loaded_at
        return [
            reject
            for reject in self.rejects
            if (reject.period or 0) >= last
            or (was_loaded and reject.reason in fresh and not first <= (reject.period or last) < recent)
        ]


def _in_words(newest: Sequence[Reject], mask: Masking) -> str | None:
    def masked(reject: Reject) -> str:
        """A reason quotes its cell, which may hold a small count."""
        reason = reject.reason
        for cell in re.findall(r'"[^"]*"', reason):
            if (digits := re.sub(r"\D", "", cell)[:12]) and mask.hides(int(digits)):
                reason = phrases.replaced(reason, cell, phrases.gettext("the cell"))
        return phrases.about(reject.where, reason)

    if not newest:
        return None
    named = phrases.join("; ", map(masked, newest[-_NAMED_REJECTS:]))
    return phrases.ngettext(
        "%(count)s of its newest cells was rejected: %(reasons)s.",
        "%(count)s of its newest cells were rejected: %(reasons)s.",
        len(newest),
        reasons=named,
    )
