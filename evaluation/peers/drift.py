"""river's drift detectors, run along each series."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats
from forenote.detectors.river_detectors import ADWIN_STRETCH
from forenote.evaluation.peers.base import Flags, Peer


def drifts(counts: Floats, detector: Callable[[], Any]) -> Bools:
    """Where a drift is detected. It is fed logarithms, so that one threshold suits series of every volume."""
    found = np.zeros(counts.shape, bool)
    for row, values in enumerate(np.log1p(counts)):
        running, columns = detector(), np.flatnonzero(np.isfinite(values))
        for column, value in zip(columns.tolist(), values[columns].tolist(), strict=True):
            running.update(value)
            if running.drift_detected:
                found[row, column] = True
    return found


def _adwin(counts: Floats, frequency: Frequency) -> Flags:
    from river import drift

    stretched = (counts + 1) ** ADWIN_STRETCH - 1

    def flags(threshold: float) -> Bools:
        return drifts(
            stretched, lambda: drift.ADWIN(math.exp(-threshold), clock=1, min_window_length=1, grace_period=3)
        )

    return flags


ADWIN = Peer("river ADWIN", "Looks for a cut with different mean log counts on its two sides.", 2.0, _adwin)


def _page_hinkley(counts: Floats, frequency: Frequency) -> Flags:
    from river.drift import PageHinkley

    # By default it would stay silent for 30 periods after each drift, which is years of monthly data.
    return lambda threshold: drifts(counts, lambda: PageHinkley(min_instances=3, threshold=threshold, mode="up"))


PAGE_HINKLEY = Peer(
    "river Page-Hinkley", "Adds up how far the log count lies above its running mean.", 2.0, _page_hinkley
)
