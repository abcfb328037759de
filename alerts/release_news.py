"""What notices say of releases: the rises that a held one shows, and what analysts decided."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from forenote.alerts.settings import Route, Topic
from forenote.core import phrases
from forenote.core.records import Series
from forenote.core.verdicts import Level
from forenote.reports import releases
from forenote.reports.masking import Mask
from forenote.store import Connection, publications, release_log
from forenote.store.faults import Fault, Trouble
from forenote.store.release_log import LoggedRelease


def page_of(release: LoggedRelease) -> str:
    return f"/releases/{release.id}"


def rises(held: Sequence[LoggedRelease], mask: Mask, now: datetime) -> Iterator[Fault]:
    for release in held:
        for rise in release.rises:
            caveat = phrases.gettext("That rests on figures which are held, and may be wrong.")
            text = phrases.join(" ", (releases.rise_phrase(release, rise, mask), caveat))
            yield Fault(Trouble.RISE, rise.subject, release.source, text, now, page_of(release))


def risen(connection: Connection) -> dict[str, tuple[Series, Level]]:
    """By the subject of each rise's fault."""
    held = release_log.held(connection)
    return {rise.subject: (rise.series(release.source), rise.level) for release in held for rise in release.rises}


def hears_of(routes: Sequence[Route], series: Series, level: Level) -> bool:
    """Whoever would get its alert does, and whoever hears of the hold. It is too uncertain to await approval."""
    return any(
        Topic.NOTICE in route.kinds
        or (route.kinds & {Topic.OPENED, Topic.ESCALATED} and level.rank >= route.level.rank)
        for route in routes
        if route.match(series) and not route.approve
    )


def take_decisions(connection: Connection) -> Iterator[Fault]:
    """Those that no notice has spoken of."""
    decisions = publications.take_untold(connection)
    about = release_log.by_ids(connection, (decision.release_id or "" for decision in decisions)) if decisions else {}
    for decision in decisions:
        if (release := about.get(decision.release_id or "")) and decision.outcome:
            text = releases.decided_phrase(release, decision.outcome, decision.author or "")
            yield Fault(Trouble.DECIDED, release.id, release.source, text, decision.known_at, page_of(release))
