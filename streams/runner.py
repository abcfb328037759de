"""Runs the engine against the store. The embedded service and the Kafka workers both come through here.

`apply_frame` does all of this in its caller's one transaction, so a frame counts wholly or not at all:

1. Stop if the frame is stored already.
2. Lock its series, and add those figures that are new or revised.
3. Hand the engine the new figures, or a series' whole history after a revision, a late figure or new rules.
4. Write states, verdicts, events and episodes, and note the frame.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from sqlalchemy import Connection, insert, select

from forenote.core.records import Frame, Observations, Series
from forenote.core.verdicts import Event
from forenote.detectors.rules import Policy
from forenote.store import episodes, exclusions, figures, series, verdicts
from forenote.store.database import Store
from forenote.store.episodes import Recorded
from forenote.store.series import Progress
from forenote.store.tables.monitor import frames
from forenote.streams import changes, engine, states

_REFRESH_SERIES = 300


@dataclass(frozen=True)
class Applied:
    """What a frame changed."""

    new_series: int = 0
    added: int = 0
    revised: int = 0
    refused: int = 0
    """Weekly figures left out because their week starts on another weekday than the stored ones."""
    events: list[Event] = field(default_factory=list)


def apply_frame(connection: Connection, frame: Frame, policy: Policy, now: datetime) -> Applied:
    release = frame.release
    this = (frames.c.release_id == release.id, frames.c.position == frame.index)
    if connection.execute(select(frames.c.position).where(*this)).first():
        return Applied()
    progress = series.lock_progress(connection, (one.id for one in frame.observations.series))
    wrong = changes.misaligned(frame.observations, progress)
    given = frame.observations.take(~wrong) if wrong.any() else frame.observations
    changed, revised = _store_figures(connection, given, progress, release.known_at)
    series.save(connection, changed.series)
    events = _judge(connection, changed, progress, policy, release.known_at, release.id)
    fresh = sum(one.id not in progress for one in changed.series)
    applied = Applied(fresh, len(changed) - revised, revised, int(wrong.sum()), events)
    row = {"release_id": release.id, "position": frame.index, "frames": release.frames, "source": release.source}
    counts = {name: getattr(applied, name) for name in ("new_series", "added", "revised", "refused")}
    connection.execute(insert(frames), row | counts | {"known_at": release.known_at, "stored_at": now})
    return applied


def rejudge(
    connection: Connection, which: Sequence[Series], changed: int | None, policy: Policy, now: datetime
) -> list[Event]:
    """Judge series anew from their stored figures. Alerts from period `changed` on are corrected where needed."""
    series.lock_progress(connection, (one.id for one in which))
    history = figures.as_of(connection, which)
    return _run(connection, history, {}, {one.id: changed for one in history.series}, policy, now, None)


def exclude(
    connection: Connection, one: Series, periods: Sequence[int], author: str, reason: str, policy: Policy, now: datetime
) -> list[Event]:
    """Leave periods out of a series' baseline. An alert that rested on them is retracted."""
    exclusions.add(connection, one.id, periods, author, reason, now)
    return rejudge(connection, [one], min(periods), policy, now)


def include(connection: Connection, one: Series, periods: Sequence[int], policy: Policy, now: datetime) -> list[Event]:
    """Undo `exclude`."""
    exclusions.lift(connection, one.id, periods, now)
    return rejudge(connection, [one], min(periods), policy, now)


def refresh(store: Store, policy: Policy, now: datetime) -> int:
    """Bring every series under today's rules and version, without raising past alerts. Gives how many needed it."""
    with store.read() as connection:
        stale = states.stale(connection, series.find(connection), policy)
    for start in range(0, len(stale), _REFRESH_SERIES):
        with store.write() as connection:
            rejudge(connection, stale[start : start + _REFRESH_SERIES], None, policy, now)
    return len(stale)


def _store_figures(
    connection: Connection, given: Observations, progress: Mapping[str, Progress], known_at: datetime
) -> tuple[Observations, int]:
    """Add what is not a repeat. Gives the figures that are current now and were not before, and how many revise."""
    late = np.array([one.id in progress and progress[one.id].known_at > known_at for one in given.series], bool)
    timely = given.select(~late) if late.any() else given
    summary = changes.Summary(timely)
    unseen = timely.take(~summary.repeats(progress))
    added, revised = changes.news(unseen, figures.as_of(connection, _reaching_back(unseen, progress)))
    changed = unseen.take(added | revised)
    serials = {one.id: progress[one.id].serial + 1 if one.id in progress else 1 for one in changed.series}
    figures.add(connection, changed, known_at, serials)
    last = dict(zip(serials, changed.period[changed.bounds[1:] - 1].tolist(), strict=True))
    rows = []
    for at, one in enumerate(timely.series):
        before = progress.get(one.id)
        if one.id in serials:
            period = max(last[one.id], before.period) if before else last[one.id]
            rows.append(Progress(one.id, serials[one.id], period, known_at, known_at, *summary.of(at, period)))
        elif before:
            said = summary.of(at, before.period)
            rows.append(Progress(one.id, before.serial, before.period, known_at, before.changed_at, *said))
    series.save_progress(connection, rows)
    if not late.any():
        return changed, int(revised.sum())
    overdue, revisions = _store_late(connection, given.select(late), progress, known_at)
    return Observations.concat([changed, overdue]), int(revised.sum()) + revisions


def _store_late(
    connection: Connection, given: Observations, progress: Mapping[str, Progress], known_at: datetime
) -> tuple[Observations, int]:
    """Add a release that is older than one already stored. It goes into the record, but the later one still wins."""
    current = figures.as_of(connection, given.series)
    older = given.take(np.logical_or(*changes.news(given, figures.as_of(connection, given.series, known_at))))
    figures.add(connection, older, known_at, {one.id: progress[one.id].serial + 1 for one in older.series})
    displaced = current.take(changes.news(current, figures.as_of(connection, given.series))[1])
    for at, one in enumerate(displaced.series):
        # The later release repeated these figures, so they were not stored again. Now they need to be.
        last = progress[one.id]
        covered = (displaced.row == at) & (displaced.period >= last.given_from) & (displaced.period <= last.given_to)
        figures.add(connection, displaced.take(covered), last.known_at, {one.id: last.serial + 2})
    now = figures.as_of(connection, older.series)
    rows = []
    for at, one in enumerate(now.series):
        last, period = progress[one.id], int(now.period[now.bounds[at + 1] - 1])
        rows.append(
            Progress(
                one.id, last.serial + 2, period, last.known_at, last.changed_at, last.given_from, last.given_to, ""
            )
        )
    series.save_progress(connection, rows)
    added, revised = changes.news(now, current)
    return now.take(added | revised), int(revised.sum())


def _reaching_back(given: Observations, progress: Mapping[str, Progress]) -> list[Series]:
    first = given.period[given.bounds[:-1]].tolist()
    return [
        one
        for one, day in zip(given.series, first, strict=True)
        if one.id in progress and day <= progress[one.id].period
    ]


def _judge(
    connection: Connection,
    changed: Observations,
    progress: Mapping[str, Progress],
    policy: Policy,
    known_at: datetime,
    release_id: str,
) -> list[Event]:
    saved = states.load(connection, [one for one in changed.series if one.id in progress], policy)
    first = changed.period[changed.bounds[:-1]].tolist()
    anew: dict[str, int | None] = {
        one.id: day
        for one, day in zip(changed.series, first, strict=True)
        if one.id in progress and (one.id not in saved or day <= saved[one.id].period)
    }
    if anew:
        history = figures.as_of(connection, [one for one in changed.series if one.id in anew])
        changed = Observations.concat([changed, history])
    return _run(connection, changed, saved, anew, policy, known_at, release_id)


def _run(
    connection: Connection,
    given: Observations,
    saved: Mapping[str, engine.State],
    anew: Mapping[str, int | None],
    policy: Policy,
    known_at: datetime,
    release_id: str | None,
) -> list[Event]:
    earlier = episodes.events_of(connection, anew)
    rebuilds = {key: engine.Rebuild([one.event for one in earlier[key]], day) for key, day in anew.items()}
    outcome = engine.step(saved, given, policy, rebuilds, exclusions.mask(connection, given))
    verdicts.forget(connection, anew)
    verdicts.add(connection, outcome.verdicts)
    states.save(connection, outcome.states)
    earlier |= episodes.events_of(
        connection, {event.series.id for event in outcome.events} & saved.keys() - anew.keys()
    )
    new = [
        Recorded(event, known_at, release_id, policy(event.series).model_dump_json(exclude_defaults=True))
        for event in outcome.events
    ]
    episodes.record(connection, new, earlier)
    return outcome.events
