"""A trailing window: what was reported in it, what was expected, and how unusual the gap is."""

from dataclasses import dataclass

from forenote.core.records import Floats

RANGE_Z = 1.2816
"""The expected range is meant to hold eight figures in ten."""
OUTLIER_ERRORS = 3.75
"""Scatter is learned from errors that are clipped at this many times their mean size: three standard deviations."""


@dataclass(frozen=True)
class Window:
    """Over the periods that have a figure: a flow's sums, or else means. NaN where the latest period has no figure."""

    width: int
    count: Floats
    observed: Floats
    expected: Floats
    """The usual level."""
    low: Floats
    high: Floats
    z: Floats
    """The standard score of `observed` against `expected`."""
    base: Floats | None = None
    """For rates, the sum of their denominators. NaN unless every figure has one."""
