"""A web site and a proxy on loopback, and the faults that a site can play."""

import hashlib
import select
import socket
import ssl
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Answer:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False
    """Promise the whole body, send half, and hang up."""


@dataclass
class Asked:
    method: str
    path: str
    query: dict
    headers: dict


FAULTS = {
    "empty": Answer(b""),
    "page with 200": Answer(b"<!DOCTYPE html><html><body>Down for maintenance</body></html>"),
    "429": Answer(b"", 429, {"Retry-After": "3600"}),
    "500": Answer(b"oops", 500),
    "403": Answer(b"", 403),
    "404": Answer(b"", 404),
    "cut off": Answer(b"date,count\n2024-01-01,1234\n" * 10, cut=True),
    "another format": Answer(b'{"message": "moved to version 3"}'),
}


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Running:
    def _serve(self, handler, tls=None):
        self.server = _Server(("127.0.0.1", 0), handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.port = self.server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=(0.005,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


class Site(_Running):
    """`routes` maps the start of a path to bytes, an Answer, or a function from Asked to either. The longest wins.

    `once[start]` holds answers that are given first, one a request.
    """

    def __init__(self, certificate=None):
        self.routes, self.once, self.asked = {}, defaultdict(deque), []
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                parts = urlsplit(self.path)
                answer = site._answer(Asked(self.command, parts.path, parse_qs(parts.query), dict(self.headers)))
                self.send_response(answer.status)
                for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(answer.body[: len(answer.body) // 2] if answer.cut else answer.body)
                self.close_connection = answer.cut

            do_POST = do_GET

            def log_message(self, *_):
                pass

        tls = None
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(tls)
        self._serve(Handler, tls)

    def _answer(self, asked):
        self.asked.append(asked)
        for start, answers in self.once.items():
            if answers and asked.path.startswith(start):
                return answers.popleft()
        start = max((start for start in self.routes if asked.path.startswith(start)), key=len, default=None)
        answer = self.routes.get(start, Answer(status=404))
        answer = answer(asked) if callable(answer) else answer
        if isinstance(answer, Answer):
            return answer
        tag = f'"{hashlib.sha256(answer).hexdigest()[:16]}"'
        return Answer(status=304) if asked.headers.get("If-None-Match") == tag else Answer(answer, 200, {"ETag": tag})

    def paths(self, part=""):
        return [asked.path for asked in self.asked if part in asked.path]


class Proxy(_Running):
    """Tunnels every CONNECT to one local site, whose certificate a private authority has signed."""

    def __init__(self, site):
        self.tunnels = tunnels = []

        class Handler(BaseHTTPRequestHandler):
            def do_CONNECT(self):
                tunnels.append(self.path)
                with socket.create_connection(("127.0.0.1", site.port)) as far:
                    self.send_response(200)
                    self.end_headers()
                    other = {self.connection: far, far: self.connection}
                    for end in other:
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    while ready := select.select(list(other), [], [], 5)[0]:
                        if not (chunk := ready[0].recv(65536)):
                            break
                        other[ready[0]].sendall(chunk)

            def log_message(self, *_):
                pass

        self._serve(Handler)
