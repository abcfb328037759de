"""Sending through Apprise. A URL is a secret throughout, so errors are put in our own words."""

import hashlib
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import apprise
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail
from apprise.plugins.workflows import NotifyWorkflows

from forenote.alerts import mail, transport
from forenote.alerts.failures import NotDelivered
from forenote.alerts.settings import Channel
from forenote.alerts.wording import inert
from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext
from forenote.ingest.http import Client
from forenote.store.messages import Content

CHAT_LENGTH = 1800
"""With the title. It is under Discord's limit, and about a phone's screen."""
TIMEOUT_SECONDS = 60
"""Apprise waits 4, after which a slow server would get every message twice."""
PROBE_TIMEOUT = timedelta(seconds=20)

_RENDER_MARKDOWN = ("Discord", "Mattermost", "Rocket.Chat", "Zulip")
"""They take what Apprise calls plain text as Markdown."""
_WORKFLOW = re.compile(
    r"https://(?P<host>[^/]+)(?P<automate>/powerautomate/automations/direct(/cu/(?P<route>\d+))?)?"
    r"/workflows/(?P<id>[\w-]+)/triggers/manual/paths/invoke/?\?(?P<query>.+)"
)
_CLOUD_ADDRESSES = {"Slack": ("webhook_url", "api_url"), "Discord": ("notify_url",), "Telegram": ("notify_url",)}
_WITH_A_HOST = re.compile(r"(mailto|json|form|xml|mmost|matrix|ntfy|workflow)s?://([^/?#]*@)?(?P<place>[^/?#]*)", re.I)
"""In other URLs, a token with a colon may stand in the place of the host."""
_PLACE = re.compile(r"(?P<host>\[[\w:.%]+\]|[^\s:]*)(:(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class Target:
    """A channel, or one recipient of a mail channel: one refused address must not fail the others."""

    name: str
    channel: str
    url: str = field(repr=False)
    recipient: str | None = None
    helo: str | None = None
    _logged_in: list[Any] = field(default_factory=list, init=False, repr=False, compare=False)
    """Matrix's plugin, while its login holds. Servers allow only a few logins an hour."""

    @property
    def address(self) -> str:
        """What it is recognised by after its channel is renamed."""
        return self.recipient.casefold() if self.recipient else _fingerprint(self.url)

    def send(self, message_id: str, content: Content, created_at: datetime) -> str:
        """Gives a mail server's answer. Raises NotDelivered if it was not taken."""
        # Otherwise a fresh one each time, since plugins keep state.
        plugin = self._logged_in.pop() if self._logged_in else _plugin(self.url, self.channel)
        if self.recipient:
            way = mail.Way(self.url, plugin, self.helo)
            return mail.send(way, self.recipient, message_id, content, created_at)
        if isinstance(plugin, NotifyJSON):
            details = {"id": message_id, "kind": content.kind, "created_at": created_at.isoformat(), **content.data}
            plugin.payload_extras["forenote"] = details
            plugin.headers["Idempotency-Key"] = message_id
        title, body = _fitted(plugin, content, message_id)
        with transport.watched(self.url, message_id.encode()) as faults:
            taken = apprise.Apprise([plugin], asset=plugin.asset).notify(
                body=body, title=title, body_format=_format(plugin), notify_type=_tone(content)
            )
        expired = any(fault.status == HTTPStatus.UNAUTHORIZED for fault in faults)
        if plugin.service_name == "Matrix" and plugin.user and plugin.password and not expired:
            self._logged_in.append(plugin)
        if not taken:
            raise faults[-1] if faults else NotDelivered(gettext("it did not take the message"))
        return ""

    def hosts(self) -> list[str]:
        """What a firewall must allow."""
        plugin = _plugin(self.url, self.channel)
        if self.recipient:
            return mail.hosts(plugin)
        return [urlsplit(site).netloc for site in _sites(plugin)] or [
            gettext("the servers of %(service_name)s", service_name=plugin.service_name)
        ]

    def probe(self, now: datetime) -> str:
        """Try the way there without sending a message, and say how far that went. Raises ForenoteError."""
        plugin = _plugin(self.url, self.channel)
        if self.recipient:
            return mail.probe(mail.Way(self.url, plugin, self.helo), self.recipient)
        sites = _sites(plugin)[:1] if plugin.verify_certificate else []
        with Client(now, PROBE_TIMEOUT) as http:
            for site in sites:
                http.fetch(site, method="HEAD", expect=[*range(200, 407), *range(408, 600)], attempts=1, page=True)
        return "the server answers; --send tries the token too" if sites else "the URL is valid; --send tries it"

    def is_retired(self) -> bool:
        """Teams' workflows moved to other hosts in November 2025. Only Azure Logic Apps are still at this one."""
        plugin = _plugin(self.url, self.channel)
        return isinstance(plugin, NotifyWorkflows) and plugin.host.endswith(".logic.azure.com")


@cache
def _fingerprint(url: str) -> str:
    """It is stored, and a URL may hold a password, so the hash is one that is made for passwords."""
    return hashlib.scrypt(url.encode(), salt=b"forenote recipient", n=2**14, r=8, p=1, dklen=16).hex()


def _sites(plugin: Any) -> list[str]:
    """Only for the services known here: in many other URLs, a token stands in the place of the host."""
    service = str(plugin.service_name)
    if service == "ntfy" and plugin.mode == "cloud":
        return ["https://ntfy.sh"]
    teams = isinstance(plugin, NotifyWorkflows)
    if teams or service in ("JSON", "Mattermost", "ntfy") or (service == "Matrix" and plugin.mode != "t2bot"):
        return [
            f"http{'s' if plugin.secure or teams else ''}://{plugin.host}{f':{plugin.port}' if plugin.port else ''}"
        ]
    known = (getattr(plugin, name) for name in _CLOUD_ADDRESSES.get(service, ()))
    return [f"{parts.scheme}://{parts.netloc}" for parts in map(urlsplit, known)]


def targets(channels: Iterable[Channel], folder: Path) -> list[Target]:
    found = []
    for channel in channels:
        url = channel.reveal(folder, gettext('channel "%(channel)s"', channel=channel.name))
        plugin = _plugin(url, channel.name)
        if channel.helo and not isinstance(plugin, NotifyEmail):
            raise SettingsError(
                gettext('channel "%(channel)s": `helo` is only for mailto:// and mailtos://', channel=channel.name)
            )
        if isinstance(plugin, mail.PLUGINS):
            addresses = mail.recipients(plugin, channel, url)
            found += [Target(f"{channel.name} <{to}>", channel.name, url, to, channel.helo) for to in addresses]
        elif channel.to:
            raise SettingsError(
                gettext(
                    'channel "%(channel)s": `to` is only for mailto://, mailtos:// and o365://', channel=channel.name
                )
            )
        else:
            found.append(Target(channel.name, channel.name, url))
    return found


@cache
def _silence_apprise() -> None:
    """It logs tokens and whole addresses."""
    logging.getLogger("apprise").propagate = False
    logging.getLogger("apprise").addHandler(logging.NullHandler())


def _plugin(url: str, channel: str) -> Any:
    _silence_apprise()
    asset = apprise.AppriseAsset(
        app_id="Forenote",
        app_desc="Forenote",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        image_path_mask="",
        async_mode=False,
        service_timeout=0,  # Each request has its own. Past this one, a message would be sent and reported as failed.
    )
    try:
        plugin = apprise.Apprise.instantiate(_for_apprise(url), asset=asset)
    except Exception:  # Its message could hold the URL.
        plugin = None
    # An unescaped @, / or # in a password leaves part of it where the host should be.
    if plugin is None or "@" in (plugin.host or ""):
        raise SettingsError(
            gettext(
                'channel "%(channel)s": Apprise cannot read its URL. docs/channels.md has examples. In a '
                "password, write @ as %%40, / as %%2F and # as %%23.",
                channel=channel,
            )
        )
    if not _names_its_server(_for_apprise(url), plugin):
        raise SettingsError(
            gettext(
                'channel "%(channel)s": the host or the port in its URL is not valid. Write HOST or HOST:PORT, '
                "with a port from 1 to 65535. In a password, write @ as %%40, / as %%2F and # as %%23.",
                channel=channel,
            )
        )
    if "rto=" not in url:
        plugin.socket_read_timeout = TIMEOUT_SECONDS
    if isinstance(plugin, NotifyWorkflows):
        _suit_teams(plugin)
    return plugin


def _names_its_server(url: str, plugin: Any) -> bool:
    """Apprise passes over a host or port that it cannot read. A mail then goes nowhere, and ntfy's to ntfy.sh."""
    if not (found := _WITH_A_HOST.match(url)):
        return True
    if not (place := _PLACE.fullmatch(found["place"])):
        return False
    ports = [*filter(None, [place["port"]]), *parse_qs(url.partition("?")[2]).get("port", ())]
    if not all(port.isdecimal() and 0 < int(port) < 1 << 16 for port in ports):
        return False
    if isinstance(plugin, NotifyEmail):
        server = _PLACE.fullmatch(plugin.smtp_host or "")
        return bool(server and server["host"] and not server["port"])
    return not place["port"] or bool(plugin.port)


def _for_apprise(url: str) -> str:
    """A workflow's whole address, on any host. Apprise takes it only from those that it knows."""
    if not (found := _WORKFLOW.fullmatch(url)):
        return url
    form = ("&pa=yes" if found["automate"] else "") + (f"&route={found['route']}" if found["route"] else "")
    return f"workflows://{found['host']}/{found['id']}/?{found['query']}{form}"


def _suit_teams(plugin: Any) -> None:
    """Apprise's card cuts the title off at the window's edge, and its limit is far below that of Teams."""
    plugin.body_maxlen, card_of = CHAT_LENGTH, plugin.gen_payload

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        card = card_of(*args, **kwargs)
        for block in () if plugin.template else card["attachments"][0]["content"]["body"]:
            block["wrap"] = plugin.wrap
        return card

    plugin.gen_payload = wrapped


def _tone(content: Content) -> str:
    events = (*content.data.get("events", ()), *content.data.get("rollups", ()))
    alerting = any(event["kind"] in ("opened", "escalated") for event in events)
    return "warning" if alerting or content.data.get("begun") else "info"


def _fitted(plugin: Any, content: Content, message_id: str) -> tuple[str, str]:
    """The title, and as many of the chat's paragraphs as fit. The last has the credit and the link, and stays."""
    markdown = _format(plugin) == "markdown" or str(plugin.service_name) in _RENDER_MARKDOWN
    escaped = _escape_markdown if markdown else str
    title = escaped(inert(content.subject))[: plugin.title_maxlen or None]
    # A card in Teams runs lines together unless a blank one stands between them.
    line_end = "\n\n" if isinstance(plugin, NotifyWorkflows) else "\n"
    *paragraphs, closing = [escaped(part).replace("\n", line_end) for part in content.chat.split("\n\n")]
    closing += f"{line_end}Message {message_id}"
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
