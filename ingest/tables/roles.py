"""What each column is for: the period, a count, a label, a remark, or nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forenote.core import vocabulary
from forenote.core.countries import fold
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Ints, Measure
from forenote.ingest.tables import dates, limits, privacy, words
from forenote.ingest.tables.counts import as_text, is_percent
from forenote.ingest.tables.date_columns import is_calendar
from forenote.ingest.tables.grid import CellKind
from forenote.ingest.tables.labels import holds_countries
from forenote.ingest.tables.measure_words import could_be_percent, names_percentage, names_stock, only_restates_counts
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.table import Column, Table, combine, determines, first_of_each, is_derived, listed
from forenote.ingest.tables.wide import MEASURE

MEASURED_AS = "measured_as"
"""The column in which `forenote read` prints the measure."""


@dataclass(frozen=True)
class Roles:
    counts: tuple[Column, ...]
    labels: tuple[Column, ...]
    """All that tell series apart, those that will be summed over included."""
    kept: tuple[Column, ...]
    """The labels that remain."""
    remarks: tuple[Column, ...]
    unused: tuple[Column, ...]
    rates_beside: tuple[Column, ...] = ()
    """Those of `counts` that are rates, and that no option names."""
    stated_measure: Column | None = None
    """In the output of `forenote read`."""


def assign_roles(
    table: Table, options: TableOptions, taken: Sequence[Column], when: Ints, known: Sequence[str] | None = None
) -> Roles:
    """`taken` are the columns of period and report, and `when` numbers each entry's period and report.

    `known` names the labels, where earlier rows have shown which they are.
    """
    by = table.named(options.by or (), "--by")
    counts = (table.figures,) if table.figures else table.named(options.value, "--value")
    if twice := [column for column, uses in Counter((*taken, *by, *counts)).items() if uses > 1]:
        raise InputError(
            gettext('"%(twice)s" cannot be two of period, count and label at once.', twice=twice[0].name), table.name
        )
    if known is None or not counts:
        counts, labels = _counts_and_labels(table, _others(table.columns, taken, by, counts), by, counts, when, options)
    else:
        labels = list(table.named(known, gettext("an earlier part of the table")))
    labels.sort(key=table.columns.index)
    kept = (
        labels
        if options.by is None
        else [*by, *(column for column in labels if table.figures and column.name == MEASURE)]
    )
    beside = (
        () if table.figures else _rates_beside(table, _others(table.columns, taken, labels, counts), counts, options)
    )
    counts += beside
    if options.measure is Measure.RATE and not options.value and (named := tuple(filter(_is_rate, counts))):
        counts, beside = named, ()
    left = _others(table.columns, taken, labels, counts)
    remarks = [column for column in left if _is_remark(column)]
    stated = next((column for column in left if known is not None and column.name == MEASURED_AS), None)
    return Roles(counts, tuple(labels), tuple(dict.fromkeys(kept)), tuple(remarks), tuple(left), beside, stated)


def _is_rate(column: Column) -> bool:
    signed = any(text[:1] in "+-−" and text[1:2].isdecimal() for text in column.texts[:1000])
    return not signed and (
        (names_percentage(column.name) and could_be_percent(column)) or column.mostly_such(is_percent)
    )


def _rates_beside(
    table: Table, free: Sequence[Column], counts: Sequence[Column], options: TableOptions
) -> tuple[Column, ...]:
    """The rates that are read along with the counts, with any that the options name or describe."""
    numeric = [column for column in free if column.mostly(CellKind.NUMBER)]
    named = {fold(name) or name for name in options.named_measures}
    found = [
        column
        for column in numeric
        if (fold(column.name) or column.name) in named
        or (
            not (options.value or (options.cumulative and not options.denominator))
            and _is_rate(column)
            and (options.measure is Measure.RATE or options.denominator or not only_restates_counts(column.name))
        )
    ]
    if options.numerator and not any(map(_is_rate, (*counts, *found))):
        found.append(Column.from_cells(options.quotient, [""], np.zeros(len(table.rows), np.int32)))
    return tuple(found)


def _others(columns: Sequence[Column], *taken: Sequence[Column]) -> list[Column]:
    used = set().union(*taken)
    return [column for column in columns if column not in used]


def _counts_and_labels(
    table: Table,
    free: list[Column],
    by: Sequence[Column],
    counts: tuple[Column, ...],
    when: Ints,
    options: TableOptions,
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
    if not counts:
        numeric = [column for column in _others(numeric, labels) if not _restates_period(column, when)]
        labels += _numbered_labels(numeric, labels, when)
        counts = _count_columns(table, _others(numeric, labels), labels, options)
    privacy.refuse_individual_rows(table, counts, texts)
    return counts, labels


def _is_numeric(column: Column) -> bool:
    if not column.count(CellKind.NUMBER):
        is_label = words.LABEL.within(column.name) and not names_stock(column.name)
        return not column.count(CellKind.PERIOD, CellKind.YEARLESS, CellKind.TEXT) and not is_label
    return 2 * column.count(CellKind.NUMBER, CellKind.MARK) >= len(column.codes) - column.count(CellKind.BLANK) and (
        column.mostly(CellKind.NUMBER) or not words.LABEL.within(column.name)
    )


def _is_remark(column: Column) -> bool:
    return (
        (words.REMARK | words.DERIVED).within(column.name)
        or (len(column.cells) < 20 and vocabulary.are_qualifiers(column.texts))
        or column.mostly_such(lambda cell: isinstance(cell, str) and (cell.endswith("%") or len(cell) > 100))
    ) and not vocabulary.ORIGIN.within(column.name)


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


def _numbered_labels(numeric: Sequence[Column], labels: Sequence[Column], when: Ints) -> list[Column]:
    """A column of a few numbers that recur in every period, and without which rows would be alike: an office's code."""
    if len(numeric) < 2 or not np.ptp(when):
        return []
    key, distinct = combine([when, *(label.codes for label in labels)], len(when))
    if distinct > 0.9 * len(when):
        return []
    recurring = (column for column in numeric if 3 * len(column.cells) <= len(when) and not _is_coordinate(column))
    for column in sorted(recurring, key=lambda column: len(column.cells))[:5]:
        filled = len(when) >= 0.8 * distinct * len(column.cells)
        if filled and combine([key, column.codes], len(when))[1] == len(when):
            return [column]
    return []


def _restates_period(column: Column, when: Ints) -> bool:
    """`yearReportingDate` beside the date: it is named after time, and the same for every series."""
    if not (words.TIME | words.YEAR | words.QUARTER).within(column.name):
        return False
    key, distinct = combine([when], len(when))
    same = 2 * distinct <= len(when) and combine([key, column.codes], len(when))[1] == distinct
    return same and (column.mostly_such(dates.is_year) or column.mostly_such(lambda cell: len(as_text(cell)) < 3))


def _is_coordinate(column: Column) -> bool:
    if column.name.casefold() in ("x", "y", "long"):
        return column.mostly_such(lambda cell: not as_text(cell).isdecimal() or len(as_text(cell)) > 5)
    return words.COORDINATE.within(column.name)


def _describe_series(numeric: Sequence[Column], labels: Sequence[Column]) -> list[Column]:
    """Numbers that never change within a series, beside counts that do: a place's code, position or population."""
    series, count = combine((label.codes for label in labels), len(numeric[0].codes))
    first = first_of_each(series, count)

    def is_fixed(column: Column) -> bool:
        # Small counts can stay the same for a while by chance, and zeros for years.
        small = column.mostly_such(lambda cell: len(as_text(cell)) < 3)
        if len(series) < count * (6 if small else 3) or (small and (count == 1 or "0" in column.texts)):
            return False
        return bool((column.codes[first][series] == column.codes).all())

    fixed = [column for column in numeric if is_fixed(column)]
    return fixed if len(fixed) < len(numeric) else []


def _count_columns(
    table: Table, numeric: Sequence[Column], labels: Sequence[Column], options: TableOptions
) -> tuple[Column, ...]:
    numbers = [column for column in numeric if column.count(CellKind.NUMBER) and not _is_coordinate(column)]
    plain = [column for column in numbers if not words.CODE.within(column.name) and not _numbers_rows(column)]
    plain = [column for column in plain if not vocabulary.AGE.are(column.name)]
    plain = _others(plain, _describe_series(plain, labels)) if len(plain) > 1 else plain
    running = [column for column in plain if words.RUNNING.within(column.name)]
    counts = [column for column in plain if not is_derived(column)]
    if running and (options.cumulative or (options.cumulative is False and not counts)):
        return tuple(running)
    if counts:
        return tuple(counts)
    if running:
        raise InputError(
            gettext('"%(running)s" holds running totals.', running=running[0].name),
            table.name,
            gettext("Give --cumulative to read the count of each period from them."),
            [{"cumulative": True}],
        )
    if rates := [column for column in plain if _is_rate(column) and not words.CHANGE.within(column.name)]:
        return tuple(rates)
    if plain and options.measure:
        return tuple(plain)
    if plain:
        raise InputError(
            gettext(
                '"%(plain)s" looks like a change, an average or a rate that is no percentage. Forenote needs '
                "counts or percentages.",
                plain=plain[0].name,
            ),
            table.name,
            gettext('Only if it does hold those, give --value "%(plain)s".', plain=plain[0].name),
            [{"value": plain[0].name}],
        )
    names = [column.name for column in table.columns]
    raise InputError(
        gettext("no column holds counts."),
        table.name,
        gettext(
            "Forenote takes aggregate counts only, so if each row is one person or case, give --count-rows, with "
            "--date and --by. If a column does hold counts, name it with --value. The columns are %(names)s.",
            names=listed(names),
        ),
        [{"value": name} for name in names[:12] if name],
    )
