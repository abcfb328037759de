"""One median regression over all series, refitted every month.

It learns how much of a jump lasts, how far a season repeats and how series follow their neighbours, and lets each
depend on a series' size and character. A ridge holds it near plain smoothing until the data say otherwise, so it also
serves a single short series. After Montero-Manso and Hyndman (2021) on global models.
"""

import numpy as np

from forenote.core.records import Floats
from forenote.forecasting import pooling
from forenote.forecasting.forecaster import Forecaster, Joins, Task

MOST_CASES = 8000
RIDGE = 30.0
PASSES = 6
PRIOR = {"fast level": 0.4, "usual change": 0.2}
"""The coefficients before any data."""

CHARACTER = ("size", "usual size", "volatility", "persistence", "zeros")
VARYING = ("lag 1", "fast level", "slow level", "long level", "usual change")
BOUNDED = ("lag 1", "lag 2", "lag 3", "fast level", "slow level", "long level", "past year", "last year's level")
BOUND = 3.0


def design(inputs: dict[str, Floats]) -> dict[str, Floats]:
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


def medians(task: Task) -> Floats:
    result = task.blank()
    for cases in pooling.cases(task):
        for known, wanted in cases.rounds(months=1, most=MOST_CASES):
            which = np.concatenate([known, wanted])
            terms = design({name: values[which] for name, values in cases.inputs.items()})
            inputs = np.column_stack(list(terms.values()))
            prior = np.array([PRIOR.get(name, 0.0) for name in terms])
            coefficients = median_regression(inputs[: len(known)], cases.change[known], prior)
            # What was learnt from calm times says nothing about a far larger move, so no input may exceed those seen.
            seen = np.abs(inputs[: len(known)]).max(axis=0) if len(known) else np.inf
            cases.place(result, wanted, inputs[len(known) :].clip(-seen, seen) @ coefficients)
    return result


FORECASTER = Forecaster("median regression pooled over all series", Joins.ALWAYS, medians)
