"""Stand-ins on loopback for what Forenote sends to: a webhook or chat service, and a real SMTP server."""

import asyncio
import email
import email.policy
import json
import socket
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def title(self):
        """Of a message to a JSON webhook. Any other request has none."""
        try:
            return self.json["title"]
        except (ValueError, KeyError, TypeError):
            return ""


class Authority:
    """A private certificate authority for 127.0.0.1."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.file = str(folder / "authority.pem")
        authority.cert_pem.write_to_path(self.file)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(self.context)


class Inbox:
    digests_apart = False
    """Whether weekly digests are kept in `digests`, and not among the other messages. A catch-up never is."""

    def sets_apart(self, subject):
        return self.digests_apart and subject.lstrip().startswith("Digest, ")


class Webhook(Inbox):
    """Keeps the requests that it accepts. `status` and `refuses` refuse them; `on_request` acts in mid-delivery."""

    def __init__(self, authority=None, reply=lambda request: b"{}"):
        self.requests, self.refused, self.status, self.on_request = [], 0, 200, lambda request: None
        self.refuses = lambda request: False
        self.location, self.headers, self.hangs_up = "/moved", {}, lambda request: False
        self.digests, hook = [], self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                length = int(self.headers.get("Content-Length", 0))
                request = Request(self.command, self.path, dict(self.headers), self.rfile.read(length))
                status = (
                    400 if hook.refuses(request) else hook.status(request) if callable(hook.status) else hook.status
                )
                if len(request.body) < length:
                    return
                if status < 300:
                    (hook.digests if hook.sets_apart(request.title) else hook.requests).append(request)
                else:
                    hook.refused += 1
                hook.on_request(request)
                if hook.hangs_up(request):
                    return
                body = reply(request)
                self.send_response(status)
                for header in hook.headers.items():
                    self.send_header(*header)
                if 300 <= status < 400:
                    self.send_header("Location", hook.location)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # Senders get killed on purpose.
        if authority:
            self._server.socket = authority.context.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.host}/hook"
        self._taken = 0
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def take(self):
        """The JSON bodies that came since the last call."""
        fresh = self.requests[self._taken :]
        self._taken += len(fresh)
        return [request.json for request in fresh]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class MailServer(Inbox):
    """By default it insists on STARTTLS and a login. Trust it by putting `authority.file` in SSL_CERT_FILE.

    `replies` has its answer to MAIL, RCPT or DATA. It takes `delay` seconds over a mail, or `hangs_up` after it.
    """

    USER, PASSWORD = "monitor", "s3cret-Pa55"

    def __init__(self, authority, mode="starttls"):
        self.mails, self.digests, self.unknown, self.refusal = [], [], set(), None
        self.replies, self.delay, self.hangs_up, self.greetings, self.known_hosts = {}, 0, False, [], None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"mailtos://{self.USER}:{self.PASSWORD}@127.0.0.1:{port}?from=forenote@example.org"
        self.url = {"ssl": f"{self.url}&mode=ssl", "plain": f"mailto://{self.url.partition('@')[2]}"}.get(
            mode, self.url
        )
        security = {
            "starttls": {"tls_context": authority.context, "require_starttls": True, "auth_required": True},
            "ssl": {"ssl_context": authority.context, "auth_require_tls": False},
            "plain": {},
        }
        self._controller = Controller(
            self, "127.0.0.1", port, server_hostname="localhost", authenticator=self._authenticate, **security[mode]
        )
        self._controller.start()

    def _authenticate(self, server, session, envelope, mechanism, given):
        known = (given.login, given.password) == (self.USER.encode(), self.PASSWORD.encode())
        return AuthResult(success=known and not self.refusal, handled=False, message=self.refusal)

    async def handle_MAIL(self, server, session, envelope, address, options):
        self.greetings.append(session.host_name)
        envelope.mail_from = address
        return self.replies.get("MAIL", "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.known_hosts and session.host_name not in self.known_hosts:  # Postfix too holds this back until now.
            return f"504 5.5.2 <{session.host_name}>: Helo command rejected: need fully-qualified hostname"
        if "RCPT" in self.replies:
            return self.replies["RCPT"]
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if "DATA" in self.replies:
            return self.replies["DATA"]
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        (self.digests if self.sets_apart(message.get("Subject", "")) else self.mails).append(
            (envelope.rcpt_tos, message)
        )
        if self.hangs_up:
            server.transport.abort()
        await asyncio.sleep(self.delay)
        return "250 OK"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._controller.stop()
