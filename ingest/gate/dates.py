"""Dates that cannot be right: in the future, on another weekday, or far from all others."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forenote.core import phrases
from forenote.core.periods import Frequency
from forenote.core.records import Ints, Observations, Status
from forenote.ingest.gate.comparison import (
    STRAY_DAYS,
    STRAY_PERIODS,
    TableChange,
    cell_name,
    is_reported,
    reported_periods,
    starts_in,
    stray_periods,
)
from forenote.ingest.reading import Reject
from forenote.ingest.tables.absent import places_of


def begun(given: Observations, today: int) -> tuple[Observations, list[Reject]]:
    """Without the periods that have not begun, and without the zeros that only they implied."""
    future = given.period > today
    if not future.any():
        return given, []
    rejects = [
        Reject(cell_name(given, at), phrases.gettext("this period has not begun"), int(given.period[at]))
        for at in np.flatnonzero(future & (given.value > 0)).tolist()
    ]
    place, last = places_of(given)[given.row], np.full(len(given.series), -1)
    reported = is_reported(given.status) & ~future
    np.maximum.at(last, place[reported], given.period[reported])
    return given.take(~future & ((given.status != Status.IMPLIED) | (given.period <= last[place]))), rejects


def stray_date(change: TableChange) -> str | None:
    """A new row far from all others. With zeros implied up to it, it would pass for a long calm."""
    before, given = change.before, change.given
    days = reported_periods(given, change.reported)
    if not len(days):
        return None
    frequency, implied = given.series[0].frequency, given.period[given.status == Status.IMPLIED]
    strays = stray_periods(days, frequency)
    lonely = change.added & np.isin(given.period, strays)
    if lonely.any():
        body = days[~np.isin(days, strays)]
        zeros = ((implied < body.min()) | (implied > body.max())).any()
        # After a pause a source goes on with all its series, and that is no stray.
        few = 2 * lonely.sum() <= (days == body.max()).sum() or given.period[lonely].max() < body.min()
        if not (few if change.profile.known else zeros):
            lonely[:] = False
    if not lonely.any() and len(implied) and change.earlier.recorded:
        # The same within one place, whose reports began later than those of the others.
        early = given.period < starts_in(before, given)
        filled = np.unique(given.period[early & (given.status == Status.IMPLIED)])
        if len(filled) >= max(STRAY_PERIODS, STRAY_DAYS / frequency.days) and (early & change.reported).sum() <= 2:
            lonely = early & change.reported
    if not lonely.any():
        return None
    at = int(lonely.argmax())
    return phrases.gettext(
        "%(cell)s, lies far from all other figures, so its date may be mistyped.", cell=cell_name(given, at)
    )


def moved_weekday(change: TableChange) -> str | None:
    given, off = change.given, off_weekday(change.given, change.profile.last_periods)
    if not (wrong := np.flatnonzero((off > 0) & change.reported)).size:
        return None
    day = int(given.period[wrong[-1]])
    now, before = phrases.weekday(day), phrases.weekday(day - off[wrong[-1]])
    return phrases.ngettext(
        "The weeks of %(count)s figure start on a %(weekday)s, and the stored weeks on a %(stored)s.",
        "The weeks of %(count)s figures start on a %(weekday)s, and the stored weeks on a %(stored)s.",
        len(wrong),
        weekday=now,
        stored=before,
    )


def off_weekday(given: Observations, last_periods: Mapping[str, int]) -> Ints:
    """For each figure, by how many days its week starts later than the stored weeks of its series, from 0 to 6."""
    anchors = np.array(
        [last_periods.get(series.id, -1) if series.frequency is Frequency.WEEK else -1 for series in given.series]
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
    new = np.array([series.frequency is Frequency.WEEK and series.id not in last_periods for series in given.series])
    move |= new[given.row] & (given.period % 7 == given.period[move.argmax()] % 7)
    # A week that is dated by its last day looked as if it had only begun.
    status = np.where(move & (given.status == Status.PARTIAL) & (shift == -6), Status.OK, given.status)
    return given.build(
        given.series, given.row, given.period + move * shift, given.value, status, given.flag, given.base
    )
