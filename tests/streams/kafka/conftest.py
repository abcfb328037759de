import pytest

from tests.support.kafka import hurry


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    """For workers in this process."""
    hurry(monkeypatch)
