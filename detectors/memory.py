"""All that the baseline and the detectors remember: a fixed number of plain numbers for each series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forenote.core.records import Floats, Ints
from forenote.detectors.tape import Tape

_EXACT_DEPTH = 64


class Memory:
    """The state of many series during one step.

    New periods come as a matrix with a row for each series, of which the first `lengths` columns are real. What
    lies to their right is padding. It needs no mask, because no computation looks ahead, and each series' state
    is taken at its own length. Slots are laid out in the order in which they are asked for.
    """

    def __init__(self, saved: Sequence[bytes], lengths: Ints) -> None:
        """`saved` holds each series' earlier `dump`, or no bytes for a new series."""
        size = max(map(len, saved))
        self.lengths = lengths
        self._fresh = np.array([not one for one in saved])
        self._saved = np.frombuffer(b"".join(one or bytes(size) for one in saved), np.uint8).reshape(len(saved), size)
        self._read = 0
        self._slots: list[NDArray[Any]] = []

    def slot(self, initial: Sequence[float] | Floats, dtype: str = "<f8") -> NDArray[Any]:
        """A row of numbers for each series. What the caller leaves in it is remembered."""
        slot = np.tile(np.asarray(initial, dtype), (len(self.lengths), 1))
        if not self._fresh.all():
            start, self._read = self._read, self._read + slot[0].nbytes
            known = ~self._fresh
            slot[known] = np.ascontiguousarray(self._saved[known, start : self._read]).view(dtype)
        self._slots.append(slot)
        return slot

    def last(self, values: Floats) -> Floats:
        """Each series' value at its last new period, as a column."""
        return np.take_along_axis(values, self.lengths[:, None] - 1, axis=1)

    def tape(self, values: Floats, depth: int) -> Tape:
        """`values` with the `depth` periods before them. Long tapes are rounded to single precision."""
        slot = self.slot(np.full(depth, np.nan), "<f8" if depth <= _EXACT_DEPTH else "<f4")
        joined = np.concatenate([slot, values.astype(slot.dtype)], axis=1)
        if (self.lengths == values.shape[1]).all():
            slot[:] = joined[:, -depth:]
        else:
            slot[:] = np.take_along_axis(joined, self.lengths[:, None] + np.arange(depth), axis=1)
        return Tape(joined.astype(np.float64, copy=False), depth)

    def fading(self, values: Floats, decay: float) -> Floats:
        """The running sum in which each earlier value weighs `decay` times less. NaN adds nothing."""
        from scipy.signal import lfilter  # Slow to import, and commands that only read settings never get here.

        slot = self.slot([0.0])
        sums: Floats = lfilter([1.0], [1.0, -decay], np.where(np.isnan(values), 0, values), zi=decay * slot)[0]
        slot[:] = self.last(sums)
        return sums

    def fading_mean(self, values: Floats, decay: float, prior: float | Floats, weight: float) -> Floats:
        """The fading mean of the known values, and of `weight` imagined ones that equal `prior`."""
        count = self.fading((~np.isnan(values)).astype(np.float64), decay)
        return (self.fading(values, decay) + prior * weight) / (count + weight)

    def dump(self) -> list[bytes]:
        return [row.tobytes() for row in np.concatenate([slot.view(np.uint8) for slot in self._slots], axis=1)]
