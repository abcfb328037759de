"""The figures that a forecast starts from, at their own frequency, screened for possible data errors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core.matrix import Matrix
from forenote.core.records import Bools, Floats
from forenote.core.windows import carry_forward, lag
from forenote.detectors.baseline import screen
from forenote.detectors.memory import Memory
from forenote.detectors.thresholds import THRESHOLDS

_SCREENED_ROWS = 500
"""Series that are screened for outliers at a time, which bounds the memory."""
_SLIPS = 4
"""So many slips in a row are found, each within a year of the one before."""


@dataclass(frozen=True, eq=False)
class Reported(Matrix):
    """A panel's figures at the series' own frequency. They may reach past its last complete period."""

    suspected: Bools
    """The figures that the detectors suspected when they came."""
    borne_out: Bools
    """Those of them that later figures bore out."""

    @classmethod
    def screened(cls, matrix: Matrix, suspected: Bools, borne_out: Bools) -> Self:
        own = {field.name: getattr(matrix, field.name) for field in fields(matrix)}
        return cls(**own, suspected=suspected, borne_out=borne_out)

    @cached_property
    def complete(self) -> Floats:
        return np.where(self.partial, np.nan, self.values)

    @cached_property
    def final(self) -> Floats:
        """The complete figures. For a suspected outlier, the figure before it stands in."""
        final, rows = self.complete.copy(), np.flatnonzero(self.suspected.any(axis=1))
        before = carry_forward(np.where(self.suspected[rows], np.nan, final[rows]))
        final[rows] = np.where(np.isnan(final[rows]), np.nan, before)
        return final

    @cached_property
    def so_far(self) -> Floats:
        """The partial figures, but for suspected outliers."""
        return np.where(self.partial & ~self.suspected, self.values, np.nan)

    def outliers_from(self, rows: Sequence[int], column: int) -> float:
        """The sum of these series' suspected outliers from that column on."""
        return float(self.values[rows, column:][self.suspected[rows, column:]].sum())


def screened(matrix: Matrix) -> Reported:
    suspected, borne_out = np.zeros((2, *matrix.values.shape), bool)
    large = np.flatnonzero((matrix.values >= THRESHOLDS.large_people).any(axis=1))
    for start in range(0, len(large), _SCREENED_ROWS):
        rows = large[start : start + _SCREENED_ROWS]
        for _ in range(_SLIPS):
            # A slip would be the record that the next one is measured against, so it is screened again without it.
            own = matrix.rows(rows)
            own = replace(own, excluded=suspected[rows] & ~borne_out[rows])
            _, outliers = screen(own, Memory(np.full(len(rows), matrix.values.shape[1])))
            new, lifted = outliers.suspected & ~suspected[rows], lag(outliers.lifted.at(0), -outliers.unit) > 0
            suspected[rows] |= new
            borne_out[rows] |= new & lifted
            if not len(rows := rows[(new & ~lifted).any(axis=1)]):
                break
    return Reported.screened(matrix, suspected, borne_out)
