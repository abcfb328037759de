"""Releases in the terminal."""

from collections.abc import Iterator
from datetime import tzinfo

from forenote.actions.releases.finding import Found
from forenote.actions.releases.preview import Effect, Preview
from forenote.reports import releases, words
from forenote.reports.terminal import aligned
from forenote.reports.words import plain
from forenote.store import Connection, record, release_log
from forenote.store.release_log import LoggedRelease, ReleaseState

_SHORT_ID = 8
_LISTED = 20
_LISTED_OF_ONE_SOURCE = 1000
_OPTIONS = {
    "rename": ("--renamed", "confirms those new names"),
    "accept": ("--accept", "stores it as it is"),
    "undo": ("--undo", "takes it out again"),
}


def release_list(connection: Connection, source: str | None, zone: tzinfo) -> Iterator[str]:
    held = release_log.held(connection, source)
    yield f"Held: {len(held) or 'none'}"
    for hold in held:
        yield from aligned([[hold.id[:_SHORT_ID], words.short_moment(hold.received_at, zone), hold.title]])
        yield from (f"  {line}" for line in _findings(hold))
    yield "\nStored, the latest first"
    rows = [
        (
            each.id[:_SHORT_ID],
            words.short_moment(each.known_at, zone),
            each.source,
            f"{each.added:,}",
            f"{each.revised:,}",
        )
        for each in record.stored_releases(connection, source, _LISTED_OF_ONE_SOURCE if source else _LISTED)
    ]
    yield from aligned([("id", "became known", "source", "added", "changed"), *rows], right=[3, 4])
    yield "\n`forenote releases ID` shows what one changes."


def release_lines(found: Found, preview: Preview | None, zone: tzinfo) -> Iterator[str]:
    release, state = found.release, found.state
    command = f"forenote releases {(release.id if len(found.releases) == 1 else found.id)[:_SHORT_ID]}"
    first = ReleaseState.HELD if release.findings else ReleaseState.ACCEPTED
    came = f"{'held' if release.findings else 'stored'} on {words.moment(release.received_at, zone)}"
    yield f"{plain(found.title)}: {came}{f', and since {state}' * (state is not first)}."
    yield from _findings(release)
    if state is ReleaseState.DISCARDED and release.has_figures:
        yield f"\n{command} --undo takes that decision back."
    if not preview:
        return
    differences = preview.differences
    yield f"\nDifferences{' that still stand' * preview.is_counted}: {differences.summary}"
    if rows := [(row.series, row.period, row.change, *map(words.number, row[4:])) for row in differences.rows(_LISTED)]:
        yield from aligned([("series", "period", "change", "before", "after"), *rows], right=[3, 4])
    if len(differences.after) > _LISTED:
        yield f"  These are the largest. `{command} --out FILE.csv` writes them all."
    if preview.restated_by:
        yield f"  A later version counts over it: `forenote releases {preview.restated_by.id[:_SHORT_ID]}`."
    for decision, effect in preview.effects.items():
        yield "\n{} {} {}".format(command, *_OPTIONS[decision])
        yield from _totals(effect)
    if state is ReleaseState.HELD:
        yield f"\n{command} --discard drops it\n  No total changes."


def _findings(release: LoggedRelease) -> Iterator[str]:
    yield from (f"  {plain(text)}" for _, text in release.findings)
    for rise in release.rises if release.state is ReleaseState.HELD else ():
        yield f"  It shows a rise. {plain(releases.rise(release, rise))}"


def _totals(effect: Effect) -> Iterator[str]:
    yield (
        f"  {words.counted(effect.count, 'total changes', 'totals change')}." if effect.count else "  No total changes."
    )
    if rows := [(row.title, row.period, words.number(row.before), words.number(row.after)) for row in effect.latest]:
        yield from aligned([("total", "period", "now", "afterwards"), *rows], right=[2, 3])
