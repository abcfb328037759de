"""Mail, over the connection that Apprise makes from a mailto:// URL.

The message is put together here, because Apprise would derive the plain part from the HTML and give every
attempt a new Message-ID. With a stable one, most mail systems drop a repeat.
"""

import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr
from typing import Any

from apprise.plugins.email.smtp import AppriseSMTPController

from forenote.alerts.settings import Channel
from forenote.alerts.wording import CHART_ID
from forenote.core.errors import ForenoteError, SettingsError
from forenote.store.messages import Content

_WORKBOOK = ("application", "vnd.openxmlformats-officedocument.spreadsheetml.sheet")
_ADDRESS = re.compile(r"[\w.+'=-]+@[\w.-]+", re.ASCII)
_POLICY = SMTP.clone(cte_type="7bit")


def recipients(plugin: Any, channel: Channel, url: str) -> list[str]:
    """Copies become recipients of their own."""
    where = f'channel "{channel.name}"'
    if plugin.pgp_mode != plugin.template_args["pgp"]["default"]:
        raise SettingsError(f"{where}: PGP is not supported, and the mail would go unencrypted")
    given = [parseaddr(one)[1] for one in channel.to]
    if plugin.invalid_targets or not all(_ADDRESS.fullmatch(one) for one in given) or "," in "".join(channel.to):
        raise SettingsError(f"{where}: one of its recipients is not a mail address. Write several as a list.")
    # Apprise mails the sender when the URL names nobody.
    named = plugin.parse_url(url).get("targets") or not channel.to
    in_url = [address for _, address in plugin.targets] if named else []
    return list(dict.fromkeys([*in_url, *given, *sorted(plugin.cc | plugin.bcc)]))


def send(plugin: Any, recipient: str, message_id: str, content: Content, created_at: datetime) -> None:
    text = _message(plugin, recipient, message_id, content, created_at).as_string()
    with _session(plugin) as server:
        if not server.sendmail(plugin.from_addr[1], [recipient], text):
            raise ForenoteError("the mail server refused the sender, the recipient or the message")


def probe(plugin: Any) -> None:
    with _session(plugin):
        pass


@contextmanager
def _session(plugin: Any) -> Iterator[Any]:
    login = (plugin.user, plugin.password, plugin.verify_certificate, plugin.socket_connect_timeout)
    try:
        with AppriseSMTPController(plugin.smtp_host, plugin.port, plugin.secure_mode, *login) as server:
            yield server
    except (OSError, RuntimeError, UnicodeError) as error:
        raise ForenoteError(_explained(error)) from None


def _message(plugin: Any, recipient: str, message_id: str, content: Content, created_at: datetime) -> EmailMessage:
    name, sender = plugin.from_addr
    message = EmailMessage(_POLICY)
    # A mail program would decode =?...?= in a label, line breaks and all.
    message["Subject"] = content.subject.replace("=?", "= ?")
    message["From"] = Address(name or "Forenote", addr_spec=sender)
    message["To"] = recipient
    message["Date"] = created_at
    message["Message-ID"] = f"<{message_id}@{sender.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    if plugin.reply_to:
        message["Reply-To"] = ", ".join(sorted(plugin.reply_to))
    for header, value in plugin.headers.items():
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
