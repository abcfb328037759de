"""Why a target did not take a message, and how the server's own words are repeated safely."""

import re
from collections.abc import Iterable
from datetime import timedelta

from forenote.core.errors import ForenoteError
from forenote.reports.words import plain

LONGEST_QUOTE = 300
_OPAQUE = re.compile(r"(?=[\w+=~-]*\d)(?=[\w+=~-]*[A-Za-z])[\w+=~-]{24,}", re.ASCII)
"""Looks like a token, or a login in Base64."""


class NotDelivered(ForenoteError):
    def __init__(
        self, cause: str, status: int | None = None, *, pause: timedelta | None = None, unconfirmed: bool = False
    ) -> None:
        super().__init__(cause)
        self.status = status
        self.pause = pause
        """How long the server asked to be left alone."""
        self.unconfirmed = unconfirmed
        """The whole message was handed over and no answer came, so it may well have arrived."""


def quoted(said: str, secrets: Iterable[str]) -> str:
    """On one line. A server may repeat what it was sent, and its words go to logs, the store and other channels."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        said = re.sub(re.escape(secret), "***", said, flags=re.IGNORECASE)
    said = " ".join(plain(_OPAQUE.sub("***", said)).split())
    return said if len(said) <= LONGEST_QUOTE else said[: LONGEST_QUOTE - 1] + "…"
