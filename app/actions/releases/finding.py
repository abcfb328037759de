"""From the id that people are shown to the releases that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from forenote.core.errors import ForenoteError
from forenote.core.phrases import gettext
from forenote.core.records import Observations
from forenote.core.scopes import ALL_TIME, Scope
from forenote.ingest.gate.judgement import Damage
from forenote.reports.masking import Mask
from forenote.settings.config import Config
from forenote.store import Connection, actions, figures, microseconds, publications, record, release_log, sources
from forenote.store.actions import Action, Verb
from forenote.store.publications import Outcome
from forenote.store.record import StoredRelease
from forenote.store.release_log import LoggedRelease, ReleaseState
from forenote.streams.admission import Gate

SHORTEST_ID = 6


@dataclass(frozen=True)
class Found:
    id: str
    releases: Sequence[LoggedRelease]
    """One, or the files of a folder that were stored together."""
    stored: StoredRelease | None = None
    """What it changed when it was stored, if anything."""
    outcome: Outcome | None = None
    """Where the id is that of a decision on the release."""

    @property
    def release(self) -> LoggedRelease:
        return self.releases[0]

    @property
    def title(self) -> str:
        return self.release.title if len(self.releases) == 1 else self.release.source

    @property
    def state(self) -> ReleaseState:
        counted = any(release.state is ReleaseState.ACCEPTED for release in self.releases)
        return ReleaseState.ACCEPTED if counted else self.release.state

    @property
    def known_at(self) -> datetime:
        return self.stored.known_at if self.stored else self.release.received_at

    def plain(self) -> dict[str, object]:
        """As the API gives it."""
        release, stored = self.release, self.stored
        counts = {"added": stored.added if stored else 0, "revised": stored.revised if stored else 0}
        return as_hold(release) | {"id": self.id, "state": self.state, "known_at": self.known_at} | counts


def as_hold(release: LoggedRelease) -> dict[str, object]:
    names = ("id", "source", "name", "state", "findings", "renames", "decided_at", "decided_by")
    return {name: getattr(release, name) for name in names} | {"held_at": release.received_at}


def find(connection: Connection, start: str) -> Found:
    """By the first digits of its id."""
    logged = {release.id: release for release in release_log.by_id(connection, start)}
    stored = {release.id: release for release in record.release_by_id(connection, start)}
    if len(ids := {*logged, *stored}) != 1 or len(start) < SHORTEST_ID:
        raise ForenoteError(
            gettext('No single release has the id "%(start)s". `forenote releases` lists them.', start=start)
        )
    key = ids.pop()
    if key in logged:
        return Found(key, [logged[key]], stored.get(key))
    if not (publication := publications.by_id(connection, key)):
        return Found(key, [_framed(connection, stored[key])], stored[key])
    if publication.release_id is None:
        return Found(key, release_log.published_by(connection, key), stored[key])
    (decided,) = release_log.by_id(connection, publication.release_id)
    together = release_log.published_by(connection, decided.publication or "")
    alike = [release for release in together if release.decided_at == decided.decided_at]
    return Found(key, alike or [decided], stored[key], publication.outcome)


def figures_of(connection: Connection, release: LoggedRelease) -> Observations:
    if release.has_figures:
        return release_log.figures_of(connection, release)[0]
    return figures.said_at(connection, sources.series_of(connection, release.source), [release.received_at], *ALL_TIME)


def history(connection: Connection, found: Found) -> list[Action]:
    """Who entered it, and who decided on it."""
    ids = {found.id, *(key for release in found.releases for key in (release.id, release.publication) if key)}
    return actions.on(connection, ids)


def was_restated(connection: Connection, release: LoggedRelease) -> bool:
    """It was undone before there was a log, by a release that restated the earlier figures."""
    undone = any(action.verb is Verb.UNDONE for action in actions.on(connection, [release.id]))
    return undone and release.decided_at is None


def is_judged_again(release: LoggedRelease) -> bool:
    """If it is accepted: its weeks move, or it has yet to get its span. What that changes may lie anywhere."""
    damages = {kind for kind, _ in release.findings}
    return Damage.WEEKDAY in damages or (bool(damages) and release.scope.span is None)


def gate_of(connection: Connection, config: Config, source: str) -> Gate:
    if found := [configured for configured in config.sources if configured.name == source]:
        return Gate(connection, found[0], Mask(config.alerts.mask_below), config.policy)
    raise ForenoteError(
        gettext(
            "The source %(source)s is no longer in the settings, so its release can only be discarded.", source=source
        )
    )


def _framed(connection: Connection, stored: StoredRelease) -> LoggedRelease:
    """One that reached the store as frames alone. It is logged once somebody decides on it."""
    place, state = microseconds(stored.known_at), ReleaseState.ACCEPTED
    release = LoggedRelease(
        stored.id, stored.source, "", 0, place, state, stored.known_at, 0, 0, Scope(), has_figures=False
    )
    days = figures_of(connection, release).period
    return replace(release, first_period=int(days.min()), last_period=int(days.max())) if len(days) else release
