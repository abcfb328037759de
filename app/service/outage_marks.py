"""What must be remembered while the store cannot be written: two empty files, for which a full disk still has room."""

import os
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from forenote.reports import words

BEGUN, TOLD = "forenote.outage", "forenote.outage-told"


def put(folder: Path, name: str, at: datetime) -> None:
    with suppress(OSError):  # The notice matters more, even if a restart then repeats it.
        (folder / name).touch()
        os.utime(folder / name, (at.timestamp(),) * 2)


def get(folder: Path, name: str) -> datetime | None:
    with suppress(OSError):
        return datetime.fromtimestamp((folder / name).stat().st_mtime, UTC)
    return None


def clear(folder: Path) -> None:
    for name in (BEGUN, TOLD):
        with suppress(OSError):
            (folder / name).unlink()


def status_lines(folder: Path, zone: tzinfo) -> list[str]:
    """They go before what the store says, which is how things stood when it could last be written."""
    if not (since := get(folder, BEGUN)):
        return []
    return [
        f"The service has been unable to use the store since {words.moment(since, zone)}. Check its disk and the log."
    ]
