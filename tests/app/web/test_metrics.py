import re
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
import requests
from sqlalchemy import create_engine

from forenote.core.errors import SettingsError
from forenote.core.metrics import Endpoint, Metrics, Watchdog
from tests.support.needs import unavailable
from tests.support.web import MARKUP, WEEKS, metric

ROOT = Path(__file__).parents[3]


def promtool(*arguments, text=None):
    program = shutil.which("promtool") or unavailable("promtool is not installed: apt install prometheus")
    done = subprocess.run([program, *arguments], input=text, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def busy(metrics):
    metrics.frame_done(500, 0.2)
    metrics.message_rejected("malformed")
    metrics.set_lag({("counts", 0): 3})
    metrics.watchdog.beat("worker", timedelta(minutes=1))
    return metrics


def test_a_scrape_passes_promtool_and_is_in_the_manual(site):
    busy(site.metrics)
    text = site.client.get("/metrics").text
    assert promtool("check", "metrics", text=text) == ""
    manual = (ROOT / "docs/grafana.md").read_text("utf-8")
    names = [line.split()[2] for line in text.splitlines() if line.startswith("# TYPE")]
    assert all(name.startswith("forenote_") for name in names)
    own = [
        re.sub("^forenote_(sum|total)_", "series_", name).removeprefix("forenote_")
        for name in names
        if not name.endswith("_created")
    ]
    assert [name for name in own if f"`{name}`" not in manual and not name.startswith("process_")] == []


def test_a_scrape_says_what_the_store_holds(site):
    site.act(f"messages/{site.rows('messages')[0]['id']}/approve", author="Ana")
    site.now += timedelta(minutes=3)
    text = site.client.get("/metrics").text
    assert sum(metric(text, "open_episodes", direction="up")) == 2
    assert metric(text, "open_episodes", source="news") == [0] * 6
    assert metric(text, "observations_total", source="news", result="added") == [WEEKS]
    assert metric(text, "observations_total", source="applications", result="revised") == [1]
    assert metric(text, "source_rejected_cells", source="applications") == [1]
    assert metric(text, "source_condition", condition="fresh") == [1, 1, 1]
    assert metric(text, "deliveries_total", channel="duty", result="sent") == [1]
    assert metric(text, "outbox_deliveries", channel="director", state="pending") == [1]
    assert metric(text, "outbox_wait_seconds", channel="director") == [180]
    assert metric(text, "series_value", title=f"Mali · {MARKUP}") == [420]
    assert metric(text, "series_level", title="Iraq · South") == [-2]


@pytest.mark.parametrize(("cap", "latest"), [(0, []), (3, [5, 420, 900])])
def test_the_capped_series_are_those_with_open_episodes(open_site, cap, latest):
    assert sorted(metric(open_site(metrics_series=cap).client.get("/metrics").text, "series_value")) == latest


def test_a_store_that_is_away_fails_health_but_not_the_scrape(site, tmp_path):
    site.store.close()
    site.store.engine = create_engine(f"sqlite:///{tmp_path / 'gone' / 'forenote.db'}")
    assert metric(site.client.get("/metrics").text, "store_up") == [0]
    assert site.client.get("/health").json == {"healthy": False, "stalled": ["store"]}
    page = site.client.get("/")
    assert page.status_code == 503 and "cannot be reached" in page.text


def test_stalled_work_fails_the_health_of_the_service(site):
    assert site.client.get("/health").status_code == 200
    site.metrics.watchdog.beat("service", timedelta(seconds=-1))
    assert site.client.get("/health").status_code == 503


def test_a_workers_endpoint_fails_health_while_it_is_stalled():
    seconds = [0]
    metrics = busy(Metrics(Watchdog(lambda: seconds[0])))
    endpoint = Endpoint(metrics, 0)

    def get(path):
        return requests.get(f"http://127.0.0.1:{endpoint.port}{path}", timeout=30)

    try:
        assert get("/health").ok and get("/other").status_code == 404
        seconds[0] = 61
        assert (get("/health").status_code, get("/health").json()["stalled"]) == (503, ["worker"])
        assert metric(get("/metrics").text, "task_stalled") == [1]
        with metrics.watchdog.working("worker", timedelta(minutes=1)):
            assert get("/health").ok
        seconds[0] = 10_000
        assert get("/health").ok
        metrics.set_lag({("counts", 1): 8})
        assert metric(get("/metrics").text, "consumer_lag_messages") == [8]
        with pytest.raises(SettingsError, match="another port"):
            Endpoint(metrics, endpoint.port)
    finally:
        endpoint.stop()


def test_the_alert_rules_pass_their_tests():
    folder = ROOT / "deploy/prometheus"
    assert "SUCCESS" in promtool("test", "rules", folder / "rules_test.yml")
    assert "SUCCESS" in promtool("check", "config", "--syntax-only", folder / "prometheus.yml")
