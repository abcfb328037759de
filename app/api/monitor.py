"""`forenote.Monitor`: the live monitor in a notebook or a program, without settings, sources or messages."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import pandas as pd

from forenote.api.common import TableLike, rollup_settings, split_options
from forenote.core.errors import ForenoteError
from forenote.core.records import Frame, Series
from forenote.core.verdicts import Event
from forenote.detectors.rules import same_rules
from forenote.ingest.files import UpdateReader
from forenote.reports import replay_tables
from forenote.reports.reasons import reason
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Applied, Runner


class Monitor:
    """Judges figures as they come, exactly as the service does, and corrects itself when they are revised.

    `options` are the table options and the rules, and `rollups` is as in `replay`. It keeps its figures in a
    temporary store, which is removed with it.

    >>> monitor = Monitor(sensitivity=5)
    >>> months = pd.period_range("2023-01", periods=25, freq="M")
    >>> len(monitor.update(pd.DataFrame({"month": months, "applications": 200})))
    0
    >>> monitor.update(pd.DataFrame({"month": ["2025-02"], "applications": [900]}))[["period", "kind", "observed"]]
        period    kind  observed
    0  2025-02  opened     900.0
    >>> monitor.update(pd.DataFrame({"month": ["2025-02"], "applications": [190]}))[["period", "kind", "observed"]]
        period       kind  observed
    0  2025-02  retracted     190.0
    """

    def __init__(self, *, rollups: bool | Mapping[str, Any] = True, **options: Any) -> None:
        (table_options, rules), sums = split_options(options), rollup_settings(rollups)
        self._reader, self._series = UpdateReader(table_options), dict[Series, None]()
        self._events: list[Event] = []
        self._sum_events: list[Event] = []
        self.rejected: list[str] = []
        """The cells of the last update that could not be read."""
        folder = Path(tempfile.mkdtemp(prefix="forenote-"))
        store = Store(folder / "monitor.db")
        self._closing = weakref.finalize(self, _remove, store, folder)
        # Updates count in the order of the calls, whatever the machine's clock does.
        self._known_at = datetime.now(UTC)
        runner = Runner(same_rules(rules), reason)
        runner.refresh(store, self._known_at, sums)
        events, sum_events = self._events, self._sum_events

        def collect(_: Frame, applied: Applied) -> None:
            events.extend(applied.events)
            sum_events.extend(applied.sum_events)

        self._publisher = InProcess(store, runner, lambda: datetime.now(UTC), collect)

    def update(self, table: TableLike) -> pd.DataFrame:
        """The events that these new or revised rows cause, in the columns of `Replay.alerts`.

        The events of derived sums go to `rollup_alerts`, so that nobody is counted twice.
        """
        if not self._closing.alive:
            raise ForenoteError("This monitor has been closed.")
        reading, before = self._reader.read(table), len(self._events)
        self.rejected = [f"{reject.where}: {reject.reason}" for reject in reading.rejects]
        self._series |= dict.fromkeys(reading.observations.series)
        self._known_at += timedelta(microseconds=1)
        if len(reading.observations):
            self._publisher.publish(reading.observations.series[0].dataset, self._known_at, reading.observations)
        return self._frame(self._events[before:])

    @property
    def alerts(self) -> pd.DataFrame:
        """Every event so far."""
        return self._frame(self._events)

    @property
    def rollup_alerts(self) -> pd.DataFrame:
        """The same for the derived sums."""
        return self._frame(self._sum_events)

    def close(self) -> None:
        """Remove its store now. The events stay readable."""
        self._closing()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _frame(self, events: list[Event]) -> pd.DataFrame:
        return replay_tables.alerts_frame(events, replay_tables.labels_of(list(self._series)))

    def _repr_html_(self) -> str:
        return self.alerts.to_html(max_rows=40)


def _remove(store: Store, folder: Path) -> None:
    store.close()
    shutil.rmtree(folder, ignore_errors=True)
