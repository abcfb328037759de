"""Which of a source's tables do not count as they stand, so that the source does not pass for fresh."""

from collections.abc import Iterator, Mapping

from forenote.core import phrases
from forenote.core.flows import BACKFILL_DAYS
from forenote.store import Connection, release_log, sources
from forenote.store.release_log import LoggedRelease, ReleaseState

_REFUSED = (ReleaseState.DISCARDED, ReleaseState.UNDONE)
_NAMED = 3


def note(connection: Connection, source: str) -> None:
    """Bring the source's `left_out` up to date."""
    latest = {release.name: release for release in reversed(release_log.tables_of(connection, source))}
    present = set(sources.memory(connection, source).get("present", [""]))
    said = [
        _refusal(name or phrases.gettext("its table"), release.state)
        for name, release in latest.items()
        if release.state in _REFUSED and name in present
    ][:_NAMED]
    if gone := list(_missed_files(connection, latest, present)):
        names = phrases.join(", ", gone[:_NAMED])
        if len(gone) > _NAMED:
            names = phrases.listed([names, phrases.gettext("%(count)s more", count=phrases.number(len(gone) - _NAMED))])
        said.append(
            phrases.gettext(
                "The folder no longer has %(files)s, and no other file brings figures as recent for the same series.",
                files=names,
            )
        )
    sources.save(connection, source, left_out=phrases.join(" ", said) or None)


def _refusal(table: str, state: ReleaseState) -> str:
    if state is ReleaseState.UNDONE:
        return phrases.gettext(
            "The latest version of %(table)s was undone, so its figures are those from before.", table=table
        )
    return phrases.gettext(
        "The latest version of %(table)s was discarded, so its figures are those from before.", table=table
    )


def _missed_files(connection: Connection, latest: Mapping[str, LoggedRelease], present: set[str]) -> Iterator[str]:
    """Files are often archived, so only one with the newest figures of its series is missed, and only for a time."""
    front = max((release.last_period for release in latest.values()), default=0)
    recent = {
        name: release for name, release in latest.items() if name and release.last_period >= front - BACKFILL_DAYS
    }
    gone = [release for name, release in recent.items() if name not in present and release.state not in _REFUSED]
    carried = {name: set(release_log.figures_of(connection, recent[name])[0].ids) for name in recent if gone}
    stored = sources.last_periods(connection, gone[0].source).keys() if gone else ()
    for release in gone:
        as_recent = [name for name in recent.keys() & present if recent[name].last_period >= release.last_period]
        # One that was held for its names cannot say whose figures it had.
        own = carried[release.name].intersection(stored)
        if not any(own & carried[name] or not own for name in as_recent):
            yield release.name
