"""The signs of a table that was cut off, lost rows, or is an older copy."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods, phrases
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.scopes import Extent
from forenote.ingest.gate.comparison import EXAMPLES, LOST_FIGURES, TableChange, cell_name, counts_people, period_name
from forenote.ingest.sources.readings import TextEnd
from forenote.ingest.tables import dates
from forenote.ingest.tables.table import listed

LOST_PEOPLE, LOST_SHARE = 0.02, 0.1
"""Rows are lost, not corrected, when they held this share of the people or are this share of the figures."""
TRIMMED_SHARE = 0.25
"""A rolling window does not drop this share of its figures without moving on."""
SHORT = 0.25
"""A number that lost a digit is at most a tenth of itself, so it is under this share of the figures before it."""
STEADY_PERIODS, STEADY_COUNT = 7, 20
"""A series is steady if each of its last so many figures counted this many people."""


def cut_in_a_line(change: TableChange) -> str | None:
    """A text that ends in mid-line, with a last line that does not fit."""
    end, was, before, given = change.table.end, change.earlier.end, change.before, change.given
    if not end.open_ended or not len(before) + len(change.profile.known):
        return None
    unusual = change.broken_off
    cells, usual, old_cells = _cells(end.last_line, end), _cells(end.line_before, end), _cells(was.last_line, end)
    blank = not cells[-1] and usual[-1] and (unusual or old_cells[-1])
    was_whole = was.last_line and len(old_cells) >= len(_cells(was.line_before, end))
    if blank or (len(cells) < len(usual) and (unusual or was_whole)):
        return _cut_off(phrases.gettext("its last line is not whole"))
    digits = _last_digits(end)
    if change.profile.summed:
        # Sums hide the last row's own history, so only the row that ended the file before can vouch for it.
        if unusual:
            return _cut_off(phrases.gettext("its last line used to have an end"))
        if digits and old_cells[-1].isdecimal() and _lacks_digits(int(digits), [float(old_cells[-1])], surely=True):
            return _cut_off(phrases.gettext("its last number is only %(figure)s", figure=change.show(int(digits))))
    for at in np.flatnonzero(change.revised & (change.value == int(digits or -1))).tolist():
        clipped = f"{before.value[at]:.0f}".startswith(digits)
        if clipped and (unusual or len(digits) > 1 or _is_short(change, change.at[at], surely=False)):
            return _cut_off(change.revisions(np.arange(len(before)) == at))
    for at in _ending_the_text(change) if unusual or change.profile.extent is not Extent.TABLE else ():
        if _is_short(change, at, surely=not unusual):
            figure = change.show(given.value[at], given.series[given.row[at]])
            return _cut_off(phrases.gettext("%(cell)s, is only %(figure)s", cell=cell_name(given, at), figure=figure))
    for series in given.series:
        if series.id not in change.profile.last_periods and _is_clipped_label(series, cells[-1], change.profile.known):
            return _cut_off(phrases.gettext('its last label is "%(label)s"', label=series.title))
    return None


def _cut_off(sign: str) -> str:
    return phrases.gettext("The file ends in mid-line, so it seems to be cut off: %(sign)s.", sign=sign)


def maybe_clipped(change: TableChange) -> Observations:
    """A new figure that ends a text and may have lost digits, as a partial one: the true figure can only be higher.

    That is too weak a sign to hold a release for, since a line may be typed without its end, and a figure may fall.
    """
    found = [at for at in _ending_the_text(change) if change.broken_off or _is_short(change, at, surely=False)]
    found = [at for at in found if change.given.value[at] > 0]  # A zero cannot be the start of a longer number.
    figures = change.given.take(np.array(found, np.int64))
    status, flag = np.full(len(found), Status.PARTIAL, np.int8), np.full(len(found), "may be cut off", object)
    return replace(figures, status=status, flag=flag)


def cut_before_zeros(change: TableChange) -> str | None:
    """Where absent rows are zeros, a cut within the new period looks like several steady series stopping at once."""
    given, was = change.given, change.earlier.end
    zeros = np.flatnonzero((given.status == Status.IMPLIED) & (given.period == change.last))
    if (
        not (len(zeros) and was.last_line)
        or (change.table.end.last_line == was.last_line and not change.broken_off)
        or change.new_rejects > 0
        or change.last <= change.before.period.max(initial=0)
    ):
        return None
    back = zeros[:, None] - np.arange(1, STEADY_PERIODS + 1)
    steady = zeros[((given.value[back] >= STEADY_COUNT) & (given.row[back] == given.row[zeros, None])).all(axis=1)]
    ended_it = zeros[[_is_of(given.series[row], was.last_line) for row in given.row[zeros].tolist()]]
    steady = steady[_in_the_tail(change, steady, ended_it)]
    if not len(ended_it) or (len(steady) < 2 and not change.broken_off):
        return None
    steady = steady if len(steady) else ended_it
    titles = listed([given.series[row].title for row in given.row[steady[:EXAMPLES]].tolist()])
    newest = period_name(given, int(steady[0]))
    return phrases.gettext(
        "Its rows for %(period)s end early, so it seems to be cut off: %(names)s would be zero.",
        period=newest,
        names=titles,
    )


def cut_in_old_sums(change: TableChange) -> str | None:
    """A file with its newest rows on top loses its oldest when it is cut, and a sum that keeps some of them falls."""
    end = change.table.end
    lowered = change.revised & (change.value < change.before.value) & (change.before.period == change.first)
    if not (change.profile.summed and lowered.any()) or end.last_line == change.earlier.end.last_line:
        return None
    cells = [*_cells(end.last_line, end), *_cells(end.line_before, end)]
    days = [found[0] for cell in cells for order in ("dmy", "mdy") if (found := dates.parse_period(cell, order))]
    restated = 2 * change.revised.sum() > (change.had & ~change.front).sum() > 1
    if restated or min(days, default=change.last) >= periods.after(change.given.series[0].frequency, change.first, 2):
        return None
    return phrases.gettext(
        "It ends with its oldest rows and lacks some, so it seems to be cut off: %(examples)s.",
        examples=change.revisions(lowered),
    )


def older(change: TableChange) -> str | None:
    before, given = change.before, change.given
    stays = change.had & ~change.moved & (before.status != Status.PARTIAL)
    later = change.gone & stays & (before.period > change.last)
    if change.whole and later.sum() > max(change.new_rejects, 0):
        at = np.flatnonzero(later)[before.period[later].argmax()]
        now = phrases.period(given.series[0].frequency, change.last)
        return phrases.gettext(
            "It ends with %(period)s, but had reached %(reached)s: it may be an older copy, or cut off.",
            period=now,
            reached=period_name(before, at),
        )
    if change.table.restored and change.revised.any():
        return phrases.ngettext(
            "It is an older copy of the file, and would change %(count)s figure: %(examples)s.",
            "It is an older copy of the file, and would change %(count)s figures: %(examples)s.",
            int(change.revised.sum()),
            examples=change.revisions(change.revised),
        )
    return None


def lost_rows(change: TableChange) -> str | None:
    """Figures within the table's span that are gone or blank. People who only moved to another row are not lost."""
    before, given, profile, earlier = change.before, change.given, change.profile, change.earlier
    if not (change.gone | change.revised | (change.had & (change.status == Status.MISSING))).any():
        return None
    span = change.had & ~change.front & ~change.moved
    emptied = span & ((change.status == Status.MISSING) | (change.revised & (change.value == 0)))
    gone = span & change.gone & change.whole
    # A file of rows that are summed shows its loss as lower sums.
    fewer_lines = (
        profile.summed and change.table.end.lines < earlier.end.lines and not (change.had & change.front).any()
    )
    lowered = span & change.revised & (change.value < before.value) & fewer_lines
    # Beside counts, a rate follows them. It falls to zero or goes when they are corrected, and is itself no loss.
    judged = counts_people(before) | (not counts_people(before).any())
    lowered &= counts_people(before)
    gone, emptied, span = gone & judged, emptied & judged, span & judged
    revised, added = change.revised & counts_people(before), change.added & counts_people(given)
    lost = gone | emptied | lowered
    if not (count := int(lost.sum())):
        return None
    people, start = np.nan_to_num(before.value), int(min(before.period.min(), given.period.min()))
    size = int(max(before.period.max(), given.period.max())) - start + 1

    def by_period(days: Ints, amounts: Floats) -> Floats:
        return np.bincount(days - start, np.nan_to_num(amounts), size).astype(float)

    loss = by_period(before.period[lost], people[lost] - np.nan_to_num(change.value[lost]))
    gain = by_period(before.period[revised & ~lost], (change.value - people)[revised & ~lost])
    gain += by_period(given.period[added], given.value[added])
    net = np.maximum(loss - np.maximum(gain, 0), 0)
    sure = earlier.recorded and not profile.complete
    # Where the rows that stay were lowered by more, a reporter has restated its figures.
    restated = (people - change.value)[revised & ~lost].sum() > net.sum()
    much = not restated and net.sum() >= (LOST_PEOPLE if sure else LOST_SHARE) * people[span].sum() > 0
    many = count >= LOST_SHARE * span.sum() and 2 * net.sum() >= loss.sum()
    if not ((much or many) and count >= LOST_FIGURES):
        cut_at = gone | lowered
        if not sure or cut_at.sum() <= max(change.new_rejects, 0) or not _lost_its_end(change, cut_at, net, start):
            return None
    vanished = sorted(set(before.row[gone].tolist()) - set(before.row[span & ~gone].tolist()))
    titles = [before.series[row].title for row in vanished[:EXAMPLES]]
    among = phrases.gettext("all of %(names)s", names=listed(titles)) if titles else change.revisions(lost)
    if (more := len(vanished) - EXAMPLES) > 0:
        among = phrases.ngettext(
            "%(some)s and %(count)s more series", "%(some)s and %(count)s more series", more, some=among
        )
    places = {"figures": _figures(int(span.sum())), "examples": among}
    if lowered.any():
        return phrases.ngettext(
            "%(count)s of its %(figures)s is gone or lower: %(examples)s.",
            "%(count)s of its %(figures)s are gone or lower: %(examples)s.",
            count,
            **places,
        )
    return phrases.ngettext(
        "%(count)s of its %(figures)s is gone or empty: %(examples)s.",
        "%(count)s of its %(figures)s are gone or empty: %(examples)s.",
        count,
        **places,
    )


def _figures(count: int) -> str:
    return phrases.ngettext("%(count)s figure", "%(count)s figures", count)


def trimmed(change: TableChange) -> str | None:
    """A file with its newest rows on top loses its oldest when it is cut. A rolling window moves on at both ends."""
    if not change.gone.any():
        return None
    before, dropped = change.before, change.gone & change.front & ~change.moved
    count = int(dropped.sum())
    if not (change.earlier.recorded and change.whole) or count < TRIMMED_SHARE * change.had.sum():
        return None
    ragged = (change.gone & (before.period == change.first)).any()
    cut = count > 3 * change.added.sum() and (ragged or change.broken_off)
    if count < LOST_FIGURES or (change.added.any() and not cut):
        return None
    first = phrases.period(change.given.series[0].frequency, change.first)
    return phrases.gettext(
        "%(count)s of its %(figures)s are gone: it now begins with %(period)s.",
        count=phrases.number(count),
        figures=_figures(int(change.had.sum())),
        period=first,
    )


def _in_the_tail(change: TableChange, zeros: Ints, ended_it: Ints) -> Bools:
    """Which `zeros` a cut can explain. If the file ends under the same first label as before, only that label's."""
    given, line = change.given, change.table.end.last_line
    groups = {given.series[row].labels[:1] for row in given.row[ended_it].tolist()}
    reached = {series.labels[:1] for series in given.series if series.labels[:1] in groups and _is_of(series, line)}
    return np.array([not reached or given.series[row].labels[:1] in reached for row in given.row[zeros].tolist()], bool)


def _cells(line: str, end: TextEnd) -> list[str]:
    cells = next(csv.reader([line], delimiter=max(",|;\t", key=end.line_before.count)))
    return [cell.strip() for cell in cells] or [""]


def _last_digits(end: TextEnd) -> str:
    return re.sub(r"\D", "", _cells(end.last_line, end)[-1])[-10:]


def _ending_the_text(change: TableChange) -> list[int]:
    """The new figure, if any, that is the last cell of a text whose last line has no line end."""
    end, given = change.table.end, change.given
    if not (end.open_ended and len(change.before) + len(change.profile.known) and (digits := _last_digits(end))):
        return []
    alike = np.flatnonzero(change.added & (given.value == int(digits))).tolist()
    return [at for at in alike if _is_of(given.series[given.row[at]], end.last_line)]


def _is_short(change: TableChange, at: int, surely: bool) -> bool:
    before, given = change.before, change.given
    earlier, value = given.value[given.bounds[given.row[at]] : at], given.value[at]
    if not len(earlier) and (key := given.series[given.row[at]].id) in (stored := before.ids):
        earlier = before.value[slice(*before.bounds[stored.index(key) :][:2])]  # A new file may have no history.
    return _lacks_digits(value, earlier[~np.isnan(earlier)][-STEADY_PERIODS:].tolist(), surely)


def _lacks_digits(value: float, earlier: Sequence[float], surely: bool) -> bool:
    """Far below the figures before it. `surely` asks that they were steady, and that more digits would match them."""
    if not earlier:
        return False
    low, high = 0.8 * min(earlier), 1.25 * max(earlier)
    fits = value > 0 and any(value * 10**lost <= high and (value + 1) * 10**lost >= low for lost in range(1, 7))
    return bool(fits and value < SHORT * min(earlier) if surely else value < SHORT * np.median(earlier))


def _is_of(series: Series, line: str) -> bool:
    """The line holds the series' labels, as far as they are the same in every code page."""
    plain = line.encode("ascii", "ignore")
    return all(label.encode("ascii", "ignore") in plain for _, label in series.labels)


def _is_clipped_label(series: Series, last_cell: str, known: Sequence[Series]) -> bool:
    """Its label ends the line, is not known, and is how a known one begins."""
    for column in (column for column, label in series.labels if label == last_cell):
        labels = {dict(other.labels).get(column, "") for other in known}
        if last_cell not in labels and any(label.startswith(last_cell) for label in labels):
            return True
    return False


def _lost_its_end(change: TableChange, lost: Bools, net: Floats, start: int) -> bool:
    """A cut at a line takes the last rows: the last series if it is sorted by series, else part of the last period."""
    before = change.before
    days = before.period[change.had]
    newest, moved_on = change.had & (before.period == days.max()), change.added & (change.given.period > days.max())
    line, going_on = change.earlier.end.last_line, set(change.given.take(moved_on).ids)
    for row in np.unique(before.row[lost]).tolist() if line and (net.any() or not before.value[lost].any()) else ():
        series, own = before.series[row], slice(*before.bounds[row : row + 2])
        ended_it = series.id not in going_on and _is_of(series, line)
        last = np.flatnonzero(change.had[own])[-1]
        if ended_it and lost[own][last] and (newest[own][last] or lost[own].sum() >= LOST_FIGURES):
            return True
    return not moved_on.any() and bool(net[days.max() - start] >= LOST_SHARE * np.nansum(before.value[newest]) > 0)
