"""Secrets, which the settings give themselves or by the name of a variable or file."""

import os
from pathlib import Path
from typing import Self

from pydantic import SecretStr, model_validator

from forenote.core.errors import SettingsError, system_fault
from forenote.core.phrases import gettext
from forenote.core.settings import Settings


def read_secret(
    owner: str,
    key: str,
    folder: Path = Path(),
    *,
    value: SecretStr | None = None,
    env: str | None = None,
    file: str | None = None,
    named: bool = False,
) -> str:
    """The setting `key`, `key_env` or `key_file`, without line ends. `owner` says whose it is, in an error.

    An error gives the variable's or file's name only if `named`, since the secret itself may stand in its place.
    """
    if value is not None:
        text, where = value.get_secret_value(), key
    elif env is not None:
        text = os.environ.get(env, "")
        where = (
            gettext("the environment variable %(env)s", env=env)
            if named
            else gettext("the environment variable that %(key)s_env names", key=key)
        )
    else:
        path = folder / Path(file or "").expanduser()
        where = str(path) if named else gettext("the file that %(key)s_file names", key=key)
        try:
            text = path.read_text("utf-8-sig")
        except OSError as error:
            raise SettingsError(
                gettext(
                    "%(owner)s: %(where)s cannot be read: %(system_fault)s",
                    owner=owner,
                    where=where,
                    system_fault=system_fault(error),
                )
            ) from None
        except ValueError:
            raise SettingsError(
                gettext("%(owner)s: %(where)s must be saved as UTF-8", owner=owner, where=where)
            ) from None
    if not text.strip():
        raise SettingsError(gettext("%(owner)s: %(where)s is empty or not set", owner=owner, where=where))
    return text.strip("\r\n")


class SecretUrl(Settings):
    """The URL is read only when it is needed, so a command that sends nothing needs no secret."""

    url: SecretStr | None = None
    url_env: str | None = None
    """The environment variable that holds it."""
    url_file: str | None = None

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        if sum(given is not None for given in (self.url, self.url_env, self.url_file)) != 1:
            raise ValueError(gettext("give one of url, url_env and url_file"))
        # Errors name the variable or file, so a URL put there by mistake must stop here.
        if self.url_env is not None and not self.url_env.isidentifier():
            raise ValueError(gettext("url_env is the name of an environment variable, such as FORENOTE_MAIL"))
        if self.url_file is not None and ("://" in self.url_file or "@" in self.url_file):
            raise ValueError(gettext("url_file is the path of a file that holds the URL"))
        return self

    def reveal(self, folder: Path, owner: str) -> str:
        """`owner` says whose URL it is, in an error."""
        return read_secret(
            owner, "url", folder, value=self.url, env=self.url_env, file=self.url_file, named=True
        ).strip()
