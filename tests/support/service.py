"""Fixtures for tests of the whole service."""

import pytest

from tests.support.channels import Authority, MailServer, Webhook
from tests.support.monitor import NO_DIGEST, Monitor, channel


@pytest.fixture
def hook():
    with Webhook() as server:
        yield server


@pytest.fixture
def other():
    with Webhook() as server:
        yield server


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def mail(authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    with MailServer(authority) as server:
        yield server


@pytest.fixture
def start(tmp_path, hook):
    """Gives a monitor that has loaded a calm history, with the channel `duty` and by default no digest."""

    def started(settings="", digest=False, **options):
        monitor = Monitor(
            tmp_path, settings + "\n" + channel("duty", hook.url) + ("" if digest else NO_DIGEST), **options
        )
        assert monitor.run() == []
        return monitor

    return started
