"""What figure would have caused an alert. The engine itself is asked, so the answer cannot disagree with it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from forenote.core.records import MAX_VALUE, Bools, Floats, Measure, Observations, Status
from forenote.core.verdicts import Direction, Event, Rule
from forenote.detectors.ledger import Ledger
from forenote.detectors.rules import Rules, same_rules
from forenote.streams import engine

_CANDIDATES = 48


class Probe:
    """One series up to a period, in which any figure can be tried."""

    def __init__(
        self,
        history: Observations,
        period: int,
        rules: Rules,
        events: Sequence[Event],
        excluded: Bools,
        confirmed: Bools,
    ) -> None:
        """`events` are those that were recorded, and the two masks belong to `history`."""
        self.series, self.period, self.policy = history.series[0], period, same_rules(rules)
        earlier = history.period < period
        ledger = Ledger.of([event for event in events if event.period < period])
        self.last = ledger.latest.get(Rule.TREND)
        self.status = (
            Status.PARTIAL if (history.status[history.period == period] == Status.PARTIAL).any() else Status.OK
        )
        self.base = history.base[history.period <= period][-1:]
        self._is_share = self.series.measure is Measure.RATE and not (history.value > 100).any()
        self.state = None
        if earlier.any():
            outcome = engine.step({}, history.take(earlier), self.policy, None, excluded[earlier], confirmed[earlier])
            self.state = structs.replace(outcome.states[self.series.id], latest=tuple(ledger.latest.values()))

    def alerts(self, values: Floats, direction: Direction) -> Bools:
        """Which of these figures would open or escalate a trend episode in this direction."""
        copies = [replace(self.series, labels=(("figure", str(at)),)) for at in range(len(values))]
        same = np.ones(len(values), np.int64)
        cells = np.arange(len(values)), self.period * same, values, self.status * same
        table = Observations.build(copies, *cells, base=self.base * same if len(self.base) else None)
        events = engine.step(
            {series.id: self.state for series in copies} if self.state else {}, table, self.policy
        ).events
        told = {e.series for e in events if e.is_alert and e.rule is Rule.TREND and e.direction is direction}
        return np.array([series in told for series in copies])

    def needed(self, direction: Direction) -> float | None:
        """The lowest whole figure that would tell of a rise, or the highest that would tell of a fall."""
        highest = 100.5 if self._is_share else MAX_VALUE
        values = np.unique(np.floor(np.geomspace(0.5, highest, _CANDIDATES)))[:: direction.sign]
        while (alerting := self.alerts(values, direction)).any():
            first = int(alerting.argmax())
            if first == 0 or math.isclose(abs(values[first] - values[first - 1]), 1):
                return float(values[first])
            values = np.unique(np.round(np.linspace(values[first - 1], values[first], _CANDIDATES)))[:: direction.sign]
        return None
