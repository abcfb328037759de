"""A pasted sheet, laid out by the table reader and matched to the series that an entry source lists."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from forenote.core import countries, country_labels, periods, phrases, vocabulary
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Series, digest
from forenote.ingest.sources.entry import Cells, EntrySource, label_key, typed_figure
from forenote.ingest.sources.pasted_dates import readings_of, refusal
from forenote.ingest.tables import dates, privacy, words
from forenote.ingest.tables.counts import as_text
from forenote.ingest.tables.date_columns import is_calendar, period_columns
from forenote.ingest.tables.grid import DATED, CellGrid, CellKind
from forenote.ingest.tables.layout import InputSheet, columns_at, without_tags
from forenote.ingest.tables.loading import load_grids
from forenote.ingest.tables.long import long_table
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.table import Column, Table, column_letter, is_derived
from forenote.ingest.tables.timeline import join_parts
from forenote.ingest.tables.wide import wide_table

MOST_FIGURES = 50_000
LEAVE_OUT, UNLABELLED = "-", "="
"""Answers besides a label: take nothing from it, or take the column's counts under the other columns' labels."""

_NAME = phrases.gettext("The pasted text")
_MOST_UNKNOWN = 40
_TOTAL = "\0total"
"""Stands in for a total's label."""

_Labels = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Choice:
    """What only the sheet's author can say."""

    kind: Literal["missing", "label", "column", "order"]
    subject: str
    """The label column that the sheet lacks, the label or header that is not known, or an ambiguous date."""
    options: dict[str, str]
    """What each answer is called."""
    suggested: str = ""

    @property
    def key(self) -> str:
        return digest(self.kind, self.subject)[:12]


class WrongTotal(NamedTuple):
    where: str
    total: float
    parts: float


@dataclass
class Pasted:
    cells: Cells = field(default_factory=Cells)
    """Empty while a choice is open."""
    choices: list[Choice] = field(default_factory=list)
    """Those that were answered too."""
    left_out: list[str] = field(default_factory=list)
    """Headers and labels."""
    read_as: dict[str, str] = field(default_factory=dict)
    wrong_totals: list[WrongTotal] = field(default_factory=list)


class _Figure(NamedTuple):
    where: str
    labels: _Labels
    date: int
    """A position among the distinct dates."""
    value: float
    by_choice: bool
    """Its author put it under this label, so it may be added to another figure there."""


def read_pasted(
    text: str,
    source: EntrySource,
    allowed: Sequence[Series],
    period: int,
    today: int,
    answers: Mapping[str, str] | None = None,
) -> Pasted:
    """A sheet without dates is for `period`. `answers` are by the key of their choice."""
    if not text.strip():
        raise InputError(phrases.gettext("Paste some counts first."))
    return _Reading(text, source, allowed, period, today, answers or {}).read()


class _Reading:
    def __init__(
        self,
        text: str,
        source: EntrySource,
        allowed: Sequence[Series],
        period: int,
        today: int,
        answers: Mapping[str, str],
    ) -> None:
        self.source, self.period, self.today, self.answers = source, period, today, answers
        self.series = {frozenset(series.labels): series for series in allowed}
        self.known = {name: {label_key(label): label for label in labels} for name, labels in source.labels.items()}
        pairs = [pair for series in allowed for pair in series.labels]
        self.own = {name: list(dict.fromkeys(label for of, label in pairs if of == name)) for name in source.labels}
        self.found, self.is_open = Pasted(), False
        (grid,) = load_grids(f"{text}\n".encode(), _NAME, encoding="utf-8")
        self.sheet = InputSheet(self._without_bare_labels(without_tags(grid)), _NAME)
        privacy.refuse_personal_columns(self.sheet.grid, _NAME)
        self.table = self._table()

    def read(self) -> Pasted:
        date_parts, label_columns, count_columns = self._roles()
        if len(self.table.rows) * len(count_columns) > MOST_FIGURES:
            raise InputError(
                phrases.gettext(
                    "One paste holds up to %(count)s figures. Paste the sheet in parts.",
                    count=phrases.number(MOST_FIGURES),
                )
            )
        self._refuse_skipped_lines(label_columns)
        when = join_parts(date_parts) if date_parts else None
        figures = list(self._figures(when, label_columns, self._headers(count_columns, label_columns)))
        counted = [figure for figure in figures if _TOTAL not in dict(figure.labels).values()]
        days = self._days(when, counted) if when else {0: self.period}
        given = self._missing_labels(counted)
        if not self.is_open:
            self._collect([figure for figure in counted if LEAVE_OUT not in dict(figure.labels).values()], given, days)
            self._check_totals(figures)
        return self.found

    def _without_bare_labels(self, grid: CellGrid) -> CellGrid:
        """A first line of labels whose count is missing would be taken for the header."""
        is_number, codes = grid.kinds[grid.codes] == CellKind.NUMBER, grid.codes.copy()
        for row in range(int(is_number.any(axis=1).argmax())):
            texts = [as_text(cell) for cell in grid.row(row) if cell != ""]
            if not codes[row, is_number.any(axis=0)].any() and all(self._labels_in(text, self.known) for text in texts):
                codes[row] = 0
        return replace(grid, codes=codes)

    def _table(self) -> Table:
        grid, rows = self.sheet.grid, self.sheet.filled
        if grid.codes.shape[1] == 1 and len(rows) and self.sheet.kinds[rows[-1], 0] == CellKind.NUMBER:
            # One cell, perhaps under its label, is too little for the reader to call a table.
            header = self.sheet.texts(rows[0]) if self.sheet.kinds[rows[0], 0] == CellKind.TEXT else []
            rows = rows[len(header) :]
            return Table(_NAME, tuple(columns_at(grid, rows, header or [""], [0])), (rows + 1).astype(np.int32))
        table = wide_table(self.sheet)
        # In `Syria, 2019`, the number is a count and no header.
        if table and [part.name for part in table.headers] == ["year"]:
            labelled = any(self._label(name, text) for name in self.known for text in table.title)
            table = table if self.source.frequency is Frequency.YEAR and not labelled else None
        if not (table or (self.sheet.kinds == CellKind.NUMBER).any()):
            raise InputError(phrases.gettext("The pasted text holds no counts."))
        table = table or long_table(self.sheet)
        for reject in table.rejects:
            line = phrases.gettext("Line %(line)s", line=reject.where.rpartition(" ")[2])
            where = line if reject.where.startswith("row") else reject.where
            raise InputError(phrases.sentence(reject.reason), where)
        return table

    def _roles(self) -> tuple[Sequence[Column], dict[str, Column], list[Column]]:
        """The columns with the date, those with labels by what they label, and those with counts."""
        labels = {
            name: column
            for column in self.table.columns
            for name in self.known
            if countries.fold(column.name) == countries.fold(name)
        }
        rest = [column for column in self.table.columns if column not in labels.values()]
        dated = [column for column in rest if self._holds_dates(column)]
        parts, counts = self._date_parts(dated), [self.table.figures] if self.table.figures else []
        for column in rest:
            if column in parts or column.count(CellKind.BLANK) == len(column.codes):
                continue
            has_numbers = column.mostly(CellKind.NUMBER) and not self.table.figures
            named = bool(self._labels_in(column.name, self.known))
            if column in dated or (not named and self._is_aside(column)):
                self.found.left_out.append(column.name)
            elif not has_numbers and (name := self._best_fit(column.texts, self.known.keys() - labels.keys())):
                labels[name] = column
            elif has_numbers or (named and not self.table.figures):
                counts.append(column)
            else:
                self.found.left_out.append(column.name)
        return parts, labels, counts

    def _holds_dates(self, column: Column) -> bool:
        labels = self._best_fit(column.texts, self.known) and not column.count(CellKind.PERIOD)
        if labels or words.REMARK.within(column.name):
            return False
        first_of_years = column is self.table.columns[0] and len(self.table.columns) > 1
        yearly = self.source.frequency is Frequency.YEAR and first_of_years and column.mostly_such(dates.is_year)
        named = (words.TIME | words.YEAR).are(column.name)
        return yearly or named or (bool(column.count(*DATED)) and not column.mostly(CellKind.NUMBER))

    def _is_aside(self, column: Column) -> bool:
        """A remark, a week's number, a running total or a share."""
        derived = self.source.measure is not Measure.RATE and is_derived(column)
        numbers_period = (words.TIME | words.YEAR).within(column.name) and is_calendar(column)
        alone = sum(other.mostly(CellKind.NUMBER) for other in self.table.columns) == 1 and column.mostly(
            CellKind.NUMBER
        )
        return words.REMARK.within(column.name) or numbers_period or (derived and not alone)

    def _date_parts(self, dated: Sequence[Column]) -> Sequence[Column]:
        """Dates without a year take the one of the sheet's title, or else that of the form."""
        if not (dated or self.table.headers):
            return ()
        for year in (None, periods.to_date(self.period).year):
            with suppress(InputError):
                return period_columns(replace(self.table, columns=tuple(dated)), TableOptions(year=year), ())
        return self.table.headers or dated[:1]

    def _label(self, name: str, text: str) -> str | None:
        """The listed label that the text spells, give or take a plural."""
        known, key = self.known[name], label_key(text)
        return known.get(key) or (known.get(key.removesuffix("s")) or known.get(f"{key}s") if len(key) > 2 else None)

    def _labels_in(self, header: str, names: Iterable[str]) -> dict[str, str]:
        """A header of two rows holds two labels, as `North Syria` does."""
        names, parts = list(names), header.replace("·", " ").split()
        for name in names:
            if label := self._label(name, header):
                return {name: label}
        for name in names:
            for cut in range(1, len(parts)):
                first = self._label(name, " ".join(parts[:cut]))
                if first and (others := self._labels_in(" ".join(parts[cut:]), {*names} - {name})):
                    return {name: first} | others
        return {}

    def _best_fit(self, texts: Sequence[str], names: Iterable[str]) -> str | None:
        """Which of the source's label columns most of the texts belong to."""
        hits = {name: sum(bool(self._label(name, text)) for text in texts) for name in self.known if name in names}
        return max(hits, key=hits.__getitem__) if any(hits.values()) else None

    def _refuse_skipped_lines(self, label_columns: Mapping[str, Column]) -> None:
        """The reader takes a line without a figure for a header or a footnote, as it would `Syria, forty`."""
        for name, column in label_columns.items():
            for entry in np.flatnonzero(column.has(CellKind.NUMBER)).tolist() if column.count(CellKind.TEXT) else ():
                if not self._label(name, column.texts[column.codes[entry]]):
                    raise refusal(
                        _line(self.table.rows[entry]),
                        phrases.gettext("it has a number where its %(column)s belongs", column=name),
                    )
        for row in np.setdiff1d(self.sheet.filled, self.table.rows - 1).tolist():
            texts = list(filter(None, self.sheet.texts(row)))
            others = [text for text in texts if not self._labels_in(text, self.known)]
            if others and label_columns and all(self._best_fit(texts, [name]) for name in label_columns):
                _figure_in(others[-1], self.source.measure, _line(row + 1))
                raise refusal(_line(row + 1), phrases.gettext("its cells do not line up with those of the other lines"))

    def _headers(self, columns: Sequence[Column], taken: Iterable[str]) -> dict[Column, tuple[dict[str, str], bool]]:
        """For each column of counts, the labels that its header gives, and whether its author chose them."""
        free = [name for name in self.known if name not in taken]
        across = self._best_fit([column.name for column in columns], free)
        free.sort(key=lambda name: name != across)
        headers = {}
        for column in columns:
            others = [other for other in columns if other is not column and not vocabulary.is_total(other.name)]
            if labels := self._labels_in(column.name, free):
                headers[column] = labels, False
                self._note_spelling(column.name, labels)
            elif others and vocabulary.is_total(column.name):
                headers[column] = {across or "": _TOTAL}, False
                self.found.left_out.append(column.name)
            elif not others:
                headers[column] = {}, False
            else:
                offered = {label: name for name in ([across] if across else free) for label in self.own[name]}
                answer = self._ask("column", column.name, [*offered, *([] if across else [UNLABELLED]), LEAVE_OUT])
                headers[column] = (
                    {} if answer == UNLABELLED else {offered.get(answer, across or ""): answer},
                    answer != UNLABELLED,
                )
        return headers

    def _figures(
        self,
        when: Column | None,
        label_columns: Mapping[str, Column],
        headers: Mapping[Column, tuple[dict[str, str], bool]],
    ) -> Iterator[_Figure]:
        meanings: dict[tuple[str, str], tuple[str, bool]] = {}
        for entry, row in enumerate(self.table.rows.tolist()):
            date = int(when.codes[entry]) if when else 0
            texts = {column: text for column in headers if (text := column.texts[column.codes[entry]])}
            if not texts or (when and vocabulary.is_total(when.texts[date])):
                continue
            given: dict[str, tuple[str, bool]] = {}
            for name, column in label_columns.items():
                if (text := column.texts[column.codes[entry]]) and (name, text) not in meanings:
                    meanings[name, text] = self._meaning(name, text)
                given |= {name: meanings[name, text]} if text else {}
            for column, text in texts.items():
                labels = {name: label for name, (label, _) in given.items()} | headers[column][0]
                by_choice = headers[column][1] or any(chosen for _, chosen in given.values())
                where = phrases.join(", ", (_line(row), self._column_words(entry, column, len(headers))))
                try:
                    value = _figure_in(text, self.source.measure, where)
                except InputError:
                    if {LEAVE_OUT, _TOTAL}.isdisjoint(labels.values()):
                        raise
                    continue
                yield _Figure(where, frozenset(labels.items()), date, value, by_choice)

    def _column_words(self, entry: int, column: Column, columns: int) -> str:
        if self.table.across is not None:
            return phrases.gettext("column %(letter)s", letter=column_letter(int(self.table.across[entry])))
        return phrases.gettext('under "%(heading)s"', heading=column.name) if columns > 1 else ""

    def _meaning(self, name: str, text: str) -> tuple[str, bool]:
        """A label, and whether its author chose it."""
        if label := self._label(name, text):
            self._note_spelling(text, {name: label})
            return label, False
        if vocabulary.is_total(text):
            self.found.left_out.append(text)
            return _TOTAL, False
        return self._ask("label", text, [*self.own[name], LEAVE_OUT]), True

    def _note_spelling(self, text: str, labels: Mapping[str, str]) -> None:
        if len(labels) == 1 and text.casefold() != (label := next(iter(labels.values()))).casefold():
            self.found.read_as[text] = label

    def _ask(self, kind: Literal["missing", "label", "column"], subject: str, options: Sequence[str]) -> str:
        near = difflib.get_close_matches(subject, options, n=1, cutoff=0.75) if kind != "missing" else []
        answer = self._answer(Choice(kind, subject, {option: option for option in options}, "".join(near)))
        if answer == LEAVE_OUT:
            self.found.left_out.append(subject)
        return answer or LEAVE_OUT

    def _answer(self, choice: Choice) -> str | None:
        if len(self.found.choices) >= _MOST_UNKNOWN:
            raise InputError(
                phrases.gettext(
                    "More than %(count)s of its labels are not on this form. Is it the right sheet?",
                    count=str(_MOST_UNKNOWN),
                )
            )
        self.found.choices.append(choice)
        if (answer := self.answers.get(choice.key)) in choice.options:
            return answer
        self.is_open = True
        return None

    def _missing_labels(self, figures: Sequence[_Figure]) -> dict[str, str]:
        """For the whole sheet, the labels that it gives nowhere, such as its post."""
        given = {name for figure in figures for name, _ in figure.labels}
        # A column that may yet turn out to be any label leaves open what the sheet lacks.
        pending = self.is_open and "" in given
        missing = {}
        for name, labels in self.own.items():
            if len(labels) == 1:
                missing[name] = labels[0]
            elif name not in given and figures and not pending:
                missing[name] = self._ask("missing", name, labels)
        return missing

    def _days(self, when: Column, figures: Sequence[_Figure]) -> dict[int, int]:
        """The period of each date. Where the order of day and month is in doubt, that is asked."""
        used = {figure.date: figure.where for figure in reversed(figures)}
        readings = readings_of(when, used, self.source, self.today, _NAME)
        if len(readings) == 1:
            return next(iter(readings.values()))
        at = next(at for at in used if len({own[at] for own in readings.values()}) > 1)
        options = {order: periods.label(self.source.frequency, own[at]) for order, own in readings.items()}
        return readings.get(self._answer(Choice("order", when.texts[at], options)) or "", {})

    def _collect(self, figures: Sequence[_Figure], given: Mapping[str, str], days: Mapping[int, int]) -> None:
        cells, seen = self.found.cells, set()
        for figure in figures:
            labels = {**given, **dict(figure.labels)}
            if lacking := [name for name in self.known if name not in labels]:
                raise refusal(figure.where, phrases.gettext("give its %(columns)s", columns=_all_of(lacking)))
            if (series := self.series.get(frozenset(labels.items()))) is None:
                foreign = (f'"{label}"' for name, label in labels.items() if label not in self.own[name])
                raise refusal(
                    figure.where,
                    phrases.gettext("this login cannot enter counts for %(labels)s", labels=_all_of(foreign)),
                )
            key = series, days[figure.date]
            adds_up = figure.by_choice and self.source.measure is not Measure.RATE
            if key in seen and not adds_up:
                raise InputError(
                    phrases.gettext(
                        "%(where)s: it is a second figure for %(series)s. Give one total for each period.",
                        where=figure.where,
                        series=country_labels.titled(series),
                    )
                )
            seen |= set() if adds_up else {key}
            cells[key] = cells.get(key, 0) + figure.value
        if not cells:
            raise InputError(phrases.gettext("The pasted text holds no counts."))

    def _check_totals(self, figures: Sequence[_Figure]) -> None:
        """A total is not stored, but one that its parts miss shows a slip."""
        totals, parts = list[_Figure](), defaultdict[int, list[_Figure]](list)
        for figure in figures if self.source.measure is not Measure.RATE else ():
            (totals if _TOTAL in dict(figure.labels).values() else parts[figure.date]).append(figure)
        for total in totals:
            shared = {pair for pair in total.labels if pair[1] != _TOTAL}
            inside = [part.value for part in parts[total.date] if shared <= part.labels]
            if inside and sum(inside) != total.value:
                self.found.wrong_totals.append(WrongTotal(total.where, total.value, sum(inside)))


def _figure_in(text: str, measure: Measure, where: str) -> float:
    try:
        return typed_figure(text, measure)
    except ValueError as error:
        raise refusal(where, error.args[0]) from None


def _line(number: int) -> str:
    return phrases.gettext("Line %(number)s", number=str(number))


def _all_of(names: Iterable[str]) -> str:
    return reduce(lambda others, last: phrases.listed((others, last)), names)
