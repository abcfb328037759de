"""Who a recipient is. A channel may be renamed or given a new token, and must still get its corrections."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from forenote.alerts.settings import Audience, Route, routes_of

if TYPE_CHECKING:  # Apprise is slow to import, and most commands send nothing.
    from forenote.alerts.channels import Target


def audience(channel: str, targets: Sequence["Target"], routes: Iterable[Route], templates: Path | None) -> Audience:
    addresses = {one.name: one.recipient.casefold() if one.recipient else _fingerprint(one.url) for one in targets}
    return Audience(channel, addresses, routes_of(channel, routes), templates, any(one.recipient for one in targets))


@cache
def _fingerprint(url: str) -> str:
    """It is stored, and a URL may hold a password, so the hash is one that is made for passwords."""
    return hashlib.scrypt(url.encode(), salt=b"forenote recipient", n=2**14, r=8, p=1, dklen=16).hex()
