"""`forenote.read` and `forenote.replay`: a table as it is understood, and what would have been reported of it."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from forenote import situation
from forenote.api.common import Input, TableLike, Tables, framed, load, rollup_settings, settings, split_options
from forenote.core import flows
from forenote.core import rollups as summing
from forenote.core.records import Observations
from forenote.core.rollups import Rollup, RollupSettings
from forenote.core.verdicts import Direction, Event, Kind, Note
from forenote.detectors.rules import Rules
from forenote.evaluation.replay import Block, in_process
from forenote.ingest.tables.options import TableOptions
from forenote.reports import replay_tables
from forenote.reports.figures_table import figures_frame
from forenote.reports.files import draft_folder, open_csv
from forenote.reports.replay_blocks import ReplayBlock
from forenote.reports.replay_report import ReplayReport
from forenote.reports.words import counted, number

FILES = ("alerts.csv", "points.csv", "rollup_alerts.csv", "rollup_points.csv", "report.html")

_LONG_RUN = 100_000


def read(table: TableLike, **options: Any) -> pd.DataFrame:
    """The figures of a path or a DataFrame, one row each, as `forenote read` prints them.

    `options` are the table options, such as `by` and `absent`. What was understood is in the result's
    `attrs["notes"]`, and each cell that was rejected in `attrs["rejected"]`.

    >>> wide = pd.DataFrame({"office": ["North", "South"], "Jan 2026": ["1 234", "<5"], "Feb 2026": [980, 7]})
    >>> read(wide)
      office   period frequency   value    status
    0  North  2026-01     month  1234.0        ok
    1  North  2026-02     month   980.0        ok
    2  South  2026-01     month     NaN  withheld
    3  South  2026-02     month     7.0        ok
    """
    [reading] = load(table, settings(TableOptions, options)).readings
    frame = figures_frame(reading.observations)
    frame.attrs = {
        "notes": list(reading.notes),
        "rejected": [f"{reject.where}: {reject.reason}" for reject in reading.rejects],
    }
    return frame


class Replay:
    """The tables of `forenote replay`, each a DataFrame under its file's name, and its report."""

    def __init__(self, given: Input, rules: Rules, sums: RollupSettings) -> None:
        self.title, self.simulated = given.title, False
        self._given, self._rules, self._settings = given, rules, sums
        self._figures = flows.marked(given.observations)
        self._labels = replay_tables.labels_of(given.observations.series)
        self._blocks: list[Block] = []
        self._sums: list[Block] = []
        self._charts, self._sum_charts = ReplayReport(), ReplayReport()

    @cached_property
    def _plan(self) -> list[Rollup]:
        return summing.plan(self._figures.series, self._settings)

    def _tables(self) -> Iterator[Observations]:
        yield self._figures
        yield flows.marked(summing.summed(self._figures, self._plan))

    def _taking(self, blocks: Iterable[ReplayBlock]) -> Iterator[ReplayBlock]:
        for block in blocks:
            kept, charts = (self._sums, self._sum_charts) if block.is_sums else (self._blocks, self._charts)
            kept.append((block.verdicts, block.events))
            charts.merge(block.report)
            yield block

    @property
    def events(self) -> list[Event]:
        """The rows of `alerts` as records, by series."""
        return _events(self._blocks)

    @cached_property
    def alerts(self) -> pd.DataFrame:
        """Each step of each episode: opened, escalated or closed."""
        return replay_tables.alerts_frame(self.events, self._labels)

    @cached_property
    def points(self) -> pd.DataFrame:
        """Each figure with its expected range and each detector's statistic."""
        return replay_tables.points_frame((verdicts for verdicts, _ in self._blocks), self._labels)

    @cached_property
    def rollup_alerts(self) -> pd.DataFrame:
        """As `alerts`, for the sums that Forenote derived. A label that is summed over reads `All`."""
        return replay_tables.alerts_frame(_events(self._sums), self._labels)

    @cached_property
    def rollup_points(self) -> pd.DataFrame:
        """As `points`, for those sums."""
        return replay_tables.points_frame((verdicts for verdicts, _ in self._sums), self._labels)

    @cached_property
    def report(self) -> str:
        """One HTML page that opens offline."""
        every = [*self._blocks, *self._sums]
        now = situation.of_events([verdicts for verdicts, _ in every], self._plan, _events(every))
        return self._charts.html(now, self._sum_charts, self.title, self._given.readings, self._rules, self.simulated)

    def write(self, out: str | PathLike[str]) -> None:
        """Write the command's files. Earlier ones are replaced only once all are ready."""
        blocks = (ReplayBlock(*block, ReplayReport()) for block in (*self._blocks, *self._sums))
        self._write(Path(out), (block.with_lines(self._labels) for block in blocks))

    def _write(self, out: Path, blocks: Iterable[ReplayBlock]) -> None:
        alerts: dict[bool, list[tuple[int, bytes]]] = {False: [], True: []}
        with draft_folder(out) as draft:
            with open_csv(draft / "points.csv") as points, open_csv(draft / "rollup_points.csv") as sums:
                for file in (points, sums):
                    file.write_rows([[*self._labels.header, *replay_tables.POINT_COLUMNS]])
                for block in blocks:
                    (sums if block.is_sums else points).write_text(block.point_lines)
                    alerts[block.is_sums] += zip(
                        [event.period for event in block.events], block.alert_lines, strict=True
                    )
            for name, lines in zip(("alerts.csv", "rollup_alerts.csv"), alerts.values(), strict=True):
                with open_csv(draft / name) as file:
                    file.write_rows([[*self._labels.header, *replay_tables.ALERT_COLUMNS]])
                    file.write_text(b"".join([line for _, line in sorted(lines, key=itemgetter(0))]))
            (draft / "report.html").write_text(self.report, "utf-8")

    def _repr_html_(self) -> str:
        return framed(self.report)

    def __repr__(self) -> str:
        table = self._given.observations
        opened = Counter(event.direction for event in self.events if event.kind is Kind.OPENED)
        last = (verdicts.note[verdicts.observations.bounds[1:] - 1] for verdicts, _ in self._blocks)
        learning = sum(int((notes & Note.LEARNING > 0).sum()) for notes in last)
        sums = sum(len(verdicts.observations.series) for verdicts, _ in self._sums)
        summed = f", and {counted(sums, 'sum')} of them" if sums else ""
        return (
            f"Judged {number(len(table))} figures of {number(len(table.series))} series{summed}. "
            f"Rises: {number(opened[Direction.UP])}. Falls: {number(opened[Direction.DOWN])}."
            + (f" Still learning, with under a year of history: {number(learning)} series." if learning else "")
        )


def replay(
    table: Tables | Input,
    *,
    rollups: bool | Mapping[str, Any] = True,
    out: str | PathLike[str] | None = None,
    kafka: str | None = None,
    pace: float | None = None,
    **options: Any,
) -> Replay:
    """Judge each period of a path or a DataFrame, or of several, on the figures up to it alone.

    `options` are the table options and the rules, such as `by`, `sensitivity` and `cusum={"threshold": 5}`.
    `rollups` turns the derived sums off, or holds the keys of the `[rollups]` section of the settings.
    With `out`, the files are written to that folder while the work goes on.

    >>> months = pd.period_range("2023-01", periods=26, freq="M")
    >>> table = pd.DataFrame({"month": months, "applications": [200] * 25 + [900]})
    >>> replay(table).alerts[["period", "kind", "level", "observed", "expected"]]
        period    kind   level  observed  expected
    0  2025-02  opened  severe     900.0     200.0
    """
    (table_options, rules), sums = split_options(options), rollup_settings(rollups)
    given = table if isinstance(table, Input) else load(table, table_options)
    done = Replay(given, rules, sums)
    finish = partial(ReplayBlock.of, labels=None if out is None else done._labels)
    if kafka:
        from forenote.evaluation import kafka_replay

        judged: Iterator[ReplayBlock] = map(finish, kafka_replay.replay(done._figures, rules, kafka, pace, sums))
    else:
        judged = in_process(done._tables(), rules, finish)
    blocks = done._taking(_with_progress(judged, done._figures))
    if out is None:
        deque(blocks, maxlen=0)
    else:
        done._write(Path(out), blocks)
    return done


def _events(blocks: Sequence[Block]) -> list[Event]:
    return [event for _, events in blocks for event in events]


def _with_progress(blocks: Iterator[ReplayBlock], figures: Observations) -> Iterator[ReplayBlock]:
    size = len(figures)
    with tqdm(
        None, "Replaying", size, unit=" figures", unit_scale=True, mininterval=1, disable=size < _LONG_RUN
    ) as bar:
        for block in blocks:
            bar.update(min(len(block.verdicts.observations), size - bar.n))
            yield block
