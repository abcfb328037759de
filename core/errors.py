"""The errors that users see."""

import errno
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from forenote.core import phrases


class ForenoteError(Exception):
    """Something the user can mend. The message names the file, row or key, and the remedy, and holds no secret.

    One that can reach the page or a message is raised with a phrase, which `str(error)` gives back.
    """

    def __str__(self) -> str:
        message = self.args[0] if len(self.args) == 1 else None
        return message if isinstance(message, phrases.Phrase) else super().__str__()


class InputError(ForenoteError):
    """A file, reply or message that cannot be read, or that is ambiguous.

    Each of `answers` is a set of table options that would settle it, and `remedy` says the same in words.
    """

    def __init__(
        self, problem: str, where: str | Path = "", remedy: str = "", answers: Iterable[dict[str, Any]] = ()
    ) -> None:
        super().__init__(phrases.about(where, phrases.join(" ", [problem, remedy])))
        self.problem, self.where, self.remedy, self.answers = problem, phrases.text_of(where), remedy, list(answers)

    def at(self, where: str) -> "InputError":
        return InputError(self.problem, where, self.remedy, self.answers)


class SettingsError(ForenoteError):
    """A setting or option that is unknown or out of range."""


class StoreError(ForenoteError):
    """A store that cannot be opened or used."""


_SYSTEM_FAULTS = {
    errno.ENOENT: phrases.gettext("No such file or directory"),
    errno.EACCES: phrases.gettext("Permission denied"),
    errno.ENOSPC: phrases.gettext("No space left on device"),
}


def system_fault(error: OSError) -> str:
    """The commonest can be translated. The others are in the operating system's words."""
    return _SYSTEM_FAULTS.get(error.errno or 0, str(error.strerror))
