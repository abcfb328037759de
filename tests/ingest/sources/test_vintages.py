"""Real vintages, loaded in order, store only what changed, and each can be read back as it was."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select

from forenote.core.records import Status
from forenote.detectors.rules import Rules
from forenote.ingest.files import read_file
from forenote.ingest.tables.options import TableOptions
from forenote.reports.reasons import reason
from forenote.store import figures, series
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner


def contents(table):
    rows = zip(
        table.row.tolist(), table.period.tolist(), table.value.tolist(), table.status.tolist(), table.flag, strict=True
    )
    return {(table.series[row].id, period): (str(value), status, flag) for row, period, value, status, flag in rows}


@pytest.mark.parametrize("pattern", ["uk/small_boats_time_series_*.ods", "eurostat/old_browser_export_*.csv"])
def test_vintages_store_their_changes_and_read_back(data, tmp_path, pattern):
    known, changes, history = {}, 0, []
    with Store(tmp_path / "store.db") as store:
        for path in sorted(data.glob(pattern)):
            when = datetime.fromisoformat(path.stem[-10:]).replace(tzinfo=UTC)
            table = read_file(path, TableOptions(), "vintages").observations
            for repeat in range(2):
                InProcess(store, Runner(lambda _: Rules(), reason), lambda: datetime.now(UTC)).publish(
                    "vintages", when + timedelta(hours=repeat), table
                )
            said = contents(table)
            # A blank is stored only where it withdraws a figure.
            said = {key: cell for key, cell in said.items() if cell[1] != Status.MISSING or key in known}
            changes += len(said.items() - known.items())
            known = known | said
            history.append((when, said))
            with store.read() as connection:
                assert connection.scalar(select(func.count()).select_from(figures.table)) == changes
        with store.read() as connection:
            for when, said in history:
                assert contents(figures.as_of(connection, series.find(connection), when)) == said
    assert len(history) == 3 and len(known) <= changes < 1.2 * len(known)
