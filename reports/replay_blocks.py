"""All that a replay's outputs need of one block of series. The process that judged the block works it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from forenote.core.verdicts import Event, Verdicts
from forenote.reports import replay_tables
from forenote.reports.replay_report import ReplayReport
from forenote.reports.replay_tables import Labels


@dataclass(frozen=True)
class ReplayBlock:
    verdicts: Verdicts
    events: list[Event]
    report: ReplayReport
    point_lines: bytes = b""
    alert_lines: Sequence[bytes] = ()

    @classmethod
    def of(cls, judged: tuple[Verdicts, list[Event]], labels: Labels | None) -> Self:
        """With `labels`, it has its lines of the CSV files."""
        block = cls(*judged, ReplayReport.of(*judged))
        return block.with_lines(labels) if labels else block

    def with_lines(self, labels: Labels) -> Self:
        lines = replay_tables.point_lines(self.verdicts, labels), replay_tables.alert_lines(self.events, labels)
        return type(self)(self.verdicts, self.events, self.report, *lines)

    @property
    def is_sums(self) -> bool:
        return self.verdicts.observations.series[0].derived
