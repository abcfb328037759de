"""Writing files that may hold secrets, so that a reader sees all of the old content or all of the new."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """A new file is for its owner alone. An existing one keeps its permissions, and a link stays a link."""
    path = path.resolve()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(".tmp", f".{path.name}.", path.parent)
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
            if sys.platform != "win32":
                for owner in (-1, path.stat().st_uid):
                    with suppress(PermissionError):
                        os.chown(draft, owner, path.stat().st_gid)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_writable(path: Path) -> bool:
    """The mode counts even for root, since it says what the file's owner wants."""
    try:
        path = path.resolve()
        return bool(path.stat().st_mode & 0o222) and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    except OSError:
        return False
