"""Every query of the dashboards, against a real Prometheus and PostgreSQL behind a real service and Kafka worker.

No Grafana runs here. `expand` does to a query what Grafana does, and rendering is not tested.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import psycopg
import pytest
import requests

from deploy.grafana import generator
from deploy.grafana.generator.parts import Sql
from forenote.store.database import Store
from forenote.streams.kafka.broker import free_port
from tests.support import web
from tests.support.channels import Webhook
from tests.support.kafka import Workers, wait_until
from tests.support.needs import unavailable

ROOT = Path(__file__).parents[3]
BOARDS = {
    path.stem.removeprefix("forenote-"): json.loads(path.read_text("utf-8")) for path in generator.FOLDER.glob("*/*")
}
READER_PASSWORD = "it's $only a test"
NUMBER = (int, float, Decimal)
NEW_LEVELS = "At a new level"
ON_WATCH = "Countries on watch"
"""These panels need other figures, and have their own tests."""


def panels(*boards):
    return [
        pytest.param(one, id=f"{name}: {one['title']}")
        for name in boards
        for one in BOARDS[name]["panels"]
        if one["title"] not in (NEW_LEVELS, ON_WATCH)
    ]


@contextmanager
def running(command, log):
    with log.open("wb") as file, subprocess.Popen(command, cwd=log.parent, stdout=file, stderr=file) as process:
        try:
            yield
        except BaseException:
            print(log.read_text("utf-8"))
            raise
        finally:
            process.kill()


def make_reader(server, url, password=READER_PASSWORD):
    command = [server.bin / "psql", "--no-psqlrc", "--file", ROOT / "deploy/grafana/reader.sql", url]
    environment = os.environ | {"FORENOTE_READER_PASSWORD": password}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def as_reader(url):
    return psycopg.connect(url, user="forenote_reader", password=READER_PASSWORD, autocommit=True)


def prometheus_settings(folder, service_port, worker_port):
    """The shipped file, with this test's addresses and a short interval."""
    text = (ROOT / "deploy/prometheus/prometheus.yml").read_text("utf-8")
    workers = f'static_configs: [{{targets: ["127.0.0.1:{worker_port}"]}}]\n'
    text = text[: text.index("dns_sd_configs")].replace("service:8470", f"127.0.0.1:{service_port}") + workers
    (folder / "password").write_text(web.PASSWORDS["vic"], "utf-8")
    shutil.copy(ROOT / "deploy/prometheus/rules.yml", folder)
    text = text.replace("/run/secrets/metrics_password", "password").replace("30s", "1s")
    (folder / "prometheus.yml").write_text(text, "utf-8")


@pytest.fixture(scope="module")
def live(tmp_path_factory, postgres_server, kafka_address):
    prometheus = shutil.which("prometheus") or unavailable("Prometheus is not installed: apt install prometheus")
    folder, url, now = tmp_path_factory.mktemp("live"), postgres_server.new_database(), datetime.now(UTC)
    page, worker, port = free_port(), free_port(), free_port()
    assert make_reader(postgres_server, url).returncode == 0
    Store(url).close()

    def ask(path, **arguments):
        try:
            reply = requests.get(f"http://127.0.0.1:{port}/api/v1/{path}", arguments, timeout=30)
        except requests.ConnectionError:
            return []
        assert reply.status_code in (200, 503), reply.text
        return reply.json()["data"]["result"] if reply.ok else []

    with ExitStack() as stack:
        more = (
            f'[database]\nurl = "{url}"\n[kafka]\nbootstrap = "{kafka_address}"\nprefix = "test-{uuid4().hex[:10]}"\n'
            f'partitions = 1\n[web]\nport = {page}\n[[web.login]]\nname = "prometheus"\npassword_file = "password"\n'
        )
        web.write_settings(folder, stack.enter_context(Webhook()).url, more)
        web.write_figures(folder, now)
        prometheus_settings(folder, page, worker)
        stack.enter_context(running([sys.executable, "-m", "forenote", "run"], folder / "run.log"))
        stack.enter_context(Workers(folder / "forenote.toml", 0)).start("--metrics-port", str(worker))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
        stack.enter_context(running([prometheus, *options], folder / "prometheus.log"))
        reader = stack.enter_context(as_reader(url))
        wait_until(lambda: reader.execute("SELECT FROM report_forecasts").rowcount, "forecasts")
        wait_until(lambda: reader.execute("SELECT FROM report_sources WHERE series > 0").rowcount == 3, "every source")
        for twice_scraped in ("forenote_consumer_lag_messages", "forenote_series_value", "forenote_observations_total"):
            wait_until(lambda name=twice_scraped: ask("query", query=f"count_over_time({name}[1h]) > 2"), twice_scraped)
        yield SimpleNamespace(ask=ask, reader=reader, url=url, page=f"http://127.0.0.1:{page}", port=port)


def expand(query, variables):
    """Variables and time macros, as for the dashboards' own range of the last two years."""
    start, end = "(now() - interval '2 years')", "now()"
    query = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 BETWEEN {start} AND {end}", query)
    query = query.replace("$__timeFrom()", start).replace("$__timeTo()", end)
    assert "$" not in re.sub(r"\$\{\w+:sqlstring\}", "", query), "a variable is not quoted as text"
    escapes = str.maketrans({"'": "''", '"': '\\"'})  # The second is in Grafana's code, and not in its manual.
    return re.sub(r"\$\{(\w+):sqlstring\}", lambda found: f"'{variables[found[1]].translate(escapes)}'", query)


def select(live, query, variables):
    cursor = live.reader.execute(expand(query, variables))
    return [dict(zip((column.name for column in cursor.description), row, strict=True)) for row in cursor]


def choose(live, **wanted):
    """Go down the chain of variables as a user does. Each value must be on offer."""
    chosen = {}
    for variable in BOARDS["series"]["templating"]["list"]:
        rows = select(live, variable["query"], chosen)
        assert set(rows[0]) == {"__value", "__text"} or len(rows[0]) == 1
        offered = [next(iter(row.values())) for row in rows]
        chosen[variable["name"]] = wanted.get(variable["name"], offered[0])
        assert chosen[variable["name"]] in offered
    return chosen


def test_the_committed_json_is_what_the_generator_writes():
    committed = {f"{path.parent.name}/{path.name}": path.read_text("utf-8") for path in generator.FOLDER.glob("*/*")}
    assert committed == generator.files(), "run: python -m deploy.grafana.generator"


@pytest.mark.parametrize(
    ("folder", "source"), [("provisioning", "prometheus"), ("provisioning-postgresql", "postgresql")]
)
def test_each_provisioning_folder_brings_only_dashboards_that_its_data_source_serves(folder, source):
    provider, provisioned = (path.read_text("utf-8") for path in sorted((ROOT / "deploy/grafana" / folder).glob("*/*")))
    assert f"path: /etc/grafana/forenote/{source}\n" in provider and provisioned.count("uid: ") == 1
    boards = [json.loads(path.read_text("utf-8")) for path in (generator.FOLDER / source).iterdir()]
    assert len(boards) == 2
    for board in boards:
        for panel in board["panels"]:
            assert panel["type"] in ("stat", "table", "timeseries", "bargauge", "geomap", "status-history")
            assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
            assert "uid: {uid}\n    type: {type}\n".format(**panel["datasource"]) in provisioned
            assert source in panel["datasource"]["type"]


def test_the_sentence_for_an_empty_panel_is_kept_out_of_empty_cells():
    every_cell = {"matcher": {"id": "byRegexp", "options": ".*"}, "properties": [{"id": "noValue", "value": "–"}]}
    settings = [
        panel["fieldConfig"]
        for board in BOARDS.values()
        for panel in board["panels"]
        if panel["type"] != "stat" and "noValue" in panel.get("fieldConfig", {}).get("defaults", {})
    ]
    assert settings and all(every_cell in own["overrides"] for own in settings)


@pytest.mark.parametrize("label", ['Camp "North"', 'a\\"b', "it's", "back\\"])
def test_a_variable_reaches_postgresql_as_it_is(postgres_url, label):
    with psycopg.connect(postgres_url) as reader:
        query = expand(Sql("SELECT ${place:sqlstring}").text, {"place": label})
        assert reader.execute(query).fetchone() == (label,)


def test_the_embedded_service_has_every_metric_that_panels_and_rules_name(site):
    rules = (ROOT / "deploy/prometheus/rules.yml").read_text("utf-8")
    named = set(re.findall(r"forenote_\w+", json.dumps([BOARDS["status"], BOARDS["pipeline"], rules])))
    scrape = site.client.get("/metrics").text
    assert {name for name in named if not re.search(rf"\b{name}\b", scrape) and "_process_" not in name} == set()


@pytest.mark.parametrize("panel", panels("situation", "series"))
def test_each_sql_panel_gets_rows_of_its_shape(live, panel):
    variables, columns = choose(live, origin="Syria", place="North"), set()
    for target in panel["targets"]:
        rows = select(live, target["rawSql"], variables)
        assert rows and all(any(row[column] is not None for row in rows) for column in rows[0])
        columns |= set(rows[0])
        kinds = {name: type(value) for row in rows for name, value in row.items() if value is not None}
        assert (target["format"] == "time_series") == (panel["type"] in ("timeseries", "status-history"))
        if target["format"] == "time_series":
            assert kinds.pop("time") is datetime and kinds.pop("metric", str) is str
            keys = [(row["time"], row.get("metric")) for row in rows]
            assert len(set(keys)) == len(keys) and [key[0] for key in keys] == sorted(key[0] for key in keys)
            assert kinds and all(kind in NUMBER for kind in kinds.values())
        elif panel["type"] == "stat":
            assert len(rows) == len(kinds) == 1 and rows[0]["episodes"] > 0
        elif panel["type"] == "bargauge":
            assert list(kinds.values()) == [str, float]
        elif panel["type"] == "geomap":
            assert {row[panel["options"]["layers"][0]["location"]["lookup"]] for row in rows} == {"SY", "ML"}
    # Overrides, bands, links and the map's markers name columns, and would silently do nothing if one were renamed.
    text = json.dumps([panel.get("fieldConfig"), panel.get("options")])
    named = re.findall(r'(?:"byName", "options": "|fillBelowTo", "value": "|"field": "|__data\.fields\.)([\w ]+)', text)
    assert set(named) <= columns


def test_the_panel_of_new_levels_lists_a_rise_that_lasted(on_postgresql, site):
    site.publish(web.series("Chad", "East", "registry"), [100] * 110 + [400] * 70)
    (panel,) = (one for one in BOARDS["situation"]["panels"] if one["title"] == NEW_LEVELS)
    with psycopg.connect(on_postgresql) as reader:
        rows = select(SimpleNamespace(reader=reader), panel["targets"][0]["rawSql"], {"source": "registry"})
    assert rows == [{"Series": "Chad · East", "New level": "▲ higher", "Latest": 400}]


def test_annotations_span_the_episodes(live):
    variables = choose(live, origin="Syria", place="North")
    for annotation in BOARDS["series"]["annotations"]["list"]:
        rows = select(live, annotation["target"]["rawSql"], variables)
        assert rows and all(list(row) == ["time", "timeend", "text", "tags"] for row in rows)
        assert all(row["time"] <= row["timeend"] and row["text"] for row in rows)


def test_a_label_full_of_quotes_works_as_a_variable(live):
    assert BOARDS["situation"]["templating"]["list"] == BOARDS["series"]["templating"]["list"][:1]
    variables = choose(live, origin="Mali", place=web.MARKUP)
    assert select(live, BOARDS["series"]["panels"][0]["targets"][0]["rawSql"], variables)[-1]["Reported"] == 420


@pytest.mark.parametrize("panel", panels("status", "pipeline"))
def test_each_prometheus_panel_gets_series_of_its_shape(live, panel):
    for target in panel["targets"]:
        query, now = target["expr"].replace("$__rate_interval", "1m"), time.time()
        if target["instant"]:
            found = live.ask("query", query=query)
        else:
            found = live.ask("query_range", query=query, start=now - 60, end=now, step=1)
        assert found and (len(found) == 1 or panel["type"] != "stat"), query
        for one in found:
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(one["metric"])
            assert target["instant"] == ("value" in one) == (panel["type"] != "timeseries")


def test_a_healthy_deployment_sets_off_no_rule(live):
    rules = requests.get(f"http://127.0.0.1:{live.port}/api/v1/rules", timeout=30).json()["data"]["groups"][0]["rules"]
    assert {rule["health"] for rule in rules} == {"ok"}
    assert [rule["name"] for rule in rules if rule["state"] == "firing"] == []
    assert [one["value"][1] for one in live.ask("query", query="up")] == ["1", "1"]


def test_the_reader_can_read_the_views_and_nothing_else(live):
    listed = "SELECT table_name, privilege_type FROM information_schema.role_table_grants WHERE grantee = current_user"
    rights, manual = live.reader.execute(listed).fetchall(), (ROOT / "docs/grafana.md").read_text("utf-8")
    assert rights and all(name.startswith("report_") and right == "SELECT" for name, right in rights)
    for name, _ in rights:
        row = next(line for line in manual.splitlines() if line.startswith(f"| `{name.replace('_all_', '_')}`"))
        assert [one.name for one in live.reader.execute(f"TABLE {name}").description if one.name not in row] == []
    with as_reader(live.url) as connection:
        connection.execute("SET default_transaction_read_only = off")
        for statement in ("TABLE messages", "TABLE sources", "DELETE FROM report_parts", "CREATE TABLE mine ()"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)


def test_the_reader_can_be_made_after_the_first_start_but_not_without_a_password(postgres_server, postgres_url):
    Store(postgres_url).close()
    assert "Set FORENOTE_READER_PASSWORD" in make_reader(postgres_server, postgres_url, "").stderr
    with psycopg.connect(postgres_url, autocommit=True) as owner:
        if owner.execute("SELECT to_regrole('forenote_reader')").fetchone()[0]:
            owner.execute("REVOKE ALL ON ALL TABLES IN SCHEMA public FROM forenote_reader")
    assert make_reader(postgres_server, postgres_url).returncode == 0
    with as_reader(postgres_url) as connection:
        assert connection.execute("SELECT count(*) FROM report_series").fetchone() == (0,)


def test_every_page_works_on_postgresql(live):
    with requests.Session() as browser:
        token = re.search(r'name="token" value="([^"]+)"', browser.get(live.page).text)[1]
        browser.post(f"{live.page}/login", {"token": token, "name": "prometheus", "password": web.PASSWORDS["vic"]})

        def get(path):
            response = browser.get(live.page + path, allow_redirects=False)
            return response.status_code, response.text if "text/html" in response.headers["Content-Type"] else ""

        assert len(web.crawl(get)) > 50
        assert "Türkiye" in get("/series?q=turkiye")[1]
