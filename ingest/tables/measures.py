"""Which of a table's series are flows, stocks and rates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forenote.core import phrases, vocabulary
from forenote.core.countries import fold
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Floats, Measure, Observations, Series
from forenote.ingest.tables import measure_words, words
from forenote.ingest.tables.counts import as_text
from forenote.ingest.tables.measure_words import could_be_percent, named_measure, names_events
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.table import Column, Table, listed
from forenote.ingest.tables.wide import MEASURE, SEVERAL

MOST_INDICATORS = 60
_FEWEST_FIGURES, _LEAST_LEVEL = 12, 200
_SMALL_STEPS = {1: 0.02, 7: 0.03}
_SMALL_STEP = 0.05
"""A stock moves by less than these shares of its level in a day, a week or a longer period. Real flows move by more."""
_IN_WORDS = {
    Measure.STOCK: gettext("a stock, which is never added up over time"),
    Measure.RATE: gettext("a rate, in percent"),
}


@dataclass(frozen=True)
class Measured:
    """What one series is, and the header or label that goes by it."""

    measure: Measure
    name: str
    column: str | None = None
    """The label column that holds the name, unless it is the header of the counts."""
    assumed: bool = True
    """No option said so."""
    told: bool = True
    """An option or a word says so, and the figures need not be looked at."""


class MeasureFinder:
    """Asks the options first, then a series' indicator and header, and last the table's title and dates."""

    def __init__(
        self, table: Table, options: TableOptions, labels: Sequence[Column], counts: Sequence[Column], when: Column
    ) -> None:
        self._everything = options.measure if isinstance(options.measure, Measure) else None
        self._given = {fold(name) or name: measure for name, measure in options.named_measures.items()}
        self._indicators = [column.name for column in labels if _holds_indicators(column, table)]
        self._cumulative, self._several = bool(options.cumulative), len(counts) > 1
        self._found: dict[object, Measured] = {}
        title = " ".join(table.title[:4])
        self._of_populations = any(measure_words.POPULATIONS.within(column.name) for column in counts)
        self._at_a_date = measure_words.AS_AT.within(when.name) or when.mostly_such(
            lambda cell: measure_words.AT_A_DATE.within(as_text(cell))
        )
        self._titled, self._title_tells = named_measure(title, is_title=True), names_events(title)
        if self._titled is Measure.RATE and (
            self._several or self._title_tells or not could_be_percent(counts[0], 100)
        ):
            self._titled = None
        self._by_figures = {column.name: own for column in counts if (own := _despite_its_name(column))}
        self._label_columns = {column.name for column in labels}
        # Where some rows are rates by their own account, the option does not make rates of the counts among them.
        texts = (text for column in labels if column.name in self._indicators for text in column.texts)
        if self._everything is Measure.RATE and any(map(measure_words.names_percentage, texts)):
            self._everything = None

    def __call__(self, header: str, labels: Sequence[tuple[str, str]] = (), in_percent: bool = False) -> Measured:
        """`in_percent` says that its cells are written with a percent sign."""
        key = (*(pair for pair in labels if pair[0] in self._indicators), (None, header)), in_percent
        found = self._found.get(key) or self._found.setdefault(key, self._by_name(*key))
        own = (pair for pair in labels if pair[0] in self._label_columns)
        for column, name in ((None, header), *own) if self._given else ():
            # A label that is named does not speak for a rate in another column of its rows.
            applies = column is None or found.measure is not Measure.RATE or found.column == column or not self._several
            if applies and (measure := self._given.get(fold(name) or name)):
                return Measured(measure, name, column, assumed=False)
        # One measure for the table leaves the rates that stand beside its counts as they are.
        beside = found.measure is Measure.RATE and (in_percent or found.column or self._several)
        if self._everything and (not beside or self._everything is Measure.RATE):
            return Measured(self._everything, found.name, found.column, assumed=False)
        return found

    def _by_name(self, names: Sequence[tuple[str | None, str]], in_percent: bool) -> Measured:
        said = [
            Measured(measure, name, column)
            for column, name in names
            if (measure := (column is None and self._by_figures.get(name)) or named_measure(name))
        ]
        if rate := next((own for own in said if own.measure is Measure.RATE), None):
            return rate
        column, name = names[0]
        if in_percent:
            return Measured(Measure.RATE, name, column)
        if said:  # The user's word that it is a running total counts for more than a header's.
            return replace(said[0], measure=Measure.FLOW) if self._cumulative and not self._several else said[0]
        # A title such as `Applications and pending cases` does not speak for a column that names events.
        events = any(names_events(name) for _, name in names)
        titled = self._titled if not events and self._titled is not Measure.FLOW else None
        if measure := titled or (Measure.STOCK if self._of_populations or self._at_a_date else None):
            return Measured(Measure.FLOW if self._cumulative else measure, names[-1][1])
        return Measured(Measure.FLOW, name, column, told=events or self._title_tells)


def refuse_unknown_names(table: Table, options: TableOptions, labels: Sequence[Column]) -> None:
    if not options.named_measures:
        return
    headers = [column.name for column in table.columns]
    known = {fold(name) or name for name in (*headers, *options.value, *(text for own in labels for text in own.texts))}
    if unknown := [name for name in options.named_measures if (fold(name) or name) not in known]:
        raise InputError(
            gettext(
                '--measure names "%(unknown)s", and there is no such column or label. The columns are %(names)s.',
                unknown=unknown[0],
                names=listed(headers),
            ),
            table.name,
        )


def notes_on(measured: Sequence[Measured]) -> list[str]:
    notes = []
    for measure, meaning in _IN_WORDS.items():
        own = [each for each in measured if each.measure is measure]
        if names := list(dict.fromkeys(each.name for each in own)):
            what = gettext("the figures") if names == [SEVERAL] else listed(names, most=6)
            assumed = any(each.assumed for each in own)
            notes.append(
                gettext("Read %(what)s as %(meaning)s (see --measure).", what=what, meaning=meaning)
                if assumed
                else gettext("Read %(what)s as %(meaning)s.", what=what, meaning=meaning)
            )
    return notes


def question_stocks(table: Observations, untold: Mapping[Series, str], name: str, ask: bool) -> list[str]:
    """Ask about figures that move as a stock does, under a name that does not tell. Without `ask`, only say so."""
    if not untold:
        return []
    names = np.array([untold.get(series, "") for series in table.series])
    sizes = np.bincount(table.row, np.nan_to_num(table.value)).astype(np.float64)
    wanders = _wander(table, sizes, names != "")
    doubted = [
        own
        for own in dict.fromkeys(names[wanders].tolist())
        if 2 * sizes[wanders & (names == own)].sum() > sizes[names == own].sum()
    ]
    if not doubted:
        return []
    several = len(set(names.tolist())) > 1
    named = [f"{doubted[0]}={measure}" if several else measure.value for measure in (Measure.STOCK, Measure.FLOW)]
    stock, flow = (f'"{option}"' if several else option for option in named)
    frequency, alone = table.series[0].frequency, doubted == [SEVERAL]
    if ask:
        figures = gettext("the figures") if alone else gettext("the figures under %(names)s", names=listed(doubted))
        raise InputError(
            gettext(
                "%(figures)s change little from one %(unit)s to the next, as a stock such as occupancy does.",
                figures=figures,
                unit=phrases.unit(frequency),
            ),
            name,
            gettext(
                "Give --measure %(stock)s if each counts those who are there at the time, or --measure %(flow)s "
                "if it counts those who came in that %(unit)s. Running totals need --cumulative.",
                stock=stock,
                flow=flow,
                unit=phrases.unit(frequency),
            ),
            [*({"measure": option} for option in named), {"cumulative": True}],
        )
    figures = gettext("The figures") if alone else gettext("The figures under %(names)s", names=listed(doubted))
    return [
        gettext(
            "%(figures)s change little from one %(unit)s to the next, as a stock such as occupancy does. They are "
            "read as a flow (see --measure).",
            figures=figures,
            unit=phrases.unit(frequency),
        )
    ]


def _wander(table: Observations, sizes: Floats, among: Bools) -> Bools:
    """For each series, whether it moves as a stock does. Only the largest are looked at."""
    found, complete = np.zeros(len(table.series), bool), table.complete & (table.value > 0)
    share = _SMALL_STEPS.get(table.series[0].frequency.days, _SMALL_STEP)
    for row in np.argsort(-np.where(among, sizes, -1))[: min(int(among.sum()), 200)].tolist():
        own = slice(*table.bounds[row : row + 2])
        found[row] = _moves_as_a_stock(table.value[own][complete[own]], share)
    return found


def _moves_as_a_stock(values: Floats, small_step: float) -> bool:
    """Each figure is the last one plus a small change.

    A calm flow takes small steps too. But it scatters around its level, so each step undoes half of the last.
    """
    # Steps that are all alike are those of a plan or a formula.
    if len(values) < _FEWEST_FIGURES or np.median(values) < _LEAST_LEVEL or len(np.unique(np.diff(values))) < 6:
        return False
    level = np.log(values)
    steps = np.diff(level)
    usual = np.median(np.abs(steps))
    if not 0 < usual < small_step or np.median(np.abs(level - np.median(level))) < usual:
        return False
    steps = steps[np.abs(steps) < 5 * usual]  # One surge would outweigh all other steps.
    steps -= steps.mean()
    undone = -(steps[1:] @ steps[:-1]) / max(steps @ steps, 1e-18)
    # Among few figures, a flow's steps can miss that half by chance.
    return bool(undone < min(0.25, 0.5 - 2 / np.sqrt(len(steps))))


def _despite_its_name(column: Column) -> Measure | None:
    """An `Arrival rate` of 3,400 is a flow, and an `Occupancy` of 0.87 a rate."""
    named = named_measure(column.name)
    if named is Measure.RATE and not could_be_percent(column):
        return Measure.FLOW
    if named is Measure.STOCK and could_be_percent(column, 2):
        return Measure.RATE if column.mostly_such(lambda cell: not as_text(cell).isdecimal()) else None
    return None


def _holds_indicators(column: Column, table: Table) -> bool:
    """Its labels say what is counted. A `Pending` among outcomes or a `Reception` among offices does not."""
    if column.name == MEASURE:
        return True
    if len(column.cells) > MOST_INDICATORS or (vocabulary.ORIGIN | words.PLACE | words.SITE).within(column.name):
        return False
    if measure_words.OUTCOME.within(column.name):
        return False
    telling = sum(bool(named_measure(text)) or names_events(text) for text in column.texts)
    heads_rows = table.figures is not None and 2 * telling >= len(column.cells)
    percent = any(map(measure_words.names_percentage, column.texts))
    return heads_rows or percent or vocabulary.holds_measures(column.name, column.texts)
