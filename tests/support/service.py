"""Fixtures for tests of the whole service."""

import pytest

from tests.support.channels import Authority, Inbox, MailServer, Webhook
from tests.support.monitor import RUNNING, Monitor, channel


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


@pytest.fixture(autouse=True)
def stop_monitors():
    yield
    for monitor in list(RUNNING):
        monitor.stop()


@pytest.fixture
def digests_apart(monkeypatch):
    """Every stand-in keeps the weekly digests in `digests`, so that a test can count the other messages exactly."""
    monkeypatch.setattr(Inbox, "digests_apart", True)


@pytest.fixture
def start(tmp_path, hook, monkeypatch):
    """Gives a monitor that has loaded a calm history, with the channel `duty`.

    Weekly digests are sent in any case. With `digest` they come among the other messages, and otherwise apart.
    """

    def started(settings="", digest=False, **options):
        monkeypatch.setattr(Inbox, "digests_apart", not digest)
        monitor = Monitor(tmp_path, settings + "\n" + channel("duty", hook.url), **options)
        assert monitor.run() == []
        return monitor

    return started
