"""Incremental regression: a figure that the series' own recent past does not predict."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from forenote.core.records import Floats
from forenote.detectors.base import Detector, Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory

_START = (0.4, 0.1, 0.6, 0.0)
"""The first weights of the last period, the trend and the season, and the intercept."""
_LARGEST_INPUT = _LARGEST_GRADIENT = 2.0


class Regression(Detector):
    """The error of a linear regression that river's SGD learns online, over the size of its past errors.

    It predicts the log of the latest month or week (seven days) over the past year's mean, from the one before,
    the trend over the past quarter, and the season.
    """

    name = "regression"
    title = "regression"

    learning_rate: float = Field(0.03, gt=0, le=0.1)
    threshold: float = Field(2.5, gt=0)

    def weigh(self, baseline: Baseline, memory: Memory) -> Evidence:
        scale, history, unit = baseline.scale, baseline.history, baseline.scale.unit
        level = baseline.year * unit + 1
        target, last, quarter = (
            np.log((history.mean(width, lag) * unit + 1) / level)
            for width, lag in ((unit, 0), (unit, unit), (scale.quarter, unit))
        )
        season = np.log(np.clip(baseline.season, 0.5, 2))
        inputs = np.clip(np.stack([last, last - quarter, season]), -_LARGEST_INPUT, _LARGEST_INPUT)
        target = np.where(np.isnan(history.at(0)), np.nan, target)
        error = self._errors(inputs, target, self.learning_rate / unit, memory)
        typical = memory.fading_mean("error", np.abs(error), scale.decay, 0.2, unit)
        size = 1.25 * memory.lagged("earlier error", typical, unit)
        score = error / np.sqrt(size * size + 1 / level)
        return Evidence(score, -score, self.threshold)

    @staticmethod
    def _errors(inputs: NDArray[Any], target: Floats, rate: float, memory: Memory) -> Floats:
        """river's optimiser and loss take arrays, so one step learns a period of every series, each for itself."""
        from river import optim  # It is slow to import, which only judging should pay.

        optimiser, loss = optim.SGD(rate / 2), optim.losses.Squared()
        saved = memory.slot("weights", _START)
        usable = ~np.isnan(target + inputs.sum(axis=0)) & (np.arange(target.shape[1]) < memory.lengths[:, None])
        # With all features zero, a period that is not usable changes no weight.
        features = np.where(usable, [*inputs, np.ones_like(target)], 0).transpose(2, 0, 1).copy()
        weights, actual = saved.T.copy(), np.where(usable, target, 0).T.copy()
        predicted = np.zeros(actual.shape)
        for column in np.flatnonzero(usable.any(axis=0)).tolist():
            last, trend, season, intercept = weights * features[column]
            predicted[column] = last + trend + season + intercept
            gradient = loss.gradient(actual[column], predicted[column])
            optimiser.step(
                weights, features[column] * np.minimum(np.maximum(gradient, -_LARGEST_GRADIENT), _LARGEST_GRADIENT)
            )
        saved[:] = weights.T
        return np.where(usable, target - predicted.T, np.nan)
