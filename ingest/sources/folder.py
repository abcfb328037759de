"""Finding and reading files that colleagues may be writing at this very moment."""

import glob
import hashlib
import re
import time
from collections.abc import Callable
from pathlib import Path

from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.ingest.sources.readings import TextEnd

ENDINGS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".gz", ".json")
"""What is read from a folder. A pattern chooses for itself."""
FRESH_SECONDS = 60.0
"""A file changed this recently may not be finished."""

_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".filepart", ".bak", ".swp", "~")
_PAUSE_SECONDS = 0.25
_TRIES = 8


class Snapshot:
    def __init__(self, data: bytes, stamp: list[int], fresh: bool, has_cases: bool) -> None:
        self.stamp, self.fresh, self._data = stamp, fresh, [data]
        self.digest, self.end = hashlib.sha256(data).hexdigest()[:32], TextEnd.of(data, has_cases)

    def hand_over(self) -> bytes:
        """The content, once. A large file's bytes need not outlive its cells."""
        return self._data.pop()


def find_files(folder: Path, path: str) -> list[Path]:
    """The files that a path, folder or pattern means, oldest first, without lock files and unfinished downloads."""
    given = Path(path).expanduser()
    target = folder / given
    if target.is_file():
        return [target]
    if target.is_dir():
        found = [file for file in target.iterdir() if file.suffix.lower() in ENDINGS]
    elif re.search(r"[*?\[]", path):
        # Unlike Path.glob, this takes absolute patterns.
        found = [folder / name for name in glob.glob(str(given), root_dir=folder, recursive=True)]  # noqa: PTH207
    else:
        raise InputError(gettext("no such file or folder."), target)
    ages = {
        file: stamp[0]
        for file in found
        if not file.name.startswith((".", "~")) and not file.name.lower().endswith(_UNFINISHED)
        if file.is_file() and (stamp := stamp_of(file))
    }
    if not ages:
        raise InputError(gettext("no table is there yet."), target)
    return sorted(ages, key=lambda file: (ages[file], re.sub(r"\d+", lambda run: run[0].zfill(20), str(file))))


def stamp_of(path: Path) -> list[int] | None:
    """What changes when a file does. None if it has gone, as it does for an instant while Excel saves."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return [stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size]


def snapshot(path: Path, sleep: Callable[[float], object], has_cases: bool) -> Snapshot | None:
    """The content at a moment when no one was writing. None if the file keeps changing."""
    from forenote.ingest.files import file_bytes

    for _ in range(_TRIES):
        before = stamp_of(path)
        data = file_bytes(path)
        # File times come from the real clock, whatever clock the service is given.
        age = abs(time.time() - before[0] / 1e9) if before else 0.0
        if age < _PAUSE_SECONDS:
            sleep(_PAUSE_SECONDS)
        if before and before == stamp_of(path):
            return Snapshot(data, before, age < FRESH_SECONDS, has_cases)
    return None
