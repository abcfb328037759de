"""What each column is for: the period, a count, a label, a remark, or nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forenote.core import vocabulary
from forenote.core.errors import InputError
from forenote.core.records import Ints
from forenote.ingest.tables import limits, privacy, words
from forenote.ingest.tables.date_columns import is_calendar
from forenote.ingest.tables.grid import CellKind
from forenote.ingest.tables.labels import holds_countries
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.table import Column, Table, combine, determines, is_derived, listed
from forenote.ingest.tables.wide import MEASURE


@dataclass(frozen=True)
class Roles:
    counts: tuple[Column, ...]
    labels: tuple[Column, ...]
    """All that tell series apart, those that will be summed over included."""
    kept: tuple[Column, ...]
    """The labels that remain."""
    remarks: tuple[Column, ...]
    unused: tuple[Column, ...]


def assign_roles(
    table: Table, options: TableOptions, taken: Sequence[Column], when: Ints, known: Sequence[str] | None = None
) -> Roles:
    """`taken` are the columns of period and report, and `when` numbers each entry's period and report.

    `known` names the labels, where earlier rows have shown which they are.
    """
    by = table.named(options.by or (), "--by")
    counts = (table.figures,) if table.figures else table.named(options.value, "--value")
    if twice := [column for column, uses in Counter((*taken, *by, *counts)).items() if uses > 1]:
        raise InputError(f'{table.name}: "{twice[0].name}" cannot be two of period, count and label at once.')
    if known is None or not counts:
        counts, labels = _counts_and_labels(table, _others(table.columns, taken, by, counts), by, counts, when)
    else:
        labels = list(table.named(known, "an earlier part of the table"))
    labels.sort(key=table.columns.index)
    kept = labels if options.by is None else [*by, *(one for one in labels if table.figures and one.name == MEASURE)]
    left = _others(table.columns, taken, labels, counts)
    remarks = [column for column in left if _is_remark(column)]
    return Roles(counts, tuple(labels), tuple(dict.fromkeys(kept)), tuple(remarks), tuple(left))


def _others(columns: Sequence[Column], *taken: Sequence[Column]) -> list[Column]:
    used = set().union(*taken)
    return [column for column in columns if column not in used]


def _counts_and_labels(
    table: Table, free: list[Column], by: Sequence[Column], counts: tuple[Column, ...], when: Ints
) -> tuple[tuple[Column, ...], list[Column]]:
    free = [column for column in free if column.count(CellKind.BLANK) < len(when) and not is_calendar(column)]
    numeric = [column for column in free if _is_numeric(column)]
    texts = _others(free, numeric)
    doubtful = [column for column in texts if _is_remark(column)]
    doubtful += [column for column in numeric if not table.figures and _may_be_label(column)]
    texts += numeric if table.figures else []

    labels = [*by, *_others(texts, doubtful), *doubtful]
    limits.check_labels(len(labels), table.name)
    for column in doubtful:
        others = _others(labels, [column])
        fixed_code = words.LABEL.are(column.name) and "0" not in column.texts and determines(others, column)
        if not fixed_code and not _tells_apart(column, others, when):
            labels.remove(column)
    for column in _others(labels, by):
        if _is_incidental(column, _others(labels, [column]), when):
            labels.remove(column)
    counts = counts or _count_columns(table, _others(numeric, labels))
    privacy.refuse_individual_rows(table, counts, texts)
    return counts, labels


def _is_numeric(column: Column) -> bool:
    if not column.count(CellKind.NUMBER):
        return not column.count(CellKind.PERIOD, CellKind.YEARLESS, CellKind.TEXT) and not words.LABEL.within(
            column.name
        )
    return 2 * column.count(CellKind.NUMBER, CellKind.MARK) >= len(column.codes) - column.count(CellKind.BLANK) and (
        column.mostly(CellKind.NUMBER) or not words.LABEL.within(column.name)
    )


def _is_remark(column: Column) -> bool:
    return (
        (words.REMARK | words.DERIVED).within(column.name)
        or column.mostly_such(lambda cell: isinstance(cell, str) and (cell.endswith("%") or len(cell) > 100))
    ) and not words.ORIGIN.within(column.name)


def _may_be_label(column: Column) -> bool:
    """Offices and ages can be numbers, but `Land` can as well be the count of arrivals by land."""
    named = words.CODE.within(column.name) or words.LABEL.are(column.name)
    return named and 2 * len(column.cells) <= len(column.codes)


def _tells_apart(column: Column, labels: Sequence[Column], when: Ints) -> bool:
    """Without it, a good share of rows would be alike. A remark on one corrected row does not make a series."""
    key, before = combine([when, *(label.codes for label in labels)], len(when))
    return combine([key, column.codes], len(when))[1] - before > 0.1 * len(when)


def _is_incidental(column: Column, others: Sequence[Column], when: Ints) -> bool:
    """It tells no rows apart, yet keeps changing within a series, as the clerk's initials do."""
    if len(column.cells) < 2 or words.LABEL.within(column.name):
        return False
    series, count = combine((other.codes for other in others), len(when))
    key, alike = combine([series, when], len(when))
    if combine([key, column.codes], len(when))[1] > alike or holds_countries(column):
        return False
    pieces = combine([series, column.codes], len(when))[1]
    order = np.lexsort((when, series))
    changes = int(np.count_nonzero((np.diff(column.codes[order]) != 0) & (np.diff(series[order]) == 0)))
    return pieces > count and (changes > pieces - count or 2 * pieces > len(when))


def _numbers_rows(column: Column) -> bool:
    """0, 1, 2 and so on, under no name or one such as `No.`."""
    if not (column.name.startswith("column ") or column.name.casefold().rstrip(".") in ("#", "no", "nr", "row")):
        return False
    numbers = sorted(int(text) for text in column.texts if text.isdecimal() and len(text) < 10)
    return len(numbers) > 2 and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _count_columns(table: Table, numeric: Sequence[Column]) -> tuple[Column, ...]:
    numbers = [column for column in numeric if column.count(CellKind.NUMBER)]
    plain = [column for column in numbers if not words.CODE.within(column.name) and not _numbers_rows(column)]
    plain = [column for column in plain if not vocabulary.AGE.are(column.name)]
    counts = [column for column in plain if not is_derived(column)]
    if counts:
        return tuple(counts)
    if plain:
        raise InputError(
            f'{table.name}: "{plain[0].name}" looks like a running total or a rate, and Forenote needs the count of '
            f'each period. If that is what it holds, give --value "{plain[0].name}".'
        )
    raise InputError(
        f"{table.name}: no column holds counts. If each row is one person or case, add them up first, since Forenote "
        f"takes aggregate counts only. Otherwise give --value with one of {listed(c.name for c in table.columns)}."
    )
