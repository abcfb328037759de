"""Page one of the monthly report, which stands alone."""

import math
from collections.abc import Iterator
from dataclasses import replace

from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Series
from forenote.core.verdicts import Direction
from forenote.reports import forecast_words, sentences, words
from forenote.reports.document import Block, Heading, Paragraph, Picture, Table
from forenote.reports.language import _, ngettext
from forenote.reports.masking import BLURRED_FROM, blurred
from forenote.reports.monthly import pictures
from forenote.reports.monthly.figures import Shown
from forenote.reports.titles import column_name, is_called_total, name_of
from forenote.situation.monthly.facts import Month, Total
from forenote.situation.monthly.months import Figure, month_after

_TOTALS, _NAMED = 4, 3
_LAST_DAYS = 3
"""A stock that was counted this near the month's end, as before a weekend, stands for it."""


def month_name(month: int) -> str:
    return words.period(Frequency.MONTH, month)


def subject(series: Series) -> str:
    """What is counted and in which source, with any labels."""
    counted, name = sentences.counted(series), name_of(series)
    is_said = not series.labels or is_called_total(series) or counted.casefold().endswith(f", {name.casefold()}")
    return words.plain(counted if is_said else f"{counted} · {name}")


def summary(facts: Month, shown: Shown) -> Iterator[Block]:
    told = [total for total in facts.totals if total.line.month.reported][:_TOTALS]
    for total in told:
        yield Paragraph(" ".join(_sentences(total, facts.month, shown, in_full=total is told[0])))
    for total in [total for total in facts.totals if not total.line.month.reported][:_TOTALS]:
        yield Paragraph(no_figure(total.line.name, facts.month))
    if not facts.totals:
        yield Paragraph(_("No source has a monthly total. The figures that there are follow in the tables."))
    yield Paragraph(" ".join(_changes(facts, shown)))
    if told:
        yield _key_figures(told[0], facts.month, shown)
        yield from _chart(told[0], shown)
        yield Heading(_("Outlook"), 2)
        yield from _outlook(facts, shown)


def _outlook(facts: Month, shown: Shown) -> Iterator[Block]:
    month = {"month": month_name(facts.month)}
    if not (forecast := outlook(facts, shown)):
        yield Paragraph(_("There is no forecast from the figures of %(month)s that can be shown.") % month)
        return
    yield Paragraph(forecast_words.ahead(forecast))
    if not forecast.issued_at:
        text = _("This forecast was made for the report, from the total's own figures up to %(month)s.") % month
        yield Paragraph(f"{text} {forecast_words.record(forecast)}", "note")


def lead(facts: Month) -> Total:
    """The total that the chart and the outlook are of."""
    return next(total for total in facts.totals if total.line.month.reported)


def no_figure(series: Series, month: int) -> str:
    return _("%(what)s: there is no figure for %(month)s.") % {"what": subject(series), "month": month_name(month)}


def coverage(figure: Figure) -> str:
    """Why a figure is partial, or which weeks it holds. Empty for a whole calendar month."""
    frequency, texts = figure.series[0].frequency, []
    if figure.weeks > 1:
        first, last = (words.period(Frequency.DAY, day) for day in (figure.periods[0], figure.periods[-1] + 6))
        text = _(
            "The source counts by the week, so the month is the %(weeks)s from %(first)s to %(last)s, "
            "and changes compare the average week."
        )
        texts.append(text % {"weeks": words.length(frequency, figure.weeks), "first": first, "last": last})
    if figure.reported < len(figure.periods):
        text = _("The month is partial, with figures for %(count)s of %(length)s, so no change is given.")
        texts.append(text % {"count": figure.reported, "length": words.length(frequency, len(figure.periods))})
    elif figure.partial:
        texts.append(_("The month is partial: not everything has been reported, so no change is given."))
    return " ".join(texts)


def outlook(facts: Month, shown: Shown) -> Forecast | None:
    """As in messages, a forecast must not hint at a masked count that it starts from."""
    if not (forecast := facts.forecast) or forecast.steps[0].q50 < shown.mask.below:
        return None
    days = range(forecast.made_at, periods.after(forecast.frequency, forecast.made_at))
    start = replace(lead(facts).line.month, periods=tuple(days) if forecast.daily else (forecast.made_at,))
    if not shown.holds_small(start):
        return forecast
    return blurred(forecast) if forecast.steps[0].q50 >= BLURRED_FROM else None


def _sentences(total: Total, month: int, shown: Shown, in_full: bool) -> Iterator[str]:
    line, whole = total.line, total.line.name
    places = {"what": subject(whole), "figure": shown.text(replace(line.month, partial=False))}
    if whole.measure is Measure.STOCK:
        when = words.period(whole.frequency, line.month.periods[0])
        yield _("%(what)s: %(figure)s at the count for %(when)s.") % (places | {"when": when})
        if periods.after(whole.frequency, line.month.periods[0]) + _LAST_DAYS < month_after(month):
            yield _("The month is partial: there is no count for its end.")
    else:
        yield _("%(what)s: %(figure)s in %(month)s.") % (places | {"month": month_name(month)})
    if text := coverage(line.month):
        yield text
    for back, earlier in ((1, line.before), (12, line.year_before)):
        if not math.isnan(change := shown.change(line.month, earlier)):
            more, fewer = (
                _("That is %(share)s more than in %(month)s."),
                _("That is %(share)s fewer than in %(month)s."),
            )
            if back > 1 and not math.isnan(shown.change(line.month, line.before)):
                more, fewer = (
                    _("It is %(share)s more than in %(month)s."),
                    _("It is %(share)s fewer than in %(month)s."),
                )
            text = (more if change > 0 else fewer) if round(change) else _("It is about the same as in %(month)s.")
            yield text % {"share": words.percent(abs(change) / 100), "month": month_name(month_after(month, -back))}
    for breakdown in sorted(total.breakdowns, key=lambda own: not own.is_origin)[:2] if in_full else ():
        largest = sorted(breakdown.lines, key=lambda part: -shown.levelled(part.month))[:_NAMED]
        shares = [(words.plain(name_of(part.name)), shown.share(part.month, line.month)) for part in largest]
        if named := words.joined(f"{name} ({words.percent(share / 100)})" for name, share in shares if share >= 1):
            text = (
                _("Largest by nationality: %(names)s.")
                if breakdown.is_origin
                else _("Largest by %(column)s: %(names)s.")
            )
            yield text % {"names": named, "column": words.plain(column_name(breakdown.column))}


def _changes(facts: Month, shown: Shown) -> Iterator[str]:
    rises = [change for change in facts.changes if change.alert.direction is Direction.UP]
    if rises:
        text = ngettext(
            "%(count)s unusual rise was open: %(name)s.",
            "%(count)s unusual rises were open, and the largest was %(name)s.",
            len(rises),
        )
        name = sentences.distinct(rise.alert.series for rise in rises)[rises[0].alert.series]
        yield text % {"count": words.number(len(rises)), "name": words.plain(name)}
    else:
        yield _("No alert of a rise was open for this month's figures.")
    if any(change.alert.doubted and change.alert.period >= facts.month for change in facts.changes):
        yield _("The figures include one that may be a data error. It is marked among the rises and falls.")


def _key_figures(total: Total, month: int, shown: Shown) -> Table:
    line, year = total.line, month_after(month, -12)
    rows = [
        [month_name(month), shown.text(line.month), ""],
        [month_name(month_after(month, -1)), shown.text(line.before), shown.change_text(line.month, line.before)],
        [month_name(year), shown.text(line.year_before), shown.change_text(line.month, line.year_before)],
    ]
    if line.to_date:
        text, change = _("Year to the end of %(month)s"), shown.change_text(line.to_date, line.to_date_before)
        rows.append([text % {"month": month_name(month)}, shown.text(line.to_date), ""])
        rows.append([text % {"month": month_name(year)}, shown.text(line.to_date_before), change])
    return Table([subject(line.name), _("Figure"), _("Change since")], rows)


def _chart(total: Total, shown: Shown) -> Iterator[Block]:
    months, figures = zip(*total.history, strict=True)
    values = [max(shown.levelled(figure), 0) / figure.weeks for figure in figures]
    partial = [bool(figure.partial and figure.reported) for figure in figures]
    weekly = total.line.month.weeks > 1
    text = _("%(what)s, in each month's average week.") if weekly else _("%(what)s, by month.")
    text %= {"what": subject(total.line.name)}
    yield Picture(pictures.bars(months, values, partial), text)
    key = [
        _("Dark bars are the same month of each year."),
        _("Hatched bars, and figures with *, are partial.") if any(partial) else "",
        _("A month without a figure has no bar.") if not all(figure.reported for figure in figures) else "",
    ]
    yield Paragraph(" ".join([text, *filter(None, key)]), "note")
