"""Mail, over the connection that Apprise makes from a mailto:// URL, or with its login to Microsoft 365.

The message is put together here, because Apprise would derive the plain part from the HTML and give every
attempt a new Message-ID. With a stable one, most mail systems drop a repeat.
"""

import re
import smtplib
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from apprise.plugins.email.smtp import AppriseSMTPController
from apprise.plugins.office365 import NotifyOffice365

from forenote.alerts import transport
from forenote.alerts.settings import Channel
from forenote.alerts.wording import CHART_ID
from forenote.core.errors import ForenoteError, SettingsError
from forenote.store.messages import Content

PLUGINS = (NotifyEmail, NotifyOffice365)

_WORKBOOK = ("application", "vnd.openxmlformats-officedocument.spreadsheetml.sheet")
_ADDRESS = re.compile(r"[\w.+'=-]+@[\w.-]+", re.ASCII)
_POLICY = SMTP.clone(cte_type="7bit")


def recipients(plugin: Any, channel: Channel, url: str) -> list[str]:
    """Copies become recipients of their own."""
    where = f'channel "{channel.name}"'
    if isinstance(plugin, NotifyEmail) and plugin.pgp_mode != plugin.template_args["pgp"]["default"]:
        raise SettingsError(f"{where}: PGP is not supported, and the mail would go unencrypted")
    given = [parseaddr(one)[1] for one in channel.to]
    if plugin.invalid_targets or not all(_ADDRESS.fullmatch(one) for one in given) or "," in "".join(channel.to):
        raise SettingsError(f"{where}: one of its recipients is not a mail address. Write several as a list.")
    # Apprise mails the sender when the URL names nobody.
    named = plugin.parse_url(url).get("targets") or not channel.to
    in_url = [address for _, address in plugin.targets] if named else []
    return list(dict.fromkeys([*in_url, *given, *sorted(plugin.cc | plugin.bcc)]))


def send(plugin: Any, recipient: str, message_id: str, content: Content, created_at: datetime) -> None:
    message = _message(plugin, recipient, message_id, content, created_at)
    if isinstance(plugin, NotifyOffice365):
        _send_by_graph(plugin, message)
        return
    with _session(plugin) as server:
        if not server.sendmail(plugin.from_addr[1], [recipient], message.as_string()):
            raise ForenoteError("the mail server refused the sender, the recipient or the message")


def probe(plugin: Any) -> str:
    if isinstance(plugin, NotifyOffice365):
        _graph_token(plugin)
        return "Microsoft 365 takes the login; --send tries the right to send too"
    with _session(plugin):
        return "the mail server takes the login" if plugin.password else "the mail server answers"


def hosts(plugin: Any) -> list[str]:
    if isinstance(plugin, NotifyOffice365):
        return [urlsplit(address).netloc for address in (plugin.auth_url, plugin.graph_url)]
    return [f"{plugin.smtp_host}:{plugin.port}"]


def _graph_token(plugin: Any) -> str:
    with transport.watched() as faults:
        if plugin.authenticate():
            return str(plugin.token)
    if faults and faults[-1].status not in (400, 401):
        raise ForenoteError(f"Microsoft's login service: {faults[-1]}")
    raise ForenoteError("Microsoft 365 refused the login: check tenant, client id and secret, which may have expired")


def _send_by_graph(plugin: Any, message: EmailMessage) -> None:
    """Graph's sendMail takes a whole MIME message, so the charts and the Message-ID are those of any other mail."""
    headers = {"Authorization": f"Bearer {_graph_token(plugin)}", "Content-Type": "text/plain"}
    mailbox = f"users/{quote(plugin.from_email or plugin.source, safe='@')}" if plugin.tenant else "me"
    with transport.watched() as faults, suppress(requests.RequestException):
        answer = requests.post(
            f"{plugin.graph_url}/v1.0/{mailbox}/sendMail",
            b64encode(message.as_bytes()),
            headers=headers,
            timeout=plugin.request_timeout,
            verify=plugin.verify_certificate,
        )
        if answer.status_code == HTTPStatus.ACCEPTED:
            return
    if faults and faults[-1].status == HTTPStatus.FORBIDDEN:
        raise ForenoteError("Microsoft 365 refused to send: the application needs Mail.Send for this mailbox")
    raise ForenoteError(f"Microsoft 365: {faults[-1] if faults else 'it did not take the message'}")


@contextmanager
def _session(plugin: Any) -> Iterator[Any]:
    login = (plugin.user, plugin.password, plugin.verify_certificate, plugin.socket_connect_timeout)
    try:
        with AppriseSMTPController(plugin.smtp_host, plugin.port, plugin.secure_mode, *login) as server:
            yield server
    except (OSError, RuntimeError, UnicodeError) as error:
        raise ForenoteError(_explained(error)) from None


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
    if content.workbook:
        message.add_attachment(content.workbook, *_WORKBOOK, filename=f"forenote-{created_at:%Y-%m-%d}.xlsx")
    return message


def _explained(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPResponseException) and re.search(r"5\.7\.(139|30)\b", str(error.smtp_error)):
        return "Microsoft 365 no longer takes a password for this mailbox: use o365://, as docs/channels.md shows"
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return "the mail server refused the login"
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return "the mail server offers no STARTTLS or no login: check the port, and mode= in the URL"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "the mail server's certificate is not trusted: add its authority to the system, or to SSL_CERT_FILE"
    if isinstance(error, ssl.SSLError):
        return "no TLS with the mail server: check the port, and mode= in the URL"
    if isinstance(error, smtplib.SMTPResponseException):
        return f"the mail server answered {error.smtp_code}"
    if isinstance(error, UnicodeError):
        return "the login or host holds characters that SMTP cannot carry"
    return "no connection to the mail server, or no answer in time"
