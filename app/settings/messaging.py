"""From the settings to what wording, routing and the heartbeat need."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from forenote.alerts.settings import Audience, Messaging, Route
from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext
from forenote.settings.config import Config
from forenote.settings.web import is_loopback

if TYPE_CHECKING:  # Apprise is slow to import, and most commands send nothing.
    from forenote.alerts.channels import Target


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
            language=channel.language or config.language,
        )
        for channel in config.channels
        if (own := [target for target in targets if target.channel == channel.name])
    ]
    is_local = is_loopback(urlsplit(config.web.address).hostname or "")
    return Messaging(
        config.alerts, config.digest, config.zone, templates, config.web.link, audiences, is_local, config.language
    )


def templates_in(config: Config, name: str | None) -> Path | None:
    if name is None:
        return None
    if not (folder := config.folder / name).is_dir():
        raise SettingsError(
            gettext(
                "templates: there is no folder %(folder)s. `forenote init --templates %(name)s` makes one.",
                folder=folder,
                name=name,
            )
        )
    return folder


def heartbeat_address(config: Config) -> str | None:
    if not config.heartbeat:
        return None
    from forenote.ingest.http import host_of

    if not host_of(url := config.heartbeat.reveal(config.folder, "[heartbeat]")):
        raise SettingsError(gettext("[heartbeat]: write a whole address that starts with http:// or https://"))
    return url
