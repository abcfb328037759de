"""Incremental regression: a figure that the series' own recent past does not predict."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from forenote.core.records import Floats
from forenote.detectors.base import Detector, Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory

_START = {"last": 0.4, "trend": 0.1, "season": 0.6}
_LARGEST_INPUT = 2.0


class Regression(Detector):
    """The error of river's online linear regression, over the size of its past errors.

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
        inputs = np.clip(np.stack([last, last - quarter, season], axis=2), -_LARGEST_INPUT, _LARGEST_INPUT)
        target = np.where(np.isnan(history.at(0)), np.nan, target)
        error = self._errors(inputs, target, self.learning_rate / unit, memory)
        typical = memory.fading_mean("error", np.abs(error), scale.decay, 0.2, unit)
        size = 1.25 * memory.lagged("earlier error", typical, unit)
        score = error / np.sqrt(size * size + 1 / level)
        return Evidence(score, -score, self.threshold)

    @staticmethod
    def _errors(inputs: NDArray[Any], target: Floats, rate: float, memory: Memory) -> Floats:
        from river import linear_model, optim, utils  # It takes a second, which only judging should pay.

        saved = memory.slot("weights", [*_START.values(), 0.0])
        usable = ~np.isnan(target + inputs.sum(axis=2)) & (np.arange(target.shape[1]) < memory.lengths[:, None])
        cases = zip(*inputs[usable].T.tolist(), target[usable].tolist(), strict=True)
        model = linear_model.LinearRegression(optim.SGD(rate / 2), intercept_lr=rate / 2, clip_gradient=2.0)
        predict, learn, errors = model.predict_one, model.learn_one, []
        for row, count in enumerate(usable.sum(axis=1).tolist()):
            # river has no way to load weights but pickle. With plain SGD they are its whole state.
            *weights, model.intercept = saved[row].tolist()
            model._weights = utils.VectorDict(dict(zip(_START, weights, strict=True)))
            for _ in range(count):
                last, trend, season, actual = next(cases)
                features: dict[Any, float] = {"last": last, "trend": trend, "season": season}
                errors.append(actual - predict(features))
                learn(features, actual)
            learned = model.weights
            saved[row] = [*(learned[name] for name in _START), model.intercept]
        error = np.full(target.shape, np.nan)
        error[usable] = errors
        return error
