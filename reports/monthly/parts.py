"""The parts of the monthly report that follow page one."""

import math
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from forenote.core import countries
from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.core.verdicts import Direction
from forenote.reports import captions, plans, sentences, watchlist_words, words
from forenote.reports.document import Block, Heading, Paragraph, Picture, Table
from forenote.reports.language import _, ngettext
from forenote.reports.monthly import pictures
from forenote.reports.monthly.figures import Shown, together
from forenote.reports.monthly.summary import coverage, month_name, no_figure, subject
from forenote.reports.titles import column_name, name_of
from forenote.reports.world_map import Marker
from forenote.situation.monthly.facts import Breakdown, Line, Month, Total

LISTED = 10
_PLACES = 20
_SHIFTS = 5
_LARGER_CIRCLES = (2, 10, 30)
"""The shares, in percent, from which a circle on the map is a size larger."""


def ranked(lines: Sequence[Line], shown: Shown) -> list[Line]:
    """The largest first. Masked counts are in the order of their names."""
    return sorted(lines, key=lambda line: (-shown.levelled(line.month), line.name.labels))


def listed(breakdown: Breakdown, shown: Shown) -> tuple[list[Line], list[Line]]:
    """Those that get a row, and the rest."""
    lines, most = ranked(breakdown.lines, shown), LISTED if breakdown.is_origin else _PLACES
    return lines[:most], lines[most:]


def breakdowns(facts: Month, shown: Shown, of_origins: bool) -> Iterator[Block]:
    has_map = False
    for total in (total for total in facts.totals if total.line.month.reported):
        for breakdown in (own for own in total.breakdowns if own.is_origin == of_origins):
            lines, rest = listed(breakdown, shown)
            named = [(words.plain(name_of(line.name)), line) for line in lines]
            if rest:
                text = ngettext("%(count)s other", "%(count)s others", len(rest))
                named.append((text % {"count": words.number(len(rest))}, together(rest)))
            column = words.plain(column_name(breakdown.column))
            yield Heading(_("%(what)s, by %(column)s") % {"what": subject(total.line.name), "column": column}, 2)
            yield _table(
                _("Nationality") if of_origins else column[:1].upper() + column[1:], named, total, facts.month, shown
            )
            if of_origins and not has_map and (markers := _markers(lines, total, shown)):
                has_map, text = True, _("The largest nationalities, by rank. A larger circle has a larger share.")
                yield from (Picture(pictures.origins(markers), text), Paragraph(text, "note"))


def _table(head: str, named: Sequence[tuple[str, Line]], total: Total, month: int, shown: Shown) -> Table:
    to_date = bool(total.line.to_date)
    heads = [head, words.short_period(Frequency.MONTH, month), _("On the month"), _("On the year")]
    rows = [
        [
            name,
            shown.text(line.month),
            shown.change_text(line.month, line.before),
            shown.change_text(line.month, line.year_before),
            *[shown.text(line.to_date)] * to_date,
            shown.share_text(line.month, total.line.month),
        ]
        for name, line in (*named, (_("Total"), total.line))
    ]
    return Table([*heads, *[_("Year to date")] * to_date, _("Share")], rows, has_total=True)


def _markers(lines: Sequence[Line], total: Total, shown: Shown) -> list[Marker]:
    found = []
    for rank, line in enumerate(lines, 1):
        if (country := line.name.origin) and countries.position(country) and line.month.value > 0:
            weight = sum(shown.share(line.month, total.line.month) >= share for share in _LARGER_CIRCLES)
            found.append(Marker(country, str(rank), words.country(country), "", weight))
    return found


def changes(facts: Month, shown: Shown) -> Iterator[Block]:
    month, names = (
        words.short_period(Frequency.MONTH, facts.month),
        sentences.distinct(c.alert.series for c in facts.changes),
    )
    for direction, title in ((Direction.UP, _("Rises")), (Direction.DOWN, _("Falls"))):
        own, rows = [change for change in facts.changes if change.alert.direction is direction], []
        for change in own[:LISTED]:
            series, name = change.alert.series, words.plain(names[change.alert.series])
            name = _("%(name)s (possible data error)") % {"name": name} if change.alert.doubted else name
            since = words.short_period(series.frequency, change.alert.since)
            rows.append([name, shown.text(change.figure), shown.mask.of(series).show(change.earlier), since])
        if rows:
            yield from (Heading(title, 2), Table([_("Series"), month, _("Usual level before"), _("Since")], rows))
            yield from _more(len(own) - LISTED)
    if not facts.changes:
        yield Paragraph(_("No alert of a rise or a fall was open for this month's figures."))
    if facts.shifts:
        yield Heading(_("Shifts"), 2)
        yield from (Paragraph(words.plain(sentences.shift(shift, shown.mask))) for shift in facts.shifts[:_SHIFTS])
    elif facts.shifts is None:
        yield Paragraph(
            _("Shifts are left out: the figures have changed since, and only today's shifts are kept."), "note"
        )
    else:
        yield Paragraph(_("No shift was found, in which a rise in one series offsets a fall in another."))


def _more(count: int) -> Iterator[Block]:
    if count > 0:
        text = ngettext("The workbook has %(count)s more.", "The workbook has %(count)s more.", count)
        yield Paragraph(text % {"count": words.number(count)}, "note")


def minors_of(total: Total) -> list[tuple[str, Line]]:
    named = (_("Minors"), total.minors), (_("Unaccompanied minors"), total.unaccompanied)
    return [(name, line) for name, line in named if line]


def minors(facts: Month, shown: Shown) -> Iterator[Block]:
    for total in facts.totals:
        if total.line.month.reported and (named := minors_of(total)):
            yield from (Heading(subject(total.line.name), 2), _table(_("Group"), named, total, facts.month, shown))


def of_measure(facts: Month, shown: Shown, measure: Measure) -> Iterator[Block]:
    """Stocks, rates, or the flows that have no table of their own."""
    totals = [total.line for total in facts.totals if measure is Measure.STOCK or not total.breakdowns]
    lines = [line for line in (*totals, *ranked(facts.others, shown)) if line.name.measure is measure]
    if not lines or [line.name for line in lines] == [total.line.name for total in facts.totals[:1]]:
        return
    to_date = any(line.to_date for line in lines)
    rows = [
        [
            subject(line.name),
            _period(line, facts.month),
            shown.text(line.month),
            shown.change_text(line.month, line.before),
            shown.change_text(line.month, line.year_before),
            *[shown.text(line.to_date)] * to_date,
        ]
        for line in lines[:_PLACES]
    ]
    heads = [_("Series"), _("Period"), _("Figure"), _("On the period before"), _("On the year")]
    yield Table([*heads, *[_("Year to date")] * to_date], rows)
    yield from _more(len(lines) - _PLACES)
    if any(line.name.frequency.months > 1 for line in lines):
        text = _("Quarters and years cannot be split into months. The last that had ended by then is given.")
        yield Paragraph(text, "note")
    if any(not line.name.frequency.months for line in lines) and measure is Measure.RATE:
        text = _("A daily or weekly rate is pooled over the month by its denominators, and has no figure without them.")
        yield Paragraph(text, "note")
    if any(math.isnan(shown.value(line.month)) and not math.isnan(line.month.value) for line in lines):
        yield Paragraph(_("A rate that would give a small count away is not shown."), "note")


def _period(line: Line, month: int) -> str:
    span = line.month.periods
    if line.name.frequency is Frequency.WEEK:
        return sentences.short_when(line.name, span[-1], len(span))
    return words.short_period(*((line.name.frequency, span[0]) if len(span) == 1 else (Frequency.MONTH, month)))


def beds(facts: Month) -> Iterator[Block]:
    for plan in facts.plans:
        yield from (Heading(words.plain(plan.name), 2), Paragraph(words.plain(plans.describe(plan))))
    if facts.other_plans:
        text = _("Only a plan's latest result is kept, and there is none from this month's figures for %(plans)s.")
        yield Paragraph(text % {"plans": words.plain(words.joined(facts.other_plans))})


def watches(facts: Month, shown: Shown) -> Iterator[Block]:
    if facts.watches is None:
        text = _("Countries on watch are left out: the figures have changed since, and only today's list is kept.")
        yield Paragraph(text, "note")
    for watch in facts.watches or ():
        evidence = (watchlist_words.evidence(raised, shown.mask) for raised in watch.grounds)
        yield Paragraph(words.plain(" ".join([watchlist_words.on_watch_since(watch), *evidence])))


def revisions(facts: Month, shown: Shown, zone: tzinfo) -> Iterator[Block]:
    for total in facts.totals:
        if not (then := total.compared_with):
            text = _("%(what)s: the month before is not complete, so there is no earlier report to compare with.")
        elif total.revisions:
            text = _("%(what)s: these totals have changed since %(day)s, when the month before came in.")
        else:
            text = _("%(what)s: no earlier total has changed since %(day)s, when the month before came in.")
        day = words.day(then.astimezone(zone)) if then else ""
        yield Paragraph(text % {"what": subject(total.line.name), "day": day})
        if total.revisions:
            rows = [[month_name(own.month), shown.text(own.then, then), shown.text(own.now)] for own in total.revisions]
            yield Table([_("Month"), _("Then"), _("In this report")], rows)


def gaps(facts: Month, shown: Shown) -> Iterator[Block]:
    texts = []
    for total in facts.totals:
        line, own = total.line, []
        if not line.month.reported:
            texts.append(no_figure(line.name, facts.month))
            continue
        if line.month.partial:
            own.append(coverage(line.month))
        elif line.to_date and line.to_date.partial:
            own.append(_("The year to date lacks some figures."))
        parts = [part for breakdown in total.breakdowns for part in breakdown.lines]
        if late := [part for part in parts if part.before.value > 0 and not part.month.is_whole]:
            late.sort(key=lambda part: -shown.levelled(part.before))
            more = _("%(count)s more") % {"count": words.number(len(late) - LISTED)} if len(late) > LISTED else ""
            names = words.joined([*(name_of(part.name) for part in late[:LISTED]), more])
            own.append(_("Figures are missing, withheld or partial for %(names)s.") % {"names": names})
        if total.flags:
            own.append(_("The figure is marked: %(flags)s.") % {"flags": captions.flags(total.flags, "; ")})
        if own:
            texts.append(f"{subject(line.name)}: {' '.join(own)}")
    if unknown := [line for line in facts.others if math.isnan(line.month.value) and line.before.reported]:
        text = ngettext("%(count)s other series has no figure.", "%(count)s other series have no figure.", len(unknown))
        texts.append(text % {"count": words.number(len(unknown))})
    # That a source has since grown old says nothing about a month which it has.
    texts += [sentences.trouble(trouble, shown.mask) for trouble in facts.troubles or () if trouble.state != "old"]
    yield from (Paragraph(words.plain(text)) for text in texts or [_("No total of this month is late or partial.")])
    if facts.troubles is None:
        yield Paragraph(_("Whether a source was failing or overdue on that day is not kept, and is left out."), "note")


def sources(facts: Month, shown: Shown) -> Iterator[Block]:
    for name, credit in facts.credits:
        yield Paragraph(words.plain(f"{name}: {credit}" if credit else name))
    yield Heading(_("Method"), 2)
    method = [
        _("A flow is summed over the month and the year. A stock is the month's last count, and is never summed."),
        _("A figure with * is partial, and no change is worked out from it. A dash means that nothing can be given."),
        _("A rise or fall is listed if its alert was open at the month's end and the figure was still on that side."),
        _(sentences.NOT_PEOPLE),
    ]

    yield Paragraph(" ".join(method), "note")
