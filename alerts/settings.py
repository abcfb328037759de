"""The settings of channels, routes, wording and the digest."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import time, timedelta, tzinfo
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from forenote.core.phrases import gettext
from forenote.core.secrets import SecretUrl
from forenote.core.selection import Match
from forenote.core.settings import Duration, Settings
from forenote.core.verdicts import Level
from forenote.reports.language import ENGLISH, Language

if TYPE_CHECKING:
    from forenote.reports.masking import Mask
    from forenote.store import Connection

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[str, ...] = get_args(Weekday)


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


class Topic(StrEnum):
    """The kinds of message that a route can choose. A correction always follows its alert."""

    OPENED = "opened"
    ESCALATED = "escalated"
    CLOSED = "closed"
    WATCH = "watch"
    DIGEST = "digest"
    NOTICE = "notice"


def _as_topics(given: object) -> object:
    names = _as_list(given)
    if not isinstance(names, list):
        return names
    return [topic for name in names for topic in (("opened", "escalated", "closed") if name == "alert" else [name])]


class Channel(SecretUrl):
    name: str = Field(pattern=r"^\w[\w .-]{0,63}$")
    to: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    """Mail addresses, besides those in the URL."""
    templates: str | None = None
    """A folder of templates for this channel alone."""
    language: Language | None = None
    """By default the unit's."""
    helo: str | None = None
    """The name with which Forenote greets a mail server. By default the machine's own."""

    @field_validator("helo")
    @classmethod
    def _host_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[\w.-]{1,253}|\[[\w.:]+\]", name, re.ASCII):
            raise ValueError(gettext('write a host name such as "monitor.example.org"'))
        return name


class Route(Settings):
    """A channel that no route names gets everything."""

    channels: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = Field(min_length=1)
    match: Match = Match()
    level: Level = Level.WARNING
    """The lowest that is sent."""
    kinds: Annotated[frozenset[Topic], BeforeValidator(_as_topics)] = Field(frozenset(Topic), min_length=1)
    approve: bool = False
    """Hold each message until an analyst approves it."""


class AlertSettings(Settings):
    mask_below: int = Field(5, ge=0, le=1000)
    """A count of people above zero and below this is written `<5`."""
    templates: str | None = None
    remind: Duration | None = Field(None, ge=timedelta(minutes=1))
    """Repeat an alert that nobody has acknowledged after this long."""
    reminders: int = Field(3, ge=1)
    quiet: Duration = timedelta(seconds=30)
    """Figures that come one by one are told together, once none has come for this long."""
    pairs: tuple[tuple[str, str], ...] = ()
    """Sources that count the same thing. A notice says when their totals drift apart."""

    @field_validator("pairs")
    @classmethod
    def _two_sources(cls, pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        if any(first == second for first, second in pairs):
            raise ValueError(gettext("a pair is two different sources"))
        return pairs


class DigestSettings(Settings):
    enabled: bool = True
    day: Annotated[Weekday, BeforeValidator(lambda given: str(given).lower())] = "monday"
    at: time = time(7)
    folder: str = "reports"
    """Where each digest is also written, as HTML with a workbook."""

    @field_validator("at", mode="before")
    @classmethod
    def _clock_time(cls, given: object) -> object:
        at = given.zfill(len("07:00")) if isinstance(given, str) else given
        if not isinstance(at, str | time) or (isinstance(at, str) and not at.replace(":", "").isdigit()):
            raise ValueError(gettext('write a local time such as "07:00"'))
        return at


class ReportSettings(Settings):
    """The monthly report's schedule, which is off without channels."""

    channels: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    day: int = Field(10, ge=1, le=28)
    months_back: int = Field(1, ge=1, le=12)
    """1 reports on the month that has just ended. A publisher's figures may take longer."""
    format: Literal["docx", "pdf"] = "docx"
    template: str | None = None
    approve: bool = True
    language: Language | None = None
    """By default each channel gets the report in its own."""

    @model_validator(mode="after")
    def _template_is_for_word(self) -> Self:
        if self.template and self.format != "docx":
            raise ValueError(gettext('a template needs format = "docx"'))
        return self


@dataclass(frozen=True, eq=False)
class Audience:
    """A channel, without its secret."""

    name: str
    targets: Mapping[str, str]
    """Each `Target.address`, by its name."""
    routes: tuple[Route, ...]
    templates: Path | None
    mail: bool
    language: str = ENGLISH


@dataclass(frozen=True)
class Messaging:
    """Everything from the settings that wording and routing need."""

    settings: AlertSettings
    digest: DigestSettings
    zone: tzinfo
    templates: Path | None
    link: Callable[[str], str | None]
    """From a path of the web page to its address, if the page is served."""
    audiences: Sequence[Audience] = ()
    is_local: bool = False
    """Its links lead to a loopback address."""
    language: str = ENGLISH
    """The unit's, for what is written to its folder."""
    _own_mask: "Mask | None" = None

    @property
    def mask(self) -> "Mask":
        from forenote.reports.masking import Mask  # It loads the charts, which reading the settings does not need.

        return self._own_mask or Mask(self.settings.mask_below)

    def for_one_message(self, connection: "Connection") -> Self:
        """With a mask that remembers the sums it has shown, so that together they give no masked count away."""
        from forenote.reports.sum_masking import SumMask

        return replace(self, _own_mask=SumMask.begin(connection, self.settings.mask_below))
