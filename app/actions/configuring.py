"""Changing the settings file for an administrator: checked, written whole, recorded, and possible to take back."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from forenote.core import phrases
from forenote.core.errors import SettingsError
from forenote.core.records import digest
from forenote.reports.language import _
from forenote.settings import differences, document
from forenote.settings.config import Config, parse, read_text
from forenote.settings.live import LiveSettings, check_usable
from forenote.settings.private_files import is_writable, write_whole
from forenote.store import Connection, actions
from forenote.store.actions import Action, Verb
from forenote.store.database import Store

HISTORY = "settings-history"
"""The file before and after each edit. It may hold secrets, so it is kept out of the store."""


def version(config: Config) -> str:
    """A form carries this, so that it changes only the settings that it showed."""
    return digest(config.text)


def hindrance(settings: LiveSettings) -> str | None:
    """Why nothing can be changed just now."""
    name = settings.config.path.name
    if settings.fault:
        return _("Mend %(file)s in an editor first. Until then, the settings cannot be changed here.") % {"file": name}
    if not is_writable(settings.config.path):
        return _("%(file)s or its folder is read-only, so the settings cannot be changed here.") % {"file": name}
    return None


def can_take_back(config: Config, edit: Action) -> bool:
    """Only while the file is as that edit left it. Taking back the last edit thus frees the one before it."""
    return _gave(edit, config) and _has_administrator(read_text(_kept(config, edit.subject, "before")))


def record_edit_by_hand(connection: Connection, old: Config, new: Config, now: datetime) -> None:
    """For the service, which sees the page's edits too. Those are in the record already."""
    if not any(_gave(edit, new) for edit in actions.settings_edits(connection, 1)):
        what = differences.describe(old.text, new.text)
        actions.record(
            connection,
            Verb.CONFIGURED,
            uuid4().hex,
            new.path.name,
            phrases.gettext("Edited outside the page"),
            now,
            what,
        )


@dataclass(frozen=True)
class SettingsEditor:
    settings: LiveSettings
    store: Store
    author: str
    now: datetime

    def save(
        self,
        shown: str,
        change: Callable[[str], str],
        files: Mapping[Path, bytes] | None = None,
        verb: Verb = Verb.CONFIGURED,
    ) -> bool:
        """`change` gives the new text from that of version `shown`. False if it is the same.

        `files` are those that the new text names, such as a secret's. They are written with it, or not at all.
        """
        try:
            (history := self.settings.config.folder / HISTORY).mkdir(0o700, exist_ok=True)
            with FileLock(history / "lock"):
                return self._save(shown, change, files or {}, verb)
        except OSError as error:
            cause = _("The settings could not be written: %(cause)s.") % {"cause": error.strerror}
            raise SettingsError(hindrance(self.settings) or cause) from None

    def take_back(self, shown: str, key: str) -> None:
        config = self.settings.refresh(at_once=True)
        with self.store.read() as connection:
            edits = [edit for edit in actions.on(connection, [key]) if can_take_back(config, edit)]
        if not edits:
            raise SettingsError(_("The settings have changed since. Take back the later changes first."))
        self.save(shown, lambda _text: read_text(_kept(config, key, "before")), verb=Verb.UNCONFIGURED)

    def _save(self, shown: str, change: Callable[[str], str], files: Mapping[Path, bytes], verb: Verb) -> bool:
        old = self.settings.refresh(at_once=True)
        if cause := hindrance(self.settings):
            raise SettingsError(cause)
        if shown != version(old):
            raise SettingsError(_("The settings have changed since this page was loaded. Open it again."))
        if (text := change(old.text)) == old.text:
            return False
        new = parse(old.path, text)
        if not _has_administrator(text):
            raise SettingsError(_("That would leave no administrator."))
        key = f"{self.now:%Y%m%d-%H%M%S}-{uuid4().hex[:8]}"
        history = {_kept(old, key, "before"): old.text.encode(), _kept(old, key, "after"): text.encode()}
        with ExitStack() as on_failure:
            for path, content in {**files, **history}.items():
                write_whole(path, content)
                on_failure.callback(path.unlink)
            check_usable(old, new)
            before = old.path.read_bytes()
            with self.store.write() as connection:
                actions.record(connection, verb, key, self.author, "", self.now, differences.describe(old.text, text))
                if read_text(old.path) != old.text:  # The store may have kept us waiting.
                    raise SettingsError(_("The settings have changed since this page was loaded. Open it again."))
                write_whole(old.path, (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode())
                on_failure.callback(write_whole, old.path, before)
            on_failure.pop_all()
        self.settings.refresh(at_once=True)
        return True


def _gave(edit: Action, config: Config) -> bool:
    after = _kept(config, edit.subject, "after")
    return after.is_file() and read_text(after) == config.text


def _has_administrator(text: str) -> bool:
    return any(login.get("role") == "admin" for login in document.tables(text, "web.login"))


def _kept(config: Config, key: str, side: str) -> Path:
    return config.folder / HISTORY / f"{key}-{side}.toml"
