from datetime import UTC, datetime, timedelta

import pytest

from forenote.detectors.rules import same_rules
from forenote.reports.reasons import reason
from forenote.store import episodes, figures, verdicts
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    location = tmp_path / "forenote.db" if request.param == "sqlite" else request.getfixturevalue("postgres_store_url")
    with Store(location) as opened:
        yield opened


class Feed:
    """Publishes one release a day, and reads back."""

    def __init__(self, store):
        self.store, self.now, self.policy = store, datetime(2025, 1, 1, tzinfo=UTC), same_rules()

    def publish(self, table, at=None):
        """What its one frame changed."""
        self.now += timedelta(days=1)
        applied = []
        publisher = InProcess(
            self.store, Runner(self.policy, reason), lambda: self.now, lambda _, one: applied.append(one)
        )
        publisher.publish("test", at or self.now, table)
        return applied[0]

    def tells(self, table):
        return [event.kind.value for event in self.publish(table).events]

    def known(self, table, when=None):
        with self.store.read() as connection:
            return figures.as_of(connection, table.series, when)

    def verdicts(self, table):
        with self.store.read() as connection:
            return verdicts.load(connection, table.series)

    def events(self):
        with self.store.read() as connection:
            return [one.event for one in episodes.find_events(connection)]

    def states(self):
        with self.store.read() as connection:
            return [one.state.value for one in episodes.find(connection)]


@pytest.fixture
def feed(store):
    return Feed(store)
