"""The periods whose figures may change when releases enter the fold or leave it. Only those are folded and compared.

A table that directly follows its last version changes little: the periods in which the two differ, and those that just
one of them speaks for. The log has the first as the earlier version's delta, so finding them reads no whole table.
"""

from collections.abc import Sequence

import numpy as np

from forenote.core.flows import Span
from forenote.core.records import Ints
from forenote.core.scopes import ALL_TIME, Extent, Scope, Window
from forenote.store import Connection, microseconds, publications, release_log, sizes
from forenote.store.release_log import LoggedRelease, ReleaseState, Succession

_MOST_STRETCHES = 8
"""Each costs a pass over the table's periods, so the nearest ones are joined."""


def window_of(connection: Connection, releases: Sequence[LoggedRelease], succeeds: Succession | None = None) -> Window:
    """`succeeds` is for a table that is not logged yet."""
    if any(release.scope.extent is Extent.FILE for release in releases):
        return [ALL_TIME]  # A file can give every period of its folder a new series, which counted nobody until then.
    first, last = min(release.span[0] for release in releases), max(release.span[1] for release in releases)
    days = _changed_days(connection, releases[0], succeeds) if len(releases) == 1 else None
    return [(first, last)] if days is None else _stretches(days[(days >= first) & (days <= last)])


def _changed_days(connection: Connection, release: LoggedRelease, succeeds: Succession | None) -> Ints | None:
    """None where any of its periods may change, or the source's totals may be behind in any."""
    if release.scope.extent is not Extent.TABLE or (succeeds and succeeds.redescribed):
        return None
    if not (versions := _versions_since_counted(connection, release)) or not sizes.are_kept(connection, release.source):
        return None
    days = [_spoken_for_by_one(release.scope, versions[-1].scope)]
    for version in versions:
        if succeeds and version.id == succeeds.release_id:
            days.append(succeeds.delta.period)
        elif version.is_delta:
            days.append(release_log.differing_periods(connection, version))
        else:
            return None
    return np.unique(np.concatenate(days))


def _versions_since_counted(connection: Connection, release: LoggedRelease) -> list[LoggedRelease]:
    """The versions before a table, back to the one that counts. Empty if figures came in any other way since then."""
    log, versions = release_log.of_source(connection, release.source, release.span), []
    if any(other.scope.extent is Extent.FILE for other in log):
        return []
    for earlier in (other for other in log if other.place < release.place and other.has_figures):
        if (earlier.name, earlier.scope.extent) != (
            release.name,
            Extent.TABLE,
        ) or earlier.state is ReleaseState.INHERITED:
            break
        versions.append(earlier)
        if earlier.state is ReleaseState.ACCEPTED:
            framed = publications.unlogged(connection, release.source)
            return [] if any(microseconds(known_at) >= earlier.place for known_at, _ in framed) else versions
    return []


def _spoken_for_by_one(scope: Scope, other: Scope) -> Ints:
    """The days that are in just one of the spans, or have a cell that just one of the scopes spares."""
    own, others = (np.arange(first, last + 1) for first, last in (scope.span or (0, -1), other.span or (0, -1)))
    spared = np.array([day for _, day in {*scope.spared} ^ {*other.spared}], np.int64)
    return np.concatenate([np.setxor1d(own, others), spared])


def _stretches(days: Ints) -> list[Span]:
    """A few stretches that hold these sorted days, and as few others as they can."""
    gaps = np.diff(days)
    widest = np.argsort(-gaps, kind="stable")[: _MOST_STRETCHES - 1]
    runs = np.split(days, np.sort(widest[gaps[widest] > 1]) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]
