"""What templates are told about each source."""

from dataclasses import dataclass
from datetime import date, datetime

from forenote.alerts.settings import Messaging
from forenote.store import Connection, freshness


@dataclass(frozen=True)
class SourceLine:
    """What a template is told about a source."""

    name: str
    credit: str
    condition: str
    series: int
    rejected: int
    latest: str
    """Its last period in words, or empty."""
    last_day: date | None
    age: int
    """Days since that period ended. Negative while it is under way."""
    received: datetime | None
    detail: str = ""
    """Why it is failing, held or rejected."""


def lines(connection: Connection, messaging: Messaging, now: datetime) -> dict[str, SourceLine]:
    """For the sources in the settings and those that other systems send, by name."""
    zone = messaging.zone
    return {
        one.name: SourceLine(
            *(one.name, one.credit or one.name, one.condition, one.series, one.rejected, one.latest, one.last_day),
            age=(now.astimezone(zone).date() - one.last_day).days if one.last_day else 0,
            received=one.changed_at.astimezone(zone) if one.changed_at else None,
            detail=one.detail,
        )
        for one in sorted(freshness.listing(connection, now), key=lambda one: one.name)
        if one.condition != "retired"
    }
