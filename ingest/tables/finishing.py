"""From the figures as a table gives them to the series that are watched."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods, phrases
from forenote.core.phrases import gettext
from forenote.core.records import NO_FIGURES, Measure, Observations, Series, Status
from forenote.ingest.reading import Reading, Reject
from forenote.ingest.tables import accumulated, limits, rates
from forenote.ingest.tables.absent import place_columns, settle_absent, settle_blanks
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.incomplete import mark_incomplete_totals
from forenote.ingest.tables.labels import describe
from forenote.ingest.tables.long_periods import YEAR_TYPE
from forenote.ingest.tables.measures import question_stocks
from forenote.ingest.tables.parsed import Parsed
from forenote.ingest.tables.table import listed
from forenote.ingest.tables.totals import Label, blank_totals, find_totals, named_totals, sum_over
from forenote.ingest.tables.wide import MEASURE


def finish(observations: Observations, parsed: Parsed, loaded_before: bool = False) -> Reading:
    """Flows, stocks and rates are each settled by their own rules, and never meet in a sum."""
    kinds = [(rates.part_name(series), series.measure) for series in observations.series]
    tables: dict[str, list[Observations]] = {"": [], rates.NUMERATOR: [], rates.DENOMINATOR: []}
    rejects: list[Reject] = []
    notes: list[str] = []
    for part, measure in dict.fromkeys(kinds):
        own = observations.select([kind == (part, measure) for kind in kinds])
        # The counts have had their questions and notes already, and a rate's parts only restate them.
        done = _settled(rates.without_part(own) if part else own, parsed, loaded_before or bool(part), bool(part))
        tables[part].append(done.observations)
        rejects += () if part else done.rejects
        notes += () if part else done.notes
    observations, numerators, denominators = map(Observations.concat, tables.values())
    if len(denominators):
        observations = rates.assembled(observations, numerators, denominators)
    if not len(observations):
        return Reading(NO_FIGURES, tuple(rejects), tuple(notes))
    if parsed.year_type:
        series = (replace(own, labels=(*own.labels, (YEAR_TYPE, parsed.year_type))) for own in observations.series)
        observations = replace(observations, series=tuple(series))
    if totals := sum(member.total for member in observations.series):
        notes.append(
            gettext(
                "%(totals)s of the series are totals, and are never added to their parts.",
                totals=phrases.number(totals),
            )
        )
    return Reading(observations, tuple(rejects), tuple(dict.fromkeys([*notes, *_without_figures(observations)])))


def _settled(observations: Observations, parsed: Parsed, loaded_before: bool, is_part: bool) -> Reading:
    """Series of one measure."""
    options, name, measure = parsed.schema.options, parsed.table.name, observations.series[0].measure
    is_flow, notes, rejects = measure is Measure.FLOW, list[str](), list[Reject]()
    cumulative = options.cumulative and is_flow
    if is_flow and not is_part:
        observations, rejects = accumulated.without_years(observations, name)
        notes += accumulated.settle_running_totals(observations, options.cumulative, parsed.table.title, name)
        notes += question_stocks(observations, {} if cumulative else parsed.untold, name, ask=not loaded_before)
    blank = options.blank if is_flow or (measure is Measure.STOCK and options.blank) else "missing"
    observations, on_blanks = settle_blanks(observations, blank, summed=parsed.kept is not None and not cumulative)
    # Where periods run across, a row of nothing but blanks was taken for a heading, and is absent by now.
    none_absent = options.count_rows or (options.blank == "zero" and parsed.table.figures)
    implied = "zero" if none_absent else "missing" if loaded_before or cumulative else None
    observations, on_absent = settle_absent(observations, options.absent or implied, name)
    notes += on_blanks + on_absent
    # A stock is that of its period's end, however late the rows began.
    if unfinished := [period for period in parsed.unfinished if is_flow or period == observations.period.max()]:
        observations = _as_partial(observations, unfinished)
        ends = phrases.listed(periods.label(observations.series[0].frequency, period) for period in unfinished)
        notes.append(gettext("The rows do not cover every day of %(ends)s, so those figures are partial.", ends=ends))
    if cumulative:
        observations, falling = accumulated.differences(observations)
        rejects += falling
        notes.append(gettext("Each period's count is its running total less the one before."))
    # A case stands in no total, so a blank label there means "not known" whatever the counts come to.
    adds_up = not options.count_rows and measure is not Measure.RATE
    if adds_up:
        observations, on_totals = _with_incomplete_totals(observations)
        notes += on_totals
    if parsed.kept is not None:
        observations = sum_over(observations, parsed.kept)
        limits.check_series(len(observations.series), name)
        if partial := int((observations.status == Status.PARTIAL).sum()):
            notes.append(
                gettext(
                    "%(partial)s of the sums lack a part that is absent, blank or withheld. They are partial, so "
                    "they can show a rise but no fall, and teach the baseline nothing (see --blank and --absent).",
                    partial=phrases.number(partial),
                )
            )
    if (observations.status == REJECTED).any():
        observations = observations.take(observations.status != REJECTED)
    if len(observations):
        totals = find_totals(observations) if adds_up else set() if options.count_rows else None
        series = describe(observations.series, totals)
        for at in np.flatnonzero(blank_totals(observations)).tolist() if adds_up else ():
            series[at] = replace(series[at], total=True)
        observations = replace(observations, series=tuple(series))
    return Reading(observations, tuple(rejects), tuple(notes))


def _as_partial(observations: Observations, unfinished: Sequence[int]) -> Observations:
    """A zero that is implied there is no more final than a count."""
    short = observations.complete & np.isin(observations.period, unfinished)
    return replace(observations, status=np.where(short, np.int8(Status.PARTIAL), observations.status))


def _with_incomplete_totals(observations: Observations) -> tuple[Observations, list[str]]:
    """Columns of counts are often offices, with their total beside them, so those count as places too."""
    named = named_totals(observations.series)
    subtotals = {observations.series[at] for at in np.flatnonzero(blank_totals(observations)).tolist()}
    if not named and not subtotals:
        return observations, []

    def sums(series: Series, label: Label) -> bool:
        return label in named or (not label[1] and series in subtotals)

    return mark_incomplete_totals(observations, place_columns(observations.series) | {MEASURE}, sums)


def _without_figures(observations: Observations) -> list[str]:
    unjudged = np.flatnonzero(~np.logical_or.reduceat(observations.complete, observations.bounds[:-1])).tolist()
    titles = listed((observations.series[at].title for at in unjudged), most=5)
    return (
        [
            gettext(
                "No whole figure, and so no expected range, for %(count)s series: %(titles)s.",
                count=phrases.number(len(unjudged)),
                titles=titles,
            )
        ]
        if unjudged
        else []
    )
