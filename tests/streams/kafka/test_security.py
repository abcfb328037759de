"""TLS and SASL, against a broker that demands them."""

import contextlib
import secrets

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient
from kafka.admin import UserScramCredentialUpsertion

from forenote.core.errors import ForenoteError, SettingsError
from forenote.streams.kafka.broker import free_port
from forenote.streams.kafka.cluster import Cluster
from forenote.streams.kafka.settings import KafkaSettings
from tests.support.deployment import CALM, Deployment, observation, weekly
from tests.support.kafka import started_broker

PASSWORD = secrets.token_hex(8)
MODULES = "org.apache.kafka.common.security"


def pem_with_key(certificate):
    """Java reads only PKCS #8 keys."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    plain = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return plain + b"".join(one.bytes() for one in certificate.cert_chain_pems)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The settings for a listener that wants a login, and for one that wants a client certificate."""
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "broker.pem").write_bytes(pem_with_key(authority.issue_cert("127.0.0.1")))
    (folder / "client.pem").write_bytes(pem_with_key(authority.issue_cert("forenote.example")))
    (folder / "password").write_text(f"{PASSWORD}\n", "utf-8")
    login, mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": (folder / "broker.pem").as_posix(),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": (folder / "ca.pem").as_posix(),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{MODULES}.plain.PlainLoginModule required user_forenote="{PASSWORD}";'
        ),
    }
    broker = started_broker(folder, properties=properties, listeners=[f"SASL_SSL://{login}", f"SSL://{mutual}"])
    try:
        with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
            admin.alter_user_scram_credentials([UserScramCredentialUpsertion("forenote", "SCRAM-SHA-512", PASSWORD)])
        trust = {"ca_file": str(folder / "ca.pem")}
        user = trust | {"bootstrap": login, "username": "forenote"}
        yield {
            "scram": user | {"password_file": str(folder / "password")},
            "plain": user | {"mechanism": "PLAIN", "password_env": "TEST_KAFKA_PASSWORD"},
            "certificate": trust | {"bootstrap": mutual, "cert_file": str(folder / "client.pem")},
        }
    finally:
        broker.kill()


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
