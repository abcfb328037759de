"""Settings that hold a URL with a secret in it."""

import os
from pathlib import Path
from typing import Self

from pydantic import SecretStr, model_validator

from forenote.core.errors import SettingsError
from forenote.core.settings import Settings


class SecretUrl(Settings):
    """The URL is read only when it is needed, so a command that sends nothing needs no secret."""

    url: SecretStr | None = None
    url_env: str | None = None
    """The environment variable that holds it."""
    url_file: str | None = None

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        if sum(one is not None for one in (self.url, self.url_env, self.url_file)) != 1:
            raise ValueError("give one of url, url_env and url_file")
        # Errors name the variable or file, so a URL put there by mistake must stop here.
        if self.url_env is not None and not self.url_env.isidentifier():
            raise ValueError("url_env is the name of an environment variable, such as FORENOTE_MAIL")
        if self.url_file is not None and ("://" in self.url_file or "@" in self.url_file):
            raise ValueError("url_file is the path of a file that holds the URL")
        return self

    def reveal(self, folder: Path, owner: str) -> str:
        """`owner` says whose URL it is, in an error."""
        if self.url is not None:
            text, where = self.url.get_secret_value(), "url"
        elif self.url_env is not None:
            text, where = os.environ.get(self.url_env, ""), f"the environment variable {self.url_env}"
        else:
            path = folder / Path(self.url_file or "").expanduser()
            try:
                text, where = path.read_text("utf-8-sig"), str(path)
            except OSError as error:
                raise SettingsError(f"{owner}: {path} cannot be read: {error.strerror}") from None
            except UnicodeError:
                raise SettingsError(f"{owner}: {path} must be saved as UTF-8") from None
        if not text.strip():
            raise SettingsError(f"{owner}: {where} is empty or not set")
        return text.strip()
