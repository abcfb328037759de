"""One conversation with a mail server.

Apprise only reads the URL. Its own client waits 15 seconds for every reply and drops the server's words, so it cannot
tell a refusal from a mail that was taken slowly.
"""

import re
import smtplib
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

from forenote.alerts.failures import NotDelivered, quoted
from forenote.core.phrases import gettext

REPLY_SECONDS = 60
ACCEPT_SECONDS = 600
"""For the reply to the whole message, as RFC 5321 advises: a relay may scan or forward it first."""
_GOODBYE_SECONDS = 2
_GO_ON = 354
_GREETING_REFUSED = re.compile(r"\b(helo|ehlo)\b", re.IGNORECASE)
_NO_PASSWORDS = re.compile(r"5\.7\.(139|30)\b")


@dataclass(frozen=True)
class Relay:
    host: str
    port: int
    mode: str
    """Apprise's `insecure`, `starttls` or `ssl`."""
    verify: bool
    user: str | None
    password: str | None = field(repr=False)
    helo: str | None
    connect_seconds: float
    reply_seconds: float | None
    """If the URL sets it, it holds for every reply."""

    def send(self, sender: str, recipient: str, message: bytes) -> str:
        """Gives the server's answer. Raises NotDelivered."""
        with self._session() as server:
            self._address(server, sender, recipient, [f"SIZE={len(message)}"] if server.has_extn("size") else [])
            if (reply := server.docmd("DATA"))[0] != _GO_ON:
                raise self._refusal(gettext("the message"), *reply)
            server.send(re.sub(rb"(?m)^\.", b"..", message).removesuffix(b"\r\n") + b"\r\n.\r\n")
            _wait(server, self.reply_seconds or ACCEPT_SECONDS)
            try:
                reply = server.getreply()
            except OSError:
                reply = -1, b""
            if reply[0] < 0:
                raise NotDelivered(
                    gettext("the mail server got the whole message, but did not confirm it"), unconfirmed=True
                )
            self._expect(gettext("the message"), reply)
        return f"{reply[0]} {self._without_secrets(reply[1])}"

    def probe(self, sender: str, recipient: str) -> str:
        """Goes as far as the recipient, since many servers hold their verdict on the greeting until then."""
        with self._session() as server:
            try:
                self._address(server, sender, recipient, [])
            except NotDelivered as refusal:
                if (refusal.status or 0) // 100 != 4:
                    raise
                return f"{refusal}; a message would be tried again"
        return "the mail server takes the login" if self.user and self.password else "the mail server answers"

    def _address(self, server: smtplib.SMTP, sender: str, recipient: str, options: list[str]) -> None:
        self._expect(gettext("the sender"), server.mail(sender, options))
        self._expect(gettext("the recipient"), server.rcpt(recipient))

    def _expect(self, what: str, reply: tuple[int, bytes]) -> None:
        if reply[0] // 100 != 2:
            raise self._refusal(what, *reply)

    @contextmanager
    def _session(self) -> Iterator[smtplib.SMTP]:
        try:
            with closing(self._connect()) as server:
                try:
                    self._greet(server)
                    yield server
                finally:
                    with suppress(OSError):  # The outcome is settled, whatever becomes of the goodbye.
                        _wait(server, _GOODBYE_SECONDS)
                        server.quit()
        except (OSError, UnicodeError) as error:
            raise self._explained(error) from None

    def _connect(self) -> smtplib.SMTP:
        # The one time-out covers the first reply too, which some servers delay on purpose.
        seconds = max(self.connect_seconds, self.reply_seconds or REPLY_SECONDS)
        if self.mode == "ssl":
            return smtplib.SMTP_SSL(self.host, self.port, self.helo, timeout=seconds, context=self._context())
        return smtplib.SMTP(self.host, self.port, self.helo, timeout=seconds)

    def _greet(self, server: smtplib.SMTP) -> None:
        _wait(server, self.reply_seconds or REPLY_SECONDS)
        if self.mode == "starttls":
            server.starttls(context=self._context())
        server.ehlo_or_helo_if_needed()
        if self.user and self.password:
            server.login(self.user, self.password)

    def _context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if not self.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    def _without_secrets(self, words: bytes | str) -> str:
        password = self.password or ""
        logins = (password, f"\0{self.user}\0{password}") if password else ()
        secrets = [password, *(b64encode(login.encode()).decode() for login in logins)]
        return quoted(words.decode(errors="replace") if isinstance(words, bytes) else words, secrets)

    def _refusal(self, what: str, code: int, words: bytes | str) -> NotDelivered:
        said = self._without_secrets(words)
        if code < 0:
            return NotDelivered(gettext("what answers there is no mail server: check the port, and mode= in the URL"))
        answer = f'"{code} {said}"'
        cause = (
            gettext("the mail server put off %(what)s: %(answer)s", what=what, answer=answer)
            if code // 100 == 4
            else gettext("the mail server refused %(what)s: %(answer)s", what=what, answer=answer)
        )
        if _NO_PASSWORDS.search(said):
            cause = gettext(
                "%(cause)s. Microsoft 365 no longer takes a password for this mailbox: use o365://, as "
                "docs/channels.md shows",
                cause=cause,
            )
        elif what == "the greeting" or _GREETING_REFUSED.search(said):
            cause = gettext(
                "%(cause)s. Set helo in the channel to a name that it accepts for this machine", cause=cause
            )
        return NotDelivered(cause, code)

    def _explained(self, error: Exception) -> NotDelivered:
        if isinstance(error, smtplib.SMTPResponseException):
            steps = {
                smtplib.SMTPAuthenticationError: gettext("the login"),
                smtplib.SMTPHeloError: gettext("the greeting"),
            }
            return self._refusal(steps.get(type(error), gettext("the connection")), error.smtp_code, error.smtp_error)
        if isinstance(error, smtplib.SMTPNotSupportedError):
            cause = gettext("the mail server offers no STARTTLS or no login: check the port, and mode= in the URL")
        elif isinstance(error, ssl.SSLCertVerificationError):
            cause = gettext(
                "the mail server's certificate is not trusted: add its authority to the system, or to SSL_CERT_FILE"
            )
        elif isinstance(error, ssl.SSLError):
            cause = gettext("no TLS with the mail server: check the port, and mode= in the URL")
        elif isinstance(error, UnicodeError):
            cause = gettext("the login or host holds characters that SMTP cannot carry")
        elif type(error) is smtplib.SMTPException:
            cause = gettext("the mail server takes no login by password: ask its administrator for PLAIN or LOGIN")
        else:
            cause = gettext("no connection to the mail server, or no answer in time")
        return NotDelivered(cause)


def _wait(server: smtplib.SMTP, seconds: float) -> None:
    if server.sock:
        server.sock.settimeout(seconds)
