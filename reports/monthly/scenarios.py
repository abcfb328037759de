"""The monthly report's what-if scenarios."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from forenote.core.whatif import Comparison
from forenote.reports import phrases, words
from forenote.reports.document import Block, Heading, Paragraph
from forenote.reports.language import _
from forenote.reports.sum_masking import SumMask
from forenote.reports.whatif import NO_PREDICTION, Wording


@dataclass(frozen=True)
class Failed:
    """A scenario that could not be run on the month's figures."""

    name: str
    why: str


def scenarios(found: Sequence[Comparison | Failed], mask: SumMask) -> Iterator[Block]:
    """Each comparison has one scenario."""
    for made in found:
        if isinstance(made, Failed):
            text = _("This scenario could not be run: %(problem)s") % {"problem": phrases.said(made.why)}
            yield from (Heading(words.plain(made.name), 2), Paragraph(words.plain(text)))
            continue
        has_small = mask.below > 1 and mask.small.exist(made.source)
        said = Wording(made, partial(_blurred, mask=mask) if has_small else mask.show)
        yield Heading(said.name(made.runs[0]), 2)
        yield from map(Paragraph, (_(NO_PREDICTION), *said.paragraphs(made.runs[0])))
        if said.places:
            when = said.when(made.periods[-1])
            yield from (Paragraph(_("Arrivals by place (%(period)s):") % {"period": when}), said.last_period)
        notes = (
            _("Central figures, each with its 80%% range.") % {},
            said.basis,
            _("Figures are rounded.") * has_small,
        )
        yield Paragraph(" ".join(filter(None, notes)), "note")


def _blurred(people: float, mask: SumMask) -> str:
    """To two digits, and at least to tens. A forecast may repeat its last figure, which may hold a small count."""
    return mask.show(people if people < mask.below else max(round(float(f"{people:.2g}"), -1), 10, mask.below))
