"""The gate's judgement: does a table look broken beside its last good version?

A hold costs an analyst's attention and delays alerts, so each rule needs a sign that no ordinary release shows.
New figures are never judged by their size, but for one at the end of a file that was cut off.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from forenote.core import phrases
from forenote.core.records import Status
from forenote.ingest.gate import renaming
from forenote.ingest.gate.comparison import LOST_FIGURES, TableChange, people_in
from forenote.ingest.gate.dates import moved_weekday, stray_date
from forenote.ingest.gate.losses import (
    LOST_PEOPLE,
    cut_before_zeros,
    cut_in_a_line,
    cut_in_old_sums,
    lost_rows,
    older,
    trimmed,
)
from forenote.ingest.gate.renaming import Rename
from forenote.ingest.tables.table import listed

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

    @property
    def damages(self) -> set[Damage]:
        return {finding.damage for finding in self.findings}


def judge(change: TableChange) -> GateVerdict:
    if not len(change.given):
        return GateVerdict()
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


def replaced_shapes(change: TableChange) -> set[tuple[str, ...]]:
    """The columns of known series, where the table brings others in their place."""
    shapes, now = ({renaming.shape(each) for each in own} for own in (change.profile.known, change.given.series))
    if now <= shapes:
        return set()
    if change.whole:
        return {renaming.shape(series) for series in change.before.series} - now
    # A new file that carries on where the others end or adds a column to theirs, and not one about something else.
    if change.first >= max(change.profile.last_periods.values(), default=0):
        return shapes - now
    return {own for own in shapes - now if any(own[0] == other[0] and {*own} < {*other} for other in now - shapes)}


def _renamed(change: TableChange) -> GateVerdict | None:
    before, given, known = change.before, change.given, change.profile.known
    ids, present = {series.id for series in known}, set(given.ids)
    if not known or present <= ids:
        return None
    new = given.select([series.id not in ids for series in given.series])
    gone = before.select([series.id not in present for series in before.series])
    renames = renaming.by_figures(gone, new, given.series)
    if replaced := replaced_shapes(change):
        old = [series for series in known if renaming.shape(series) in replaced]
        renames = renames or renaming.by_columns(old, new.series)
        if not renames:
            now = min({*map(renaming.shape, given.series)} - {*map(renaming.shape, known)})
            text = phrases.gettext(
                "Its columns were %(old)s, and are now %(new)s.", old=listed(min(replaced)), new=listed(now)
            )
            return GateVerdict((Finding(Damage.RENAMED, text),))
    if not renames:
        return None
    text = phrases.gettext("Known series seem to come under new names: %(names)s.", names=renaming.listed(renames))
    return GateVerdict((Finding(Damage.RENAMED, text),), tuple(renames))


def _keeps_its_total(change: TableChange) -> bool:
    """Series were merged or split, so that some of them change a great deal and the people stay the same."""
    before, given = change.before, change.given
    if not change.whole or set(before.ids) == set(given.ids):
        return False
    first, last = max(change.first, before.period.min()), min(change.last, before.period.max())
    then, now = (people_in(table)[(table.period >= first) & (table.period <= last)].sum() for table in (before, given))
    return bool(abs(now - then) <= LOST_PEOPLE * then and then > 0)


def _scaled(change: TableChange) -> str | None:
    before = change.before
    if not change.revised.any() or _keeps_its_total(change):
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
    rounded = float(f"{max(middle, 1 / middle):.2g}")
    factor = phrases.of(f"{rounded:,g}", ["number", rounded, int(rounded % 1 > 0)])
    if high >= 2 * low:
        how = phrases.gettext("very different")
    elif middle > 1:
        how = phrases.gettext("about %(factor)s times larger", factor=factor)
    else:
        how = phrases.gettext("about %(factor)s times smaller", factor=factor)
    return phrases.gettext(
        "%(count)s figures of the history are %(how)s: %(examples)s.",
        count=phrases.number(wide.sum()),
        how=how,
        examples=change.revisions(wide),
    )
