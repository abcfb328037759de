"""Dates that cannot be right: in the future, on another weekday, or far from all others."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Ints, Observations, Status
from forenote.ingest.gate.comparison import (
    STRAY_DAYS,
    STRAY_PERIODS,
    TableChange,
    cell_name,
    figure_count,
    ids_of,
    is_reported,
    stray_periods,
)
from forenote.ingest.reading import Reject
from forenote.ingest.tables.absent import place_columns

_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
"""By day number, modulo 7."""


def begun(given: Observations, today: int) -> tuple[Observations, list[Reject]]:
    """Without the periods that have not begun, and without the zeros that only they implied."""
    future = given.period > today
    if not future.any():
        return given, []
    rejects = [
        Reject(cell_name(given, at), "this period has not begun", int(given.period[at]))
        for at in np.flatnonzero(future & (given.value > 0)).tolist()
    ]
    columns, places = place_columns(given), dict[object, int]()
    keys = (tuple(pair for pair in one.labels if pair[0] in columns) for one in given.series)
    place = np.array([places.setdefault(key, len(places)) for key in keys])[given.row]
    reported, last = is_reported(given.status) & ~future, np.full(len(places), -1)
    np.maximum.at(last, place[reported], given.period[reported])
    return given.take(~future & ((given.status != Status.IMPLIED) | (given.period <= last[place]))), rejects


def stray_date(change: TableChange) -> str | None:
    """A new row far from all others. With zeros implied up to it, it would pass for a long calm."""
    before, given = change.before, change.given
    days = given.period[change.reported]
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
        starts = dict(zip(ids_of(before), before.period[before.bounds[:-1]].tolist(), strict=True))
        early = given.period < np.array([starts.get(key, 0) for key in ids_of(given)], np.int64)[given.row]
        filled = np.unique(given.period[early & (given.status == Status.IMPLIED)])
        if len(filled) >= max(STRAY_PERIODS, STRAY_DAYS / frequency.days) and (early & change.reported).sum() <= 2:
            lonely = early & change.reported
    if not lonely.any():
        return None
    at = int(lonely.argmax())
    return f"{cell_name(given, at)}, lies far from all other figures, so its date may be mistyped."


def moved_weekday(change: TableChange) -> str | None:
    given, off = change.given, off_weekday(change.given, change.profile.last_periods)
    if not (wrong := np.flatnonzero((off > 0) & change.reported)).size:
        return None
    day = int(given.period[wrong[-1]])
    now, before = _WEEKDAYS[day % 7], _WEEKDAYS[(day - int(off[wrong[-1]])) % 7]
    return f"The weeks of {figure_count(len(wrong))} start on a {now}, and the stored weeks on a {before}."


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
    # A week that is dated by its last day looked as if it had only begun.
    status = np.where(move & (given.status == Status.PARTIAL) & (shift == -6), Status.OK, given.status)
    return given.build(given.series, given.row, given.period + move * shift, given.value, status, given.flag)
