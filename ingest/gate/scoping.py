"""What a table speaks for: its span, what it leaves open within that, and the series whose place it takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from forenote.core import periods
from forenote.core.flows import Span
from forenote.core.records import Bools, Observations, Status
from forenote.core.scopes import Extent, Scope
from forenote.ingest.gate import renaming
from forenote.ingest.gate.comparison import TableChange, is_reported, starts_in
from forenote.ingest.gate.judgement import Damage, GateVerdict, replaced_shapes
from forenote.ingest.gate.losses import maybe_clipped
from forenote.ingest.gate.succession import MOSTLY, by_period


def scoped(change: TableChange, verdict: GateVerdict) -> tuple[Observations, Scope]:
    """The figures that a table stands for, and its scope. A table that was cut off withdraws nothing."""
    given, profile = change.given, change.profile
    scope = Scope(profile.extent, zeros=profile.zeros)
    if profile.extent is Extent.CELLS or not change.reported.any() or Damage.CUT in verdict.damages:
        return given, scope
    last = max(change.last, int(change.before.period.max(initial=0))) if profile.complete else change.last
    span = change.first, max(periods.after(frequency, last) for _, frequency, _ in given.families) - 1
    within = (change.before.period >= span[0]) & (change.before.period <= span[1])
    spared = _spared(change, span)
    kept = {*given.ids, *(key for key, _ in spared)}
    replaces = {*change.earlier.scope.replaces, *_replaced(change, verdict)} - kept
    mended = change.before.take(_mended(change) & ~within).blanked()
    figures = Observations.concat([given, mended, maybe_clipped(change)])
    return figures, replace(scope, span=span, spared=tuple(sorted(spared)), replaces=tuple(sorted(replaces)))


def _mended(change: TableChange) -> Bools:
    """Earlier figures to withdraw even outside the span: mistyped dates, their implied zeros, and partial figures."""
    before = change.before
    stray = change.moved & ((before.period < change.first) | (before.period > change.last))
    zeros = (before.status == Status.IMPLIED) & stray.any()
    taken_back = (before.status == Status.PARTIAL) & (before.period > change.last)
    mended: Bools = change.moved | ((zeros | taken_back) & (change.at < 0))
    return mended


def _spared(change: TableChange, span: Span) -> set[tuple[str, int]]:
    """Cells that the table lacks for another reason than that its source has taken them back."""
    before, given, unread = change.before, change.given, change.table.unread
    if change.profile.complete and not unread:
        return set()
    if (change.at >= 0).all() and not (change.gone.any() or change.earlier.scope.spared):
        return set()  # It lacks nothing, as most tables do.
    carried = np.isin(before.ids, given.ids)[before.row] if len(before) else np.zeros(0, bool)
    lacking = change.gone & ~change.moved & carried & (before.period >= span[0])
    # A window may roll on by rows and not by whole periods, and a cut takes the oldest rows if they come last.
    early = lacking & (before.period < np.maximum(starts_in(given, before), change.first + 1))
    spared = early & ~_made_up_for(change, early) & (not change.profile.complete)
    if change.new_rejects > 0:
        spared |= lacking if None in unread else lacking & np.isin(before.period, list(filter(None, unread)))
    # A rolling window that omits zeros drops a series once it has only zeros left. Those zeros still hold.
    if (zeros := ~carried & (before.status == Status.IMPLIED) & (before.period >= span[0])).any():
        dropped = np.bincount(before.row, change.had & (before.period >= span[0])) > 0
        spared |= zeros & ~dropped[before.row]
    starts = dict(zip(given.ids, given.first_periods.tolist(), strict=True))
    again = {
        (key, day)
        for key, day in change.earlier.scope.spared
        if day >= span[0] and (day < starts.get(key, span[1] + 1) or day == span[0] or {day, None} & unread)
    }
    again -= set(given.take(given.among(again) & is_reported(given.status)).cells()) if again else set()
    cells = before.take(spared).cells()
    vanished = {before.ids[row] for row in np.unique(before.row[~carried & ~spared]).tolist()}
    vanished -= {key for key, _ in cells}
    return {*cells, *(cell for cell in again if cell[0] not in vanished)}


def _made_up_for(change: TableChange, lost: Bools) -> Bools:
    """For each earlier figure, whether the people that `lost` takes from its period turn up in other rows."""
    before, given = change.before, change.given
    if not lost.any():
        return lost
    days = np.unique(before.period[lost])
    gain = by_period(given, days) - by_period(before.take(~lost), days)
    made_up = gain >= MOSTLY * by_period(before.take(lost), days)
    return np.isin(before.period, days[made_up & (gain > 0)])


def _replaced(change: TableChange, verdict: GateVerdict) -> Iterator[str]:
    """Known series that the table drops, or that it carries on under other columns or names."""
    before, profile = change.before, change.profile
    if profile.extent is Extent.TABLE:
        yield from (key for key, last in profile.last_periods.items() if last >= change.first)
    else:
        yield from before.take(change.gone & (before.period >= change.first) & change.earlier.recorded).ids
    if Damage.RENAMED in verdict.damages:
        shapes, names = replaced_shapes(change), renaming.renamed(profile.known, verdict.renames)
        for old, new in zip(profile.known, names, strict=True):
            if new.key != old.key or renaming.shape(old) in shapes:
                yield old.id
