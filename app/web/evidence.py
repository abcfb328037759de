"""Each detector's statistic beside the threshold that today's settings give it."""

from dataclasses import dataclass

from forenote.detectors.rules import Rules
from forenote.store.listings.figures import FigureRow


@dataclass(frozen=True)
class EvidenceRow:
    detector: str
    period: str
    statistic: float | None
    threshold: float | None
    fires: str | None
    """`up` or `down`, where the statistic reaches the threshold."""


def evidence_for(figure: FigureRow, rules: Rules) -> list[EvidenceRow]:
    rows = []
    for detector in rules.detectors:
        statistic, threshold = figure.statistics.get(detector.name), getattr(detector, "threshold", None)
        reached = statistic is not None and threshold is not None and abs(statistic) >= threshold
        fires = ("up" if statistic > 0 else "down") if reached and statistic else None
        rows.append(EvidenceRow(detector.name, figure.period, statistic, threshold, fires))
    return rows
