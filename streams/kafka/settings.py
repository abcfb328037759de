"""The [kafka] section."""

import re
import ssl
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from forenote.core.errors import SettingsError
from forenote.core.secrets import read_secret
from forenote.core.settings import Duration, Settings

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})")


class KafkaSettings(Settings):
    bootstrap: tuple[str, ...] = Field(min_length=1)
    """HOST:PORT of one or more brokers, as a list or with commas."""
    prefix: str = Field("forenote", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")
    """Begins the name of every topic and of the consumer group. Each monitor needs its own."""
    partitions: int = Field(4, ge=1, le=256)
    """Series are spread over this many, which is also the most workers that can share the work."""
    replicas: int | None = Field(None, ge=1)
    """For new topics. By default three, or one for each broker of a smaller cluster."""
    retention: Duration = Field(timedelta(days=30), ge=timedelta(hours=1))
    """For new topics. A backup of the database can be caught up from Kafka for this long."""
    session_timeout: Duration = Field(timedelta(seconds=15), ge=timedelta(seconds=1), le=timedelta(minutes=5))
    """How long a dead worker keeps its partitions."""

    tls: bool | None = None
    """By default on if a certificate or a user name is given."""
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    username: str | None = None
    mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    password: SecretStr | None = None
    password_env: str | None = None
    password_file: str | None = None

    @field_validator("bootstrap", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        return [address.strip() for address in given.split(",")] if isinstance(given, str) else given

    @field_validator("bootstrap")
    @classmethod
    def _addresses(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        if not all((match := _ADDRESS.fullmatch(address)) and 0 < int(match[2]) < 2**16 for address in given):
            raise ValueError('write each broker as HOST:PORT, such as "kafka.example.org:9092"')
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        passwords = sum(given is not None for given in (self.password, self.password_env, self.password_file))
        if passwords != (self.username is not None):
            raise ValueError("a login needs username and one of password, password_env and password_file")
        if self.password_env is not None and not self.password_env.isidentifier():
            raise ValueError("password_env is the name of an environment variable, such as FORENOTE_KAFKA_PASSWORD")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need TLS: remove tls = false")
        return self

    @property
    def group(self) -> str:
        return f"{self.prefix}.workers"

    @property
    def name(self) -> str:
        """For messages."""
        return f"Kafka at {', '.join(self.bootstrap)}"

    def tls_context(self, folder: Path) -> ssl.SSLContext | None:
        """It always checks the broker's certificate and name, by default against the system's authorities."""
        if not (bool(self.ca_file or self.cert_file or self.username) if self.tls is None else self.tls):
            return None
        ca, cert, key = (
            folder / Path(name).expanduser() if name else None for name in (self.ca_file, self.cert_file, self.key_file)
        )
        try:
            context = ssl.create_default_context(cafile=ca)
        except OSError as error:
            raise SettingsError(f"[kafka] ca_file: {ca} cannot be read as PEM: {error.strerror}") from None
        try:
            if cert:
                context.load_cert_chain(cert, key, password="")  # Without a password, OpenSSL would prompt for one.
        except OSError as error:
            raise SettingsError(
                f"[kafka] cert_file: {cert} and its key must be PEM files without a passphrase: {error.strerror}"
            ) from None
        return context

    def reveal_password(self, folder: Path) -> str:
        return read_secret(
            "[kafka]", "password", folder, value=self.password, env=self.password_env, file=self.password_file
        )
