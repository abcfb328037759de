"""The `[watchlist]` table."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from forenote.core.settings import Settings

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class SignalSettings(Settings):
    """A `[[watchlist.signal]]` table. It says more about a source of events or searches."""

    source: str
    kind: Literal["conflict", "news", "searches", "other"] | None = None
    """`conflict` is for deaths. By default the source's kind or role decides."""
    starts_watch: bool | None = None
    """By default conflict does, and any other signal once it has earned that."""


class WatchlistSettings(Settings):
    enabled: bool = True
    counts: str | None = None
    """The source of the unit's own counts."""
    countries: tuple[_Name, ...] = ()
    """These matter to the unit however few of their people it counts."""
    min_share: float = Field(0.01, ge=0, le=1)
    min_people: float = Field(10, ge=0)
    """Another country matters if it has that share of the unit's counts, and this many people a month."""
    signal: tuple[SignalSettings, ...] = ()

    @property
    def conflict_sources(self) -> list[str]:
        return [signal.source for signal in self.signal if signal.kind == "conflict"]
