"""Everything from the settings that wording and routing need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from pathlib import Path

from forenote.alerts.settings import AlertSettings, DigestSettings, Route


@dataclass(frozen=True, eq=False)
class Audience:
    """A channel, without its secret."""

    name: str
    targets: tuple[str, ...]
    routes: tuple[Route, ...]
    templates: Path | None
    mail: bool


@dataclass(frozen=True)
class Desk:
    settings: AlertSettings
    digest: DigestSettings
    zone: tzinfo
    templates: Path | None
    link: Callable[[str], str | None]
    """From a path of the web page to its address, if the page is served."""
    delays: Mapping[str, timedelta | None]
    """The usual publication delay of each source in the settings."""
    audiences: Sequence[Audience] = ()
