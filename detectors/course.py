"""One series' row of an assessment, as the episode rules read it."""

from collections.abc import Mapping
from dataclasses import dataclass

from forenote.core import periods
from forenote.core.records import Series
from forenote.core.verdicts import NOTE_TEXT, PARTIAL_TEXT, Direction, Level, Note
from forenote.detectors.assessment import Assessment
from forenote.detectors.baseline import HANDFUL, Window
from forenote.detectors.decision import least_excess


@dataclass(frozen=True)
class Course:
    series: Series
    assessment: Assessment
    row: int
    length: int
    remarks: Mapping[int, str]
    """The publisher's flags, by period."""

    def period(self, column: int) -> int:
        return int(self.assessment.grid.periods[self.row, column])

    def column(self, period: int) -> int:
        """May lie before or beyond the row."""
        first, this = periods.ordinal(self.series.frequency, [self.period(0), period]).tolist()
        return int(this - first)

    def sums(self, window: Window, column: int) -> dict[str, float]:
        return {
            name: float(getattr(window, name)[self.row, column]) for name in ("observed", "expected", "low", "high")
        }

    @property
    def least(self) -> float:
        """The minimum excess for one period."""
        return least_excess(self.assessment.rules, self.series.frequency, self.assessment.context)

    @property
    def first_level(self) -> Level:
        return Level.WATCH if self.assessment.context else Level.WARNING

    def fired(self, column: int, direction: Direction) -> list[str]:
        evidence = self.assessment.evidence.items()
        return [name for name, one in evidence if one.towards(direction)[self.row, column] >= one.threshold]

    def flags(self, column: int) -> tuple[str, ...]:
        baseline, at = self.assessment.baseline, (self.row, column)
        marks = {
            self.remarks.get(self.period(column), ""): True,
            PARTIAL_TEXT: baseline.partial[at],
            f"withheld cell reckoned as {HANDFUL}": self.assessment.grid.withheld[at],
            NOTE_TEXT[Note.LEARNING]: baseline.learning[at],
            NOTE_TEXT[Note.SUSPECT]: baseline.suspect[at],
        }
        return tuple(text for text, holds in marks.items() if text and holds)
