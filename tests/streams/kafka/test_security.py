"""TLS and SASL, against a broker that demands them."""

import contextlib

import pytest
from kafka import KafkaAdminClient
from kafka.admin import UserScramCredentialUpsertion

from forenote.core.errors import ForenoteError, SettingsError
from forenote.streams.kafka.cluster import Cluster
from forenote.streams.kafka.settings import KafkaSettings
from tests.support.deployment import CALM, Deployment, observation, weekly
from tests.support.kafka_logins import PASSWORD


@pytest.fixture(scope="module")
def secured(kafka_server):
    """The settings for each way of logging in."""
    folder = kafka_server.folder
    addresses = dict(listener.split("://") for listener in kafka_server.properties["listeners"].split(","))
    with KafkaAdminClient(bootstrap_servers=kafka_server.address) as admin:
        admin.alter_user_scram_credentials([UserScramCredentialUpsertion("forenote", "SCRAM-SHA-512", PASSWORD)])
    trust = {"ca_file": str(folder / "ca.pem")}
    user = trust | {"bootstrap": addresses["SASL_SSL"], "username": "forenote"}
    return {
        "scram": user | {"password_file": str(folder / "password")},
        "plain": user | {"mechanism": "PLAIN", "password_env": "TEST_KAFKA_PASSWORD"},
        "certificate": trust | {"bootstrap": addresses["SSL"], "cert_file": str(folder / "client.pem")},
    }


def test_publisher_and_workers_log_in_each_way(secured, tmp_path, kafka_prefix, monkeypatch):
    monkeypatch.setenv("TEST_KAFKA_PASSWORD", PASSWORD)
    with contextlib.ExitStack() as stack:
        monitors = [
            stack.enter_context(Deployment(tmp_path / way, keys["bootstrap"], f"{kafka_prefix}-{way}", **keys))
            for way, keys in secured.items()
        ]
        for monitor in monitors:
            monitor.workers.start("--verbose")
            monitor.publish(weekly("SY", CALM))
            monitor.send(observation("AF"))
        for monitor in monitors:
            monitor.settle()
            assert monitor.count("observations") == len(CALM) + 1
            assert PASSWORD not in monitor.workers.log


def refusal(folder, keys):
    cluster = Cluster(KafkaSettings(**keys), folder)
    with contextlib.closing(cluster), pytest.raises(ForenoteError) as error:
        cluster.ensure_topics()
    return error.value


def test_a_wrong_password_is_refused_and_not_waited_out(secured, tmp_path):
    error = refusal(tmp_path, secured["scram"] | {"password_file": None, "password": "not-this-one"})
    assert isinstance(error, SettingsError)
    assert "refused the login" in str(error)
    assert "not-this-one" not in str(error)


@pytest.mark.parametrize("change", ["authority", "name"])
def test_a_broker_whose_certificate_does_not_fit_gets_no_password(secured, tmp_path, change):
    keys = secured["scram"]
    other = (
        {"ca_file": None}
        if change == "authority"
        else {"bootstrap": keys["bootstrap"].replace("127.0.0.1", "localhost")}
    )
    assert "certificate is not trusted" in str(refusal(tmp_path, keys | other))


@pytest.mark.parametrize("left_out", [{"cert_file": None}, {"cert_file": None, "ca_file": None}])
def test_a_listener_that_wants_more_is_named_with_the_settings_to_check(secured, tmp_path, left_out):
    assert "check [kafka] tls and cert_file" in str(refusal(tmp_path, secured["certificate"] | left_out))
