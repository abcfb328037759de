"""What an analyst can do with a release: see what it changes, accept, discard or undo it, or say what was renamed.

Each action runs in its caller's one transaction, and only adds to the record.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import numpy as np

from forenote.analyst import ActionResult, StaleError, unchanged
from forenote.config import Config
from forenote.core import periods
from forenote.core.errors import ForenoteError
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.verdicts import Kind
from forenote.detectors.rules import Policy
from forenote.ingest.gate import dates, renaming
from forenote.ingest.gate.comparison import SourceProfile, TableChange
from forenote.ingest.gate.judgement import Damage
from forenote.ingest.gate.renaming import Rename
from forenote.ingest.sources.readings import SourceTable, TextEnd
from forenote.reports.masking import Mask
from forenote.reports.words import counted, joined
from forenote.store import Connection, actions, figures, holds, record, renames, sources
from forenote.store.actions import Verb
from forenote.store.holds import Details, Hold, HoldState
from forenote.store.record import StoredRelease
from forenote.streams import runner
from forenote.streams.admission import Gate

SHORTEST_ID = 6
CHANGES = ("new", "revised", "withdrawn", "gone")


class Difference(NamedTuple):
    series: str
    frequency: str
    period: str
    change: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Differences:
    """The cells that a release changes. `after` has a blank for a figure that is gone."""

    after: Observations
    before: Floats
    change: Ints
    """Positions in `CHANGES`."""

    @property
    def summary(self) -> str:
        counts = np.bincount(self.change, minlength=len(CHANGES)).tolist()
        return joined(f"{count:,} {kind}" for kind, count in zip(CHANGES, counts, strict=True) if count) or "none"

    def rows(self, limit: int | None = None) -> Iterator[Difference]:
        """The largest first."""
        after = self.after
        size = np.abs(np.nan_to_num(after.value) - np.nan_to_num(self.before))
        for at in np.lexsort((-after.period, -size))[:limit].tolist():
            one, values = after.series[after.row[at]], (self.before[at], after.value[at])
            old, new = (None if np.isnan(value) else float(value) for value in values)
            label = periods.label(one.frequency, int(after.period[at]))
            yield Difference(one.title, one.frequency, label, CHANGES[self.change[at]], old, new)

    def table(self) -> Iterable[Sequence[object]]:
        return chain([Difference._fields], self.rows())


def find(connection: Connection, start: str, lock: bool = False) -> Hold | StoredRelease:
    """By the first digits of its id."""
    found: list[Hold | StoredRelease] = [
        *holds.by_id(connection, start, lock),
        *record.release_by_id(connection, start),
    ]
    if len(found) != 1 or len(start) < SHORTEST_ID:
        raise ForenoteError(f'No single release has the id "{start}". `forenote releases` lists them.')
    return found[0]


def gate_of(connection: Connection, config: Config, source: str) -> Gate:
    if found := [one for one in config.sources if one.name == source]:
        return Gate(connection, found[0], Mask(config.alerts.mask_below))
    raise ForenoteError(f"The source {source} is no longer in the settings, so its release can only be discarded.")


def differences(connection: Connection, release: Hold | StoredRelease, config: Config) -> Differences | None:
    """What a held release would change, or what a stored one changed and no later one has changed again."""
    if isinstance(release, StoredRelease):
        after, before = record.changed_by(connection, release)
        return _differences(before, after, np.zeros(len(before), bool))
    if release.state is not HoldState.HELD or release.source not in {one.name for one in config.sources}:
        return None
    source_gate = gate_of(connection, config, release.source)
    table, _ = _held_table(source_gate, release)
    change = TableChange(table, earlier := source_gate.earlier(table), SourceProfile())
    return _differences(earlier.figures, table.figures, change.gone & (earlier.recorded or not table.name))


@dataclass(frozen=True)
class Decider:
    """Who decides, why and when. Each method takes the first digits of an id, and says what it did."""

    connection: Connection
    config: Config
    author: str
    reason: str
    now: datetime

    def accept(self, key: str) -> ActionResult:
        """Store a held release as it is. Weeks on another weekday are moved to the stored one, from now on."""
        if not (hold := self._standing(key, HoldState.ACCEPTED)):
            return unchanged("It is stored already")
        source_gate = self._gate(hold)
        (table, details), damages = _held_table(source_gate, hold), {kind for kind, _ in hold.findings}
        if Damage.WEEKDAY in damages:
            stored = figures.as_of(self.connection, table.figures.series)
            shift = dates.week_shift(table.figures, stored, source_gate.last_periods)
            sources.save(self.connection, hold.source, week_shift=shift)
            moved = (
                f"Such weeks are dated {counted(abs(shift), 'day')} {'later' if shift > 0 else 'earlier'} from now on."
            )
            self._record(Verb.ACCEPTED, hold.id, f"{hold.title}. {moved}")
            return ActionResult(True, f"{moved} {self._judge_again(hold)}")
        withdrawn = None if Damage.CUT in damages else source_gate.judge(table, not table.name)[1]
        self._record(Verb.ACCEPTED, hold.id, hold.title)
        return ActionResult(True, f"Accepted. {self._store(source_gate, hold, table, details, withdrawn)}")

    def discard(self, key: str) -> ActionResult:
        if not (hold := self._standing(key, HoldState.DISCARDED)):
            return unchanged("It was discarded already")
        self._record(Verb.DISCARDED, hold.id, hold.title)
        holds.decide(self.connection, hold, HoldState.DISCARDED, self.author, self.now)
        return ActionResult(
            True, "Discarded. Nothing of it was stored, and the next release is compared with the last good one."
        )

    def rename(self, key: str, names: Mapping[str, str]) -> ActionResult:
        """Say that old names are now new ones, by default as the gate suggested."""
        if not (hold := self._standing(key, HoldState.ACCEPTED)):
            return unchanged("It is stored already")
        source_gate = self._gate(hold)
        given, chosen = _held_table(source_gate, hold)[0].figures.series, []
        for old, new in names.items():
            if not (found := renaming.meant(old, new, source_gate.known, given)):
                raise ForenoteError(f'"{old}" must be a stored column or label, and "{new}" one in the held release.')
            chosen += found
        if not (chosen := chosen or [Rename(*one) for one in hold.renames]):
            raise ForenoteError("The figures suggest no rename. Give the old and the new name.")
        count = carry_on(self.connection, hold.source, chosen, given, self.config)
        self._record(Verb.RENAMED, hold.id, f"{hold.title}: {renaming.listed(chosen)}")
        return ActionResult(
            True, f"{counted(count, 'series carries', 'series carry')} on under the new name. {self._judge_again(hold)}"
        )

    def undo(self, key: str) -> ActionResult:
        """Publish what stood before a release. A figure that a later release revised stays as it is."""
        connection = self.connection
        if not isinstance(release := find(connection, key), StoredRelease):
            raise ForenoteError("That is the id of a hold. Only a stored release can be undone.")
        record.lock_release(connection, release)
        if not len(before := record.changed_by(connection, release)[1]):
            return unchanged("It was undone already, or revised since")
        self._record(Verb.UNDONE, release.id, release.source)
        # An implied zero never replaces a figure, so it comes back as a plain one.
        status = np.where(before.status == Status.IMPLIED, Status.OK, before.status).astype(np.int8)
        said = _publish(connection, release.source, replace(before, status=status), self.config.policy, self.now)
        if passed := holds.passed(connection, release.source, ""):
            holds.save_passed(connection, release.source, "", Observations.concat([passed[0], before]), passed[1])
        holds.forget_passed(connection, release.source, but=[""])
        return ActionResult(True, f"Undone. {said}")

    def _standing(self, key: str, outcome: HoldState) -> Hold | None:
        """None if it has had that outcome already."""
        if not isinstance(hold := find(self.connection, key, lock=True), Hold):
            raise ForenoteError("That release is stored, not held. It can be undone.")
        if hold.state not in (HoldState.HELD, outcome):
            raise StaleError(f"That release is no longer held: it was {hold.state}, so nothing was done.")
        return hold if hold.state is HoldState.HELD else None

    def _gate(self, hold: Hold) -> Gate:
        return gate_of(self.connection, self.config, hold.source)

    def _record(self, verb: Verb, subject: str, detail: str) -> None:
        actions.record(self.connection, verb, subject, self.author, self.reason, self.now, detail)

    def _judge_again(self, hold: Hold) -> str:
        """New names or weekdays hid whatever else is wrong with it."""
        table, details = _held_table(source_gate := self._gate(hold), hold)
        judgement, withdrawn = source_gate.judge(table, not table.name)
        if not judgement.findings:
            return self._store(source_gate, hold, table, details, withdrawn)
        holds.reword(self.connection, hold, *judgement.plain())
        return f"The release is still held. {' '.join(one.text for one in judgement.findings)}"

    def _store(
        self, source_gate: Gate, hold: Hold, table: SourceTable, details: Details, withdrawn: Observations | None
    ) -> str:
        holds.decide(self.connection, hold, HoldState.ACCEPTED, self.author, self.now)
        if source_gate.source.whole:
            holds.save_passed(self.connection, hold.source, hold.name, table.figures, details)
        if not sources.state(self.connection, hold.source).loaded_at:
            sources.save(self.connection, hold.source, loaded_at=self.now)
        given = Observations.concat([table.figures, withdrawn]) if withdrawn else table.figures
        return _publish(self.connection, hold.source, given, self.config.policy, self.now)


def carry_on(
    connection: Connection,
    source: str,
    chosen: Sequence[Rename],
    given: Sequence[Series],
    config: Config,
) -> int:
    """Give a source's stored series their new names, derived sums too. Gives how many of its own there were."""
    known, described = sources.series_of(connection, source, derived=True), {one.key: one for one in given}
    pairs = [
        (old, described.get(new.key, new))
        for old, new in zip(known, renaming.renamed(known, chosen), strict=True)
        if new.key != old.key
    ]
    last_periods, _ = holds.last_periods(connection, source)
    matches = [(f"Route {number}", route.match) for number, route in enumerate(config.routes, 1)]
    matches += [("A rule", match) for match, _ in config.policy.layers]
    taken = {one.key for one in known if one.id in last_periods} - {old.key for old, _ in pairs}
    for old, new in pairs:
        if new.key in taken:
            raise ForenoteError(f'"{new.title}" has figures of its own, so "{old.title}" cannot take its name.')
        taken.add(new.key)
        for name, match in matches:
            if match(old) and not match(new.with_id(old.id)):
                raise ForenoteError(
                    f'{name} ({match}) would no longer match "{old.title}". Give it the new name in the settings first.'
                )
    if pairs:
        renames.save(connection, {old.id: new for old, new in pairs})
    return sum(not old.derived for old, _ in pairs)


def withdraw_future(connection: Connection, today: int, policy: Policy, now: datetime) -> dict[str, int]:
    """Withdraw figures that were stored for periods that have not begun. Gives their number by source."""
    counts = {}
    for stray in record.stray_future(connection, today):
        counts[source := stray.series[0].dataset] = len(stray)
        blanks = Observations.build(stray.series, stray.row, stray.period, np.full(len(stray), np.nan))
        _publish(connection, source, blanks, policy, now)
    return counts


def _held_table(source_gate: Gate, hold: Hold) -> tuple[SourceTable, Details]:
    held, details = holds.figures_of(source_gate.connection, hold)
    return SourceTable(hold.name, source_gate.filed(held), details["rejects"], TextEnd(**details["end"])), details


def _publish(connection: Connection, source: str, given: Observations, policy: Policy, now: datetime) -> str:
    applied = runner.apply_release(connection, source, record.free_stamp(connection, source, now), given, policy, now)
    withdrawn = sum(event.kind is Kind.RETRACTED for event in applied.events)
    said = f"{counted(applied.added, 'figure was', 'figures were')} added and {applied.revised:,} changed."
    corrected = f" {counted(withdrawn, 'alert is', 'alerts are')} withdrawn, and whoever was told gets a correction."
    return said + corrected * bool(withdrawn)


def _differences(before: Observations, after: Observations, gone: Bools) -> Differences:
    blanks = replace(before, value=np.full(len(before), np.nan), status=np.full(len(before), -1, np.int8)).take(gone)
    after = Observations.concat([after, blanks]) if len(blanks) else after
    at = before.locate(after)
    old = np.append(before.value, np.nan)[at]
    differs = (old != after.value) & ~(np.isnan(old) & np.isnan(after.value))
    change = np.select([after.status < 0, np.isnan(old), np.isnan(after.value)], [3, 0, 2], 1)
    return Differences(after.take(differs), old[differs], change[differs])
