"""From the settings to the parts that the service and the commands work with."""

import getpass
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from forenote.alerts.settings import Channel
from forenote.core.errors import ForenoteError
from forenote.settings.config import Config
from forenote.settings.messaging import messaging as messaging
from forenote.settings.messaging import templates_in as templates_in
from forenote.store.database import Store

if TYPE_CHECKING:
    from forenote.alerts.channels import Target

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


def targets_of(channels: Sequence[Channel], folder: Path) -> list["Target"]:
    """Apprise is slow to import, so that is left until there is a channel."""
    if not channels:
        return []
    from forenote.alerts.channels import targets

    return targets(channels, folder)


def existing_store(config: Config) -> Store:
    """For a command that has nothing to do on an empty one."""
    location = config.store_location()
    if isinstance(location, Path) and not location.exists():
        raise ForenoteError("Nothing is stored yet. Start with `forenote run --once`.")
    return config.open_store()


def author_of(given: str | None) -> str:
    try:
        return given or getpass.getuser()
    except (KeyError, OSError):
        raise ForenoteError("Give your name with --by.") from None
