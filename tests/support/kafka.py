"""A real Apache Kafka broker on loopback, one for the whole test session."""

import time
from uuid import uuid4

import pytest

from tests.support.needs import unavailable


def started_broker(folder, **options):
    from forenote.streams.kafka.broker import BrokerUnavailable, LocalBroker

    broker = LocalBroker(folder, **options)
    try:
        broker.start()
    except BrokerUnavailable as error:
        unavailable(str(error))
    return broker


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory):
    """A test that stops it must start it again."""
    broker = started_broker(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.kill()


@pytest.fixture(scope="session")
def kafka_address(kafka_server):
    """HOST:PORT."""
    return kafka_server.address


@pytest.fixture
def kafka_prefix():
    """A topic prefix that no other test uses."""
    return f"test-{uuid4().hex[:10]}"


def wait_until(condition, what="the condition", seconds=120):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return value
