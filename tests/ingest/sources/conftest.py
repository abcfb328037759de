import pytest

from tests.support.publishers import Publishers
from tests.support.sites import Site


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def site():
    with Site() as running:
        yield running


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture
def publishers(site, data):
    return Publishers(site, data)
