"""Sending through Apprise. A URL is a secret throughout, so errors are put in our own words."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import apprise
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail

from forenote.alerts import mail
from forenote.alerts.settings import Channel
from forenote.alerts.wording import inert
from forenote.core.errors import ForenoteError, SettingsError
from forenote.ingest.http import Client
from forenote.store.messages import Content

CHAT_LENGTH = 1800
"""With the title. It is under Discord's limit, and about a phone's screen."""
TIMEOUT_SECONDS = 20
"""Apprise waits 4, after which a slow server would get every message twice."""

_RENDER_MARKDOWN = ("Discord", "Mattermost", "Rocket.Chat", "Zulip")
"""They take what Apprise calls plain text as Markdown."""
_CLOUD_ADDRESSES = {"Slack": ("webhook_url", "api_url"), "Discord": ("notify_url",), "Telegram": ("notify_url",)}

# Apprise logs tokens and whole addresses.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Target:
    """A channel, or one recipient of a mail channel: one refused address must not fail the others."""

    name: str
    channel: str
    url: str = field(repr=False)
    recipient: str | None = None

    def send(self, message_id: str, content: Content, created_at: datetime) -> None:
        """Raises ForenoteError if it was not taken."""
        plugin = _plugin(self.url, self.channel)  # A fresh one each time: plugins keep state, and threads share none.
        if self.recipient:
            mail.send(plugin, self.recipient, message_id, content, created_at)
            return
        if isinstance(plugin, NotifyJSON):
            details = {"id": message_id, "kind": content.kind, "created_at": created_at.isoformat(), **content.data}
            plugin.payload_extras["forenote"] = details
            plugin.headers["Idempotency-Key"] = message_id
        title, body = _fitted(plugin, content, message_id)
        result = apprise.Apprise([plugin]).notify(
            body=body, title=title, body_format=_format(plugin), notify_type=_tone(content)
        )
        if not result:
            said = " ".join(entry.message for entry in result.logs())
            status = re.search(r"error=([1-5]\d\d)\b", said)
            raise ForenoteError(f"it answered HTTP {status[1]}" if status else "no connection, or no answer in time")

    def hosts(self) -> list[str]:
        """What a firewall must allow."""
        plugin = _plugin(self.url, self.channel)
        if self.recipient:
            return [f"{plugin.smtp_host}:{plugin.port}"]
        return [urlsplit(site).netloc for site in _sites(plugin)] or [f"the servers of {plugin.service_name}"]

    def probe(self, now: datetime) -> str:
        """Try the way there without sending a message, and say how far that went. Raises ForenoteError."""
        plugin = _plugin(self.url, self.channel)
        if self.recipient:
            mail.probe(plugin)
            return "the mail server takes the login" if plugin.password else "the mail server answers"
        sites = _sites(plugin)[:1] if plugin.verify_certificate else []
        with Client(now, timedelta(seconds=TIMEOUT_SECONDS)) as http:
            for site in sites:
                http.fetch(site, method="HEAD", expect=[*range(200, 407), *range(408, 600)], attempts=1, page=True)
        return "the server answers; --send tries the token too" if sites else "the URL is valid; --send tries it"


def _sites(plugin: Any) -> list[str]:
    """Only for the services known here: in many other URLs, a token stands in the place of the host."""
    service = str(plugin.service_name)
    if service == "ntfy" and plugin.mode == "cloud":
        return ["https://ntfy.sh"]
    teams = "Workflows" in service
    if teams or service in ("JSON", "Mattermost", "ntfy") or (service == "Matrix" and plugin.mode != "t2bot"):
        return [
            f"http{'s' if plugin.secure or teams else ''}://{plugin.host}{f':{plugin.port}' if plugin.port else ''}"
        ]
    known = (getattr(plugin, name) for name in _CLOUD_ADDRESSES.get(service, ()))
    return [f"{parts.scheme}://{parts.netloc}" for parts in map(urlsplit, known)]


def targets(channels: Iterable[Channel], folder: Path) -> list[Target]:
    found = []
    for channel in channels:
        url = channel.reveal(folder, f'channel "{channel.name}"')
        plugin = _plugin(url, channel.name)
        if isinstance(plugin, NotifyEmail):
            addresses = mail.recipients(plugin, channel, url)
            found += [Target(f"{channel.name} <{one}>", channel.name, url, one) for one in addresses]
        elif channel.to:
            raise SettingsError(f'channel "{channel.name}": `to` is for mailto:// and mailtos:// addresses alone')
        else:
            found.append(Target(channel.name, channel.name, url))
    return found


def _plugin(url: str, channel: str) -> Any:
    asset = apprise.AppriseAsset(
        app_id="Forenote", app_desc="Forenote", app_url="", image_url_mask="", image_url_logo="", image_path_mask=""
    )
    try:
        plugin = apprise.Apprise.instantiate(url, asset=asset)
    except Exception:  # Its message could hold the URL.
        plugin = None
    # An unescaped @, / or # in a password leaves part of it where the host should be.
    if plugin is None or "@" in (plugin.host or ""):
        raise SettingsError(
            f'channel "{channel}": Apprise cannot read its URL. docs/alerts.md has examples. '
            "In a password, write @ as %40, / as %2F and # as %23."
        )
    if "rto=" not in url:
        plugin.socket_read_timeout = TIMEOUT_SECONDS
    return plugin


def _tone(content: Content) -> str:
    alerting = any(event["kind"] in ("opened", "escalated") for event in content.data.get("events", ()))
    return "warning" if alerting or content.data.get("begun") else "info"


def _fitted(plugin: Any, content: Content, message_id: str) -> tuple[str, str]:
    """The title, and as many of the chat's paragraphs as fit. The last has the credit and the link, and stays."""
    markdown = _format(plugin) == "markdown" or str(plugin.service_name) in _RENDER_MARKDOWN
    escaped = _escape_markdown if markdown else str
    title = escaped(inert(content.subject))[: plugin.title_maxlen or None]
    *paragraphs, closing = [escaped(part) for part in content.chat.split("\n\n")]
    closing += f"\nMessage {message_id}"
    room = min(plugin.body_maxlen - (0 if plugin.title_maxlen else len(title) + 2), CHAT_LENGTH - len(title))
    left_out = ""
    while len(paragraphs) > 1 and len("\n\n".join([*paragraphs, left_out, closing])) > room:
        paragraphs, left_out = paragraphs[:-1], "…"
    lead, spare = "\n\n".join(filter(None, [*paragraphs, left_out])), room - len(closing) - 2
    lead = lead if len(lead) <= spare else f"{lead[: spare - 1]}…" if spare > 0 else ""
    return title, "\n\n".join(filter(None, [lead, closing]))[: max(room, 1)]


def _format(plugin: Any) -> str:
    """Apprise would turn text into Markdown by escaping links too, and would leave the title as it is."""
    return "markdown" if plugin.resolve_format("text") == "markdown" else "text"


def _escape_markdown(text: str) -> str:
    return re.sub(r"(https?://\S+)|([\\`*_~|\[\]<>#])", lambda found: found[1] or f"\\{found[2]}", text)
