"""A file, folder or pattern that colleagues overwrite or add to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from forenote.core import periods, phrases
from forenote.core.countries import resolve
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Observations, Role, Series, Status
from forenote.core.settings import Duration
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source
from forenote.ingest.sources.folder import Snapshot, find_files, snapshot, stamp_of
from forenote.ingest.sources.readings import FileReading, SourceTable, running_as_partial
from forenote.ingest.tables.options import TableOptions

Seen = dict[str, Any]
"""What is remembered of one file: its rank, stamp and digest, how its text ended, and its last versions."""

_SETTINGS_HINT = gettext(
    "In the settings, write an option such as --date-order dmy as %(example)s, and --cumulative as cumulative = true.",
    example='date_order = "dmy"',
)
_VERSIONS_KEPT = 30
_LARGE_BYTES = 50_000_000
_GRACE = timedelta(days=3)
"""A file that a later one has followed is not saved again. It is whole if it was saved this near its period's end."""


class UnreadableFiles(InputError):
    def __init__(self, faults: list[InputError]) -> None:
        texts = phrases.join(" ", map(str, faults[:5]))
        super().__init__(texts, remedy=_SETTINGS_HINT if " --" in texts else "")
        self.faults = faults


def _remembered(error: InputError) -> list[Any]:
    """As JSON, since a faulty file is not read again until it changes."""
    return [*map(phrases.packed, (error.problem, error.where, error.remedy)), error.answers]


def _recalled(fault: str | list[Any]) -> InputError:
    """Versions before 0.6 remembered only the text."""
    if isinstance(fault, str):
        return InputError(fault)
    problem, where, remedy = (phrases.of(*text) for text in fault[:3])
    return InputError(problem, where, remedy, fault[3])


@dataclass(frozen=True)
class _Read:
    name: str
    reading: Reading
    table: SourceTable
    is_news: bool
    """Otherwise it was read only for its rejected cells."""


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
        release = self._changes(paths, seen, poll)
        while release:
            yield release.pop()  # A large table is then not held here while it is being stored.
        if faults := [_recalled(seen[key]["fault"]) for key in paths if "fault" in seen[key]]:
            raise UnreadableFiles(faults)

    def _changes(self, paths: dict[str, Path], seen: dict[str, Seen], poll: Poll) -> list[FileReading]:
        """The one release of the files that have changed, if any has. It updates `seen` and the poll's memory."""
        # A single file goes to the gate without a name, so that it is the same table after it is moved or renamed.
        alone = (poll.folder / Path(self.path).expanduser()).is_file()
        names = {key: "" if alone else key for key in paths}
        read: list[_Read] = []
        due = {key for key, path in paths.items() if self._is_due(path, names[key], key, seen, poll)}
        for key, path in paths.items():
            if key in due or (due and seen[key].get("rejects")):
                found, seen[key] = self._read(path, names[key], key, seen, poll)
                read += found
        poll.memory["files"], present = seen, poll.memory.get("present")
        poll.memory["present"] = list(names.values())
        if any(file.is_news for file in read) or present not in (None, poll.memory["present"]):
            return [self._release(read, tuple(names.values()))]
        return []

    def _settings(self) -> str:
        """Without the defaults, so that a new option makes no unchanged file a new release."""
        return f"{self.table_options().model_dump_json(exclude_defaults=True)} {self.role}"

    def _is_due(self, path: Path, name: str, key: str, files: dict[str, Seen], poll: Poll) -> bool:
        seen = files[key]
        same = seen.get("settings") == self._settings() and seen.get("stamp", []) == stamp_of(path)
        begun = poll.today >= (seen.get("begins") or poll.today + 1)
        finished = seen.get("running") and not seen.get("followed") and _is_followed(key, files)
        return not same or begun or bool(finished) or _is_unlogged(name, seen, poll)

    def _read(self, path: Path, name: str, key: str, files: dict[str, Seen], poll: Poll) -> tuple[list[_Read], Seen]:
        """A file's reading, unless it is unfinished or faulty, and what to remember of it."""
        # The reader is slow to import, and most polls find no file changed.
        from forenote.ingest.files import read_bytes
        from forenote.ingest.rescaling import continued

        seen = files[key]
        before = {field: value for field, value in seen.items() if field not in ("fault", "stamp")}
        try:
            taken = snapshot(path, poll.sleep, self.count_rows)
        except InputError as error:
            return [], before | {"fault": _remembered(error)}
        if taken is None or self._looks_unfinished(taken, seen):
            poll.progress(f"{path.name} seems to be still being written, and is read once it has been left a minute")
            return [], before
        # A fresh file's stamp is not trusted, since some file systems keep time to two seconds only.
        now = before | {"settings": self._settings()} | ({} if taken.fresh else {"stamp": taken.stamp})
        same, inherited = seen.get("digest") == self._digest(taken, None), _is_unlogged(name, seen, poll)
        if same and not (seen.get("running") or seen.get("rejects") or inherited):
            return [], now  # It was only saved again.
        if (size := taken.stamp[2]) >= _LARGE_BYTES:
            poll.progress(f"reading {path.name}, which has {size / 1e6:.0f} MB")
        loaded, options = any("digest" in file for file in files.values()), self.table_options()
        try:
            reading = read_bytes(
                taken.hand_over(), path.name, options, self.name, loaded_before=loaded, today=poll.today
            )
        except InputError as error:
            return [], now | {"fault": _remembered(error), "begins": None}
        whole, followed = self._in_role(continued(reading, poll.memory)), _is_followed(key, files)
        version, versions = [taken.digest, taken.stamp[0]], seen.get("versions", [])
        # A file's time may lie ahead of the clock. It was saved no later than it was first read.
        first_read = seen["saved"] if "saved" in seen and [version] == versions[-1:] else poll.now.timestamp()
        saved = min(first_read, max(taken.stamp[0], 0) / 1e9)
        reading = running_as_partial(whole, _as_of(whole, saved, followed, poll))
        running = int((reading.observations.status == Status.PARTIAL).sum()) if reading is not whole else 0
        # Rows that had not begun are read when they have, as they will after a clock that was behind is set right.
        begins = min(
            (reject.period for reject in reading.rejects if reject.period and reject.period > poll.today), default=None
        )
        others = [file for other, file in files.items() if other != key and "digest" in file]
        put_back = version in versions[:-1] and version[1] < versions[-1][1]
        copied = not versions and any(taken.digest == old for file in others for old, _ in file.get("versions", []))
        digest = self._digest(taken, begins)
        table = SourceTable.of(
            name,
            reading,
            end=taken.end,
            others_closed=bool(others) and not any(file["open_ended"] for file in others),
            restored=put_back or copied,
            untouched=seen.get("stamp") == taken.stamp,
            rank=seen["rank"] if name else 0,
            inherited=inherited and digest == seen["digest"],
        )
        now |= {"digest": digest, "open_ended": taken.end.open_ended, "lines": taken.end.lines, "begins": begins}
        now |= {"saved": saved, "running": running, "followed": followed, "rejects": len(reading.rejects)}
        now["versions"] = [*(earlier for earlier in versions if earlier != version), version][-_VERSIONS_KEPT:]
        is_news = digest != seen.get("digest") or running < seen.get("running", 0) or inherited
        return [_Read(path.name, reading, table, is_news)], now

    def _in_role(self, reading: Reading) -> Reading:
        table = reading.observations
        return replace(reading, observations=replace(table, series=tuple(map(self._described, table.series))))

    def _described(self, series: Series) -> Series:
        """Events and searches are about a country, whatever its column is called."""
        if self.role in (None, Role.COUNT):
            return replace(series, role=self.role) if self.role else series
        about = series.origin or next(filter(None, (resolve(label) for _, label in series.labels)), None)
        return replace(series, role=self.role, origin=about)

    def _digest(self, taken: Snapshot, begins: int | None) -> str:
        return f"{taken.digest} {begins} {self._settings()}"

    def _looks_unfinished(self, taken: Snapshot, seen: Seen) -> bool:
        """A writer may stall for a while. What would do harm if half read waits until the file has been left alone."""
        if not taken.fresh or "digest" not in seen:
            return False
        cut_in_a_line = taken.end.open_ended and not seen["open_ended"]
        # Otherwise the gate holds it at once, and a row that is not there yet does no harm.
        rows_count = self.absent == "zero" or self.adds_rows
        return bool(cut_in_a_line or (rows_count and taken.end.lines < seen["lines"]))

    def _release(self, read: Sequence[_Read], names: tuple[str, ...]) -> FileReading:
        news = [file for file in read if file.is_news]
        subject = {file.name: file.name if len(names) > 1 else "" for file in read}
        return FileReading(
            Observations.concat(file.reading.observations for file in news),
            tuple(
                replace(cell, where=phrases.about(subject[file.name], cell.where))
                for file in read
                for cell in file.reading.rejects
            ),
            tuple(phrases.about(subject[file.name], note) for file in news for note in file.reading.notes),
            self.credit or (news[-1].reading.credit if news else ""),
            news[-1].reading.published_at if news else None,
            tables=tuple(file.table for file in news),
            names=names,
        )


def _is_followed(key: str, files: dict[str, Seen]) -> bool:
    return bool(files[key]["rank"] < len(files) - 1)


def _is_unlogged(name: str, seen: Seen, poll: Poll) -> bool:
    return (
        bool(name) and "digest" in seen and "fault" not in seen and poll.logged is not None and name not in poll.logged
    )


def _as_of(reading: Reading, saved_at: float, followed: bool, poll: Poll) -> datetime:
    """The time up to which a file counts: when it was saved, however much later it is read."""
    now, saved = poll.local_now, datetime.fromtimestamp(saved_at, poll.zone)
    counted = reading.observations.period[reading.observations.value > 0]
    if periods.from_date(saved.date()) < counted.max(initial=0):
        return now  # It counts people who came after it was saved, so its time is wrong.
    return min(now, saved + _GRACE * followed)


def _key(path: Path, folder: Path) -> str:
    """Relative where it can be, so that moving the whole folder changes nothing."""
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
