"""What comes in: series, their observations, and the releases and frames that carry them."""

import hashlib
import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum, StrEnum
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forenote.core import codes, countries, vocabulary
from forenote.core.periods import Days, Frequency

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Flags = NDArray[np.object_]

MAX_VALUE = 1e10
"""No count of people is larger."""

ALL = "All"
"""The label of a derived sum in a column that it sums over."""

_NAN = np.float64("nan").tobytes()
_NO_FLAGS = np.broadcast_to(np.array("", object), 1 << 40)
_LOCATED_AT_ONCE = 1 << 15
"""So many figures' intermediate results stay in the processor's cache."""


def digest(*parts: object) -> str:
    """A stable id of 16 hex digits. Stored ids depend on this, so it must never change."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).hexdigest()


def numbered(keys: Iterable[Hashable]) -> Ints:
    """Equal keys get the same number, from 0 in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _unknown(size: int) -> Floats:
    """That many NaN, which share one place in memory."""
    return np.ndarray((size,), np.float64, _NAN, strides=(0,))


def no_flags(size: int) -> Flags:
    """That many empty flags, which share one place in memory and cannot be written to."""
    return _NO_FLAGS[:size]


def may_be_flagged(flag: Flags) -> bool:
    """False for `no_flags`, and what is cut from them."""
    return bool(flag.strides[0] and len(flag))


class Role(StrEnum):
    """Counts can raise a warning. Events and searches are context, and raise at most a watch."""

    COUNT = "count"
    EVENT = "event"
    SEARCH = "search"


class Measure(StrEnum):
    """What a figure is, and so what may be done with it."""

    FLOW = "flow"
    """People in a period, such as arrivals. It adds up over time and over series."""
    STOCK = "stock"
    """People at a date, such as pending cases. It adds up over series, and never over time."""
    RATE = "rate"
    """A percentage, such as a recognition rate. It never adds up."""


class Status(IntEnum):
    """What a cell said. The numbers are stored."""

    OK = 0
    MISSING = 1
    """Blank, `:` or `-`. Published over an earlier figure, it withdraws that figure."""
    WITHHELD = 2
    """`<5` or `*`."""
    PARTIAL = 3
    """A figure for a period that is not over, or not fully reported: the final one can only be higher."""
    IMPLIED = 4
    """A zero read from an absent row. It never replaces a published figure, so a cut-off file erases nothing."""

    @property
    def text(self) -> str:
        return self.name.lower()


class Description(NamedTuple):
    """The fields of a series that are no part of its key, as plain values."""

    role: str
    origin: str | None
    place: str | None
    total: bool
    derived: bool
    new_flow: bool
    measure: str


@dataclass(frozen=True)
class Series:
    """Keyed by dataset, indicator, frequency and labels. The other fields describe it and may change."""

    dataset: str
    """The source's name in the settings, or the file's name without its ending."""
    indicator: str
    """What is counted, in the publisher's words."""
    frequency: Frequency
    labels: tuple[tuple[str, str], ...] = ()
    """Column and value, in the publisher's order and spelling."""
    role: Role = field(default=Role.COUNT, compare=False)
    origin: str | None = field(default=None, compare=False)
    """ISO 3166 alpha-2 code of the country that people come from, or that events and searches are about."""
    place: str | None = field(default=None, compare=False)
    """The same for the country that reports."""
    total: bool = field(default=False, compare=False)
    """It sums other series of its dataset, and must never be added to them."""
    derived: bool = field(default=False, compare=False)
    """Forenote added it up from other series. It is then a total too, and a label that is summed over is `ALL`."""
    new_flow: bool = field(default=False, compare=False)
    """It began when its source already had a history."""
    measure: Measure = field(default=Measure.FLOW, compare=False)
    renamed: tuple[object, str] | None = field(default=None, compare=False, repr=False)
    """After a rename: its present names, and the id that it is still stored under. A copy with other names drops it."""

    @cached_property
    def key(self) -> str:
        """The id that its present names give."""
        return digest(self.dataset, self.indicator, self.frequency, sorted(self.labels))

    @cached_property
    def id(self) -> str:
        return self.renamed[1] if self.renamed and self.renamed[0] == self._names else self.key

    @cached_property
    def family(self) -> tuple[str, Frequency, bool]:
        """Its dataset, its frequency, and whether it is a count with labels, which a sum may take in."""
        return self.dataset, self.frequency, bool(self.labels) and self.role is Role.COUNT

    @cached_property
    def description(self) -> Description:
        return Description(
            self.role.value, self.origin, self.place, self.total, self.derived, self.new_flow, self.measure.value
        )

    def with_id(self, first: str) -> Self:
        return replace(self, renamed=(self._names, first))

    @property
    def _names(self) -> object:
        return self.dataset, self.indicator, self.frequency, self.labels

    @property
    def title(self) -> str:
        """Its labels in one line, with codes spelt out and `Total` said once."""
        if self.derived:
            kept = [self._spelt_out(*pair) if pair[1] else "(blank)" for pair in self.labels if pair[1] != ALL]
            return " · ".join([*filter(None, kept), "total"]) if any(kept) else "Total"
        words = [self._spelt_out(*pair) for pair in self.labels]
        once = (
            word for at, word in enumerate(words) if word and not (word in words[:at] and vocabulary.is_total(word))
        )
        return " · ".join(once) or self.indicator

    def _spelt_out(self, column: str, value: str) -> str:
        coded = len(value) <= 3 and value.isupper() and (self.origin or self.place)
        country = countries.resolve(value) if coded else None
        return (
            countries.name(country)
            if country and country in (self.origin, self.place)
            else codes.in_words(column, value)
        )


@dataclass(frozen=True, eq=False)
class Observations:
    """Figures of many series as columns, sorted by series and period, at most one for each pair.

    Make one with `build`. A period without a row is unknown, which is neither zero nor a withdrawal.
    """

    series: tuple[Series, ...]
    row: Ints
    """The position of each figure's series in `series`. Every series has at least one figure."""
    period: Days
    value: Floats
    """NaN where the status is missing or withheld."""
    status: NDArray[np.int8]
    flag: Flags
    """The publisher's remark in a few words, such as `provisional`, or empty."""
    base: Floats = field(default_factory=lambda: _unknown(0))
    """A rate's denominator: 70% of this many decisions. NaN where it is unknown, as in every flow and stock."""

    def __post_init__(self) -> None:
        if not len(self.base):
            object.__setattr__(self, "base", _unknown(len(self.row)))

    @property
    def has_bases(self) -> bool:
        """False where no figure can have a base. Most tables are so, and then spend no time or memory on the column."""
        return bool(self.base.strides[0] and len(self.base))

    @property
    def has_flags(self) -> bool:
        """The same for flags."""
        return may_be_flagged(self.flag)

    @property
    def flagged(self) -> Ints:
        """The positions of the figures that have a flag."""
        return np.flatnonzero(self.flag != "") if self.has_flags else np.zeros(0, np.int64)

    @classmethod
    def build(
        cls,
        series: Sequence[Series],
        row: ArrayLike,
        period: ArrayLike,
        value: ArrayLike,
        status: ArrayLike | None = None,
        flag: ArrayLike | None = None,
        base: ArrayLike | None = None,
    ) -> Self:
        """Sort the columns and drop unused series. Of two figures for one period, the later one stays."""
        position: dict[str, int] = {}
        first = np.array([position.setdefault(member.id, at) for at, member in enumerate(series)], np.int64)
        rows, periods = first[np.asarray(row, np.int64)], np.asarray(period, np.int64)
        values = np.asarray(value, np.float64)
        statuses = np.asarray(np.where(np.isnan(values), Status.MISSING, Status.OK) if status is None else status)
        flags = no_flags(len(rows)) if flag is None else np.asarray(flag, object)
        cells = (rows << 32) + periods
        order, last = np.argsort(cells, kind="stable"), np.ones(len(rows), bool)
        last[:-1] = np.diff(cells[order]) != 0
        bases = np.asarray(() if base is None else base, np.float64)
        bases = _unknown(0) if np.isnan(bases).all() else bases
        return cls(tuple(series), rows, periods, values, statuses.astype(np.int8), flags, bases).take(order[last])

    @classmethod
    def of(cls, series: Series, period: ArrayLike, value: ArrayLike, status: ArrayLike | None = None) -> Self:
        """The figures of one series."""
        return cls.build([series], np.zeros(np.size(period), np.int64), period, value, status)

    @classmethod
    def concat(cls, parts: Iterable["Observations"]) -> Self:
        """Join tables. Where two have a figure for the same series and period, the later one stays."""
        tables = [table for table in parts if len(table)]
        if not tables:
            return cls.build([], [], [], [])
        if len(tables) == 1 and isinstance(tables[0], cls):
            return tables[0]
        # The releases of a backlog often share their tuple of series, which then counts once.
        distinct = {id(table.series): table.series for table in tables}
        offsets = dict(zip(distinct, accumulate(map(len, distinct.values()), initial=0), strict=False))
        period, value, status = (
            np.concatenate([getattr(table, name) for table in tables]) for name in ("period", "value", "status")
        )
        flag = np.concatenate([table.flag for table in tables]) if any(table.has_flags for table in tables) else None
        row = np.concatenate([table.row + offsets[id(table.series)] for table in tables])
        base = np.concatenate([table.base for table in tables]) if any(table.has_bases for table in tables) else None
        return cls.build(list(chain.from_iterable(distinct.values())), row, period, value, status, flag, base)

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def ids(self) -> list[str]:
        """The id of each series."""
        return [series.id for series in self.series]

    @cached_property
    def families(self) -> dict[tuple[str, Frequency, bool], Bools]:
        """The series of each `Series.family`. Most tables have just one."""
        own = [series.family for series in self.series]
        if own and own.count(own[0]) == len(own):
            return {own[0]: np.ones(len(own), bool)}
        number = numbered(own)
        return {family: number == at for at, family in enumerate(dict.fromkeys(own))}

    @property
    def first_periods(self) -> Days:
        """The earliest period of each series."""
        return self.period[self.bounds[:-1]]

    @property
    def last_periods(self) -> Days:
        return self.period[self.bounds[1:] - 1]

    @property
    def complete(self) -> Bools:
        """The figures that are a count for their whole period: published, or an implied zero."""
        return np.asarray((self.status == Status.OK) | (self.status == Status.IMPLIED))

    @cached_property
    def bounds(self) -> Ints:
        """Series `i` has the figures from `bounds[i]` up to `bounds[i + 1]`."""
        return np.searchsorted(self.row, np.arange(len(self.series) + 1))

    def locate(self, figures: "Observations") -> Ints:
        """For each of `figures`, the position here of the same series and period, or -1."""
        if not len(self):
            return np.full(len(figures), -1)
        position = {key: at for at, key in enumerate(self.ids)}
        rows = np.array([position.get(key, -1) for key in figures.ids], np.int64)
        # Two versions of a table mostly hold a series' figures in the same places, so those are tried first.
        shifts, found = self.bounds[rows] - figures.bounds[:-1], np.arange(len(figures))
        for start in range(0, len(figures), _LOCATED_AT_ONCE):
            part = slice(start, start + _LOCATED_AT_ONCE)
            own = figures.row[part]
            at = np.minimum(found[part] + shifts[own], len(self) - 1)
            found[part] = np.where((self.row[at] == rows[own]) & (self.period[at] == figures.period[part]), at, -1)
        missed = np.flatnonzero(found < 0)
        row, period = rows[figures.row[missed]], figures.period[missed]
        if (hopeful := (row >= 0) & (period >= self.first_periods[row]) & (period <= self.last_periods[row])).any():
            keys, wanted = (self.row << 32) + self.period, ((row << 32) + period)[hopeful]
            at = np.searchsorted(keys, wanted)
            found[missed[hopeful]] = np.where(keys[at] == wanted, at, -1)
        return found

    def repeats(self, earlier: "Observations", at: Ints) -> Bools:
        """Which figures say the same as in `earlier`, where `at` is what `earlier.locate` gives for them."""
        if not len(earlier):
            return np.zeros(len(self), bool)
        value = earlier.value[at]
        same: Bools = (at >= 0) & ((self.value == value) | (np.isnan(self.value) & np.isnan(value)))
        same &= self.status == earlier.status[at]
        if self.has_flags or earlier.has_flags:
            same &= self.flag == earlier.flag[at]
        if self.has_bases or earlier.has_bases:
            same &= np.nan_to_num(self.base, nan=-1) == np.nan_to_num(earlier.base[at], nan=-1)
        return same

    def among(self, cells: Iterable[Sequence[Any]]) -> Bools:
        """The figures that these name, each by its series' id, its period and perhaps its value."""
        marked, listed = np.zeros(len(self), bool), list(cells)
        position = {key: at for at, key in enumerate(self.ids)} if listed else {}
        for key, period, *value in listed:
            if (at := position.get(key)) is not None:
                own = slice(self.bounds[at], self.bounds[at + 1])
                marked[own] |= (self.period[own] == period) & (not value or self.value[own] == value[0])
        return marked

    def take(self, which: Bools | Ints | slice) -> Self:
        """Some of the figures, which must come out sorted."""
        if not isinstance(which, slice) and which.dtype == bool:
            if which.all():
                return self
            which = np.flatnonzero(which)
        chosen = self.row[which]
        starts = np.diff(chosen, prepend=-1) != 0
        used, row = chosen[starts], np.cumsum(starts) - 1
        series = self.series if len(used) == len(self.series) else tuple([self.series[at] for at in used.tolist()])
        flag = self.flag[which] if self.has_flags else no_flags(len(row))
        columns = self.period[which], self.value[which], self.status[which], flag
        return type(self)(series, row, *columns, self.base[which] if self.has_bases else _unknown(len(row)))

    def blanked(self) -> Self:
        """The same cells, withdrawn."""
        status, flag = np.full(len(self), Status.MISSING, np.int8), no_flags(len(self))
        return replace(self, value=np.full(len(self), np.nan), status=status, flag=flag, base=_unknown(len(self)))

    def cells(self) -> list[tuple[str, int]]:
        """Each figure's series, by its id, and its period."""
        return [(self.ids[row], period) for row, period in zip(self.row.tolist(), self.period.tolist(), strict=True)]

    def select(self, wanted: Sequence[bool] | Bools) -> Self:
        """Whole series, chosen by one truth value each."""
        return self.take(np.asarray(wanted, bool)[self.row])

    def renamed(self, series: Sequence[Series]) -> Self:
        """The same figures under other series, one for each present one."""
        return self.build(series, self.row, self.period, self.value, self.status, self.flag, self.base)

    def blocks(self, size: int) -> Iterator[Self]:
        """Cut into tables of about `size` figures, never within a series."""
        start = 0
        while start < len(self):
            stop = int(self.bounds[np.searchsorted(self.bounds, min(start + size, len(self)))])
            yield self.take(slice(start, stop))
            start = stop


NO_FIGURES = Observations.concat([])


@dataclass(frozen=True)
class Release:
    """What one source published at one time."""

    id: str
    source: str
    known_at: datetime
    """When it became known, with a time zone. The publishing side stamps it."""
    frames: int
    """How many frames carry it. Zero for a single inbox message, which belongs to no larger release."""


@dataclass(frozen=True)
class Frame:
    """One part of a release. A series' figures of one release all travel in the same frame."""

    release: Release
    index: int
    observations: Observations
