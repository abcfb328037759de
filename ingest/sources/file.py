"""A file, folder or pattern that colleagues overwrite or add to."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from forenote.core.countries import resolve
from forenote.core.errors import InputError
from forenote.core.records import NO_FIGURES, Observations, Role, Series, Status
from forenote.core.settings import Duration
from forenote.ingest.files import read_bytes
from forenote.ingest.reading import Reading
from forenote.ingest.rescaling import continued
from forenote.ingest.sources.base import Poll, Source
from forenote.ingest.sources.folder import Snapshot, find_files, snapshot, stamp_of
from forenote.ingest.sources.readings import FileReading, SourceTable, running_as_partial
from forenote.ingest.spellings import adopt_spellings
from forenote.ingest.tables.absent import fill_zeros
from forenote.ingest.tables.labels import describe
from forenote.ingest.tables.options import TableOptions

Seen = dict[str, Any]
"""What is remembered of one file: its rank, stamp and digest, how its text ended, and its last versions."""

_VERSIONS_KEPT = 30
_UNCHANGED = "from an unchanged file"
"""A flag that marks such figures while files are merged, and never leaves this module."""


@dataclass(frozen=True)
class _Read:
    name: str
    reading: Reading
    table: SourceTable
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

        # The gate knows a lone file by no name, so that it may move.
        alone = (poll.folder / Path(self.path).expanduser()).is_file()
        names = {key: "" if alone else key for key in paths}
        read: list[_Read] = []
        if any(not self._is_unchanged(path, seen[key], poll.today) for key, path in paths.items()):
            for key, path in paths.items():
                found, seen[key] = self._read(path, names[key], key, seen, poll)
                read += [one for one in found if one.changed or names[key] not in poll.withheld]
        poll.memory["files"] = seen
        if any(one.changed for one in read):
            yield self._release(read, tuple(names.values()), poll.now)
        elif set(poll.withheld) - set(names.values()):
            yield FileReading(NO_FIGURES, names=tuple(names.values()))
        if faults := [seen[key]["fault"] for key in paths if "fault" in seen[key]]:
            hint = ' In the settings, write an option such as --date-order dmy as date_order = "dmy",'
            hint += " and --cumulative as cumulative = true."
            raise InputError(" ".join(faults[:5]) + (hint if any(" --" in fault for fault in faults) else ""))

    def _settings(self) -> str:
        return f"{self.table_options().model_dump_json()} {self.role}"

    def _is_unchanged(self, path: Path, seen: Seen, today: int) -> bool:
        same = seen.get("settings") == self._settings() and seen.get("stamp", []) == stamp_of(path)
        return same and today < (seen.get("begins") or today + 1)

    def _read(self, path: Path, name: str, key: str, files: dict[str, Seen], poll: Poll) -> tuple[list[_Read], Seen]:
        """A file's reading, unless it is unfinished or faulty, and what to remember of it."""
        seen = files[key]
        before = {field: value for field, value in seen.items() if field not in ("fault", "stamp")}
        try:
            taken = snapshot(path, poll.sleep)
        except InputError as error:
            return [], before | {"fault": str(error)}
        if taken is None or self._looks_unfinished(taken, seen):
            poll.progress(f"{path.name} seems to be still being written, and is read once it has been left a minute")
            return [], before
        # A fresh file's stamp is not trusted, since some file systems keep time to two seconds only.
        now = before | {"settings": self._settings()} | ({} if taken.fresh else {"stamp": taken.stamp})
        if not name and seen.get("digest") == self._digest(taken, None):
            return [], now  # It was only saved again, and no other file needs its figures.
        loaded, options = any("digest" in one for one in files.values()), self.table_options()
        try:
            reading = read_bytes(
                taken.hand_over(), path.name, options, self.name, loaded_before=loaded, today=poll.today
            )
        except InputError as error:
            return [], now | {"fault": str(error), "begins": None}
        reading = running_as_partial(continued(reading, poll.memory), poll.now)
        # Rows that had not begun are read when they have, as they will after a clock that was behind is set right.
        begins = min((one.period for one in reading.rejects if one.period and one.period > poll.today), default=None)
        version, versions = [taken.digest, taken.stamp[0]], seen.get("versions", [])
        others = [one for other, one in files.items() if other != key and "digest" in one]
        put_back = version in versions[:-1] and version[1] < versions[-1][1]
        copied = not versions and any(taken.digest == old for one in others for old, _ in one.get("versions", []))
        table = SourceTable(
            *(name, reading.observations, len(reading.rejects), taken.end),
            others_closed=bool(others) and not any(one["open_ended"] for one in others),
            restored=put_back or copied,
            untouched=seen.get("stamp") == taken.stamp,
        )
        now |= {"digest": self._digest(taken, begins), "open_ended": taken.end.open_ended, "lines": taken.end.lines}
        now |= {"begins": begins, "versions": [*(one for one in versions if one != version), version][-_VERSIONS_KEPT:]}
        return [_Read(path.name, reading, table, now["digest"] != seen.get("digest"))], now

    def _digest(self, taken: Snapshot, begins: int | None) -> str:
        return f"{taken.digest} {begins} {self._settings()}"

    def _looks_unfinished(self, taken: Snapshot, seen: Seen) -> bool:
        """A writer may stall for a while. What would do harm if half read waits until the file has been left alone."""
        if not taken.fresh or "digest" not in seen:
            return False
        cut_in_a_line = taken.end.open_ended and not seen["open_ended"]
        # Otherwise the gate holds it at once, and a row that is not there yet does no harm.
        rows_count = self.absent == "zero" or self.by is not None
        return bool(cut_in_a_line or (rows_count and taken.end.lines < seen["lines"]))

    def _release(self, read: Sequence[_Read], names: tuple[str, ...], now: datetime) -> FileReading:
        def without(held: Collection[str]) -> Observations:
            kept = [one for one in read if one.table.name not in held]
            if not any(one.changed for one in kept):
                return NO_FIGURES
            table = kept[0].reading.observations
            if len(kept) > 1:
                table = running_as_partial(Reading(self._merged(kept)), now).observations
            return (
                replace(table, series=tuple(_as_role(one, self.role) for one in table.series)) if self.role else table
            )

        changed = [one for one in read if one.changed]
        prefix = {one.name: f"{one.name}: " if len(read) > 1 else "" for one in read}
        return FileReading(
            without(()),
            tuple(replace(cell, where=prefix[one.name] + cell.where) for one in read for cell in one.reading.rejects),
            tuple(prefix[one.name] + note for one in changed for note in one.reading.notes),
            self.credit or changed[-1].reading.credit,
            changed[-1].reading.published_at,
            tables=tuple(one.table for one in changed),
            names=names,
            without=without,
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
