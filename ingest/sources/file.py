"""A file, folder or pattern that colleagues overwrite or add to."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from forenote.core.countries import resolve
from forenote.core.errors import InputError
from forenote.core.records import Observations, Role, Series, Status
from forenote.core.settings import Duration
from forenote.ingest.files import read_bytes
from forenote.ingest.reading import Reading, Reject
from forenote.ingest.rescaling import continued
from forenote.ingest.sources.base import Poll, Source
from forenote.ingest.sources.folder import Snapshot, find_files, snapshot, stamp_of
from forenote.ingest.sources.readings import running_as_partial
from forenote.ingest.spellings import adopt_spellings
from forenote.ingest.tables.absent import fill_zeros
from forenote.ingest.tables.labels import describe
from forenote.ingest.tables.options import TableOptions

Seen = dict[str, Any]
"""What is remembered of one file: its rank, stamp and digest, and how its text ended."""

_UNCHANGED = "from an unchanged file"
"""A flag that marks such figures while files are merged, and never leaves this module."""


@dataclass(frozen=True)
class _Read:
    name: str
    reading: Reading
    changed: bool


class FileSource(Source, TableOptions):
    """Where files overlap, the one that appeared later wins, so saving an old file again undoes no revision."""

    kind: Literal["file"] = "file"
    path: str = Field(min_length=1)
    every: Duration = timedelta(minutes=1)
    role: Role | None = None
    """`event` or `search` makes the series context, which can raise a watch but never a warning."""

    def poll(self, poll: Poll) -> Iterator[Reading]:
        seen: dict[str, Seen] = dict(poll.memory.get("files", {}))
        paths = {_key(path, poll.folder): path for path in find_files(poll.folder, self.path)}
        for key in paths:
            seen.setdefault(key, {"rank": len(seen)})
        paths = dict(sorted(paths.items(), key=lambda item: seen[item[0]]["rank"]))

        read: list[_Read] = []
        if any(not self._is_unchanged(path, seen[key]) for key, path in paths.items()):
            for key, path in paths.items():
                found, seen[key] = self._read(path, seen[key], poll)
                read += found
        poll.memory["files"] = seen
        if any(one.changed for one in read):
            yield running_as_partial(self._release(read), poll.now)
        if faults := [seen[key]["fault"] for key in paths if "fault" in seen[key]]:
            hint = ' In the settings, write an option such as --date-order dmy as date_order = "dmy".'
            raise InputError(" ".join(faults[:5]) + (hint if any(" --" in fault for fault in faults) else ""))

    def _settings(self) -> str:
        return f"{self.table_options().model_dump_json()} {self.role}"

    def _is_unchanged(self, path: Path, seen: Seen) -> bool:
        return seen.get("settings") == self._settings() and seen.get("stamp", []) == stamp_of(path)

    def _read(self, path: Path, seen: Seen, poll: Poll) -> tuple[list[_Read], Seen]:
        """A file's reading, unless it is unfinished or faulty, and what to remember of it."""
        before = {key: value for key, value in seen.items() if key not in ("fault", "stamp")}
        try:
            taken = snapshot(path, poll.sleep)
        except InputError as error:
            return [], before | {"fault": str(error)}
        if taken is None or self._looks_unfinished(taken, seen):
            poll.progress(f"{path.name} seems to be still being written, and is read once it has been left a minute")
            return [], before
        # A fresh file's stamp is not trusted, since some file systems keep time to two seconds only.
        now = before | {"settings": self._settings()} | ({} if taken.fresh else {"stamp": taken.stamp})
        try:
            reading = read_bytes(taken.data, path.name, self.table_options(), self.name)
        except InputError as error:
            return [], now | {"fault": str(error)}
        digest = hashlib.sha256(self._settings().encode() + taken.data).hexdigest()
        now |= {"digest": digest, "open_ended": taken.open_ended, "lines": taken.lines}
        return [_Read(path.name, continued(reading, poll.memory), digest != seen.get("digest"))], now

    def _looks_unfinished(self, taken: Snapshot, seen: Seen) -> bool:
        """A writer may stall for a while. What would do harm if half read waits until the file has been left alone."""
        if not taken.fresh or "digest" not in seen:
            return False
        cut_in_a_line = taken.open_ended and not seen["open_ended"]
        # Otherwise a row that is not there yet is merely unknown.
        rows_count = self.absent == "zero" or self.by is not None
        return bool(cut_in_a_line or (rows_count and taken.lines < seen["lines"]))

    def _release(self, read: Sequence[_Read]) -> Reading:
        changed = [one for one in read if one.changed]
        observations = read[0].reading.observations if len(read) == 1 else self._merged(read)
        if self.role:
            observations = replace(observations, series=tuple(_as_role(one, self.role) for one in observations.series))
        prefix = {one.name: f"{one.name}: " if len(read) > 1 else "" for one in changed}
        return replace(
            changed[-1].reading,
            observations=observations,
            rejects=tuple(
                Reject(prefix[one.name] + reject.where, reject.reason)
                for one in changed
                for reject in one.reading.rejects
            ),
            notes=tuple(prefix[one.name] + note for one in changed for note in one.reading.notes),
            credit=self.credit or changed[-1].reading.credit,
        )

    def _merged(self, read: Sequence[_Read]) -> Observations:
        """The figures of changed files that no later file overrides.

        Figures of unchanged files stay out: they would undo those of a later file that is now deleted or unreadable.
        """
        known: dict[str, Series] = {}
        parts = []
        for one in read:
            part = adopt_spellings(one.reading.observations, known.values())
            known |= {series.id: series for series in part.series}
            parts.append(part if one.changed else replace(part, flag=np.full(len(part), _UNCHANGED, object)))
        implied = [part.take(part.status == Status.IMPLIED) for part in parts]
        merged = Observations.concat([*implied, *(part.take(part.status != Status.IMPLIED) for part in parts)])
        if self.absent == "zero":
            # A period between two files may be one whose file has not come.
            merged = fill_zeros(merged, name=self.path, gaps=False)
        merged = replace(merged, series=tuple(_with_totals(merged.series)))
        return merged.take(merged.flag != _UNCHANGED)


def _key(path: Path, folder: Path) -> str:
    """Relative where it can be, so that moving the whole folder changes nothing."""
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _with_totals(series: Sequence[Series]) -> list[Series]:
    """A file of totals alone does not show that they are totals."""
    return [replace(one, total=one.total or again.total) for one, again in zip(series, describe(series), strict=True)]


def _as_role(series: Series, role: Role) -> Series:
    """Events and searches are about a country, whatever its column is called."""
    about = series.origin or next(filter(None, (resolve(label) for _, label in series.labels)), None)
    return replace(series, role=role, origin=series.origin if role is Role.COUNT else about)
