"""A change is folded only where it may differ, and comes out as if all had been. All figures are simulated."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
import pytest

from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Series, Status
from forenote.core.scopes import Extent, Scope
from forenote.store import release_log, releases, sizes
from forenote.store.database import Store
from forenote.store.publications import Outcome
from forenote.store.release_log import LoggedRelease, ReleaseState
from forenote.streams import folding
from forenote.streams.admission import Judged
from forenote.streams.changes import difference
from forenote.streams.submission import Arrival, Decision, submit
from forenote.streams.windows import window_of

OFFICES = [Series("counts", "applications", Frequency.DAY, (("office", name),)) for name in "ABC"]
NOW = datetime(2025, 1, 1, tzinfo=UTC)


def table_of(cells, series=OFFICES):
    """From the value and status by office and day."""
    return Observations.build(series, *zip(*cells, strict=True), *zip(*cells.values(), strict=True))


def days(first, last):
    return {(office, day): (day + office, Status.OK) for office in range(3) for day in range(first, last + 1)}


def said(table):
    return dict(zip(table.cells(), zip(np.nan_to_num(table.value, nan=-1), table.status, strict=True), strict=True))


class Log:
    """Checks each change against the difference of two whole folds, and gives the window that it took."""

    def __init__(self, connection):
        self.connection, self.numbers = connection, count(1)

    def arrive(self, table, state=ReleaseState.ACCEPTED, **scope):
        number, span = next(self.numbers), (int(table.period.min()), int(table.period.max()))
        place = release_log.next_place(self.connection, "counts", NOW + timedelta(number))
        scope = replace(Scope(Extent.TABLE, span), **scope)
        release = LoggedRelease(f"{number:08}", "counts", "", 0, place, state, NOW, *span, scope)
        return self._submit(Arrival.of(self.connection, [Judged(release, table, {})]))

    def decide(self, release, state):
        def act():
            release_log.change(self.connection, release, state=state)
            return release, Outcome.UNDONE

        return self._submit(Decision(window_of(self.connection, [release]), act, "Ana"))

    @property
    def tables(self):
        return release_log.tables_of(self.connection, "counts")

    def _submit(self, change):
        before = folding.standing(self.connection, "counts").figures
        changed = submit(self.connection, "counts", change, NOW).figures
        assert said(changed) == said(difference(before, folding.standing(self.connection, "counts").figures))
        return change.window


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("windows") / "forenote.db") as opened:
        yield opened


@pytest.fixture
def log(store):
    with store.write() as connection, connection.begin_nested() as trial:
        yield Log(connection)
        trial.rollback()


def test_a_new_day_a_revision_and_their_undoing_take_only_those_days(log):
    assert log.arrive(table_of(days(100, 200))) == [(100, 200)]
    assert log.arrive(table_of(days(100, 201))) == [(201, 201)]
    assert log.arrive(table_of(days(100, 201))) == []
    assert log.arrive(table_of(days(101, 202) | {(1, 120): (7, Status.OK)})) == [(120, 120), (202, 202)]
    assert log.decide(log.tables[0], ReleaseState.UNDONE) == [(120, 120), (202, 202)]
    assert log.arrive(table_of(days(101, 203))) == [(120, 120), (202, 203)]


def test_another_measure_takes_the_whole_table(log):
    log.arrive(table_of(days(100, 200)))
    stocks = [replace(series, measure=Measure.STOCK) for series in OFFICES]
    assert log.arrive(table_of(days(100, 200), stocks)) == [(100, 200)]


def test_a_table_restates_what_the_inbox_brought_since_its_last_version(log):
    log.arrive(table_of(days(100, 200)))
    later = NOW + timedelta(1, 60)
    releases.add_frames(log.connection, [releases.StoredFrame("inbox", 0, 0, "counts", later, later, 0, 0, 1, 0)])
    assert log.arrive(table_of(days(100, 201))) == [(100, 201)]


def test_a_store_without_totals_gets_all_of_them_with_the_next_version(log, monkeypatch):
    with monkeypatch.context() as older_store:
        older_store.setattr(sizes, "save", lambda *_: None)
        log.arrive(table_of(days(100, 200)))
    log.arrive(table_of(days(100, 201)))
    assert sizes.load(log.connection).usual(OFFICES[0], 140) > 300


@pytest.mark.parametrize("seed", range(4))
def test_any_history_comes_out_as_the_whole_folds_differ(log, seed):
    chance, first, last, cells = random.Random(seed), 100, 130, days(100, 130)
    kinds = [(5, Status.OK), (9, Status.PARTIAL), (0, Status.IMPLIED), (np.nan, Status.MISSING)]
    for step in range(25):
        if log.tables and chance.random() < 0.3:
            release = chance.choice(log.tables[:4])
            log.decide(
                release, ReleaseState.UNDONE if release.state is ReleaseState.ACCEPTED else ReleaseState.ACCEPTED
            )
            continue
        first, last = first + chance.randint(-1, 2), last + chance.randint(-1, 3)
        cells = {cell: cells.get(cell, usual) for cell, usual in days(first, last).items()}
        cells |= {cell: chance.choice(kinds) for cell in chance.sample(list(cells), chance.choice([0, 1, 12]))}
        lost = chance.sample(list(cells), chance.randint(0, 2))
        table = table_of({cell: figure for cell, figure in cells.items() if cell not in lost})
        spared = tuple((OFFICES[office].id, day) for office, day in lost[:1])
        scope = chance.choice([{}, {}, {"spared": spared}, {"span": None}, {"span": (first, last + 4)}])
        if chance.random() < 0.1:
            table, scope = table_of({(0, last - 5): (1000 + step, Status.OK)}), {"extent": Extent.CELLS, "span": None}
        log.arrive(table, chance.choice([ReleaseState.ACCEPTED] * 3 + [ReleaseState.HELD]), **scope)
