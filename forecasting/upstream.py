"""Counts upstream, such as at an earlier border: what they add to a forecast, and where people have tended to go on to.

Series by series, such short histories never pass as leading. So one median regression, pooled over nationalities,
explains the forecast's errors by the last two changes upstream and by how far the gap between the two has moved.
"""

import numpy as np

from forenote.core.forecasts import Passage
from forenote.core.records import Bools, Floats, numbered
from forenote.core.windows import carry_forward, lag, trailing_mean
from forenote.forecasting.destinations import Destinations
from forenote.forecasting.drivers import UpstreamCounts
from forenote.forecasting.features import membership
from forenote.forecasting.leads import WORTHWHILE, beyond_chance
from forenote.forecasting.models.pooled import median_regression
from forenote.forecasting.network import SMALL
from forenote.forecasting.panel import Panel
from forenote.forecasting.places import Places

GAP_MONTHS = 6
LINK_MONTHS = 3
"""A link is judged this far ahead."""
FARTHEST = 2.0
"""In logs, the largest move that counts in full."""
RIDGE = 10.0
FEWEST_CASES = 12
MOSTLY = 0.8
"""The lag is the step by which this share of the response has come."""


class UpstreamLink:
    """From one upstream table to a panel. `correct` is called for each step in turn, and keeps its record."""

    def __init__(self, panel: Panel, upstream: UpstreamCounts) -> None:
        self._panel, self._name = panel, upstream.name
        # People change their place more than their route, so the link is learnt on each nationality's sum.
        self._group = numbered([(series.indicator, series.origin) for series in panel.series])
        self._first = np.unique(self._group, return_index=True)[1]
        totals = np.array([series.total for series in panel.series])
        counted = ~totals | (np.bincount(self._group, ~totals) == 0)[self._group]
        self._members = membership(self._group, counted)
        # A late place keeps its last figure, or the whole would seem to fall.
        filled = self._members @ np.nan_to_num(carry_forward(panel.counts, panel.months(GAP_MONTHS)))
        self._counts = np.where(self._members @ np.isfinite(panel.counts) > 0, filled, np.nan)
        small, months = SMALL * panel.frequency.days / 30, panel.months(GAP_MONTHS)
        theirs, own = upstream.counts[self._first], trailing_mean(self._counts, months)
        self._theirs = trailing_mean(theirs, months)
        # A flow that is small beside all who arrive downstream can move them only a little.
        self._reach = np.sqrt(np.nan_to_num(self._theirs / (self._theirs + own + small / 2)))
        logs = np.log(theirs + small)
        change, gap = logs - lag(logs, 1), logs - np.log(self._counts + small)
        moves = (change, lag(change, 1), gap - trailing_mean(gap, months))
        self._inputs = np.stack(
            [np.nan_to_num(move).clip(-FARTHEST, FARTHEST) * self._reach for move in moves], axis=-1
        )
        self._cases = np.isfinite(change) & (self._theirs >= small) & (own >= small)
        self._responses: list[float] = []
        self._errors: list[Floats] = []
        """For each step: periods × the cases, their errors with the link and their errors without."""

    def correct(self, centre: Floats, step: int) -> Floats:
        """From a forecast in logs that did not know the counts upstream."""
        both = np.array([lag(self._panel.counts, -step), np.expm1(centre)])
        known = np.isfinite(both).all(axis=0)
        came, said = (np.log1p(self._members @ np.where(known, counts, 0)) for counts in both)
        error = np.where(self._members @ known > 0, came - said, np.nan)
        column, row = np.nonzero((self._cases & np.isfinite(error)).T)
        inputs, outcomes, refits = self._inputs[row, column], error[row, column], self._panel.refits(1)
        shift, coefficients, tested = np.zeros(error.shape), np.zeros(inputs.shape[1]), np.zeros(len(refits), bool)
        for refit in np.unique(refits).tolist():
            seen = int(np.searchsorted(column, refit - step, side="right"))
            if seen >= FEWEST_CASES:
                coefficients = median_regression(inputs[:seen], outcomes[:seen], 0 * coefficients, RIDGE)
                now = refits == refit
                shift[:, now], tested[now] = self._inputs[:, now] @ coefficients, True
        scored: Bools = self._cases & np.isfinite(error) & tested
        self._errors.append(
            np.array([np.where(scored, tally, 0).sum(axis=0) for tally in (1, abs(error - shift), abs(error))]).T
        )
        # A lasting step upstream is a change now, and a gap that has left its mean.
        self._responses.append(float(coefficients[0] + coefficients[2] * (1 - 1 / self._panel.months(GAP_MONTHS))))
        return np.asarray((centre + shift[self._group]).clip(0))

    def passages(self) -> list[Passage]:
        """What was found: first for the link as a whole, and then for each nationality that both count."""
        panel, responses = self._panel, np.array(self._responses[: self._panel.months(LINK_MONTHS)])
        at = int(np.argmax(responses >= MOSTLY * responses.max()))
        errors = np.sum(self._errors[: len(responses)], axis=0)
        cases, helped, alone = errors.sum(axis=0)
        # The nationalities of one period err together, so each period counts as one case.
        gains = (errors[:, 2] - errors[:, 1])[errors[:, 0] > 0]
        found = bool(beyond_chance(gains, FEWEST_CASES) and helped <= WORTHWHILE * alone and responses[at] > 0)
        ratio = round(float(helped / alone), 3) if alone else None
        shared = (self._name, panel.series[0].dataset, panel.frequency, found, at + 1, int(cases), ratio)
        made, shares = [Passage("", *shared)], Destinations(Places.of(panel))
        level = trailing_mean(self._counts, panel.months(3))
        usual = lag(self._theirs, panel.months(1))
        for origin, row in sorted(
            {panel.series[at].origin or "": row for row, at in enumerate(self._first.tolist())}.items()
        ):
            if origin and np.isfinite(level[row, -1] + usual[row, -1]):
                response = round(float(responses[at] * self._reach[row, -1]), 3)
                sizes = (round(float(level[row, -1])), round(float(usual[row, -1])))
                made.append(Passage(origin, *shared, response, *sizes, shares.of(origin), shares.record))
        return made
