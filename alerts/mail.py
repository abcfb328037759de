"""Mail, to the server that Apprise reads from a mailto:// URL, or with its login to Microsoft 365.

The message is put together here, because Apprise would derive the plain part from the HTML and give every
attempt a new Message-ID. With a stable one, most mail systems drop a repeat.
"""

import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from apprise.plugins.email import NotifyEmail
from apprise.plugins.office365 import NotifyOffice365

from forenote.alerts import transport
from forenote.alerts.failures import NotDelivered
from forenote.alerts.settings import Channel
from forenote.alerts.smtp import Relay
from forenote.alerts.wording import CHART_ID
from forenote.core import phrases
from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext
from forenote.store.messages import Content

PLUGINS = (NotifyEmail, NotifyOffice365)

_SERVICE = "Microsoft 365"
_WORKBOOK = ("application", "vnd.openxmlformats-officedocument.spreadsheetml.sheet")
_ATTACHED = {
    "docx": ("application", "vnd.openxmlformats-officedocument.wordprocessingml.document"),
    "pdf": ("application", "pdf"),
}
_ADDRESS = re.compile(r"[\w.+'=-]+@[\w.-]+", re.ASCII)
_POLICY = SMTP.clone(cte_type="7bit")


@dataclass(frozen=True)
class Way:
    """A mail channel's URL, Apprise's reading of it, and the name to greet with."""

    url: str = field(repr=False)
    plugin: Any = field(repr=False)
    helo: str | None


def recipients(plugin: Any, channel: Channel, url: str) -> list[str]:
    """Copies become recipients of their own."""
    where = gettext('channel "%(channel)s"', channel=channel.name)
    if isinstance(plugin, NotifyEmail) and plugin.pgp_mode != plugin.template_args["pgp"]["default"]:
        raise SettingsError(gettext("%(where)s: PGP is not supported, and the mail would go unencrypted", where=where))
    given = [parseaddr(address)[1] for address in channel.to]
    if (
        plugin.invalid_targets
        or not all(_ADDRESS.fullmatch(address) for address in given)
        or "," in "".join(channel.to)
    ):
        raise SettingsError(
            gettext("%(where)s: one of its recipients is not a mail address. Write several as a list.", where=where)
        )
    # Apprise mails the sender when the URL names nobody.
    named = plugin.parse_url(url).get("targets") or not channel.to
    in_url = [address for _, address in plugin.targets] if named else []
    return list(dict.fromkeys([*in_url, *given, *sorted(plugin.cc | plugin.bcc)]))


def send(way: Way, recipient: str, message_id: str, content: Content, created_at: datetime) -> str:
    message = _message(way.plugin, recipient, message_id, content, created_at).as_bytes()
    if isinstance(way.plugin, NotifyOffice365):
        _send_by_graph(way, message)
        return ""
    return _relay(way).send(way.plugin.from_addr[1], recipient, message)


def probe(way: Way, recipient: str) -> str:
    if isinstance(way.plugin, NotifyOffice365):
        _graph_token(way)
        return "Microsoft 365 takes the login; --send tries the right to send too"
    return _relay(way).probe(way.plugin.from_addr[1], recipient)


def hosts(plugin: Any) -> list[str]:
    if isinstance(plugin, NotifyOffice365):
        return [urlsplit(address).netloc for address in (plugin.auth_url, plugin.graph_url)]
    return [f"{plugin.smtp_host}:{plugin.port}"]


def _relay(way: Way) -> Relay:
    plugin = way.plugin
    return Relay(
        *(plugin.smtp_host.strip("[]"), plugin.port, plugin.secure_mode, plugin.verify_certificate),
        *(plugin.user, plugin.password, way.helo, plugin.socket_connect_timeout),
        reply_seconds=plugin.socket_read_timeout if "rto=" in way.url else None,
    )


def _graph_token(way: Way) -> str:
    with transport.watched(way.url) as faults:
        if way.plugin.authenticate():
            return str(way.plugin.token)
    if faults and faults[-1].status not in (400, 401):
        raise NotDelivered(gettext("Microsoft's login service: %(faults)s", faults=faults[-1]), pause=faults[-1].pause)
    advice = gettext("Microsoft 365 refused the login: check tenant, client id and secret, which may have expired")
    raise NotDelivered(f"{advice} ({faults[-1]})" if faults else advice)


def _send_by_graph(way: Way, message: bytes) -> None:
    """Graph's sendMail takes a whole MIME message, so the charts and the Message-ID are those of any other mail."""
    plugin, body = way.plugin, b64encode(message)
    headers = {"Authorization": f"Bearer {_graph_token(way)}", "Content-Type": "text/plain"}
    mailbox = f"users/{quote(plugin.from_email or plugin.source, safe='@')}" if plugin.tenant else "me"
    with transport.watched(way.url, body) as faults, suppress(requests.RequestException):
        answer = requests.post(
            f"{plugin.graph_url}/v1.0/{mailbox}/sendMail",
            body,
            headers=headers,
            timeout=plugin.request_timeout,
            verify=plugin.verify_certificate,
        )
        if answer.status_code == HTTPStatus.ACCEPTED:
            return
    fault = faults[-1] if faults else NotDelivered(gettext("it did not take the message"))
    if fault.status == HTTPStatus.FORBIDDEN:
        raise NotDelivered(
            gettext(
                "Microsoft 365 refused to send: the application needs Mail.Send for this mailbox (%(fault)s)",
                fault=fault,
            )
        )
    raise NotDelivered(phrases.about(_SERVICE, fault), pause=fault.pause, unconfirmed=fault.unconfirmed)


def _message(plugin: Any, recipient: str, message_id: str, content: Content, created_at: datetime) -> EmailMessage:
    name, sender = getattr(plugin, "from_addr", None) or (plugin.from_name, plugin.from_email or "")
    message = EmailMessage(_POLICY)
    # A mail program would decode =?...?= in a label, line breaks and all.
    message["Subject"] = content.subject.replace("=?", "= ?")
    if sender:  # Microsoft 365 fills it in for a mailbox that is given by its id.
        message["From"] = Address(name or "Forenote", addr_spec=sender)
    message["To"] = recipient
    message["Date"] = created_at
    message["Message-ID"] = f"<{message_id}@{sender.rpartition('@')[2] or 'forenote'}>"
    message["Auto-Submitted"] = "auto-generated"
    if plugin.reply_to:
        message["Reply-To"] = ", ".join(sorted(plugin.reply_to))
    for header, value in getattr(plugin, "headers", {}).items():
        if header not in message:
            message[header] = value
    message.set_content(content.text)
    message.add_alternative(content.html, subtype="html")
    page = message.get_body(("html",))
    if content.image and page:
        page.add_related(content.image, "image", "png", cid=f"<{CHART_ID}>", filename="chart.png", disposition="inline")
    if content.attachment and (name := content.attachment_name):
        message.add_attachment(content.attachment, *_ATTACHED[name.rpartition(".")[2]], filename=name)
    if content.workbook:
        message.add_attachment(content.workbook, *_WORKBOOK, filename=f"forenote-{created_at:%Y-%m-%d}.xlsx")
    return message
