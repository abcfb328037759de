import pytest
from hypothesis import settings

from tests.support.needs import shared_folder

pytest_plugins = ["tests.support.kafka", "tests.support.postgres", "tests.support.service", "tests.support.start_up"]

SLOW = ("tests/alerts/", "tests/app/", "tests/streams/")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and yardstick panels, which is read in place."""
    return shared_folder()


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time that it was made, and parallel runs must agree on each test's id."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(items):
    """The slow folders go first, so that no process is left alone with a long file at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))
