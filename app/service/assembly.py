"""From the settings to the parts that the service and the commands work with."""

import getpass
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from forenote.alerts.settings import Audience, Messaging, Route
from forenote.core.errors import ForenoteError, SettingsError
from forenote.settings.config import Config
from forenote.settings.web import is_loopback
from forenote.store.database import Store

if TYPE_CHECKING:  # Apprise is slow to import, and most commands send nothing.
    from forenote.alerts.channels import Target

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


def messaging(config: Config, targets: Sequence["Target"] = ()) -> Messaging:
    """Without targets it can word messages, but has nobody to send them to."""
    templates = templates_in(config, config.alerts.templates)
    audiences = [
        Audience(
            channel.name,
            {target.name: target.address for target in own},
            tuple(route for route in config.routes if channel.name in route.channels)
            or (Route(channels=(channel.name,)),),
            templates_in(config, channel.templates) or templates,
            mail=any(target.recipient for target in own),
        )
        for channel in config.channels
        if (own := [target for target in targets if target.channel == channel.name])
    ]
    is_local = is_loopback(urlsplit(config.web.address).hostname or "")
    return Messaging(config.alerts, config.digest, config.zone, templates, config.web.link, audiences, is_local)


def templates_in(config: Config, name: str | None) -> Path | None:
    if name is None:
        return None
    if not (folder := config.folder / name).is_dir():
        raise SettingsError(f"templates: there is no folder {folder}. `forenote init --templates {name}` makes one.")
    return folder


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
