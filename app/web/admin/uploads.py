"""The only files that the page reads: its uploads, and the tables under the folders that the settings allow."""

import os
import re
import shutil
import tempfile
import threading
from pathlib import Path
from uuid import uuid4

from werkzeug.datastructures import FileStorage

from forenote.core.errors import SettingsError
from forenote.ingest.sources.folder import ENDINGS, find_files
from forenote.reports.language import _
from forenote.settings.config import Config
from forenote.settings.document import Table

LARGEST_MB = 50
LARGEST = LARGEST_MB * 10**6
FOLDER = "uploads"
_DRAFT_SECONDS = 3600
_FILES_LISTED = 200


class Drafts:
    """Uploads that are still being looked at. Each goes after an hour, or when the process ends."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[tempfile.TemporaryDirectory[str], Path]] = {}

    def add(self, file: FileStorage) -> str:
        name = re.sub(r"[^\w.-]+", "-", re.split(r"[/\\]", file.filename or "")[-1]).lstrip(".-")[-80:]
        if Path(name).suffix.lower() not in ENDINGS:
            raise SettingsError(_("Choose a table: %(endings)s.") % {"endings": ", ".join(ENDINGS)})
        key, folder = uuid4().hex, tempfile.TemporaryDirectory(prefix="forenote-upload-", ignore_cleanup_errors=True)
        self._kept[key] = folder, Path(folder.name) / name
        with self.path(key).open("wb") as draft:
            shutil.copyfileobj(file.stream, draft)
        (timer := threading.Timer(_DRAFT_SECONDS, self.drop, (key,))).daemon = True
        timer.start()
        return key

    def path(self, key: str) -> Path:
        if key not in self._kept:
            raise SettingsError(_("The uploaded file is no longer here. Upload it again."))
        return self._kept[key][1]

    def drop(self, key: str) -> None:
        if kept := self._kept.pop(key, None):
            kept[0].cleanup()


def place_for(draft: Path) -> str:
    return f"{FOLDER}/{uuid4().hex[:8]}-{draft.name}"


def is_upload(table: Table, config: Config) -> bool:
    """Only such a source's file may be replaced from the page."""
    path = str(table.get("path", ""))
    ours = table.get("kind") == "file" and re.fullmatch(rf"{FOLDER}/[0-9a-f]{{8}}-[\w.-]+", path)
    return bool(ours) and not (config.folder / path).is_symlink()


def allowed_folders(config: Config) -> list[Path]:
    return [(config.folder / Path(folder).expanduser()).resolve() for folder in config.web.folders]


def allowed_path(given: str, config: Config) -> str:
    """A table or a folder of tables, as the settings should name it, with its links and `..` resolved."""
    folders = allowed_folders(config)
    written = [*folders, *(_normal(config.folder / Path(folder).expanduser()) for folder in config.web.folders)]
    refused = SettingsError(_("That is no table or folder of tables under the allowed folders."))
    try:
        path = _normal(config.folder / given.strip().strip('"'))
        # Merely to resolve another machine's path would make Windows log in there.
        if not given.strip() or not any(map(path.is_relative_to, written)):
            raise refused
        if not any(map((path := path.resolve(strict=True)).is_relative_to, folders)):
            raise refused
        if not all(_is_allowed(file, folders) for file in find_files(config.folder, str(path))):
            raise refused
    except (OSError, ValueError, RuntimeError):
        raise refused from None
    home = config.folder.resolve()
    short = path.relative_to(home).as_posix() if path.is_relative_to(home) else str(path)
    return str(path) if short.startswith("~") else short  # A source would take that for a home folder.


def allowed_files(config: Config) -> list[str]:
    """The tables that lie directly in the allowed folders, to choose from."""
    folders = allowed_folders(config)
    files = (file for folder in folders for file in sorted(folder.glob("*")) if _is_allowed(file, folders))
    return [str(file) for file in files][:_FILES_LISTED]


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _is_allowed(file: Path, folders: list[Path]) -> bool:
    """The ending keeps the settings, the secrets and the store out, should their own folder be allowed."""
    real = file.resolve()
    return real.suffix.lower() in ENDINGS and real.is_file() and any(map(real.is_relative_to, folders))
