"""Where the table lies on a sheet: its header among titles and footnotes, and the rows that hold figures."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from forenote.core import vocabulary
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Ints
from forenote.ingest.reading import Reject
from forenote.ingest.tables.counts import as_text
from forenote.ingest.tables.grid import DATED, CellGrid, CellKind, looked_up
from forenote.ingest.tables.table import Column, column_letter, combine

TOP = 60
"""A header is looked for among this many rows that are not empty."""
_TAG = re.compile(r"#[a-zA-Z]\w*( ?\+\w+)*")


@dataclass(frozen=True, eq=False)
class InputSheet:
    """A grid, and what the search for its table needs again and again."""

    grid: CellGrid
    file: str

    @property
    def name(self) -> str:
        """As messages call it."""
        return (
            gettext('%(file)s, sheet "%(sheet)s"', file=self.file, sheet=self.grid.sheet)
            if self.grid.sheet
            else self.file
        )

    @cached_property
    def kinds(self) -> NDArray[np.int8]:
        return looked_up(self.grid.kinds, self.grid.codes)

    @cached_property
    def filled(self) -> Ints:
        """The rows that are not empty."""
        return np.flatnonzero(self.grid.codes.any(axis=1))

    def texts(self, row: int) -> list[str]:
        return [as_text(cell) for cell in self.grid.row(row)]

    def title(self, header: int) -> tuple[str, ...]:
        lines = (" ".join(filter(None, self.texts(row))) for row in self.filled[self.filled < header].tolist())
        return (self.grid.sheet, *lines)

    def below(self, row: int) -> Ints:
        return self.filled[np.searchsorted(self.filled, row, "right") :]

    def above(self, row: int) -> int | None:
        """The row directly above, unless it is empty."""
        return row - 1 if row > 0 and self.grid.codes[row - 1].any() else None

    def has(self, rows: Ints, columns: Ints, *kinds: CellKind) -> Bools:
        """For each of the rows, whether it has a cell of these kinds in one of the columns."""
        own = self.kinds[:, columns]
        return np.asarray(np.logical_or.reduce([(own == kind.value).any(axis=1) for kind in kinds])[rows])

    def has_figure(self, rows: Ints, columns: Ints) -> Bools:
        return self.has(rows, columns, CellKind.NUMBER, CellKind.MARK)

    def without_repeats(self, rows: Ints, header: int) -> Ints:
        """Pasted pages and joined files repeat their header."""
        differs: Bools = (self.grid.codes != self.grid.codes[header]).any(axis=1)
        return rows[differs[rows]]

    def second_table(self, row: int) -> InputError:
        return InputError(
            gettext(
                "a second table, with another header, begins at row %(number)s. Give each table a sheet or a file "
                "of its own, or join them under one header.",
                number=row + 1,
            ),
            self.name,
        )


def top_rows(grid: CellGrid) -> list[int]:
    """The first rows that are not empty, found without going through a large grid."""
    return [int(row) for row in np.flatnonzero(grid.codes[: 10 * TOP].any(axis=1))[:TOP]]


def without_tags(grid: CellGrid) -> CellGrid:
    """Humanitarian tables have a row of HXL tags, such as `#date+year`, under the header."""
    for row in (1 + np.flatnonzero(grid.codes[1:TOP].any(axis=1))).tolist():
        cells = [as_text(cell) for cell in grid.row(row) if cell != ""]
        tags = sum(bool(_TAG.fullmatch(cell)) for cell in cells)
        if tags > 1 and 2 * tags > len(cells) and np.count_nonzero(grid.codes[row - 1]) > 1:
            codes = grid.codes.copy()
            codes[row] = 0
            return replace(
                grid,
                codes=codes,
                notes=(*grid.notes, gettext("Row %(number)s holds HXL tags, and is skipped.", number=row + 1)),
            )
    return grid


def without_broken_rows(sheet: InputSheet, rows: Ints, names: list[str]) -> tuple[Ints, tuple[Reject, ...]]:
    """In text, `1,234` without quotation marks spills into a column that has no header."""
    problems: dict[int, str] = {}
    if not sheet.grid.sheet and any(names):
        beyond = max(at for at, name in enumerate(names) if name) + 1
        spilt = (sheet.kinds[rows, beyond:] == CellKind.NUMBER).any(axis=1)
        problems = dict.fromkeys(
            rows[spilt].tolist(), gettext("more cells than the header has: is a separator in a number?")
        )
        if len(rows) and 2 * len(problems) > len(rows):
            raise InputError(
                gettext(
                    "most rows, from row %(number)s, have more cells than the header. Name every column, and put "
                    "numbers such as 1,234 in quotation marks.",
                    number=min(problems) + 1,
                ),
                sheet.name,
            )
    if (
        sheet.grid.cut_short
        and len(rows)
        and rows[-1] == len(sheet.kinds) - 1
        and np.isin(sheet.kinds[-1], (CellKind.NUMBER, *DATED)).any()
    ):
        problems[int(rows[-1])] = gettext("the file ends in the middle of this row")
    rejects = tuple(Reject(gettext("row %(number)s", number=row + 1), reason) for row, reason in problems.items())
    return rows[~np.isin(rows, list(problems))] if problems else rows, rejects


def spread(texts: Sequence[str]) -> list[str]:
    """A header that spans several columns is stored in the first of them alone."""
    return list(accumulate(texts, lambda before, text: text or before, initial=""))[1:]


def columns_at(grid: CellGrid, rows: Ints, names: Sequence[str], chosen: Sequence[int]) -> list[Column]:
    """Columns without a name, or with the same one, are told apart by their letters."""
    uses = Counter(names[at] for at in chosen)
    titles = (
        names[at] if names[at] and uses[names[at]] == 1 else f"{names[at] or 'column'} {column_letter(at)}"
        for at in chosen
    )
    return [Column.from_grid(title, grid, grid.codes[rows, at]) for title, at in zip(titles, chosen, strict=True)]


def fill_outline(columns: Sequence[Column], keys: Sequence[Column]) -> tuple[list[Column], list[str]]:
    """Repeat a year or label that, as in merged cells and pivot tables, is written only where it changes.

    A blank can also be a label of its own, so a column is filled only if that makes no more rows alike.
    """
    filled = _named_below([column for column in keys if column.mostly(CellKind.TEXT)])
    notes = [
        gettext('Blank cells under "%(column)s" belong to the group that is named below them.', column=column.name)
        for column in filled
    ]
    for column in keys[: min(map(keys.index, filled), default=None)]:
        blank = column.has(CellKind.BLANK)
        if not len(blank) or blank[0] or 3 * blank.sum() < len(blank):
            continue
        if ((column.codes[1:] == column.codes[:-1]) & ~blank[1:]).any():
            continue
        candidate = column.take(np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank)))))
        others = [filled.get(other, other).codes for other in keys if other is not column]
        before, after = (combine([*others, version.codes], len(blank))[1] for version in (column, candidate))
        written_once = len(candidate.cells) == (~blank).sum()
        if after > before or (after == before and written_once):
            filled[column] = candidate
            notes.append(gettext('Blank cells under "%(column)s" repeat the cell above.', column=column.name))
    return [filled.get(column, column) for column in columns], notes


def group_name(subtotal: str) -> str:
    """`Air` for `Air - Total`, `Total Air` or `Air (subtotal)`."""
    kept = [word for word in subtotal.split() if not vocabulary.TOTAL.are(word)]
    name = " ".join(kept).strip(" -–:,")
    return "" if vocabulary.plain(name) in ("grand", "sub", "general") else name.removeprefix("for ")


def _named_below(labels: Sequence[Column]) -> dict[Column, Column]:
    """Columns that name each group only on its subtotal's row, beneath the rows of its parts."""
    filled = {}
    for at, column in enumerate(labels[:-1]):
        blank = column.has(CellKind.BLANK)
        if not blank.any():
            continue
        finer = np.logical_or.reduce(
            [inner.where(lambda text: bool(text) and not vocabulary.is_total(text)) for inner in labels[at + 1 :]]
        )
        names = [group_name(text) for text in column.texts]
        named, parts = np.flatnonzero(column.where(lambda text: bool(group_name(text)))), np.flatnonzero(finer)
        if (
            len(named)
            and len(parts)
            and blank[parts].all()
            and parts[0] < named[0]
            and parts[-1] < np.flatnonzero(~blank)[-1]
        ):
            below = np.minimum.accumulate(np.where(blank, len(blank) - 1, np.arange(len(blank)))[::-1])[::-1]
            codes = np.where(finer, len(names) + column.codes[below], column.codes)
            filled[column] = Column.from_cells(column.name, [*column.cells, *names], codes)
    return filled
