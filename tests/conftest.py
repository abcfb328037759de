import pytest
from hypothesis import settings

from tests.support.needs import shared_folder

pytest_plugins = ["tests.support.kafka", "tests.support.postgres", "tests.support.service"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and yardstick panels, which is read in place."""
    return shared_folder()


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time that it was made, and parallel runs must agree on each test's id."""
    return argname if isinstance(val, bytes) else None
