"""How likely a monthly rise is to be the start of a lasting one.

Each sign adds a number that is read off a curve of five points, and the sum is the log-odds that a surge (see
`core.surges`) starts in this month or the next three. `evaluation.fit_decision` fits the curves in lasting.json.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from forenote.core.records import Floats
from forenote.core.surges import SIZES, Size
from forenote.detectors.base import Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory
from forenote.detectors.tape import Tape

_LOOK_BACK = 6
_FEW = 5
"""People added to both sides of a ratio, so that small counts do not make large ratios."""


@dataclass(frozen=True)
class Curves:
    intercept: float
    points: Mapping[str, tuple[list[float], list[float]]]
    """For each sign, its values and what they add. The curve is straight between them and flat beyond."""

    def terms(self, signs: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: np.interp(signs[name], *curve) for name, curve in self.points.items()}


@cache
def fitted() -> Curves:
    return Curves(**json.loads(files(__package__).joinpath("lasting.json").read_text("utf-8")))


def signs(baseline: Baseline, evidence: Mapping[str, Evidence], memory: Memory) -> dict[str, Floats]:
    """Each is zero where it is unknown."""
    history, year, count = baseline.history, baseline.year, baseline.point.observed
    usual = memory.tape(np.fmax(year, history.mean(3, 10, least=1)), _LOOK_BACK)
    sizes = [_size(count, usual.at(0), size) for size in SIZES]
    under_way = [_under_way(history, usual, size) for size in SIZES]
    # A size counts as far as it is reached now and was not reached in the past half year.
    new = [
        np.exp(np.clip(now, -1.5, 0.7)) / (1 + np.exp(np.minimum(6 * was, 20)))
        for now, was in zip(sizes, under_way, strict=True)
    ]
    found = {
        "new size reached": sum(new, np.zeros_like(year)),
        "size": sizes[-1],
        "rise already under way": under_way[0],
        "large rise already under way": under_way[-1],
        "usual scatter": np.log(baseline.point.variation),
        "how long departures last": baseline.windows[3].variation / baseline.point.variation,
        "past half year": _ratio(history.mean(6, 1, least=1), year),
        "this season last year": _ratio(history.mean(3, 10, least=1), year),
        "coming months last year": _ratio(history.mean(2, 10, least=1), history.at(12)),
        "range": baseline.point.z,
        **{name: one.rise for name, one in evidence.items()},
    }
    return {name: np.where(np.isnan(sign), 0, sign) for name, sign in found.items()}


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.log((above + _FEW) / (below + _FEW))


def _size(count: Floats, usual: Floats, size: Size) -> Floats:
    """The log of the excess over that of a surge of this size."""
    needed = np.maximum((size.times - 1) * usual, size.people)
    return np.asarray(np.log((np.maximum(count - usual, 0) + _FEW) / needed))


def _under_way(history: Tape, usual: Tape, size: Size) -> Floats:
    """The largest `_size` that began in the past half year and has lasted, for three months or until now."""
    largest = np.full(usual.at(0).shape, -2.0)
    for lag in range(1, _LOOK_BACK + 1):
        width = min(3, lag + 1)
        lasting = history.mean(width, lag - width + 1, least=1)
        level = np.minimum(lasting, 2 * history.at(lag) - usual.at(lag))
        largest = np.fmax(largest, _size(level, usual.at(lag), size))
    return largest
