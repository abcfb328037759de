"""Alerts against a truth: which targets were warned of, how early, and how many alerts fit none."""

from dataclasses import dataclass

import numpy as np

from forenote.core.records import Bools, Floats
from forenote.evaluation.backtest.targets import Truth


@dataclass(frozen=True)
class Score:
    """The arrays have one number a target. Between two settings, or for chance, `in_time` and `caught` are chances."""

    in_time: Floats
    caught: Floats
    sent: Floats
    """The day of the first alert that counts for it, or NaN."""
    false: float

    def towards(self, other: "Score", share: float) -> "Score":
        """What picking `other` with this chance, and otherwise this score, would give. Days are the nearer one's."""
        return Score(
            self.in_time + share * (other.in_time - self.in_time),
            self.caught + share * (other.caught - self.caught),
            other.sent if share >= 0.5 or np.isnan(self.sent).all() else self.sent,
            self.false + share * (other.false - self.false),
        )


def score(sent: Floats, truth: Truth) -> Score:
    """`sent` holds, for each cell, the day on which its figure caused an alert, and infinity elsewhere.

    An alert is in time if its figure is, and it went out by the day that figure was due: one that only a later
    revision brought about is late.
    """
    in_time, first = np.zeros(len(truth.targets)), np.full(len(truth.targets), np.inf)
    for at, target in enumerate(truth.targets):
        for row in target.rows:
            timely = sent[row, target.opens : target.due + 1].min() <= truth.day[row, target.due]
            in_time[at] = max(in_time[at], timely)
            first[at] = min(first[at], sent[row, target.opens : target.closes + 1].min())
    false = np.isfinite(sent) & false_if_alerted(truth)
    caught = np.isfinite(first)
    return Score(in_time, caught.astype(np.float64), np.where(caught, first, np.nan), float(false.sum()))


def by_chance(share: float, scored: Bools, truth: Truth) -> Score:
    """What is expected when each scored period alerts with this chance."""
    timely = np.array([scored[list(one.rows), one.opens : one.due + 1].sum() for one in truth.targets])
    counting = np.array([scored[list(one.rows), one.opens : one.closes + 1].sum() for one in truth.targets])
    undated, false = np.full(len(timely), np.nan), share * float(false_if_alerted(truth).sum())
    return Score(1 - (1 - share) ** timely, 1 - (1 - share) ** counting, undated, false)


def false_if_alerted(truth: Truth) -> Bools:
    return truth.checked & ~truth.wanted


def lead_days(found: Score, truth: Truth) -> Floats:
    """Days from the alert to the target's first day: negative where the alert came after it."""
    return np.array([target.start for target in truth.targets], np.float64) - found.sent
