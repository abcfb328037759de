"""Sources that are about to be added, by `forenote init` or on the page. Each is tried before it is written."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from importlib import resources
from pathlib import Path
from typing import Any

from forenote.core.errors import InputError
from forenote.core.records import Observations
from forenote.ingest.combining import combine
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.file import UnreadableFiles
from forenote.ingest.sources.registry import parse_source
from forenote.settings.questions import Question, question


@dataclass(frozen=True)
class PublicSource:
    """One `[[source]]` of a preset."""

    preset: str
    about: str
    table: dict[str, Any]

    @property
    def key(self) -> str:
        return f"{self.preset}/{self.table['name']}"


def presets() -> dict[str, str]:
    """The text of each, by its name."""
    files = resources.files("forenote.ingest").joinpath("presets").iterdir()
    return dict(sorted((file.name.removesuffix(".toml"), file.read_text("utf-8")) for file in files))


def public_sources() -> list[PublicSource]:
    return [
        PublicSource(name, "\n".join(re.findall(r"^# (.*)", block, re.M)), table)
        for name, text in presets().items()
        for block in text.split("\n\n")
        for table in tomllib.loads(block).get("source", ())
    ]


def free_name(name: str, taken: Iterable[str]) -> str:
    used = {other.casefold() for other in taken}
    choices = (name, f"own-{name}"[:60], *(f"{name}-{number}" for number in range(2, len(used) + 3)))
    return next(choice for choice in choices if choice.casefold() not in used)


def name_of_file(path: str, taken: Iterable[str]) -> str:
    """The words of the file's name, without its dates and numbers."""
    return free_name("-".join(re.findall(r"[^\W\d_]+", Path(path).name.partition(".")[0]))[:60] or "counts", taken)


def trial(table: Mapping[str, Any], folder: Path, now: datetime, zone: tzinfo = UTC) -> Reading | Question:
    """What the service would read from this block, or what stands in the way. A publisher gives only a sample."""
    try:
        readings = list(parse_source(table).poll(Poll(now, folder, dry_run=True, zone=zone)))
    except InputError as error:
        return question(error.faults[0] if isinstance(error, UnreadableFiles) else error, str(zone))
    if len(readings) > 1:
        return replace(readings[-1], observations=combine(readings))
    return readings[0] if readings else Reading(Observations.concat([]))
