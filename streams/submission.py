"""The one way in. New releases and analysts' decisions both change a source's log, and pass `submit`:

1. Lock the source.
2. Fold its accepted releases, change the log, and fold them again, for the periods that may change.
3. Queue the difference as a publication, in the same transaction.

A publication then becomes frames, in one process or on Kafka. It stays queued until they are all stored, and is sent
again under the same id after a crash, so a release is never split in two.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, Protocol, Self
from uuid import uuid4

import numpy as np

from forenote.core import flows
from forenote.core.records import NO_FIGURES, Frame, Observations, Release, Role
from forenote.core.scopes import Extent, Scope, Window, retirements
from forenote.store import Connection, lives, publications, record, release_log, rollups, series, sizes
from forenote.store.publications import Outcome, Publication
from forenote.store.release_log import LoggedRelease, ReleaseState, Succession
from forenote.streams import folding, left_out
from forenote.streams.admission import Judged
from forenote.streams.changes import difference
from forenote.streams.runner import Applied, Runner
from forenote.streams.windows import window_of


class Change(Protocol):
    """Something that happens to a source's log."""

    @property
    def window(self) -> Window | None:
        """The periods whose figures it may change. None if it only lays `figures` over all others."""

    @property
    def figures(self) -> Observations: ...

    def apply(self, connection: Connection, publication: Publication) -> Publication:
        """Change the log, and say in the publication what was done."""


class Submitted(NamedTuple):
    publication: Publication
    figures: Observations
    """What it changes."""


def submit(connection: Connection, source: str, change: Change, now: datetime) -> Submitted:
    """Whoever judged the change must have held `release_log.lock` since."""
    release_log.lock(connection, source)
    window = change.window
    before = None if window is None else folding.standing(connection, source, window).figures
    known_at = publications.free_stamp(connection, source, now)
    publication = change.apply(connection, Publication(uuid4().hex, source, known_at, 0))
    if before is None or window is None:
        changed, absorbed = change.figures, None
        counts = changed.period[np.array([each.role is Role.COUNT for each in changed.series], bool)[changed.row]]
        after = (
            folding.standing(connection, source, [(int(counts.min()), int(counts.max()))]).figures
            if len(counts)
            else changed
        )
    else:
        after, absorbed = folding.standing(connection, source, window)
        changed = difference(_as_stored(connection, before), after)
    sizes.save(connection, after)
    _follow_lives(connection, source, absorbed)
    left_out.note(connection, source)
    place = release_log.next_place(connection, source, now)
    publication = replace(publication, place=place, is_waiting=bool(len(changed)))
    if publication.is_waiting or publication.outcome:
        publications.add(connection, publication, changed)
    return Submitted(publication, changed)


def store_at_once(connection: Connection, submitted: Submitted, runner: Runner, now: datetime) -> Applied | None:
    """In the caller's transaction, which is safe beside a service and workers.

    None if earlier publications of the source are still on their way. The service then stores this one after them.
    """
    publication, figures = submitted
    if not publication.is_waiting:
        return Applied()
    if len(publications.waiting(connection, publication.source)) > 1:
        return None
    release = Release(publication.id, publication.source, publication.known_at, 1)
    publications.mark_stored(connection, publication)
    return runner.apply_and_sum(connection, Frame(release, 0, flows.marked(figures)), now)


@dataclass(frozen=True)
class Arrival:
    """New releases, as the gate judged them."""

    admitted: Sequence[Judged]
    window: Window | None
    successions: Mapping[str, Succession | None]
    """By the id of each new release. No two of them are versions of one table."""

    @classmethod
    def of(cls, connection: Connection, admitted: Sequence[Judged]) -> Self:
        follow = {release.id: release_log.succession(connection, release, given) for release, given, _ in admitted}
        tables = [release for release in _accepted(admitted) if release.scope.extent is not Extent.CELLS]
        return cls(admitted, window_of(connection, tables, follow[tables[0].id]) if tables else None, follow)

    @property
    def figures(self) -> Observations:
        accepted = _accepted(self.admitted)
        return Observations.concat(figures for release, figures, _ in self.admitted if release in accepted)

    def apply(self, connection: Connection, publication: Publication) -> Publication:
        accepted = _accepted(self.admitted)
        publication = replace(publication, id=accepted[0].id) if len(accepted) == 1 else publication
        waiting = release_log.held(connection, publication.source)
        for release, figures, details in self.admitted:
            fate = ReleaseState.REPLACED if release.state is ReleaseState.HELD else ReleaseState.MENDED
            for earlier in (
                hold for hold in waiting if (hold.name, hold.scope.extent) == (release.name, release.scope.extent)
            ):
                release_log.change(connection, earlier, state=fate, decided_at=release.received_at)
            logged = replace(release, publication=publication.id) if release in accepted else release
            release_log.add(connection, logged, figures, details, self.successions[release.id])
        return publication


def _accepted(admitted: Sequence[Judged]) -> list[LoggedRelease]:
    return [release for release, *_ in admitted if release.state is ReleaseState.ACCEPTED]


@dataclass(frozen=True)
class Decision:
    """An analyst puts releases into the fold, or takes them out."""

    window: Window | None
    act: Callable[[], tuple[LoggedRelease, Outcome]]
    """Changes the log. Gives the release that the decision is about, and what became of it."""
    author: str
    notify: bool = True
    figures: Observations = NO_FIGURES

    def apply(self, connection: Connection, publication: Publication) -> Publication:
        release, outcome = self.act()
        return replace(publication, release_id=release.id, outcome=outcome, author=self.author, untold=self.notify)


def withdraw_future(connection: Connection, today: int, runner: Runner, now: datetime) -> dict[str, int]:
    """Withdraw figures that were stored for periods that have not begun. Gives their number by source."""
    counts = {}
    for stray in record.stray_future(connection, today):
        counts[source := stray.series[0].dataset] = len(stray)
        release_log.lock(connection, source)
        place, span = (
            release_log.next_place(connection, source, now),
            (int(stray.period.min()), int(stray.period.max())),
        )
        release = LoggedRelease(uuid4().hex, source, "", 0, place, ReleaseState.ACCEPTED, now, *span, Scope())
        arrival = Arrival.of(connection, [Judged(release, stray.blanked(), {})])
        store_at_once(connection, submit(connection, source, arrival, now), runner, now)
    return counts


def _as_stored(connection: Connection, folded: Observations) -> Observations:
    """Under the names that its series have now, which a decision may just have changed."""
    present = series.by_id(connection, folded.ids)
    return replace(folded, series=tuple(present.get(each.id, each) for each in folded.series))


def _follow_lives(connection: Connection, source: str, absorbed: Mapping[str, int] | None) -> None:
    """Without a fold, no series has come to its end."""
    scopes, before = release_log.accepted_scopes(connection, source), lives.beginnings(connection, source)
    begins = {key: beginning for scope in scopes for key, beginning in scope.begins.items()}
    if absorbed is not None or begins != before:
        lives.save(connection, source, {**retirements(scopes), **(absorbed or {})}, begins)
    if begins != before:
        rollups.plan_anew(connection, source, {key for key, _ in before.items() ^ begins.items()})
