"""deploy/, as far as it can be tried without a Docker engine."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from sqlalchemy import make_url

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.streams.kafka.broker import KAFKA_VERSION, free_port
from tests.support.channels import Webhook
from tests.support.deployment import CALM, MONDAY
from tests.support.kafka import wait_until
from tests.support.needs import ROOT, unavailable

DEPLOY = ROOT / "deploy"
EXAMPLE = dict(line.split("=") for line in (DEPLOY / "env.example").read_text("utf-8").splitlines() if line[0] != "#")


@pytest.fixture(scope="module")
def compose():
    """Runs `docker compose config` with these passwords."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            break
    else:
        unavailable("Docker Compose is not installed. conda-forge's docker-compose will do: no engine is needed.")
    files = ("--file", DEPLOY / "compose.yaml", "--env-file", DEPLOY / "env.example")
    return lambda passwords: subprocess.run(
        [*command, *files, "config", "--format", "json"], env=os.environ | passwords, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services(compose):
    done = compose({name: secrets.token_hex(8) for name in EXAMPLE})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("name", EXAMPLE)
def test_compose_refuses_to_start_without_each_password(compose, name):
    assert EXAMPLE[name] == ""
    done = compose(dict.fromkeys(EXAMPLE, "long-enough-1") | {name: ""})
    assert done.returncode != 0
    assert name in done.stderr


def test_ports_are_on_loopback_and_every_mounted_path_exists(services):
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", ())} == {"127.0.0.1"}
    mounts = [mount for one in services.values() for mount in one["volumes"] if mount["type"] == "bind"]
    assert all(Path(mount["source"]).exists() and mount["read_only"] for mount in mounts)
    assert services["worker"]["deploy"]["replicas"] == 2
    assert services["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"


def test_the_image_gets_every_package_folder_and_does_not_run_as_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    admitted = {line[1:] for line in (ROOT / ".dockerignore").read_text("utf-8").splitlines() if line.startswith("!")}
    assert admitted >= {*project["tool"]["setuptools"]["package-dir"].values(), project["project"]["readme"]}
    last_stage = (DEPLOY / "Dockerfile").read_text("utf-8").rpartition("\nFROM ")[2]
    assert "\nUSER 10001" in last_stage


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        unavailable("systemd-analyze is not installed. On Debian or Ubuntu: apt install systemd")
    unit = (DEPLOY / "forenote.service").read_text("utf-8")
    (tmp_path / "forenote.service").write_text(unit.replace("/opt/forenote/bin", str(Path(sys.executable).parent)))
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / "forenote.service"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "forenote.service" not in done.stderr


def test_the_containers_commands_deliver_an_alert_when_run_natively(
    services, tmp_path, kafka_address, kafka_prefix, postgres_url
):
    database, started = make_url(postgres_url), []
    ports = [free_port() for _ in range(3)]

    def here(text, port):
        return text.replace("0.0.0.0", "127.0.0.1").replace("8470", str(port)).replace("9470", str(port))

    def start(name, port):
        service = services[name]
        environment = os.environ | service["environment"] | {"PGPASSWORD": database.password}
        command = [sys.executable, "-m", "forenote", *(here(word, port) for word in service["command"])]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment))
        return [sys.executable, *(here(word, port) for word in service["healthcheck"]["test"][2:])]

    weeks = (periods.label(Frequency.WEEK, MONDAY + 7 * at) for at in range(len(CALM) + 1))
    lines = "".join(f"{week},Syria,{count}\n" for week, count in zip(weeks, [*CALM, 900], strict=True))
    (tmp_path / "incoming").mkdir()
    (tmp_path / "incoming" / "simulated.csv").write_text(f"week,origin,applications\n{lines}", "utf-8")
    os.utime(tmp_path / "incoming" / "simulated.csv", (0, 0))
    with Webhook() as webhook:
        settings = here((DEPLOY / "forenote.toml").read_text("utf-8"), ports[0])
        settings = settings.replace('"kafka:19092"', f'"{kafka_address}"\nprefix = "{kafka_prefix}"')
        settings = settings.replace("postgres:5432/forenote", f"127.0.0.1:{database.port}/{database.database}")
        (tmp_path / "forenote.toml").write_text(
            f'{settings}[[channel]]\nname = "duty"\nurl = "{webhook.url}"\n', "utf-8"
        )
        try:
            checks = [start(name, port) for name, port in zip(("service", "worker", "worker"), ports, strict=True)]
            (request,) = wait_until(webhook.take, "the alert", seconds=240)
            assert "Syria" in request["message"]
            for check in checks:
                wait_until(lambda check=check: subprocess.call(check) == 0, "a health check to pass")
            for process in started:
                process.terminate()
            assert [process.wait(120) for process in started] == [0, 0, 0]
        finally:
            for process in started:
                process.kill()


def test_grafana_contacts_nobody_and_gets_every_provisioning_file(services):
    settings = services["grafana"]["environment"]
    off = (
        "ANALYTICS_REPORTING_ENABLED",
        "ANALYTICS_CHECK_FOR_UPDATES",
        "ANALYTICS_CHECK_FOR_PLUGIN_UPDATES",
        "NEWS_NEWS_FEED_ENABLED",
    )
    on = ("PLUGINS_PREINSTALL_DISABLED", "PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED", "SECURITY_DISABLE_GRAVATAR")
    assert [settings[f"GF_{name}"] for name in (*off, *on)] == ["false"] * len(off) + ["true"] * len(on)
    mounted = {Path(mount["source"]).resolve() for mount in services["grafana"]["volumes"]}
    assert mounted >= {path.resolve() for path in DEPLOY.glob("grafana/provisioning*/*/*")}
