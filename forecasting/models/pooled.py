"""One median regression over all series, refitted every month.

It learns how much of a jump lasts, how far a season repeats and how series follow their neighbours, and lets each
depend on a series' size and character. A ridge holds it near plain smoothing until the data say otherwise, so it also
serves a single short series. After Montero-Manso and Hyndman (2021) on global models.
"""

import numpy as np

from forenote.core.records import Floats
from forenote.forecasting.forecaster import Fits, Forecaster, Joins
from forenote.forecasting.pooling import Inputs, PooledModel, Predict

RIDGE = 30.0
PASSES = 6
PRIOR = {"fast level": 0.4, "usual change": 0.2}
"""The coefficients before any data."""

CHARACTER = ("size", "usual size", "volatility", "persistence", "zeros")
VARYING = ("lag 1", "fast level", "slow level", "long level", "usual change")
BOUNDED = ("lag 1", "lag 2", "lag 3", "fast level", "slow level", "long level", "past year", "last year's level")
BOUND = 3.0


def design(inputs: Inputs) -> Inputs:
    terms = {name: values for name, values in inputs.items() if name not in CHARACTER}
    # A move far beyond a series' usual ones is a break, which should not be expected to undo itself in proportion.
    reach = BOUND * (inputs["volatility"] + 0.05)
    terms |= {name: reach * np.tanh(inputs[name] / reach) for name in BOUNDED}
    kinds = {
        "persistent": 2 * np.clip(inputs["persistence"], -0.7, 0.7),
        "large": np.tanh((inputs["size"] - 4) / 3),
        "volatile": np.tanh(inputs["volatility"] - 0.5),
        "at zero": (inputs["size"] == 0).astype(np.float64),
    }
    terms |= {f"{name} if {kind}": terms[name] * degree for name in VARYING for kind, degree in kinds.items()}
    return terms | {"volatility": inputs["volatility"]}


def median_regression(inputs: Floats, outcome: Floats, prior: Floats, ridge: float = RIDGE) -> Floats:
    """Least absolute deviations with a ridge towards `prior`, by reweighted least squares."""
    if not len(outcome):
        return prior
    unexplained = outcome - inputs @ prior
    floor = 0.1 * np.abs(outcome).mean() + 1e-3
    shift = np.zeros(len(prior))
    for _ in range(PASSES):
        root = np.maximum(np.abs(unexplained - inputs @ shift), floor) ** -0.5
        scaled = inputs * root[:, None]
        shift = np.linalg.solve(scaled.T @ scaled + ridge * np.eye(len(prior)), scaled.T @ (unexplained * root))
    return prior + shift


def _fit(inputs: Inputs, change: Floats, _: Fits) -> Predict:
    terms = design(inputs)
    past, prior = np.column_stack(list(terms.values())), np.array([PRIOR.get(name, 0.0) for name in terms])
    coefficients = median_regression(past, change, prior)
    # What was learnt from calm times says nothing about a far larger move, so no input may exceed those seen.
    seen = np.abs(past).max(axis=0) if len(past) else np.inf
    return lambda present: np.column_stack(list(design(present).values())).clip(-seen, seen) @ coefficients


FORECASTER = Forecaster(
    "median regression pooled over all series", Joins.ALWAYS, PooledModel(_fit, fewest=0, most=8000, months=1)
)
