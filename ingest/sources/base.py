"""What every source has in common."""

import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from forenote.core import periods
from forenote.core.records import Series
from forenote.core.settings import Duration, Settings
from forenote.ingest.reading import Reading


@dataclass(frozen=True)
class Poll:
    """What a source is given each time it is polled."""

    now: datetime
    folder: Path
    """The folder of the settings file. Relative paths start here."""
    memory: dict[str, Any] = field(default_factory=dict)
    """The source's own notes (cursor, ETag), as JSON values. Change them just before yielding the reading they
    describe: the service saves them together with that reading, and again when the poll ends, whether well
    or with the source's own ForenoteError. That is how a pause that a server asked for outlasts a restart."""
    progress: Callable[[str], None] = lambda _: None
    dry_run: bool = False
    """`forenote check`: fetch as little as shows that the source works. Nothing is kept."""
    again_in: Callable[[timedelta], None] = lambda _: None
    """Asks for the next poll sooner than `every`: a backfill has more to do, or a publisher deferred its reply."""
    sleep: Callable[[float], object] = time.sleep
    """Waits some seconds between attempts. It raises when the service is stopping."""
    zone: tzinfo = UTC
    """The monitor's, in which a period is over."""
    logged: Collection[str] | None = None
    """The names of the source's files that the log of releases has, where there is a store to ask."""

    @property
    def local_now(self) -> datetime:
        return self.now.astimezone(self.zone)

    @property
    def today(self) -> int:
        """The last day that has begun anywhere on earth."""
        return periods.from_date((self.now.astimezone(UTC) + timedelta(hours=14)).date())


class Source(Settings):
    """A source is its settings and one method. The service files its series under `name` as their dataset."""

    context: ClassVar[bool] = False
    """It brings events or searches, not counts."""
    whole: ClassVar[bool] = True
    """Each release is the publisher's whole table. What it lacks within its span of periods is gone."""
    complete: ClassVar[bool] = False
    """A release cannot have been cut off, so it speaks for every period from its first on."""

    kind: str
    name: str = Field(pattern=r"^\w[\w .-]{0,63}$")
    every: Duration = timedelta(hours=6)
    """The time between polls."""
    delay: Duration | None = None
    """How long after a period's end its figure usually appears. Without it, the source is overdue after
    two periods without change."""
    credit: str = ""

    @abstractmethod
    def poll(self, poll: Poll) -> Iterator[Reading]:
        """Yield each new release, oldest first, or nothing. Raise ForenoteError, without secrets, on any fault."""

    def declared(self) -> Sequence[Series]:
        """The series that the settings promise, so that one which never reports can be named."""
        return ()

    def hosts(self) -> list[str]:
        """The hosts that a firewall must allow."""
        return []
