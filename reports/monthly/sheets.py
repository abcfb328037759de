"""The workbook behind the monthly report. It is masked together with the report, so the two give nothing away."""

import math
from collections.abc import Iterator

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.core.verdicts import Direction
from forenote.core.watchlist import SignalKind
from forenote.reports import watchlist_words, words
from forenote.reports.language import N_, _
from forenote.reports.masking import Mask
from forenote.reports.monthly.figures import Shown, together
from forenote.reports.monthly.parts import listed, minors_of
from forenote.reports.monthly.summary import lead, outlook, subject
from forenote.reports.titles import column_name, name_of
from forenote.reports.workbook import Sheet
from forenote.situation.monthly.facts import Line, Month
from forenote.situation.monthly.months import Figure

_FIGURES = (N_("month"), N_("month before"), N_("year before"), N_("year to date"), N_("year to date before"))
_MEASURES = {Measure.FLOW: N_("flow"), Measure.STOCK: N_("stock"), Measure.RATE: N_("rate")}
_HEADS = (
    *(N_("what"), N_("column"), N_("label"), N_("measure"), N_("first period"), N_("last period"), *_FIGURES),
    *(N_("change on month"), N_("change on year"), N_("share"), N_("partial")),
)


_WATCH_HEADS = (
    *(N_("country"), N_("since"), N_("signal"), N_("source"), N_("last period"), N_("months averaged")),
    *(N_("figure"), N_("usual level before")),
)


def sheets(facts: Month, shown: Shown) -> list[Sheet]:
    months, revised, ahead = list[list[object]](), list[list[object]](), list[list[object]]()
    for total in facts.totals:
        what = subject(total.line.name)
        months += [
            [what, _month(month), *_ends(figure), shown.cell(figure), _("yes") if figure.partial else _("no")]
            for month, figure in total.history
        ]
        revised += [
            [what, _month(own.month), shown.cell(own.then, total.compared_with), shown.cell(own.now)]
            for own in total.revisions
        ]
    if forecast := outlook(facts, shown):
        line = lead(facts).line
        for step in forecast.steps:
            own = step.q10, step.q50, step.q90, step.total_q10, step.total_q50, step.total_q90
            figures = [round(value) for value in own[: 6 if line.to_date else 3]]
            ahead.append([subject(line.name), periods.label(*forecast.dated(step.period)), *figures])
    changes = [
        [
            subject(change.alert.series),
            _("up") if change.alert.direction is Direction.UP else _("down"),
            periods.label(change.alert.series.frequency, change.alert.since),
            shown.cell(change.figure),
            shown.mask.of(change.alert.series).cell(change.earlier),
        ]
        for change in facts.changes
    ]
    shifts = [
        [number, subject(moved.series)]
        + [
            cell
            for end, value in ((shift.before, moved.before), (shift.period, moved.after))
            for cell in (
                periods.label(moved.series.frequency, end),
                shown.mask.cell(shown.mask.count(moved.series, end, shift.window, value)),
            )
        ]
        for number, shift in enumerate(facts.shifts or (), 1)
        for moved in (*shift.fell, *shift.rose, shift.whole)
    ]
    beds = [
        [plan.name, periods.label(plan.frequency, step.period), *map(round, (step.q10, step.q50, step.q90))]
        for plan in facts.plans
        for step in plan.occupancy.steps
    ]
    optional = [
        Sheet(
            _("Outlook"),
            [_("what"), _("period"), "q10", "q50", "q90", _("total q10"), _("total q50"), _("total q90")],
            ahead,
        ),
        Sheet(
            _("Rises and falls"),
            [_("series"), _("direction"), _("since"), _("month"), _("usual level before")],
            changes,
        ),
        Sheet(_("Shifts"), [_("shift"), _("series"), _("from"), _("before"), _("to"), _("after")], shifts),
        Sheet(_("Beds"), [_("plan"), _("period"), "q10", "q50", "q90"], beds),
        Sheet(_("Countries on watch"), [_(head) for head in _WATCH_HEADS], list(_watches(facts, shown))),
        Sheet(_("Revisions"), [_("what"), _("month"), _("then"), _("now")], revised),
    ]
    return [
        Sheet(_("Figures"), [_(head) for head in _HEADS], _figures(facts, shown)),
        Sheet(
            _("Months"), [_("what"), _("month"), _("first period"), _("last period"), _("figure"), _("partial")], months
        ),
        *(sheet for sheet in optional if sheet.rows),
        Sheet(_("Sources"), [_("source"), _("credit")], facts.credits),
    ]


def _figures(facts: Month, shown: Shown) -> Iterator[list[object]]:
    for total in facts.totals:
        what, whole = subject(total.line.name), total.line.month
        yield [what, "", _("Total"), *_cells(total.line, whole, shown)]
        yield from ([what, "", name, *_cells(line, whole, shown)] for name, line in minors_of(total))
        for breakdown in total.breakdowns:
            first, rest = listed(breakdown, shown)
            for line in (*first, *rest):
                yield [what, column_name(breakdown.column), name_of(line.name), *_cells(line, whole, shown)]
            if rest:
                column = _("%(column)s (subtotal)") % {"column": column_name(breakdown.column)}
                yield [what, column, _("Others"), *_cells(together(rest), whole, shown)]
    yield from ([subject(line.name), "", "", *_cells(line, None, shown)] for line in facts.others)


def _watches(facts: Month, shown: Shown) -> Iterator[list[object]]:
    """Only people upstream are counts to mask. News and searches are multiples of their usual level."""
    for watch in facts.watches or ():
        for raised in watch.grounds:
            figures = raised.recent, raised.usual
            yield [
                *(words.country_label(watch.name), _month(watch.since)),
                *(
                    watchlist_words.signal(raised.kind, raised.source),
                    raised.source,
                    _month(raised.month),
                    raised.months,
                ),
                *map((shown.mask if raised.kind is SignalKind.UPSTREAM else Mask(0)).cell, figures),
            ]


def _cells(line: Line, whole: Figure | None, shown: Shown) -> list[object]:
    figures = line.month, line.before, line.year_before, line.to_date, line.to_date_before
    ratios = (
        shown.change(line.month, line.before),
        shown.change(line.month, line.year_before),
        shown.share(line.month, whole) if whole else math.nan,
    )
    partial = (_(name) for name, own in zip(_FIGURES, figures, strict=True) if own and own.partial and own.reported)
    return [
        _(_MEASURES[line.name.measure]),
        *_ends(line.month),
        *map(shown.cell, figures),
        *(None if math.isnan(ratio) else round(ratio, 1) for ratio in ratios),
        "; ".join(partial),
    ]


def _month(month: int) -> str:
    return periods.label(Frequency.MONTH, month)


def _ends(figure: Figure) -> list[str]:
    return [periods.label(figure.series[0].frequency, figure.periods[at]) for at in (0, -1)]
