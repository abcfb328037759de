"""The monthly situation report: a month's facts as one document, and the workbook behind it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo

from forenote.core.records import Measure
from forenote.core.whatif import Comparison
from forenote.reports import words
from forenote.reports.document import Block, Document, Heading, Paragraph
from forenote.reports.language import N_, _
from forenote.reports.monthly import parts
from forenote.reports.monthly.figures import Shown
from forenote.reports.monthly.scenarios import Failed, scenarios
from forenote.reports.monthly.sheets import sheets
from forenote.reports.monthly.summary import month_name, summary
from forenote.reports.sum_masking import SumMask
from forenote.reports.workbook import workbook
from forenote.situation.monthly.facts import Month

PARTS = {
    "summary": N_("Summary"),
    "nationalities": N_("Nationalities"),
    "places": N_("Places and other breakdowns"),
    "changes": N_("Rises, falls and shifts"),
    "minors": N_("Minors"),
    "flows": N_("Other counts"),
    "stocks": N_("Stocks"),
    "rates": N_("Rates"),
    "beds": N_("Beds"),
    "whatif": N_("What if"),
    "watch": N_("Countries on watch"),
    "revisions": N_("Revisions"),
    "gaps": N_("What is late or partial"),
    "sources": N_("Sources"),
}
"""By the name under which an analyst comments on it, each part's heading."""
_END_OF_RIGHT_TO_LEFT = re.compile(r"(?<=[\u0590-\u08ff])(?=[:,)]| [(·])")


def compose(
    facts: Month,
    mask: SumMask,
    comments: Mapping[str, str],
    now: datetime,
    zone: tzinfo,
    runs: Sequence[Comparison | Failed] = (),
) -> tuple[Document, bytes]:
    """The report and its workbook. A part with nothing to say is left out, unless it has a comment."""
    shown = Shown(mask, facts.known_at)
    _prefer_the_month(facts, shown)
    contents: dict[str, Iterable[Block]] = {
        "summary": summary(facts, shown),
        "nationalities": parts.breakdowns(facts, shown, of_origins=True),
        "places": parts.breakdowns(facts, shown, of_origins=False),
        "changes": parts.changes(facts, shown),
        "minors": parts.minors(facts, shown),
        "flows": parts.of_measure(facts, shown, Measure.FLOW),
        "stocks": parts.of_measure(facts, shown, Measure.STOCK),
        "rates": parts.of_measure(facts, shown, Measure.RATE),
        "beds": parts.beds(facts),
        "whatif": scenarios(runs, mask),
        "watch": parts.watches(facts, shown),
        "revisions": parts.revisions(facts, shown, zone),
        "gaps": parts.gaps(facts, shown),
        "sources": parts.sources(facts, shown),
    }
    blocks: list[Block] = [Paragraph(_basis(facts, mask, now, zone), "note")]
    headings = 0
    for name, title in PARTS.items():
        own = list(map(_figures_in_order, contents[name]))
        if comment := "\n".join(map(words.plain, comments.get(name, "").strip().splitlines())):
            own.append(Paragraph(_("Comment: %(comment)s") % {"comment": comment}, "comment"))
        if own:
            blocks += [Heading(_(title), new_page=headings == 1), *own]
            headings += 1
    title = _("Situation report, %(month)s") % {"month": month_name(facts.month)}
    return Document(title, blocks), workbook(sheets(facts, shown))


def _figures_in_order(block: Block) -> Block:
    """After a label in Arabic or Hebrew, `(26%)` would run from the right too, and read `(%26)`."""
    if not isinstance(block, Paragraph):
        return block
    return replace(block, text=_END_OF_RIGHT_TO_LEFT.sub("\N{LEFT-TO-RIGHT MARK}", block.text))


def _prefer_the_month(facts: Month, shown: Shown) -> None:
    """Not every sum can be exact. Page one's go first, and then the month's own column of each table."""
    for line in (total.line for total in facts.totals):
        for figure in filter(None, (line.month, line.before, line.year_before, line.to_date, line.to_date_before)):
            shown.value(figure)
    for breakdown in (breakdown for total in facts.totals for breakdown in total.breakdowns):
        for line in parts.listed(breakdown, shown)[0]:
            shown.value(line.month)


def _basis(facts: Month, mask: SumMask, now: datetime, zone: tzinfo) -> str:
    """Page one may be passed on alone, so it names its sources and explains its masks."""
    credits = words.plain(words.joined(dict.fromkeys(credit or name for name, credit in facts.credits)))
    places = {"when": words.moment(facts.known_at or now, zone), "credits": credits, "below": mask.below}
    texts = [_("Figures as known on %(when)s. Source: %(credits)s.")]
    if mask.below > 1 and any(mask.small.exist(name) for name, _credit in facts.credits):
        texts.append(_("A count under %(below)s reads <%(below)s, and a sum that would give one away is a range."))
    return " ".join(text % places for text in texts)
