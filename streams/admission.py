"""The gate between every source and the store: which of a reading's figures go on, and which are held."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime

from forenote.core.records import Observations, Role, Series, Status
from forenote.ingest.gate import dates, renaming
from forenote.ingest.gate.comparison import EarlierTable, SourceProfile
from forenote.ingest.gate.judgement import NEWEST_DAYS, GateVerdict, judge
from forenote.ingest.gate.renaming import Rename
from forenote.ingest.reading import Reading, Reject
from forenote.ingest.sources.base import Source
from forenote.ingest.sources.readings import FileReading, SourceTable, TextEnd
from forenote.reports.masking import Mask
from forenote.reports.words import counted
from forenote.store import Connection, figures, holds, renames, sources
from forenote.store.holds import Details, HoldState

_NAMED_REJECTS = 3


@dataclass(frozen=True)
class Admission:
    """What the gate made of one reading. Publish `figures`, then call `record`."""

    source: str
    figures: Observations
    judged: Sequence[tuple[SourceTable, GateVerdict]]
    names: Collection[str]
    """Of all the source's tables."""
    remembered: bool
    """Each table is to be compared with its own last version, and not with the store."""
    rejects: Sequence[Reject]
    newest_rejected: str | None

    @property
    def held(self) -> list[tuple[SourceTable, GateVerdict]]:
        return [(table, judgement) for table, judgement in self.judged if judgement.findings]

    def record(self, connection: Connection, now: datetime) -> None:
        gone = holds.withheld(connection, self.source) - set(self.names)
        passed = [table for table, judgement in self.judged if not judgement.findings]
        holds.supersede(connection, self.source, [*gone, *(table.name for table in passed)], HoldState.MENDED, now)
        holds.forget_passed(connection, self.source, but=self.names)
        for table in passed if self.remembered else ():
            holds.save_passed(connection, self.source, table.name, table.figures, _details(table))
        for table, judgement in self.held:
            holds.add(connection, self.source, table.name, *judgement.plain(), table.figures, _details(table), now)
        sources.save(connection, self.source, rejected=len(self.rejects), newest_rejected=self.newest_rejected)
        sources.replace_rejects(connection, self.source, ((one.where, one.reason) for one in self.rejects))


@dataclass
class Gate:
    """One source's gate, within one transaction."""

    connection: Connection
    source: Source
    mask: Mask
    known: list[Series] = field(init=False)
    last_periods: Mapping[str, int] = field(init=False)
    _latest: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.last_periods, self._latest = holds.last_periods(self.connection, self.source.name)
        self.known = [
            one for one in sources.series_of(self.connection, self.source.name) if one.id in self.last_periods
        ]

    def garbled(self, reading: Reading) -> list[Rename]:
        """Stored labels that were read in the wrong code page."""
        return renaming.ungarbled(self.known, reading.observations.series)

    def admit(self, reading: Reading, today: int) -> Admission:
        source, files = self.source, reading if isinstance(reading, FileReading) else None
        names = files.names if files else ("",)
        whole, future = dates.begun(self.filed(reading.observations), today)
        rejects, judged, withdrawn = [*reading.rejects, *future], [], []
        compared = not source.context and all(one.role is Role.COUNT for one in whole.series)
        for given in files.tables if files else [SourceTable("", reading.observations, len(reading.rejects))]:
            own = whole if len(names) == 1 else dates.begun(self.filed(given.figures), today)[0]
            if not source.whole and (waiting := holds.standing(self.connection, source.name)):
                # A later part does not say again what the held one said, so they are judged together.
                own = whole = Observations.concat([holds.figures_of(self.connection, waiting[0])[0], own])
            table = replace(given, figures=own)
            judgement, gone = self.judge(table, len(names) == 1) if compared else (GateVerdict(), None)
            judged.append((table, judgement))
            withdrawn += [gone] if gone and not judgement.findings else []
        if held := [table.name for table, judgement in judged if judgement.findings]:
            rest = files.without(held) if files and files.without else whole.take(slice(0))
            whole = dates.begun(self.filed(rest), today)[0]
        admitted = Observations.concat([whole, *withdrawn]) if withdrawn else whole
        last = int(whole.period[whole.status != Status.MISSING].max(initial=0))
        newest = (
            self._newest_rejected(rejects, int(whole.period.min(initial=last)), last) if compared and not held else None
        )
        if newest:  # A row that was rejected for its date is not absent, so it implies no zero.
            admitted = admitted.take((admitted.status != Status.IMPLIED) | (admitted.period < last))
        return Admission(source.name, admitted, judged, names, compared and source.whole, rejects, newest)

    def filed(self, given: Observations) -> Observations:
        """Under the source's name, the stored spellings and ids, and the stored weekday if an analyst chose that."""
        name = self.source.name
        if any(one.dataset != name for one in given.series):
            given = given.renamed([replace(one, dataset=name) for one in given.series])
        given = renames.resolve(self.connection, given)
        if any(one.id not in self.last_periods for one in given.series):
            given = renames.resolve(self.connection, renaming.as_stored(given, self.known))
        return dates.shifted(given, self.last_periods, sources.state(self.connection, name).week_shift)

    def judge(self, table: SourceTable, alone: bool) -> tuple[GateVerdict, Observations | None]:
        """With the zeros and blanks for rows that no longer count, should it pass."""
        earlier = self.earlier(table)
        if table.untouched and not earlier.recorded and table.name:
            return GateVerdict(), None  # Later files may have overridden it since it was stored.
        profile = SourceProfile(
            self.known,
            self.last_periods,
            whole=self.source.whole and (earlier.recorded or not table.name),
            alone=alone,
            complete=self.source.complete,
            zeros=getattr(self.source, "absent", None) == "zero",
            summed=getattr(self.source, "by", None) is not None,
            show=self.mask.show,
        )
        return judge(table, earlier, profile)

    def earlier(self, table: SourceTable) -> EarlierTable:
        if found := holds.passed(self.connection, self.source.name, table.name):
            return EarlierTable(found[0], True, found[1]["rejects"], TextEnd(**found[1]["end"]))
        given = table.figures
        if not len(given):
            return EarlierTable(given)
        ids, first, last = {one.id for one in given.series}, int(given.period.min()), int(given.period.max())
        if self.source.whole and not table.name:
            chosen, since, until = [one for one in self.known if one.id in ids or one.id in self._latest], None, None
        else:  # Only where it has unknown series may one of the others have been renamed.
            all_known = ids <= self.last_periods.keys()
            chosen = [one for one in self.known if one.id in ids or not all_known]
            since, until = first - NEWEST_DAYS, last
        stored = figures.as_of(self.connection, chosen, since=since, until=until)
        return EarlierTable(stored, end=TextEnd(open_ended=not table.others_closed))

    def _newest_rejected(self, rejects: Sequence[Reject], first: int, last: int) -> str | None:
        """Cells of the last period or later, and newly rejected ones unless they lie well within the history."""
        last = max([last, *self.last_periods.values()])
        before = Counter(reason for _, reason in sources.rejects(self.connection, self.source.name))
        fresh = Counter(one.reason for one in rejects[: sources.KEPT_REJECTS]) - before
        recent = last - 2 * NEWEST_DAYS
        newest = [
            one
            for one in rejects
            if (one.period or 0) >= last
            or (self.known and one.reason in fresh and not first <= (one.period or last) < recent)
        ]
        if not newest:
            return None
        named = "; ".join(f"{one.where}: {self._masked(one.reason)}".rstrip(".") for one in newest[-_NAMED_REJECTS:])
        return f"{counted(len(newest), 'of its newest cells was', 'of its newest cells were')} rejected: {named}."

    def _masked(self, reason: str) -> str:
        """A reason quotes its cell, which may hold a small count."""

        def shown(cell: re.Match[str]) -> str:
            digits = re.sub(r"\D", "", cell[0])[:12]
            return "the cell" if digits and self.mask.hides(int(digits)) else cell[0]

        return re.sub(r'"[^"]*"', shown, reason)


def _details(table: SourceTable) -> Details:
    return {"rejects": table.rejects, "end": asdict(table.end)}
