from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Role, Series, Status
from forenote.detectors.rules import same_rules
from forenote.evaluation import history, simulation
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.history import History, Vintage
from forenote.reports.reasons import reason
from forenote.store import exclusions
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner

COUNTS = Series("office", "applications", Frequency.MONTH)
MONTHS = simulation.calendar(Frequency.MONTH, 6)


def at(month, day):
    return datetime(2018, month, day, tzinfo=UTC)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_store_gives_each_release_of_counts_without_what_was_excluded(tmp_path, request, database):
    searches = Series("trends", "visa", Frequency.MONTH, role=Role.SEARCH)
    with Store(tmp_path / "a.db" if database == "sqlite" else request.getfixturevalue("postgres_url")) as store:
        publisher = InProcess(store, Runner(same_rules(), reason), lambda: at(6, 1))
        publisher.publish("office", at(4, 9), Observations.of(COUNTS, MONTHS[:3], [10, 20, 30]))
        publisher.publish("trends", at(4, 10), Observations.of(searches, MONTHS[:3], [1, 2, 3]))
        publisher.publish("office", at(5, 9), Observations.of(COUNTS, MONTHS[:4], [10, 20, 35, 40]))
        with store.write() as connection:
            exclusions.add(connection, COUNTS.id, [int(MONTHS[1])], "analyst", "backlog", at(6, 1))
        found = history.from_store(store)
    assert [one.known_at for one in found.vintages] == [at(4, 9), at(5, 9)]
    assert found.vintages[1].observations.value.tolist() == [35, 40]
    np.testing.assert_array_equal(found.final.value, [10, np.nan, 35, 40])


def test_methods_see_each_figure_as_it_first_came_out_complete_and_in_order():
    found = History.of(
        "simulated",
        [
            Vintage(at(3, 5), Observations.of(COUNTS, MONTHS[:3], [10, 20, 3], [Status.OK, Status.OK, Status.PARTIAL])),
            Vintage(at(4, 5), Observations.of(COUNTS, MONTHS[1:3], [25, 30])),
            Vintage(at(6, 5), Observations.of(COUNTS, MONTHS[4:5], [50])),
            Vintage(at(7, 5), Observations.of(COUNTS, MONTHS[3:4], [40])),
        ],
    )
    published = Published.of(found.final, found, timedelta(days=10))
    np.testing.assert_array_equal(published.final.counts, [[10, 25, 30, 40, 50]])
    np.testing.assert_array_equal(published.first.counts, [[10, 20, 30, np.nan, 50]])
    days = [f"{periods.to_date(day):%m-%d}" for day in published.day[0]]
    assert days == ["02-10", "03-05", "04-05", "05-10", "06-05"]
    assert published.real.tolist() == [[False, False, True, False, True]]
    assert published.revised.all()
