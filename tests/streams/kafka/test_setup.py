"""What someone meets while setting Kafka up."""

import contextlib
import logging
import threading
from datetime import timedelta

import pytest
from click.testing import CliRunner
from kafka import KafkaAdminClient
from sqlalchemy import make_url

from forenote.cli import main
from forenote.core.errors import SettingsError, StoreError
from forenote.core.metrics import Metrics
from forenote.detectors.rules import same_rules
from forenote.reports.reasons import reason
from forenote.settings import config
from forenote.store.database import Store
from forenote.streams.kafka.broker import free_port
from forenote.streams.kafka.cluster import BrokerAway, Cluster
from forenote.streams.kafka.publisher import KafkaPublisher
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.kafka.worker import Worker
from forenote.streams.runner import Runner
from tests.support.deployment import CALM, START, weekly
from tests.support.kafka import wait_until


@pytest.fixture
def absent():
    return KafkaSettings(bootstrap=f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ('bootstrap = "kafka://me:hunter2@host:9092"', "HOST:PORT"),
        ('bootstrap = "host"', "HOST:PORT"),
        ('bootstrap = "a:1"\npartition = 3', 'did you mean "partitions"'),
        ('bootstrap = "a:1"\npassword = "hunter2"', "needs username"),
        ('bootstrap = "a:1"\nusername = "me"\npassword_env = "hunter2!"', "name of an environment variable"),
        ('bootstrap = "a:1"\nusername = "me"\npassword_env = "NOT_SET_ANYWHERE"', "is empty or not set"),
        ('bootstrap = "a:1"\nusername = "me"\npassword_file = "hunter2"', "cannot be read"),
        ('bootstrap = "a:1"\nca_file = "forenote.toml"', "cannot be read as PEM"),
        ('bootstrap = "a:1"\nca_file = "ca.pem"\ntls = false', "need TLS"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(tmp_path, section, said):
    (tmp_path / "forenote.toml").write_text(f"[kafka]\n{section}\n", "utf-8")
    with pytest.raises(SettingsError, match=said) as error:
        Cluster(config.load(tmp_path).kafka, tmp_path)
    assert "hunter2" not in str(error.value)


def test_a_password_travels_under_tls_unless_that_is_turned_off(tmp_path):
    login = {"bootstrap": "a:1, b:2", "username": "me", "password": "hunter2"}
    assert KafkaSettings(**login).bootstrap == ("a:1", "b:2")
    assert KafkaSettings(**login).tls_context(tmp_path).check_hostname
    assert KafkaSettings(**login, tls=False).tls_context(tmp_path) is None


def test_a_worker_without_a_kafka_section_says_what_to_add(tmp_path):
    (tmp_path / "forenote.toml").write_text("", "utf-8")
    assert "no [kafka] section" in CliRunner().invoke(main, ["worker", "--config", str(tmp_path)]).output


def test_the_local_broker_says_how_to_get_java(tmp_path):
    done = CliRunner().invoke(main, ["broker", "--data", str(tmp_path)], env={"PATH": str(tmp_path)})
    assert "needs Java 17" in done.output


def test_the_publisher_gives_up_when_its_patience_ends_or_it_is_stopped(absent, tmp_path):
    for options in ({"patience": timedelta(seconds=0.2)}, {"stop": lambda: True}):
        with pytest.raises(BrokerAway, match="nothing listens there"):
            KafkaPublisher(absent, tmp_path, **options).publish("applications", START, weekly("SY", CALM))


def test_one_live_broker_among_several_is_enough(absent, kafka_address, kafka_prefix, tmp_path):
    settings = KafkaSettings(bootstrap=[*absent.bootstrap, kafka_address], prefix=kafka_prefix)
    with contextlib.closing(Cluster(settings, tmp_path)) as cluster:
        sizes = {name.partition(".")[2]: one.partitions for name, one in cluster.ensure_topics().items()}
    assert sizes == {"counts": 4, "events": 4, "trends": 4, "inbox": 1, "episodes": 1, "rejected": 1}


@pytest.mark.parametrize(
    ("config", "remedy"),
    [({"max.message.bytes": "200"}, "Set max.message.bytes"), ({"cleanup.policy": "compact"}, "cleanup.policy=delete")],
)
def test_a_refusal_that_will_never_end_is_no_outage(kafka_address, kafka_prefix, tmp_path, config, remedy):
    settings = KafkaSettings(bootstrap=kafka_address, prefix=kafka_prefix, partitions=1)
    with KafkaAdminClient(bootstrap_servers=kafka_address) as admin:
        topic = {"num_partitions": 1, "replication_factor": 1, "configs": config}
        admin.create_topics({f"{kafka_prefix}.counts": topic}, wait_for_metadata=True)
    with (
        contextlib.closing(KafkaPublisher(settings, tmp_path)) as publisher,
        pytest.raises(SettingsError, match=remedy),
    ):
        publisher.publish("applications", START, weekly("SY", CALM))


def test_a_worker_waits_for_an_absent_database_but_not_for_a_refusal(absent, tmp_path, postgres_url, caplog):
    def worker(**changed):
        url = make_url(postgres_url).set(**changed).render_as_string(hide_password=False)
        return Worker(absent, tmp_path, lambda: Store(url), Runner(same_rules(), reason), Metrics())

    with pytest.raises(StoreError, match="password authentication failed"):
        worker(password="wrong").run()
    waiting = worker(port=free_port())
    thread = threading.Thread(target=waiting.run, daemon=True)
    with caplog.at_level(logging.WARNING):
        thread.start()
        wait_until(lambda: "Waiting: PostgreSQL" in caplog.text, "the worker to wait")
    assert thread.is_alive()
    waiting.stop()
    wait_until(lambda: not thread.is_alive(), "the worker to stop")
