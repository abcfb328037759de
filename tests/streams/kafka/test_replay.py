import numpy as np
import pytest
from click.testing import CliRunner
from kafka import KafkaAdminClient

from forenote.cli import main
from forenote.core.periods import Frequency
from forenote.core.records import Status
from forenote.detectors.rules import Rules
from forenote.evaluation import kafka_replay, replay, simulation
from forenote.streams.kafka.broker import free_port


def test_the_frontex_panel_gives_the_same_alerts_through_kafka(shared, tmp_path, kafka_address, monkeypatch):
    monkeypatch.chdir(tmp_path)
    live = '[kafka]\nbootstrap = "127.0.0.1:1"\n'
    (tmp_path / "forenote.toml").write_text(live, "utf-8")
    for out, options in (("here", []), ("there", ["--kafka", kafka_address])):
        done = CliRunner().invoke(main, ["replay", str(shared / "yardstick/frontex.csv.gz"), "--out", out, *options])
        assert done.exit_code == 0, done.output
    alerts = (tmp_path / "there" / "alerts.csv").read_bytes()
    assert alerts == (tmp_path / "here" / "alerts.csv").read_bytes()
    assert alerts.count(b"opened") > 100
    assert sorted(path.name for path in tmp_path.iterdir()) == ["forenote.toml", "here", "there"]
    with KafkaAdminClient(bootstrap_servers=kafka_address) as admin:
        assert not [name for name in admin.list_topics() if name.startswith("forenote-replay")]


def test_a_paced_replay_with_blanks_and_other_rules_decides_the_same(kafka_address):
    chance = np.random.default_rng(3)
    counts = chance.poisson(200, (40, 30)) * np.where(np.arange(30) >= chance.integers(14, 29, (40, 1)), 4.0, 1.0)
    counts[chance.random(counts.shape) < 0.1] = np.nan
    counts[:10, :8] = counts[10:20, -4:] = counts[20] = np.nan
    table = simulation.table(Frequency.MONTH, simulation.calendar(Frequency.MONTH, 30), counts)
    table.status[(table.status == Status.MISSING) & (table.row % 3 == 0)] = Status.WITHHELD
    rules = Rules(sensitivity=7, min_excess=10)
    ((expected, events),) = replay.in_process([table], rules, tuple)
    ((found, found_events),) = kafka_replay.replay(table, rules, kafka_address, pace=0.01)
    assert len(events) > 20
    assert [one.plain() for one in found_events] == [one.plain() for one in events]
    given = table.status != Status.MISSING
    np.testing.assert_allclose(found.high[given], expected.high[given], atol=0.006)


@pytest.mark.parametrize(
    ("address", "said"), [("kafka", "HOST:PORT"), (None, "cannot be reached: nothing listens there")]
)
def test_a_wrong_address_is_named_at_once(tmp_path, address, said):
    file = tmp_path / "counts.csv"
    file.write_text("month,count\n2024-01,5\n2024-02,6\n2024-03,7\n", "utf-8")
    options = ["--out", str(tmp_path / "out"), "--kafka", address or f"127.0.0.1:{free_port()}"]
    done = CliRunner().invoke(main, ["replay", str(file), *options])
    assert done.exit_code == 1
    assert said in done.output
