"""One stored series judged again, to say why it raised an alert or none. `explain` and the page both ask here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from forenote.core.records import Bools, Floats, Ints, Observations, Series
from forenote.core.verdicts import Event
from forenote.detectors.assessment import AssessedSeries, Assessment
from forenote.detectors.rules import Rules
from forenote.reports.no_alert import why_no_alert, would_need
from forenote.store import Connection, confirmations, exclusions, figures
from forenote.streams.engine import examine
from forenote.streams.probing import Probe


@dataclass(frozen=True)
class KnownAt:
    """One series, judged on what was known at one time."""

    when: datetime | None
    """None for today."""
    figures: Observations
    excluded: Bools
    confirmed: Bools
    assessment: Assessment

    @property
    def series(self) -> Series:
        return self.figures.series[0]

    @property
    def assessed(self) -> AssessedSeries:
        return AssessedSeries(self.series, self.assessment, 0, self.assessment.grid.values.shape[1], {})

    def at(self, matrix: Floats | Bools | Ints, period: int) -> float:
        (columns,) = np.nonzero(self.assessment.grid.periods[0] == period)
        return float(matrix[0, columns[0]]) if len(columns) else math.nan

    def why_quiet(self, period: int, events: Sequence[Event]) -> list[str]:
        """Why the period raised no alert, and what figure would have. `events` are those recorded by then."""
        rules = self.assessment.rules
        probe = Probe(self.figures, period, rules, events, self.excluded, self.confirmed)
        needed = {direction: probe.needed(direction) for direction in rules.directions}
        why = why_no_alert(self.assessed, period, probe.last, needed)
        return [*filter(None, [why, would_need(self.assessed, period, needed)])]


def known_at(connection: Connection, series: Series, rules: Rules, when: datetime | None = None) -> KnownAt | None:
    """None if nothing was known of the series by then."""
    known = figures.as_of(connection, [series], when)
    marks = exclusions.mask(connection, known, when), confirmations.mask(connection, known, when)
    return KnownAt(when, known, *marks, examine(known, rules, *marks)) if len(known) else None
