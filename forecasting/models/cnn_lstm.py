"""A convolutional and recurrent network over windows of all series, refitted once a year on the CPU.

There is one network, and every batch has one shape, so that it is compiled once. A fit is a set of its weights.
"""

import os
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from forenote.core.records import Floats
from forenote.forecasting.forecaster import Fits, Forecaster, Joins
from forenote.forecasting.pooling import Inputs, PooledModel, Predict, fit_estimator

WINDOW = 12
BESIDE = ("usual change", "season now", "season ahead", "volatility")
"""These join after the recurrent layer, since a window is too short to show a season."""
BATCH, BATCHES = 64, 80
FARTHEST = 3.0
"""In logs. Nothing was learnt about a larger gap."""

_IN_USE = threading.Lock()


@cache
def _network() -> tuple[Any, list[Floats]]:
    """The network, and the state from which each fit starts."""
    os.environ.setdefault("KERAS_BACKEND", "jax")
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    import keras
    from keras import initializers, layers

    given, seeded = keras.Input((WINDOW + len(BESIDE),)), initializers.GlorotUniform
    flow = layers.Conv1D(64, 3, activation="relu", kernel_initializer=seeded(1))(given[:, :WINDOW, None])
    flow = layers.BatchNormalization(momentum=0.9)(flow)
    flow = layers.LSTM(128, kernel_initializer=seeded(2), recurrent_initializer=initializers.Orthogonal(seed=3))(flow)
    flow = layers.Concatenate()([layers.Dropout(0.3, seed=4)(flow), given[:, WINDOW:]])
    flow = layers.Dense(64, activation="relu", kernel_initializer=seeded(5))(flow)
    # It starts as "same as last period". The absolute error is the quantile loss of the median.
    network = keras.Model(given, layers.Dense(1, kernel_initializer="zeros")(flow))
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.005, BATCHES))
    network.compile(optimizer, loss="mean_absolute_error")
    optimizer.build(network.trainable_variables)
    return network, [variable.numpy() for variable in (*network.variables, *optimizer.variables)]


@dataclass(frozen=True)
class Network:
    weights: tuple[Floats, ...] = ()

    def fit(self, inputs: Floats, change: Floats) -> Self:
        order = np.resize(np.random.default_rng(0).permutation(len(change)), BATCH * BATCHES)
        with _IN_USE:
            network, start = _network()
            for variable, value in zip((*network.variables, *network.optimizer.variables), start, strict=True):
                variable.assign(value)
            network.fit(inputs[order].clip(-FARTHEST, FARTHEST), change[order], BATCH, shuffle=False, verbose=0)
            return type(self)(tuple(network.get_weights()))

    def predict(self, inputs: Floats) -> Floats:
        padded = np.pad(inputs.clip(-FARTHEST, FARTHEST), ((0, -len(inputs) % BATCH), (0, 0)))
        with _IN_USE:
            network, _ = _network()
            network.set_weights(self.weights)
            return np.asarray(network.predict(padded, BATCH, verbose=0)[: len(inputs), 0], np.float64)


def _fit(inputs: Inputs, change: Floats, fits: Fits) -> Predict:
    names = [*(f"lag {ago}" for ago in range(WINDOW, 0, -1)), *BESIDE]
    return fit_estimator(Network(), {name: inputs[name] for name in names}, change, fits)


FORECASTER = Forecaster(
    "CNN-LSTM network pooled over all series",
    Joins.NEVER,
    PooledModel(_fit, fewest=300, most=BATCH * BATCHES, lags=WINDOW),
)
