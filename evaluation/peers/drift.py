"""Runs one of river's drift detectors along each series."""

from collections.abc import Callable
from typing import Any

import numpy as np

from forenote.core.records import Bools, Floats


def drifts(counts: Floats, detector: Callable[[], Any]) -> Bools:
    """Where a drift is detected. It is fed logarithms, so that one threshold suits series of every volume."""
    found = np.zeros(counts.shape, bool)
    for row, values in enumerate(np.log1p(counts)):
        one, columns = detector(), np.flatnonzero(np.isfinite(values))
        for column, value in zip(columns.tolist(), values[columns].tolist(), strict=True):
            one.update(value)
            if one.drift_detected:
                found[row, column] = True
    return found
