"""The gate's judgement: does a table look broken beside its last good version? It is pure, and reads no store.

A hold costs an analyst's attention and delays alerts, so each rule needs a sign that no ordinary release shows.
New figures are never judged by their size, but for one at the end of a file that was cut off.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.ingest import renaming
from forenote.ingest.reading import Reject
from forenote.ingest.renaming import Rename
from forenote.ingest.sources.readings import SourceTable, TextEnd
from forenote.ingest.tables.absent import place_columns

NEWEST_DAYS = 31
"""Figures this recent may still rise by any amount."""
CHANGED_TIMES, CHANGED_SHARE = 1.8, 0.5
"""A revision that changes this share of the history by this factor is another unit, or rows that were added twice."""
FAR_FIGURES = 6
"""So is one that multiplies or divides even this many by 100, 1,000 or a higher power of ten."""
LOST_PEOPLE, LOST_SHARE, LOST_FIGURES = 0.02, 0.1, 3
"""Rows are lost, not corrected, when they held this share of the people or are this share of the figures."""
TRIMMED_SHARE = 0.25
"""A rolling window does not drop this share of its figures without moving on."""
SHORT = 0.25
"""A number that lost a digit is at most a tenth of itself, so it is under this share of the figures before it."""
STRAY_PERIODS, STRAY_DAYS, STRAY_TIMES = 8, 60, 5
"""A date is mistyped if this many periods and days part it from the rest, and this many times any other gap."""
MOVED_FIGURES = 5
"""Up to this many figures that leave one cell and turn up in another are a mended date or label."""

_ABSENT = -1
_EXAMPLES = 3
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
"""By day number, modulo 7."""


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
class Earlier:
    """A table as it last passed. Where that is not on record, the stored figures stand in for it."""

    figures: Observations
    recorded: bool = False
    rejects: int = 0
    end: TextEnd = field(default_factory=TextEnd)


@dataclass(frozen=True)
class Expectation:
    """What is known of the source that a table belongs to."""

    known: Sequence[Series] = ()
    last_periods: Mapping[str, int] = field(default_factory=dict)
    """Of its stored series, by id."""
    whole: bool = True
    """The table is expected to hold again what it held before."""
    alone: bool = True
    """The source has no other table, to which a row might have moved."""
    complete: bool = False
    """It cannot have been cut off, as a query's result cannot."""
    zeros: bool = False
    """An absent row means zero."""
    summed: bool = False
    """Its figures are sums of rows, so lost rows show as lower figures."""
    show: Callable[[float], str] = "{:,.0f}".format
    """Writes a count. Findings go out in notices, so this is what masks small ones."""


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...] = ()
    renames: tuple[Rename, ...] = ()
    """Those that would explain it."""

    def plain(self) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
        """Its findings and renames, as they are stored."""
        return [astuple(one) for one in self.findings], [astuple(one) for one in self.renames]


def judge(table: SourceTable, earlier: Earlier, expected: Expectation) -> tuple[Judgement, Observations | None]:
    """With the zeros or blanks for figures whose rows no longer count, which are stored along with the table."""
    change = Change(table, earlier, expected)
    return (_judgement(change), _withdrawals(change)) if len(change.given) else (Judgement(), None)


def _judgement(change: "Change") -> Judgement:
    if text := _weekday(change):
        return Judgement((Finding(Damage.WEEKDAY, text),))
    cut = _cut(change)
    if not cut and (renamed := _renamed(change)):
        return renamed
    texts = {
        Damage.CUT: cut,
        Damage.OLDER: None if cut else _older(change),
        Damage.LOST: _lost(change) or _trimmed(change),
        Damage.SCALED: _scaled(change),
        Damage.STRAY: _stray(change),
    }
    return Judgement(tuple(Finding(damage, text) for damage, text in texts.items() if text))


def _withdrawals(change: "Change") -> Observations | None:
    before, expected, which = change.before, change.expected, change.moved
    if not (expected.whole and expected.alone):
        return None
    zeros = expected.zeros or bool((change.given.status == Status.IMPLIED).any())
    if (zeros or expected.complete) and change.new_rejects <= 0:
        # The first period of a rolling window may be there only in part.
        which = which | (change.gone & (before.period >= change.first) & (expected.complete | ~change.front))
    zero = zeros & (before.period >= change.first) & (before.period <= change.last)
    if (change.moved & ~zero).any():  # A stray date takes the zeros that it implied with it.
        which = which | ((before.status == Status.IMPLIED) & (change.at < 0) & ~zero)
    gone, zero = before.take(which), zero[which]
    status = np.where(zero, Status.OK, Status.MISSING).astype(np.int8)
    return replace(gone, value=np.where(zero, 0.0, np.nan), status=status, flag=np.full(len(gone), "", object))


def begun(given: Observations, today: int) -> tuple[Observations, list[Reject]]:
    """Without the periods that have not begun, and without the zeros that only they implied."""
    future = given.period > today
    if not future.any():
        return given, []
    rejects = [
        Reject(_cell(given, at), "this period has not begun", int(given.period[at]))
        for at in np.flatnonzero(future & (given.value > 0)).tolist()
    ]
    columns, places = place_columns(given), dict[object, int]()
    keys = (tuple(pair for pair in one.labels if pair[0] in columns) for one in given.series)
    place = np.array([places.setdefault(key, len(places)) for key in keys])[given.row]
    reported, last = _reported(given.status) & ~future, np.full(len(places), -1)
    np.maximum.at(last, place[reported], given.period[reported])
    return given.take(~future & ((given.status != Status.IMPLIED) | (given.period <= last[place]))), rejects


def off_weekday(given: Observations, last_periods: Mapping[str, int]) -> Ints:
    """For each figure, by how many days its week starts later than the stored weeks of its series, from 0 to 6."""
    anchors = np.array(
        [last_periods.get(one.id, -1) if one.frequency is Frequency.WEEK else -1 for one in given.series]
    )
    if not (anchors >= 0).any():
        return np.zeros(len(given), np.int64)
    return np.where(anchors[given.row] >= 0, (given.period - anchors[given.row]) % 7, 0)


def week_shift(given: Observations, stored: Observations, last_periods: Mapping[str, int]) -> int:
    """The days to add so that weeks fall on the stored ones: as their figures agree best, or else the fewest."""
    off = off_weekday(given, last_periods)
    days, moved = int(np.bincount(off[off > 0]).argmax()), given.take(off > 0)

    def agreement(shift: int) -> tuple[int, int]:
        at = stored.locate(replace(moved, period=moved.period + shift))
        return int((stored.value[at[at >= 0]] == moved.value[at >= 0]).sum()), -abs(shift)

    return max((-days, 7 - days), key=agreement)


def shifted(given: Observations, last_periods: Mapping[str, int], shift: int | None) -> Observations:
    """With the weeks that need that shift moved by it. New series move with the others."""
    if not shift or not (move := off_weekday(given, last_periods) == -shift % 7).any():
        return given
    new = np.array([one.frequency is Frequency.WEEK and one.id not in last_periods for one in given.series])
    move |= new[given.row] & (given.period % 7 == given.period[move.argmax()] % 7)
    return given.build(given.series, given.row, given.period + move * shift, given.value, given.status, given.flag)


class Change:
    """A table beside its earlier version. Unless they say otherwise, arrays have one entry for each earlier figure."""

    def __init__(self, table: SourceTable, earlier: Earlier, expected: Expectation) -> None:
        self.table, self.earlier, self.expected = table, earlier, expected
        self.before, self.given = earlier.figures, table.figures
        self.new_rejects = table.rejects - earlier.rejects
        self.reported = _reported(self.given.status)
        """For each given figure."""
        days = self.given.period[self.reported] if self.reported.any() else self.given.period
        self.first, self.last = (int(days.min()), int(days.max())) if len(days) else (0, 0)
        self.at = self.given.locate(self.before)
        there = self.at >= 0
        self.status, self.value = np.full(len(there), _ABSENT, np.int8), np.full(len(there), np.nan)
        self.status[there], self.value[there] = self.given.status[self.at[there]], self.given.value[self.at[there]]
        self.had = _reported(self.before.status)
        self.gone = self.had & (~there | ((self.status == Status.IMPLIED) & (self.before.value != 0)))
        self.revised = self.had & _reported(self.status) & (np.abs(self.value - self.before.value) > 0)

    @cached_property
    def added(self) -> Bools:
        """For each given figure, whether it is reported now and was not."""
        added = self.reported.copy()
        added[self.at[self.had & (self.at >= 0)]] = False
        return added

    @cached_property
    def front(self) -> Bools:
        """Before the table now begins, or before its series does."""
        starts = dict(zip(_ids(self.given), self.given.period[self.given.bounds[:-1]].tolist(), strict=True))
        own = np.array([max(starts.get(key, 0), self.first) for key in _ids(self.before)], np.int64)
        return self.before.period < own[self.before.row]

    @cached_property
    def moved(self) -> Bools:
        """Gone from a mistyped date or label, and now in the right cell."""
        before, given, moved = self.before, self.given, np.zeros(len(self.before), bool)
        if not self.gone.any():
            return moved
        stray = np.isin(before.period, _stray_periods(before.period[self.had], before.series[0].frequency))
        candidates, added = np.flatnonzero(self.gone & (stray | ~self.front)), np.flatnonzero(self.added)
        for at in candidates.tolist() if len(candidates) <= MOVED_FIGURES else ():
            key = before.series[before.row[at]].id
            moved[at] = (stray[at] and not self.expected.complete and len(added) > 0) or any(
                given.period[other] == before.period[at] or given.series[given.row[other]].id == key
                for other in added[given.value[added] == before.value[at]].tolist()
            )
        return moved

    def show(self, value: float) -> str:
        return "nothing" if np.isnan(value) else self.expected.show(value)

    def revisions(self, which: Bools) -> str:
        """The largest few, in words."""
        at = np.flatnonzero(which)
        largest = at[np.argsort(-np.abs(np.nan_to_num(self.value[at] - self.before.value[at])), kind="stable")]
        return "; ".join(
            f"{_cell(self.before, one)}, from {self.show(self.before.value[one])} to {self.show(self.value[one])}"
            for one in largest[:_EXAMPLES].tolist()
        )


def _weekday(change: Change) -> str | None:
    given, off = change.given, off_weekday(change.given, change.expected.last_periods)
    if not (wrong := np.flatnonzero((off > 0) & change.reported)).size:
        return None
    day = int(given.period[wrong[-1]])
    now, before = _WEEKDAYS[day % 7], _WEEKDAYS[(day - int(off[wrong[-1]])) % 7]
    return f"The weeks of {_figures(len(wrong))} start on a {now}, and the stored weeks on a {before}."


def _cut(change: Change) -> str | None:
    """A text that ends in mid-line, with a last figure that does not fit."""
    end, before, given = change.table.end, change.before, change.given
    if not end.open_ended or not len(before) + len(change.expected.known):
        return None
    digits, unusual = re.sub(r"\D", "", end.last_line), not change.earlier.end.open_ended
    lead = "The file ends in mid-line, so it seems to be cut off"
    if unusual and _lacks_cells(end.last_line, end.line_before):
        return f"{lead}: its last line is not whole."
    lowered = np.flatnonzero(change.revised & (change.value < before.value))
    for at in lowered[-1000:].tolist():
        old, new = f"{before.value[at]:.0f}", f"{change.value[at]:.0f}"
        clipped = old.startswith(new) and digits.endswith(new)
        if (clipped and (unusual or _is_short(given, change.at[at]))) or (unusual and change.expected.summed):
            return f"{lead}: {change.revisions(np.arange(len(before)) == at)}."
    known = change.expected.last_periods
    for at in np.flatnonzero(change.added & unusual)[-1000:].tolist():
        one, value = given.series[given.row[at]], given.value[at]
        if (change.expected.summed or digits.endswith(f"{value:.0f}")) and _is_short(given, at, before):
            return f"{lead}: {_cell(given, at)}, is only {change.show(value)}."
        if one.id not in known and _is_clipped_label(one, end.last_line, change.expected.known):
            return f'{lead}: its last label is "{one.title}".'
    return None


def _lacks_cells(line: str, line_before: str) -> bool:
    mark = max("\t;|,", key=line_before.count)
    cells, usual = (re.sub(r'"[^"]*"', "x", one).split(mark) for one in (line, line_before))
    return len(cells) < len(usual) or line.count('"') % 2 == 1 or (not cells[-1].strip() and bool(usual[-1].strip()))


def _is_short(given: Observations, at: int, before: Observations | None = None) -> bool:
    """Far below the figures before it, which a new file of a folder may not hold itself."""
    start = int(given.bounds[given.row[at]])
    earlier = given.value[start:at]
    if not len(earlier) and before and (key := given.series[given.row[at]].id) in (ids := _ids(before)):
        earlier = before.value[slice(*before.bounds[ids.index(key) :][:2])]
    earlier = earlier[~np.isnan(earlier)][-7:]
    return bool(len(earlier) and given.value[at] < SHORT * np.median(earlier))


def _is_clipped_label(one: Series, line: str, known: Sequence[Series]) -> bool:
    return any(
        line.endswith(label)
        and dict(other.labels).get(column, "").removeprefix(label) not in ("", dict(other.labels).get(column))
        for column, label in one.labels
        for other in known
    )


def _renamed(change: Change) -> Judgement | None:
    before, given, known = change.before, change.given, change.expected.known
    ids, present = {one.id for one in known}, set(_ids(given))
    if not known or present <= ids:
        return None
    new = given.select([one.id not in ids for one in given.series])
    gone = before.select([one.id not in present for one in before.series])
    renames = renaming.by_figures(gone, new, given.series)
    shapes, now = {renaming.shape(one) for one in known}, {renaming.shape(one) for one in given.series}
    if change.expected.whole:
        replaced = {renaming.shape(one) for one in before.series} - now
    else:  # A new file that carries on where the others end, or one about something else.
        replaced = shapes - now if change.first >= max(change.expected.last_periods.values(), default=0) else set()
    if replaced and now - shapes:
        old = [one for one in known if renaming.shape(one) in replaced]
        renames = renames or renaming.by_columns(old, new.series)
        if not renames:
            text = f"Its columns were {_quoted(min(replaced))}, and are now {_quoted(min(now - shapes))}."
            return Judgement((Finding(Damage.RENAMED, text),))
    if not renames:
        return None
    text = f"Known series seem to come under new names: {renaming.listed(renames)}."
    return Judgement((Finding(Damage.RENAMED, text),), tuple(renames))


def _older(change: Change) -> str | None:
    before, given = change.before, change.given
    stays = change.had & ~change.moved & (before.status != Status.PARTIAL)
    later = change.gone & stays & (before.period > change.last)
    if change.expected.whole and later.sum() > max(change.new_rejects, 0):
        at = np.flatnonzero(later)[before.period[later].argmax()]
        now = periods.in_words(given.series[0].frequency, change.last)
        return (
            f"It ends with {now}, though it had reached {_period(before, at)}, so it may be an older copy or cut off."
        )
    if change.table.restored and change.revised.any():
        undone = f"{_figures(int(change.revised.sum()))}: {change.revisions(change.revised)}"
        return f"It is an older copy of the file, and would change {undone}."
    return None


def _lost(change: Change) -> str | None:
    """Figures within the table's span that are gone or blank. People who only moved to another row are not lost."""
    before, given, expected, earlier = change.before, change.given, change.expected, change.earlier
    span = change.had & ~change.front & ~change.moved
    emptied = span & ((change.status == Status.MISSING) | (change.revised & (change.value == 0)))
    gone = span & change.gone & expected.whole
    # A file of rows that are summed shows its loss as lower sums.
    fewer_lines = (
        expected.summed and change.table.end.lines < earlier.end.lines and not (change.had & change.front).any()
    )
    lowered = span & change.revised & (change.value < before.value) & fewer_lines
    lost = gone | emptied | lowered
    if not (count := int(lost.sum())):
        return None
    people, start = np.nan_to_num(before.value), int(min(before.period.min(), given.period.min()))
    size = int(max(before.period.max(), given.period.max())) - start + 1

    def by_period(days: Ints, amounts: Floats) -> Floats:
        return np.bincount(days - start, np.nan_to_num(amounts), size).astype(float)

    loss = by_period(before.period[lost], people[lost] - np.nan_to_num(change.value[lost]))
    gain = by_period(before.period[change.revised & ~lost], (change.value - people)[change.revised & ~lost])
    gain += by_period(given.period[change.added], given.value[change.added])
    net = np.maximum(loss - np.maximum(gain, 0), 0)
    sure = earlier.recorded and not expected.complete
    # Where the rows that stay were lowered by more, a reporter has restated its figures.
    restated = (people - change.value)[change.revised & ~lost].sum() > net.sum()
    much = not restated and net.sum() >= (LOST_PEOPLE if sure else LOST_SHARE) * people[span].sum() > 0
    many = count >= LOST_SHARE * span.sum() and 2 * net.sum() >= loss.sum()
    if not ((much or many) and count >= LOST_FIGURES):
        cut_at = gone | lowered
        if not sure or cut_at.sum() <= max(change.new_rejects, 0) or not _lost_its_end(change, cut_at, net, start):
            return None
    vanished = sorted(set(before.row[gone].tolist()) - set(before.row[span & ~gone].tolist()))
    titles = [before.series[row].title for row in vanished[:_EXAMPLES]]
    among = f"all of {_quoted(titles)}" if titles else change.revisions(lost)
    among += f" and {len(vanished) - _EXAMPLES:,} more series" * (len(vanished) > _EXAMPLES)
    fate = f"{'is' if count == 1 else 'are'} gone or {'lower' if lowered.any() else 'empty'}"
    return f"{count:,} of its {_figures(int(span.sum()))} {fate}: {among}."


def _lost_its_end(change: Change, lost: Bools, net: Floats, start: int) -> bool:
    """A cut at a line takes the last rows: the last series if it is sorted by series, else part of the last period."""
    before = change.before
    days = before.period[change.had]
    newest, moved_on = change.had & (before.period == days.max()), change.added & (change.given.period > days.max())
    line, going_on = _ascii(change.earlier.end.last_line), set(_ids(change.given.take(moved_on)))
    for row in np.unique(before.row[lost]).tolist() if line and net.any() else ():
        one, own = before.series[row], slice(*before.bounds[row : row + 2])
        ended_it = one.id not in going_on and all(_ascii(label) in line for _, label in one.labels)
        last = np.flatnonzero(change.had[own])[-1]
        if ended_it and lost[own][last] and (newest[own][last] or lost[own].sum() >= LOST_FIGURES):
            return True
    return not moved_on.any() and bool(net[days.max() - start] >= LOST_SHARE * np.nansum(before.value[newest]) > 0)


def _ascii(text: str) -> str:
    """What a text is in every code page."""
    return text.encode("ascii", "ignore").decode()


def _trimmed(change: Change) -> str | None:
    """A file with its newest rows on top loses its oldest when it is cut. A rolling window moves on at both ends."""
    before, dropped = change.before, change.gone & change.front & ~change.moved
    count = int(dropped.sum())
    if not (change.earlier.recorded and change.expected.whole) or count < TRIMMED_SHARE * change.had.sum():
        return None
    ragged = (change.gone & (before.period == change.first)).any() and count > 3 * change.added.sum()
    if count < LOST_FIGURES or (change.added.any() and not ragged):
        return None
    first = periods.in_words(change.given.series[0].frequency, change.first)
    return f"{count:,} of its {_figures(int(change.had.sum()))} are gone: it now begins with {first}."


def _scaled(change: Change) -> str | None:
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
    return f"{_figures(int(wide.sum()))} of the history are {how}: {change.revisions(wide)}."


def _stray(change: Change) -> str | None:
    """A new row far from all others. With zeros implied up to it, it would pass for a long calm."""
    before, given = change.before, change.given
    days = given.period[change.reported]
    if not len(days):
        return None
    frequency, implied = given.series[0].frequency, given.period[given.status == Status.IMPLIED]
    strays = _stray_periods(days, frequency)
    lonely = change.added & np.isin(given.period, strays)
    if lonely.any():
        body = days[~np.isin(days, strays)]
        zeros = ((implied < body.min()) | (implied > body.max())).any()
        # After a pause a source goes on with all its series, and that is no stray.
        few = 2 * lonely.sum() <= (days == body.max()).sum() or given.period[lonely].max() < body.min()
        if not (few if change.expected.known else zeros) and not (zeros and few):
            lonely[:] = False
    if not lonely.any() and len(implied) and change.earlier.recorded:
        # The same within one place, whose reports began later than those of the others.
        starts = dict(zip(_ids(before), before.period[before.bounds[:-1]].tolist(), strict=True))
        early = given.period < np.array([starts.get(key, 0) for key in _ids(given)], np.int64)[given.row]
        filled = np.unique(given.period[early & (given.status == Status.IMPLIED)])
        if len(filled) >= max(STRAY_PERIODS, STRAY_DAYS / frequency.days) and (early & change.reported).sum() <= 2:
            lonely = early & change.reported
    if not lonely.any():
        return None
    at = int(lonely.argmax())
    return f"{_cell(given, at)}, lies far from all other figures, so its date may be mistyped."


def _stray_periods(days: Ints, frequency: Frequency) -> Ints:
    """The one or two periods at either end that a gap like no other parts from the rest."""
    distinct = np.flatnonzero(np.bincount(days - days.min())) + days.min() if len(days) else days
    if len(distinct) < STRAY_PERIODS:
        return distinct[:0]
    gaps = np.diff(distinct)
    wide = gaps > max(STRAY_PERIODS * frequency.days, STRAY_DAYS, STRAY_TIMES * gaps[2:-2].max())
    head, tail = (int(np.flatnonzero(end).max(initial=-1)) + 1 for end in (wide[:2], wide[:-3:-1]))
    return np.concatenate([distinct[:head], distinct[len(distinct) - tail :]])


def _reported(status: NDArray[np.int8]) -> Bools:
    found: Bools = (status == Status.OK) | (status == Status.PARTIAL) | (status == Status.WITHHELD)
    return found


def _ids(table: Observations) -> list[str]:
    return [one.id for one in table.series]


def _period(table: Observations, at: int) -> str:
    return periods.in_words(table.series[table.row[at]].frequency, int(table.period[at]))


def _cell(table: Observations, at: int) -> str:
    return f"{table.series[table.row[at]].title}, {_period(table, at)}"


def _figures(count: int) -> str:
    return f"{count:,} figure{'s' * (count != 1)}"


def _quoted(names: Collection[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
