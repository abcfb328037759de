"""Alerts against a truth: which targets were warned of, how early, and how many alerts fit none."""

from dataclasses import dataclass

import numpy as np

from forenote.core.records import Bools, Floats
from forenote.evaluation.backtest.targets import Onset, Truth

WORTHLESS_DAYS = 122
"""An alert's worth falls evenly to nothing over this time, so it is a quarter at the end of the third month."""


@dataclass(frozen=True)
class Score:
    """The arrays have one number a target. Between two settings, or for chance, `in_time` and `caught` are chances."""

    in_time: Floats
    caught: Floats
    sent: Floats
    """The day of the first alert that counts for it, or NaN."""
    false: float
    timeliness: Floats
    """One for an alert before the rise's first day, and less for each day after. Zero without an alert."""

    def towards(self, other: "Score", share: float) -> "Score":
        """What picking `other` with this chance, and otherwise this score, would give. Days are the nearer one's."""
        return Score(
            self.in_time + share * (other.in_time - self.in_time),
            self.caught + share * (other.caught - self.caught),
            other.sent if share >= 0.5 or np.isnan(self.sent).all() else self.sent,
            self.false + share * (other.false - self.false),
            self.timeliness + share * (other.timeliness - self.timeliness),
        )


def score(sent: Floats, truth: Truth) -> Score:
    """`sent` holds, for each cell, the day on which its figure caused an alert, and infinity elsewhere.

    An alert is in time if its figure is, and it went out by the day that figure was due: one that only a later
    revision brought about is late.
    """
    in_time, first = np.zeros(len(truth.targets)), np.full(len(truth.targets), np.inf)
    worth = np.zeros(len(truth.targets))
    for at, target in enumerate(truth.targets):
        window = slice(target.opens, target.closes + 1)
        for row in target.rows:
            worth[at] = max(worth[at], _worth(truth, target, sent[row, window] - truth.day[row, window]).max())
            timely = sent[row, target.opens : target.due + 1].min() <= truth.day[row, target.due]
            in_time[at] = max(in_time[at], timely)
            first[at] = min(first[at], sent[row, window].min())
    false = np.isfinite(sent) & false_if_alerted(truth)
    caught = np.isfinite(first)
    return Score(in_time, caught.astype(np.float64), np.where(caught, first, np.nan), float(false.sum()), worth)


def by_chance(share: float, scored: Bools, truth: Truth) -> Score:
    """What is expected when each scored period alerts with this chance."""
    timely = np.array([scored[list(onset.rows), onset.opens : onset.due + 1].sum() for onset in truth.targets])
    counting = np.array([scored[list(onset.rows), onset.opens : onset.closes + 1].sum() for onset in truth.targets])
    undated, false = np.full(len(timely), np.nan), share * float(false_if_alerted(truth).sum())
    worth = np.zeros(len(timely))
    for at, onset in enumerate(truth.targets):
        silent = np.cumprod((1 - share) ** scored[list(onset.rows), onset.opens : onset.closes + 1].sum(axis=0))
        worth[at] = -np.diff(silent, prepend=1) @ _worth(truth, onset, 0)
    return Score(1 - (1 - share) ** timely, 1 - (1 - share) ** counting, undated, false, worth)


def _worth(truth: Truth, target: Onset, waited: Floats | float) -> Floats:
    """Of an alert on each period of the target's window. The publisher's delay is left out, but not a revision's."""
    start = truth.ends[target.onset - 1] if target.onset else target.start
    days = truth.ends[target.opens : target.closes + 1] - start + waited
    return np.clip(1 - days / WORTHLESS_DAYS, 0, 1)


def timeliness(found: Score, truth: Truth) -> float:
    """The weighted mean, or NaN without targets."""
    return float(np.average(found.timeliness, weights=truth.weights)) if truth.targets else float("nan")


def untold(found: Score, truth: Truth) -> float:
    """How many large surges had no alert."""
    return float(
        sum(1 - caught for caught, onset in zip(found.caught.tolist(), truth.targets, strict=True) if onset.large)
    )


def false_if_alerted(truth: Truth) -> Bools:
    return truth.checked & ~truth.wanted


def lead_days(found: Score, truth: Truth) -> Floats:
    """Days from the alert to the target's first day: negative where the alert came after it."""
    return np.array([target.start for target in truth.targets], np.float64) - found.sent
