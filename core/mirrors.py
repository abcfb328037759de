"""Flows as the sending and the receiving country report them, and what is believed of their coverage."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from forenote.core.records import Floats, Ints


class Side(StrEnum):
    SENDING = "sending"
    RECEIVING = "receiving"


@dataclass(frozen=True, eq=False)
class MirrorReports:
    """One flow for each sending country, other receiving country and year, whether or not anyone reported it."""

    countries: Sequence[str]
    years: Sequence[int]
    sender: Ints
    receiver: Ints
    year: Ints
    """Positions in `countries` and `years`."""
    values: Floats
    """Flows × the two sides. NaN where that side reported nothing."""


@dataclass(frozen=True)
class Belief:
    """An 80% range for what a country reports, as a multiple of the true flow."""

    country: str
    side: Side
    low: float
    high: float
