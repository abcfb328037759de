"""A table at an address, and a query against a database."""

import gzip
import json
import logging
import sqlite3
import traceback
from base64 import b64encode
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from forenote.core.errors import ForenoteError, SettingsError
from forenote.ingest.sources.base import Poll
from tests.support.publishers import NOW, Polled, cells
from tests.support.sites import Answer

TABLE = b"month;office;applications\n2026-09;North;1 200\n2026-10;North;<5\n2026-11;North;40\n"
FIGURES = {"2026-09": 1200, "2026-10": "withheld", "2026-11": (40, "partial")}
SECRET = "s3" + "cret"
QUERY = "SELECT month, office, sum(people) AS applications FROM intake WHERE office NOT LIKE ':x%' GROUP BY 1, 2"
ROWS = "('2026-10', 'North', 5), ('2026-10', 'North', 7), ('2026-11', 'North', 3)"


def test_a_table_is_read_again_only_when_it_changes(site):
    site.routes["/"] = gzip.compress(TABLE)
    source = Polled(kind="url", url=site.url)
    assert cells(source()[0], office="North") == FIGURES
    assert source() == [] and "If-None-Match" in site.asked[-1].headers
    site.routes["/"] = Answer(site.routes["/"])  # a server without ETags
    assert source() == []
    site.routes["/"] = TABLE.replace(b"<5", b"90")
    assert cells(source()[0])["2026-10"] == 90


@pytest.mark.parametrize(
    "body", [b"month;office;applications\n", TABLE.replace(b"1 200", b"").replace(b"<5", b"").replace(b"40", b"")]
)
def test_a_table_that_has_lost_its_figures_withdraws_nothing(site, body):
    site.routes["/"] = body
    source = Polled(kind="url", url=site.url, value="applications")
    assert source.attempt() == [] and source.error


@pytest.mark.parametrize(
    ("settings", "header", "value"),
    [
        (
            {"username": "unit", "password_env": "KEY"},
            "Authorization",
            f"Basic {b64encode(f'unit:{SECRET}'.encode()).decode()}",
        ),
        ({"token_env": "KEY"}, "Authorization", f"Bearer {SECRET}"),
        ({"token_env": "KEY", "token_header": "X-Api-Key"}, "X-Api-Key", SECRET),
    ],
)
def test_credentials_are_sent_and_not_remembered(site, monkeypatch, settings, header, value):
    monkeypatch.setenv("KEY", SECRET)
    monkeypatch.setenv("ADDRESS", f"{site.url}/{SECRET}.csv")
    site.routes["/"] = lambda asked: TABLE if asked.headers.get(header) == value else Answer(status=401)
    source = Polled(kind="url", url_env="ADDRESS", **settings)
    (reading,) = source()
    assert cells(reading) == FIGURES
    assert SECRET not in f"{json.dumps(source.memory)} {reading} {source.source}"


def test_credentials_never_travel_in_the_clear(monkeypatch, tmp_path):
    monkeypatch.setenv("KEY", SECRET)
    source = Polled(kind="url", url="http://agency.example/a.csv", token_env="KEY").source
    with pytest.raises(SettingsError, match="only over HTTPS"):
        source.credentials(Poll(NOW, tmp_path))


@pytest.mark.parametrize(
    ("kind", "address", "token"),
    [
        ("url", "http://u:{secret}@{host}/{secret}", "a"),
        ("url", "https//u:{secret}@{host}", "a"),
        ("url", "http://{host}/bad/{secret}", "a"),
        ("url", "http://{host}/", "a\n{secret}"),
        ("url", "http://{host}/", "\N{EURO SIGN}{secret}"),
        ("sql", "postgresql://u:a@{secret}@{host}/db", None),
        ("sql", "postgresql://u:{secret}/x", None),
        ("sql", "{secret}", None),
        ("sql", "{secret}://u:a@{host}/db", None),
    ],
)
def test_no_fault_shows_a_secret(site, monkeypatch, caplog, kind, address, token):
    caplog.set_level(logging.DEBUG)
    site.routes["/bad"] = b"nothing to see"
    monkeypatch.setenv("ADDRESS", address.format(secret=SECRET, host=f"127.0.0.1:{site.port}"))
    monkeypatch.setenv("KEY", str(token).format(secret=SECRET))
    source = Polled(kind=kind, url_env="ADDRESS", **({"token_env": "KEY"} if token else {"query": "SELECT 1"}))
    with pytest.raises(ForenoteError) as caught:
        source()
    shown = [*traceback.format_exception(caught.value), caplog.text, json.dumps(source.memory), *source.source.hosts()]
    assert SECRET not in "".join(shown)


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "case load.db", isolation_level=None)) as connection:
        connection.executescript(f"CREATE TABLE intake (month, office, people); INSERT INTO intake VALUES {ROWS}")
        yield connection


def ask(folder, query, **settings):
    return Polled(folder, kind="sql", query=query, **{"url": "sqlite:///case load.db", **settings})


def test_a_query_is_published_when_its_result_changes_or_its_period_ends(database, tmp_path):
    source = ask(tmp_path, QUERY)
    assert cells(source()[0], office="North") == {"2026-10": 12, "2026-11": (3, "partial")}
    assert source() == []
    database.execute("INSERT INTO intake VALUES ('2026-11', 'North', 1)")
    assert cells(source()[0])["2026-11"] == (4, "partial")
    assert cells(source(NOW + timedelta(days=11))[0])["2026-11"] == 4


@pytest.mark.parametrize("kind", ["url", "sql"])
@pytest.mark.parametrize(
    ("zone", "now", "is_over"),
    [("America/New_York", "2026-12-01T01:00Z", False), ("Europe/Athens", "2026-11-30T23:00Z", True)],
)
def test_a_period_is_over_by_the_monitors_time_zone(site, database, tmp_path, kind, zone, now, is_over):
    site.routes["/"] = TABLE.replace(b"40", b"3")
    source = (ask(tmp_path, QUERY) if kind == "sql" else Polled(kind="url", url=site.url)).source
    [reading] = source.poll(Poll(datetime.fromisoformat(now), tmp_path, zone=ZoneInfo(zone)))
    assert cells(reading)["2026-11"] == (3 if is_over else (3, "partial"))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("DELETE FROM intake RETURNING month, people", "readonly"),
        ("SELECT * FROM intake WHERE 0", "no rows"),
        ("SELECT month, NULL AS people FROM intake GROUP BY 1", "figures|counts"),
        ("SELECT * FROM intakes", "no such table"),
        ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n", "out of time"),
    ],
)
def test_a_bad_query_is_explained_and_changes_nothing(database, tmp_path, query, cause):
    with pytest.raises(ForenoteError, match=cause):
        ask(tmp_path, query, timeout="0.1s")()
    assert database.execute("SELECT count(*) FROM intake").fetchone() == (3,)


def test_a_missing_database_is_not_created(tmp_path):
    with pytest.raises(ForenoteError, match="no connection"):
        ask(tmp_path, QUERY)()
    assert not list(tmp_path.iterdir())


def test_a_query_on_postgresql_reads_and_cannot_write(postgres_server, tmp_path):
    url = postgres_server.new_database()
    table = f"CREATE TABLE intake (month text, office text, people int); INSERT INTO intake VALUES {ROWS}"
    postgres_server.execute(table, url.rpartition("/")[2])
    assert cells(ask(tmp_path, QUERY, url=url)()[0]) == {"2026-10": 12, "2026-11": (3, "partial")}
    for query, cause in [("DELETE FROM intake", "query failed"), ("SELECT pg_sleep(5)", "timeout")]:
        with pytest.raises(ForenoteError, match=cause):
            ask(tmp_path, query, url=url, timeout="0.1s")()
    assert ask(tmp_path, f"{QUERY};", url=url)()
