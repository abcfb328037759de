"""A table in long form: named columns of equal length, one entry for each row, or for each cell of a wide table."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from forenote.core import phrases
from forenote.core.countries import fold
from forenote.core.errors import InputError
from forenote.core.libraries import pd
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Ints
from forenote.ingest.reading import Reject
from forenote.ingest.tables import words
from forenote.ingest.tables.counts import Cell, as_text, is_percent
from forenote.ingest.tables.grid import CellGrid, CellKind, Codes, kind_of, looked_up, numbering, renumbered


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: list[Cell]
    """Its distinct cells."""
    kinds: NDArray[np.int8]
    """Their kinds."""
    codes: Codes
    """Each entry's position in `cells`."""

    @classmethod
    def from_grid(cls, name: str, grid: "CellGrid | Column", codes: Codes) -> Self:
        """`codes` are positions among the cells of `grid`, of which it keeps those in use."""
        own, used = renumbered(codes, len(grid.cells))
        return cls(name, [grid.cells[code] for code in used.tolist()], grid.kinds[used], own)

    @classmethod
    def from_cells(cls, name: str, cells: Sequence[Cell], codes: Codes | Ints) -> "Column":
        """The cells need not be distinct or all in use."""
        position: dict[Cell, int] = numbering()
        merged = np.array([position[cell] for cell in cells], np.int32)
        return Column(name, list(position), np.fromiter(map(kind_of, position), np.int8), merged).take(codes)

    @cached_property
    def texts(self) -> list[str]:
        return [as_text(cell) for cell in self.cells]

    @cached_property
    def uses(self) -> Ints:
        """How many entries hold each distinct cell."""
        return np.bincount(self.codes, minlength=len(self.cells))

    def count(self, *kinds: CellKind) -> int:
        return int(self.uses[np.isin(self.kinds, kinds)].sum())

    def mostly(self, *kinds: CellKind) -> bool:
        """More than half of the entries that say anything are of these kinds."""
        return 2 * self.count(*kinds) > len(self.codes) - self.count(CellKind.BLANK, CellKind.MARK)

    def mostly_such(self, test: Callable[[Cell], object]) -> bool:
        """The same for a test, tried on an even sample of the distinct cells."""
        telling = np.flatnonzero(self.kinds > CellKind.MARK)
        sample = telling[:: max(1, len(telling) // 500)]
        passed = np.array([bool(test(self.cells[at])) for at in sample.tolist()], bool)
        return bool(2 * self.uses[sample][passed].sum() > self.uses[sample].sum())

    def has(self, *kinds: CellKind) -> Bools:
        """For each entry, whether it is of these kinds."""
        return self.spread(np.isin(self.kinds, kinds))

    def where(self, test: Callable[[str], bool]) -> Bools:
        """For each entry, whether its text passes."""
        return self.spread(np.array([test(text) for text in self.texts], bool))

    def take(self, which: Bools | Ints | Codes) -> "Column":
        return Column.from_grid(self.name, self, self.codes[which])

    def spread(self, passed: Bools) -> Bools:
        """For each entry, what `passed` says of its distinct cell. Mostly all of those pass, or none."""
        alike = passed.all() or not passed.any()
        return np.full(len(self.codes), passed.any()) if alike else looked_up(passed, self.codes)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """The file and sheet, as messages name them."""
    columns: tuple[Column, ...]
    rows: Codes
    """Each entry's row, as a spreadsheet numbers it."""
    headers: tuple[Column, ...] = ()
    """Of a wide table: the parts of the period that stand above each figure."""
    figures: Column | None = None
    """Of a wide table: the figures."""
    across: Codes | None = None
    """Of a wide table: each entry's column, counted from 0."""
    notes: tuple[str, ...] = ()
    rejects: tuple[Reject, ...] = ()
    title: tuple[str, ...] = ()
    """The sheet's name, and the lines above the figures that are no header."""
    legend: tuple[str, ...] = ()
    """The sentences around the table that speak of withheld counts."""

    def where(self, entry: int) -> str:
        row = gettext("row %(rows)s", rows=self.rows[entry])
        return (
            row
            if self.across is None
            else gettext("%(row)s, column %(column)s", row=row, column=column_letter(int(self.across[entry])))
        )

    def named(self, names: Sequence[str], option: str) -> tuple[Column, ...]:
        """The columns that an option names. Case and spacing do not matter, and a name may hold commas."""
        found = [column for name in names if (column := self._find(name))]
        if len(found) == len(names):
            return tuple(dict.fromkeys(found))
        found = []
        while names:
            runs = ((size, self._find(", ".join(names[:size]))) for size in range(len(names), 0, -1))
            size, column = next(((size, column) for size, column in runs if column), (1, None))
            if column is None:
                known = [column.name for column in self.columns]
                near = difflib.get_close_matches(names[0], known, n=1)
                hint = (
                    gettext('Did you mean "%(near)s"?', near=near[0])
                    if near
                    else gettext("The columns are %(names)s.", names=listed(known))
                )
                raise InputError(
                    gettext(
                        '%(option)s names "%(names)s", and there is no such column. %(hint)s',
                        option=option,
                        names=names[0],
                        hint=hint,
                    ),
                    self.name,
                )
            found.append(column)
            names = names[size:]
        return tuple(dict.fromkeys(found))

    def _find(self, name: str) -> Column | None:
        exact = (column for column in self.columns if column.name == name)
        alike = (column for column in self.columns if fold(column.name) == fold(name))
        return next(exact, None) or next(alike, None)


def is_derived(column: Column) -> bool:
    """Its numbers are running totals, rates or changes. `Change of status` is a count, and never has a sign."""
    signed = words.CHANGE.within(column.name) and any(re.match(r"[-+−]\d", text) for text in column.texts)
    named = words.CHANGE.are(column.name) or words.DERIVED.within(column.name) or "%" in column.name
    return signed or named or column.mostly_such(is_percent)


def column_letter(at: int) -> str:
    return (column_letter(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names in quotation marks, for a message."""
    given = list(names)
    shown = ", ".join(f'"{name}"' for name in given[:most])
    return (
        gettext("%(shown)s and %(number)s more", shown=shown, number=phrases.number(len(given) - most))
        if len(given) > most
        else shown
    )


def choose_a_sheet(problem: str, name: str, sheets: Sequence[str]) -> InputError:
    remedy = gettext("Give --sheet with one of %(names)s.", names=listed(sheets, len(sheets)))
    return InputError(problem, name, remedy, [{"sheet": sheet} for sheet in sheets])


def combine(columns: Iterable[Codes | Ints], size: int) -> tuple[Ints, int]:
    """Number the distinct combinations of some codes in order of appearance, and say how many there are."""
    key, distinct = np.zeros(size, np.int64), 1
    for codes in columns:
        base = int(codes.max(initial=0)) + 1
        if distinct * base >= 2**62:
            key, used = pd.factorize(key)
            distinct = len(used)
        key *= base
        key += codes
        distinct *= base
    if distinct <= size:
        key[:], used = renumbered(key, distinct)
    else:
        key, used = pd.factorize(key, size_hint=size)
    return key, len(used)


def first_of_each(key: Ints, distinct: int) -> Ints:
    """The first entry that has each key."""
    first = np.zeros(distinct, np.int64)
    first[key[::-1]] = np.arange(len(key))[::-1]
    return first


def determines(given: Sequence[Column], other: Column) -> bool:
    """Entries that agree in the given columns agree in the other too."""
    key, distinct = combine((column.codes for column in given), len(other.codes))
    return bool((other.codes[first_of_each(key, distinct)][key] == other.codes).all())
