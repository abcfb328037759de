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
