"""What a file or a publisher's reply was understood to say."""

from dataclasses import dataclass
from datetime import datetime

from forenote.core import phrases
from forenote.core.records import Observations


@dataclass(frozen=True)
class Reject:
    """A cell or row that was rejected while the rest loaded."""

    where: str
    """Such as `row 17`, counted as a spreadsheet shows it."""
    reason: str
    period: int | None = None
    """Where it is known."""

    @property
    def in_words(self) -> str:
        return phrases.about(self.where, self.reason)


@dataclass(frozen=True)
class Link:
    """A news report behind a country's event indices, shown as context."""

    country: str
    day: int
    group: str
    url: str
    weight: float


@dataclass(frozen=True)
class Reading:
    observations: Observations
    rejects: tuple[Reject, ...] = ()
    notes: tuple[str, ...] = ()
    """Sentences on what was understood: which columns, how many rows were absent, which spellings merged."""
    credit: str = ""
    """Whom every output names as the source."""
    published_at: datetime | None = None
    """The publisher's own stamp, where it gives one."""
    links: tuple[Link, ...] = ()
