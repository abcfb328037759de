"""Replay: history through the engine, to alerts.csv, points.csv and report.html. It needs no store."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from forenote.core.records import Observations
from forenote.core.verdicts import Direction, Event, Kind, Verdicts
from forenote.detectors.rules import Rules, same_rules
from forenote.ingest.reading import Reading
from forenote.ingest.rescaling import continued
from forenote.ingest.spellings import adopt_spellings
from forenote.reports.replay_report import Report
from forenote.reports.replay_tables import ALERT_COLUMNS, POINT_COLUMNS, Labels, Points, write_alerts
from forenote.streams import engine
from forenote.streams.changes import matches

Block = tuple[Verdicts, list[Event]]

_BLOCK_FIGURES = 50_000
_LONG_RUN = 100_000
_FEW, _REVISION, _AGREEING = 4, 0.05, 0.5


@dataclass(frozen=True)
class Replayed:
    series: int
    figures: int
    learning: int
    events: list[Event]

    def summary(self, out: Path) -> str:
        opened = Counter(event.direction for event in self.events if event.kind is Kind.OPENED)
        learning = f" Still learning, with under a year of history: {self.learning:,} series." if self.learning else ""
        return (
            f"Judged {self.figures:,} figures of {self.series:,} series. "
            f"Rises: {opened[Direction.UP]:,}. Falls: {opened[Direction.DOWN]:,}.{learning}\n"
            f"Wrote alerts.csv, points.csv and {out / 'report.html'}"
        )


def would_replace(out: Path, file: Path) -> bool:
    return file.resolve() in {(out / name).resolve() for name in ("alerts.csv", "points.csv", "report.html")}


def combine(readings: Sequence[Reading]) -> Observations:
    """Several files as one table.

    Files that count the same thing under the same label columns continue each other, such as one file a year or
    a later vintage, and the later one wins. Files whose shared periods mostly disagree stay separate series.
    """
    if len(readings) == 1:
        return readings[0].observations
    groups: list[Observations] = []
    scales: dict[str, Any] = {}
    for table in filter(len, (continued(reading, scales).observations for reading in readings)):
        for at, group in enumerate(groups):
            named = table.renamed([replace(one, dataset=group.series[0].dataset) for one in table.series])
            if _continues(group, named):
                groups[at] = Observations.concat([group, adopt_spellings(named, group.series)])
                break
        else:
            groups.append(table)
    return Observations.concat(groups)


def _continues(earlier: Observations, later: Observations) -> bool:
    """The same kind of series, and the figures that both hold mostly agree."""

    def kinds(table: Observations) -> set[object]:
        return {
            (one.indicator.casefold(), one.frequency, frozenset(name.casefold() for name, _ in one.labels))
            for one in table.series
        }

    if kinds(earlier) != kinds(later):
        return False
    later = adopt_spellings(later, earlier.series)
    at = matches(later, earlier)
    new, old = later.value[at >= 0], earlier.value[at[at >= 0]]
    compared = new + old > 0
    close = abs(new - old)[compared] <= _REVISION * old[compared]
    return bool(compared.sum() < _FEW or close.mean() >= _AGREEING)


def in_process(observations: Observations, rules: Rules) -> Iterator[Block]:
    for block in observations.blocks(_BLOCK_FIGURES):
        outcome = engine.step({}, block, same_rules(rules))
        yield outcome.verdicts, outcome.events


def write(
    out: Path,
    observations: Observations,
    blocks: Iterable[Block],
    rules: Rules,
    title: str,
    readings: Sequence[Reading] = (),
    simulated: bool = False,
) -> Replayed:
    """Write the three files. Earlier ones are replaced only once all three are ready."""
    out.mkdir(parents=True, exist_ok=True)
    labels, report = Labels(observations.series, {*ALERT_COLUMNS, *POINT_COLUMNS}), Report()
    events: list[Event] = []
    with tempfile.TemporaryDirectory(dir=out, prefix=".replay-") as name:
        draft = Path(name)
        size = len(observations)
        bar = tqdm(None, "Replaying", size, unit=" figures", unit_scale=True, mininterval=1, disable=size < _LONG_RUN)
        with (draft / "points.csv").open("w", encoding="utf-8", newline="") as file, bar:
            points = Points(file, labels)
            for verdicts, new in blocks:
                points.write(verdicts)
                report.add(verdicts, new)
                events += new
                bar.update(len(verdicts.observations))
        write_alerts(draft / "alerts.csv", events, labels)
        (draft / "report.html").write_text(report.html(title, readings, rules, simulated), "utf-8")
        for path in draft.iterdir():
            path.replace(out / path.name)
    return Replayed(len(observations.series), len(observations), report.counts["learning"], events)
