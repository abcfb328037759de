"""From a long table to its series and their figures, with every cell that was rejected named."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from forenote.core import periods, phrases, vocabulary
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext, ngettext
from forenote.core.records import Bools, Measure, Series, Status
from forenote.ingest.reading import Reject
from forenote.ingest.tables.counts import Thousands, as_text, thousands_mark
from forenote.ingest.tables.date_columns import Reports, holds_periods, period_columns, read_reports, report_columns
from forenote.ingest.tables.dates import NO_DAY
from forenote.ingest.tables.entries import Entries, settle_repeats, sum_repeats
from forenote.ingest.tables.gathering import gathered_entries
from forenote.ingest.tables.grid import CellKind, Codes
from forenote.ingest.tables.labels import merge_spellings
from forenote.ingest.tables.legend import withheld_marks
from forenote.ingest.tables.long_columns import refuse_unread_parts
from forenote.ingest.tables.measures import MeasureFinder, notes_on, refuse_unknown_names
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.rate_cells import RateReader
from forenote.ingest.tables.rates import Formula
from forenote.ingest.tables.roles import MEASURED_AS, Roles, assign_roles
from forenote.ingest.tables.table import Column, Table, combine, listed
from forenote.ingest.tables.timeline import Timeline, iso_weeks, join_parts, read_timeline
from forenote.ingest.tables.values import Problem, Values, measure_label, name_series

_TOLERATED = 0.2
"""Past this share of bad cells, and more than ten, the table was probably misunderstood and none of it loads."""

PRINTED = ("period", "frequency", "value", "status")
"""The columns that `forenote read` prints after the labels."""
_AFTER_PRINTED = ((), (MEASURED_AS,), (MEASURED_AS, "base"))
"""Those that follow, where there are stocks or rates."""


@dataclass(frozen=True)
class InferredSchema:
    """What was inferred about a table, so that a few more of its rows can be read in the same way."""

    options: TableOptions
    """With the period's columns, the frequency and the order of day and month filled in."""
    columns: frozenset[str]
    counts: frozenset[str]
    labels: tuple[str, ...]
    thousands: Thousands | None
    plain: bool
    """It has a header in its first row, and nothing but rows of figures beneath."""
    last: int
    """The latest period."""
    formulas: Mapping[str, Formula]
    rates_beside: frozenset[str]


@dataclass(frozen=True, eq=False)
class Parsed:
    table: Table
    series: list[Series]
    """In the order of their labels, with all label columns."""
    kept: tuple[str, ...] | None
    """The label columns that remain after summing, or None if all do."""
    entries: Entries
    """Sorted, with one for each series, period and report."""
    reports: Reports
    rejected: list[tuple[int, Reject]]
    """Each with its entry of the table."""
    notes: list[str]
    schema: InferredSchema
    unfinished: tuple[int, ...]
    """Periods of which the rows cover only a part."""
    untold: Mapping[Series, str]
    """The series that are taken for flows though no word says so, each with its header or label."""
    year_type: str

    def rejects(self, report: int | None = None) -> tuple[Reject, ...]:
        own = (reject for entry, reject in self.rejected if report is None or self.reports.number[entry] == report)
        return (*self.table.rejects, *own)


def parse_table(
    table: Table,
    options: TableOptions,
    dataset: str,
    earlier: InferredSchema | None = None,
    today: int | None = None,
    *,
    ask: bool = True,
    gather: bool = False,
) -> Parsed:
    """With `today`, a period that starts after it is rejected. Without `ask`, doubts on measures refuse nothing.

    With `gather`, days fall into the weeks or months of the options though no rows are to be added up.
    """
    given, (options, named_labels) = options, _with_stated(table, earlier.options if earlier else options)
    if earlier and not given.value and not table.figures:
        options = options.model_copy(update={"value": _earlier_counts(table, earlier)})
    published = report_columns(table, options)
    parts = period_columns(table, options, published)
    when = join_parts(parts)
    last = earlier.last if earlier else None
    timeline = read_timeline(when, options, table.name, last, today, gather)
    period = timeline.period[when.codes]
    reports = read_reports(table, published, options.date_order)
    moment = ((timeline.period - NO_DAY) * len(reports.published_at))[when.codes]
    moment += reports.number
    roles = assign_roles(table, options, (*parts, *published), moment, earlier.labels if earlier else named_labels)
    del moment
    if earlier and not given.value:
        roles = replace(roles, rates_beside=tuple(own for own in roles.counts if own.name in earlier.rates_beside))
    refuse_unread_parts(roles.labels, when, timeline.frequency, table.name)
    notes = [_summary(table, parts, roles), *table.notes, *timeline.notes]

    if parts[0] not in (*table.columns, *table.headers) and options.year is None:
        notes.append(gettext("The year, %(texts)s, is taken from the title.", texts=parts[0].texts[0]))
    if timeline.weeks.any():
        key = combine([reports.number, *(label.codes for label in roles.labels)], len(period))[0]
        mended = iso_weeks(timeline.weeks[when.codes], period, key, last)
        mended[timeline.unbegun[when.codes] != NO_DAY] = NO_DAY
        if moved := int((mended != period).sum()):
            notes.append(
                ngettext(
                    "In %(count)s row at New Year, the year is the calendar's and not the week's.",
                    "In %(count)s rows at New Year, the year is the calendar's and not the week's.",
                    moved,
                )
            )
        period = mended

    usable, problems = _usable(roles, parts, when, period, timeline, notes)
    early = _not_begun(when, timeline, roles)
    source = _within_their_reports(usable, period, reports, problems, notes)
    if not len(source):
        raise _unusable(table, problems + early, roles)

    labels = []
    for column in roles.labels:
        merged, said = merge_spellings(column, roles.counts[0].has(CellKind.NUMBER))
        labels.append(merged)
        notes += said
    indicator = options.value[0] if table.figures and options.value else None
    series, position = name_series(table, roles, labels, source, Series(dataset, indicator or "", timeline.frequency))
    if ask and not earlier:  # A later version of the table may well lack a label.
        refuse_unknown_names(table, options, labels)
    finder = MeasureFinder(table, options, labels, roles.counts, when)
    formulas = dict(earlier.formulas) if earlier else {}
    values = Values(table, options, roles, source, series, position, finder, notes, problems)
    has_stocks = any(own.measure is Measure.STOCK for own in values.measured)
    if has_stocks and options.frequency and not (gather or options.repeats or timeline.finer is not None):
        return parse_table(table, given, dataset, earlier, today, ask=ask, gather=True)
    notes += notes_on(values.measured)

    thousands = (
        options.thousands
        or (earlier.thousands if earlier else None)
        or thousands_mark((cell for column in values.count_columns() for cell in column.cells), table.name)
    )
    if thousands != "none" and not options.thousands:
        notes.append(gettext('"%(thousands)s" stands between thousands.', thousands=thousands))
    entries = values.read(usable, period, reports.number, thousands, _explained_marks(table, roles, notes))
    figures = len(entries.value)
    entries = RateReader(values, formulas, thousands, timeline.finer is not None, ask).read(entries)
    entries = values.for_sums(entries)
    if reports.day is not None:
        unfinished = periods.shift(timeline.frequency, entries.period, 1) > reports.day[entries.source]
        entries.status[unfinished & (entries.status == Status.OK)] = Status.PARTIAL
    if timeline.finer is not None:
        entries = gathered_entries(
            entries, values.series, timeline.finer[when.codes], bool(options.repeats), table.name, notes
        )

    if options.repeats:
        rows, entries = len(entries.value), sum_repeats(entries, options.blank == "zero")
        if len(entries.value) < rows == figures and not options.count_rows:
            notes.append(
                gettext(
                    "%(rows)s figures were added up to %(count)s, by period and labels.",
                    rows=phrases.number(rows),
                    count=phrases.number(len(entries.value)),
                )
            )
    entries, disagreeing, agreeing = settle_repeats(entries)
    disagreeing = disagreeing.take(disagreeing.series < len(series))  # The parts of rates only restate the counts.
    if len(disagreeing.series) > max(3, min(10, figures // 2 - 1), _TOLERATED * figures):
        raise _repeating(table, disagreeing, roles)
    problems += _disagreements(table, disagreeing, timeline.frequency)
    if agreeing:
        notes.append(
            ngettext(
                "%(count)s figure repeated another for the same period, and counted once (see --repeats).",
                "%(count)s figures repeated another for the same period, and counted once (see --repeats).",
                agreeing,
            )
        )
    elif len(disagreeing.series):
        notes.append(gettext("If rows with the same period and labels are to be added up, give --repeats sum."))
    if len(problems) > max(10, _TOLERATED * len(table.rows) * len(roles.counts)) or (
        np.isnan(entries.value).all() and not earlier
    ):
        raise _unusable(table, problems, roles)
    kept = None if roles.kept == roles.labels else (*(column.name for column in roles.kept), measure_label(roles))
    settled = timeline.settled | {
        "date": tuple(part.name for part in parts if part in table.columns),
        "value": given.value,
    }
    schema = InferredSchema(
        options.model_copy(update=settled),
        frozenset(column.name for column in table.columns) | (earlier.columns if earlier else set()),
        frozenset(column.name for column in roles.counts) | (earlier.counts if earlier else set()),
        tuple(column.name for column in roles.labels),
        None if thousands == "none" else thousands,
        plain=not table.figures and not table.notes and not table.legend,
        last=int(entries.period.max()),
        formulas=formulas,
        rates_beside=frozenset(column.name for column in roles.rates_beside)
        | (earlier.rates_beside if earlier else set()),
    )
    rejected = [
        (entry, Reject(table.where(entry), reason, None if day == NO_DAY else day))
        for entry, reason in sorted(problems + early)
        for day in [int(max(period[entry], timeline.unbegun[when.codes[entry]]))]
    ]
    untold = {member: own.name for member, own in zip(series, values.measured, strict=True) if not own.told}
    return Parsed(
        table,
        values.series,
        kept,
        entries,
        reports,
        rejected,
        notes,
        schema,
        timeline.unfinished,
        untold,
        timeline.year_type,
    )


def printed_labels(names: Sequence[str]) -> tuple[str, ...] | None:
    """Those before the columns that `forenote read` prints, if this is its header."""
    endings = ((*PRINTED, *more) for more in _AFTER_PRINTED)
    return next((tuple(names[: -len(ending)]) for ending in endings if tuple(names[-len(ending) :]) == ending), None)


def _within_their_reports(
    usable: Bools, period: Days, reports: Reports, problems: list[Problem], notes: list[str]
) -> Codes:
    """The usable entries, less those that a report lays out ahead of its own date."""
    if reports.day is not None:
        undated = usable & (reports.day == NO_DAY)
        problems += [
            (entry, gettext("the report has no date that can be read")) for entry in np.flatnonzero(undated).tolist()
        ]
        ahead = usable & ~undated & (period > reports.day)
        if ahead.any():
            notes.append(
                ngettext(
                    "Dropped %(count)s row for periods after the date of their report.",
                    "Dropped %(count)s rows for periods after the date of their report.",
                    int(ahead.sum()),
                )
            )
        usable = usable & ~undated & ~ahead
    return np.flatnonzero(usable).astype(np.int32)


def _explained_marks(table: Table, roles: Roles, notes: list[str]) -> list[str]:
    """The marks among the counts that, by the table's own legend, stand for a withheld count."""
    if not table.legend:
        return []
    cells = {
        column.texts[at] for column in roles.counts for at in np.flatnonzero(column.kinds != CellKind.NUMBER).tolist()
    }
    marks = withheld_marks(table.legend, sorted(cells))
    if marks:
        named = phrases.listed(f'"{mark}"' if mark else gettext("a blank") for mark in marks)
        notes.append(gettext("Read %(named)s as withheld, as a note beside the table says.", named=named))
    return marks


def _with_stated(table: Table, options: TableOptions) -> tuple[TableOptions, tuple[str, ...] | None]:
    """What a table says of itself, and its labels if it is the output of `forenote read`."""
    names = tuple(column.name for column in table.columns)
    if options.count_rows:
        labels = tuple(column.name for column in table.named(options.by or (), "--by"))
        return options.model_copy(
            update={"repeats": "sum", "cumulative": False, "measure": options.measure or Measure.FLOW}
        ), labels
    stated = [column.texts for column in table.columns if column.name.casefold() == "frequency"]
    said: dict[str, object] = {}
    if stated and len(stated[0]) == 1 and stated[0][0] in tuple(Frequency):
        said["frequency"] = Frequency(stated[0][0])
    printed = printed_labels(names) if said else None
    if printed is not None:
        said["measure"] = None if MEASURED_AS in names else Measure.FLOW
        said |= {"rate_unit": "percent", "denominator": ("base",) * (names[-1] == "base")}
        said |= {"date": ("period",), "value": ("value",), "absent": "missing", "blank": "missing", "cumulative": False}
    unsaid = {key: value for key, value in said.items() if getattr(options, key) in (None, ())}
    return options.model_copy(update=unsaid), printed


def _earlier_counts(table: Table, earlier: InferredSchema) -> tuple[str, ...]:
    """The columns that held counts before, and any new one that holds numbers, as a new nationality's does."""
    return tuple(
        column.name
        for column in table.columns
        if column.name in earlier.counts or (column.name not in earlier.columns and column.mostly(CellKind.NUMBER))
    )


def _summary(table: Table, parts: Sequence[Column], roles: Roles) -> str:
    uses = {
        gettext("Period"): [column for column in parts if column in table.columns],
        gettext("Counts"): () if table.figures else roles.counts,
        gettext("Labels"): roles.kept,
        gettext("Summed over"): [column for column in roles.labels if column not in roles.kept],
        gettext("Not used"): roles.unused,
    }
    said = (phrases.about(use, listed(column.name for column in columns)) for use, columns in uses.items() if columns)
    return phrases.join(" ", map(phrases.sentence, said)) or gettext("No labels.")


def _usable(
    roles: Roles, parts: Sequence[Column], when: Column, period: Days, timeline: Timeline, notes: list[str]
) -> tuple[Bools, list[Problem]]:
    """The entries that have a period. Totals over time, footnotes and unused lines of a template are no fault."""
    usable = period != NO_DAY
    empty = np.logical_and.reduce([~column.has(CellKind.NUMBER, CellKind.MARK) for column in roles.counts])
    if roles.labels:
        usable &= ~(
            empty & np.logical_and.reduce([column.has(CellKind.BLANK) for column in (*roles.labels, *roles.remarks)])
        )
    undated = (period == NO_DAY) & when.spread(timeline.unbegun == NO_DAY)
    if not undated.any():
        return usable, []
    faulty = undated & np.isin(when.codes, list(timeline.problems))
    for column in (*parts, *roles.labels):
        if column in parts or (faulty & ~when.has(CellKind.PERIOD)).any():
            faulty &= ~(column.where(vocabulary.is_total) & (~when.has(CellKind.PERIOD) | (column in parts)))
    if totals := int((undated & ~faulty & ~empty).sum()):
        notes.append(ngettext("Dropped %(count)s total over time.", "Dropped %(count)s totals over time.", totals))
    faulty &= ~empty | when.has(CellKind.PERIOD)
    return usable, [(entry, timeline.problems[when.codes[entry]]) for entry in np.flatnonzero(faulty).tolist()]


def _not_begun(when: Column, timeline: Timeline, roles: Roles) -> list[Problem]:
    """Workbooks are padded with blanks and zeros to the end of the year, which is no fault."""
    ahead = np.flatnonzero(when.spread(timeline.unbegun != NO_DAY))
    columns = (column.take(ahead) for column in roles.counts)
    counted = [column.has(CellKind.NUMBER) & column.where(lambda text: bool(text.strip("0.,"))) for column in columns]
    return [
        (at, gettext("%(period)s has not begun", period=periods.label(timeline.frequency, period)))
        for at in ahead[np.any(counted, 0)].tolist()
        for period in [timeline.unbegun[when.codes[at]]]
    ]


def _disagreements(table: Table, entries: Entries, frequency: Frequency) -> list[Problem]:
    keys = np.column_stack([entries.series, entries.period, entries.report]).tolist()
    problems = []
    for (_, period, _), run in groupby(range(len(keys)), keys.__getitem__):
        members = list(run)
        figures = phrases.listed(
            _figure_in(float(entries.value[at]), table.where(entries.source[at])) for at in members[:3]
        )
        reason = gettext(
            "different figures for %(period)s: %(figures)s", period=periods.label(frequency, period), figures=figures
        )
        problems += [(int(entries.source[at]), reason) for at in members]
    return problems


def _figure_in(value: float, where: str) -> str:
    return (
        gettext("a withheld one in %(where)s", where=where)
        if np.isnan(value)
        else gettext("%(as_text)s in %(where)s", as_text=as_text(value), where=where)
    )


def _repeating(table: Table, entries: Entries, roles: Roles) -> InputError:
    """A remedy is named only if it would tell the rows apart."""
    keys, size = (entries.series, entries.period - entries.period.min(), entries.report), len(entries.series)
    telling = [column for column in roles.unused if combine([*keys, column.codes[entries.source]], size)[1] == size]
    remedies, answers = [gettext("If they are to be added up, give --repeats sum.")], [{"repeats": "sum"}]
    if stamps := [column.name for column in telling if holds_periods(column)]:
        remedies.append(
            gettext(
                'If the file stacks reports and the latest should win, give --published "%(stamps)s".', stamps=stamps[0]
            )
        )
        answers.append({"published": stamps[0]})
    elif telling or len(roles.counts) > 1:
        remedies.append(gettext("If a column tells them apart, name it with --by, and the counts with --value."))
    remedies.append(
        gettext("Forenote takes aggregate counts only: if each row is one person or case, give --count-rows.")
    )
    first, second = map(table.where, entries.source[:2])
    problem = gettext(
        "%(size)s figures share their period and labels with a different one, as in %(first)s and %(second)s.",
        size=phrases.number(size),
        first=first,
        second=second,
    )
    return InputError(problem, table.name, phrases.join(" ", remedies), answers)


def _unusable(table: Table, problems: Sequence[Problem], roles: Roles) -> InputError:
    if not problems:
        return InputError(
            gettext("there is no figure under %(names)s.", names=listed(column.name for column in roles.counts)),
            table.name,
        )
    examples = phrases.join("; ", (phrases.about(table.where(entry), reason) for entry, reason in sorted(problems)[:3]))
    return InputError(
        ngettext(
            "%(count)s cell cannot be read, too many to trust the rest (%(examples)s). Mend them, or name the "
            "right columns with --date and --value.",
            "%(count)s cells cannot be read, too many to trust the rest (%(examples)s). Mend them, or name the "
            "right columns with --date and --value.",
            len(problems),
            examples=examples,
        ),
        table.name,
    )
