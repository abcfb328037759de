"""The gate's judgement: does a table look broken beside its last good version?

A hold costs an analyst's attention and delays alerts, so each rule needs a sign that no ordinary release shows.
New figures are never judged by their size, but for one at the end of a file that was cut off.
"""

from dataclasses import astuple, dataclass, replace
from enum import StrEnum

import numpy as np

from forenote.core.records import Observations, Status
from forenote.ingest.gate import renaming
from forenote.ingest.gate.comparison import LOST_FIGURES, EarlierTable, SourceProfile, TableChange
from forenote.ingest.gate.dates import moved_weekday, stray_date
from forenote.ingest.gate.losses import (
    cut_before_zeros,
    cut_in_a_line,
    cut_in_old_sums,
    lost_rows,
    maybe_clipped,
    older,
    trimmed,
)
from forenote.ingest.gate.renaming import Rename
from forenote.ingest.sources.readings import SourceTable
from forenote.ingest.tables.table import listed, plural

NEWEST_DAYS = 31
"""Figures this recent may still rise by any amount."""
CHANGED_TIMES, CHANGED_SHARE = 1.8, 0.5
"""A revision that changes this share of the history by this factor is another unit, or rows that were added twice."""
FAR_FIGURES = 6
"""So is one that multiplies or divides even this many by 100, 1,000 or a higher power of ten."""


class Damage(StrEnum):
    CUT = "cut off"
    LOST = "rows lost"
    OLDER = "older copy"
    SCALED = "history changed"
    WEEKDAY = "weekday moved"
    RENAMED = "renamed"
    STRAY = "stray date"


@dataclass(frozen=True)
class Finding:
    damage: Damage
    text: str


@dataclass(frozen=True)
class GateVerdict:
    findings: tuple[Finding, ...] = ()
    renames: tuple[Rename, ...] = ()
    """Those that would explain it."""

    def plain(self) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
        """Its findings and renames, as they are stored."""
        return [astuple(one) for one in self.findings], [astuple(one) for one in self.renames]


def judge(table: SourceTable, earlier: EarlierTable, profile: SourceProfile) -> tuple[GateVerdict, Observations | None]:
    """With what is stored over the table: zeros or blanks for rows that no longer count, and a doubtful last figure."""
    change = TableChange(table, earlier, profile)
    return (_judgement(change), _withdrawals(change)) if len(change.given) else (GateVerdict(), None)


def _judgement(change: TableChange) -> GateVerdict:
    if text := moved_weekday(change):
        return GateVerdict((Finding(Damage.WEEKDAY, text),))
    cut = cut_in_a_line(change) or cut_before_zeros(change) or cut_in_old_sums(change)
    if not cut and (renamed := _renamed(change)):
        return renamed
    texts = {
        Damage.CUT: cut,
        Damage.OLDER: None if cut else older(change),
        Damage.LOST: lost_rows(change) or trimmed(change),
        Damage.SCALED: _scaled(change),
        Damage.STRAY: stray_date(change),
    }
    return GateVerdict(tuple(Finding(damage, text) for damage, text in texts.items() if text))


def _withdrawals(change: TableChange) -> Observations | None:
    before, profile, which = change.before, change.profile, change.moved
    if not (profile.whole and profile.alone):
        return None
    zeros = profile.zeros or bool((change.given.status == Status.IMPLIED).any())
    if (zeros or profile.complete) and change.new_rejects <= 0:
        # A file's first period may be there only in part. Series of other columns were never in this table's rows.
        shapes = {renaming.shape(one) for one in change.given.series}
        alike = np.array([renaming.shape(one) in shapes for one in before.series], bool)[before.row]
        which = which | (change.gone & alike & (before.period >= change.first + (not profile.complete)))
    zero = zeros & (before.period >= change.first) & (before.period <= change.last)
    if (change.moved & ~zero).any():  # A stray date takes the zeros that it implied with it.
        which = which | ((before.status == Status.IMPLIED) & (change.at < 0) & ~zero)
    gone, zero = before.take(which), zero[which]
    status = np.where(zero, Status.OK, Status.MISSING).astype(np.int8)
    gone = replace(gone, value=np.where(zero, 0.0, np.nan), status=status, flag=np.full(len(gone), "", object))
    return Observations.concat([gone, maybe_clipped(change)])


def _renamed(change: TableChange) -> GateVerdict | None:
    before, given, known = change.before, change.given, change.profile.known
    ids, present = {one.id for one in known}, set(given.ids)
    if not known or present <= ids:
        return None
    new = given.select([one.id not in ids for one in given.series])
    gone = before.select([one.id not in present for one in before.series])
    renames = renaming.by_figures(gone, new, given.series)
    shapes, now = {renaming.shape(one) for one in known}, {renaming.shape(one) for one in given.series}
    if change.profile.whole:
        replaced = {renaming.shape(one) for one in before.series} - now
    else:  # A new file that carries on where the others end, or one about something else.
        replaced = shapes - now if change.first >= max(change.profile.last_periods.values(), default=0) else set()
    if replaced and now - shapes:
        old = [one for one in known if renaming.shape(one) in replaced]
        renames = renames or renaming.by_columns(old, new.series)
        if not renames:
            text = f"Its columns were {listed(min(replaced))}, and are now {listed(min(now - shapes))}."
            return GateVerdict((Finding(Damage.RENAMED, text),))
    if not renames:
        return None
    text = f"Known series seem to come under new names: {renaming.listed(renames)}."
    return GateVerdict((Finding(Damage.RENAMED, text),), tuple(renames))


def _scaled(change: TableChange) -> str | None:
    before = change.before
    if not change.revised.any():
        return None
    old, new = before.value, change.value
    recent = (before.period >= before.period[change.had].max() - NEWEST_DAYS) | (before.status == Status.PARTIAL)
    compared = change.had & (old > 0) & ~np.isnan(new) & ~(recent & (new > old))
    at = np.flatnonzero(compared & change.revised & (new > 0))
    times, wide = np.maximum(new[at] / old[at], old[at] / new[at]), np.zeros(len(before), bool)
    wide[at[(times >= CHANGED_TIMES) & (np.abs(new[at] - old[at]) > 2)]] = True
    if wide.sum() < max(LOST_FIGURES, CHANGED_SHARE * (compared & (np.maximum(old, new) > 4)).sum()):
        powers = np.log10(times)
        wide[at[(powers < 1.5) | (np.abs(powers - powers.round()) > 0.02)]] = False
        if wide.sum() < max(FAR_FIGURES, (powers >= 1.5).sum() / 2):
            return None
    ratios = new[wide] / old[wide]
    low, middle, high = np.quantile(ratios, [0.1, 0.5, 0.9])
    factor = f"{float(f'{max(middle, 1 / middle):.2g}'):,g}"
    how = f"about {factor} times {'larger' if middle > 1 else 'smaller'}" if high < 2 * low else "very different"
    return f"{plural(int(wide.sum()), 'figure')} of the history are {how}: {change.revisions(wide)}."
