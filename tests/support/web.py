"""A small simulated monitor with something for every page and panel to show, and ways to visit it."""

import csv
import io
import re
import ssl
import threading
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from html import unescape
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import trustme
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families
from werkzeug.security import generate_password_hash

from forenote.cli import main
from forenote.core.metrics import Metrics
from forenote.core.periods import Frequency, from_date
from forenote.core.records import Observations, Series
from forenote.core.scopes import Scope
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.settings.web import WebSettings
from forenote.store import release_log
from forenote.store.release_log import LoggedRelease, ReleaseState
from forenote.streams.publishing import InProcess
from forenote.web import application
from tests.support.monitor import save, usual

NOW = datetime(2024, 3, 5, 9, tzinfo=UTC)
WEEKS = 130
MARKUP = """=1+1 <img src=x onerror="document.title='run'"></script> {{7*7}} O'Hara \\ & co"""
"""An office's name."""
LEVELS = {
    ("Syria", "North"): 120,
    ("Syria", "South"): 90,
    ("Türkiye", "North"): 400,
    ("Iraq", "South"): 300,
    ("Mali", MARKUP): 150,
}
PASSWORDS = {"ana": "analyst-pässword", "vic": "viewer-password"}
# A real hash is slow on purpose, so these tests' logins use a single round.
LOGINS = [
    {"name": name, "role": role, "password_hash": generate_password_hash(PASSWORDS[name], "pbkdf2:sha256:1")}
    for name, role in (("ana", "analyst"), ("vic", "viewer"))
]


def write_settings(folder, webhook_url, more=""):
    sources = "".join(
        f'[[source]]\nname = "{name}"\nkind = "file"\npath = "{name}.csv"\nrole = "{role}"\nevery = "1s"\n'
        f'credit = "Simulated figures"\n'
        for name, role in (("applications", "count"), ("news", "event"), ("searches", "search"))
    )
    channels = "".join(f'[[channel]]\nname = "{name}"\nurl = "{webhook_url}/{name}"\n' for name in ("duty", "director"))
    rest = '[[route]]\nchannels = "director"\napprove = true\n[digest]\nenabled = false\n'
    forecast = '[forecast]\nmodel = "naive"\nseries_with_drivers = 0\n'
    text = f'timezone = "Europe/Rome"\n{sources}{channels}{rest}{forecast}{more}'
    (folder / "forenote.toml").write_text(text, "utf-8")


def write_figures(folder, now, latest=True):
    """The latest week brings rises for Syria in the north and for Mali, a fall for Iraq, and one revision.

    Without `latest`, the files end a week earlier. Syria in the north also had a rise the year before.
    """
    last = now.date() - timedelta(days=now.weekday() + 7)
    days = [last - timedelta(weeks=back) for back in reversed(range(WEEKS))][: None if latest else -1]
    figures = {key: [usual(level, week) for week in range(WEEKS)] for key, level in LEVELS.items()}
    figures["Syria", "North"][80:83] = [500, 520, 480]
    figures["Syria", "North"][100:103] = [3, 2, 4]
    figures["Syria", "North"][-2:] = [126 if latest else 111, 900]
    figures["Mali", MARKUP][-1], figures["Iraq", "South"][-1] = 420, 5
    figures["Türkiye", "North"][5] = "see note"
    rows = [(day, *key, value) for key, values in figures.items() for day, value in zip(days, values, strict=False)]
    _save_table(folder / "applications.csv", ("week", "origin", "office", "applications"), rows)
    for name, level in (("news", 40), ("searches", 30)):
        rows = [(day, "Syria", usual(level, week)) for week, day in enumerate(days)]
        _save_table(folder / f"{name}.csv", ("week", "origin", name), rows)


def _save_table(path, header, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    save(path, text.getvalue())


class Visit:
    """The application on a folder, with a client and a clock that the test moves."""

    def __init__(self, folder, **web):
        self.config = replace(load(folder), web=WebSettings.model_validate(web))
        self.store, self.metrics, self.now = self.config.open_store(), Metrics(), NOW
        self.client = application.create(self.config, self.store, self.metrics, self.clock).test_client()

    def restart(self):
        """A new application on the same store, for the same browser."""
        self.client.application.extensions["forenote"].sessions.settle()
        self.client.application = application.create(self.config, self.store, self.metrics, self.clock)

    def clock(self):
        return self.now

    def rows(self, path, **arguments):
        response = self.client.get(f"/api/v1/{path}", query_string=arguments)
        assert response.status_code == 200, response.text
        return response.json["rows"]

    def text(self, path):
        """What a page says, without its markup."""
        response = self.client.get(path)
        assert response.status_code == 200, response.text
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())

    def act(self, path, **fields):
        return self.client.post(f"/api/v1/{path}", json=fields)

    def submit(self, path, form_on="/login", headers=None, **fields):
        """As a browser sends a form, with the token from the page that holds it."""
        token = re.search(r'name="token" value="([^"]+)"', self.client.get(form_on).text)[1]
        return self.client.post(path, data={"token": token} | fields, headers=headers)

    def run(self):
        """One round of the service, on the settings file as it is now."""
        self.now += timedelta(seconds=1)
        with Service(load(self.config.folder), self.store, self.clock) as service:
            return service.once()

    def command(self, *words):
        """What a command prints, at the test's time."""
        with patch("forenote.service.assembly.utc_now", self.clock):
            return CliRunner().invoke(main, [*words, "--config", self.config.folder], catch_exceptions=False).output

    def log_in(self, name, **fields):
        return self.submit("/login", **{"name": name, "password": PASSWORDS.get(name)} | fields)

    @property
    def rise(self):
        """The gravest open episode: Syria in the north."""
        return self.rows("episodes", state="open", sort="gravest")[0]

    def publish(self, series, values, status=None, last=None):
        """Figures that end on day `last`, by default in the monitor's latest week."""
        last = from_date(last or NOW.date() - timedelta(days=8))
        days = [last - series.frequency.days * back for back in reversed(range(len(values)))]
        self.now += timedelta(seconds=1)
        publisher = InProcess(self.store, self.config.runner(), self.clock)
        publisher.publish(series.dataset, self.now, Observations.of(series, days, values, status))


def series(origin, office, dataset="applications", frequency=Frequency.WEEK, **more):
    return Series(dataset, "applications", frequency, (("origin", origin), ("office", office)), **more)


def metric(text, name, **labels):
    """The values in a scrape that have these labels."""
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return [one.value for one in samples if one.name == f"forenote_{name}" and labels.items() <= one.labels.items()]


def hold(connection, source):
    held = LoggedRelease("h", source, "", 0, 1, ReleaseState.HELD, NOW, 0, 0, Scope(), (("cut", "It is cut off."),))
    release_log.add(connection, held, None, {})


def crawl(get):
    """Follow every link within the site. `get` takes a path and gives its status and text. Gives the paths."""
    seen, waiting = set(), ["/"]
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            status, text = get(path)
            assert status == 200, (path, text[:300])
            for link in map(unescape, re.findall(r'<(?:a|link|script|img) [^>]*?(?:href|src)="([^"#]+)"', text)):
                assert link[0] in "/?", f"{path} reaches out to {link}"
                waiting.append(path.partition("?")[0] + link if link[0] == "?" else link)
    return seen


class TlsProxy(ThreadingHTTPServer):
    """A reverse proxy with TLS on loopback. Like nginx by default, it sends the upstream's own name as the Host."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Forward)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        trustme.CA().issue_cert("localhost").configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url, self.upstream_port = f"https://localhost:{self.server_port}/forenote", None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """A browser hangs up on a certificate that it does not know, and then comes again."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            upstream.request(self.command, self.path, body or None, headers)
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())

    do_GET = do_POST = forward
