"""Releases in words: the rises that a held one shows, and what became of one."""

from forenote.core import phrases
from forenote.reports import phrases as worded
from forenote.reports import sentences
from forenote.reports.language import N_
from forenote.reports.masking import Mask
from forenote.store.publications import Outcome
from forenote.store.release_log import HeldRise, LoggedRelease

_DECIDED = {
    Outcome.ACCEPTED: (N_("%(author)s accepted %(release)s"), phrases.gettext("Its figures are stored.")),
    Outcome.RENAMED: (
        N_("%(author)s confirmed new names in %(release)s"),
        phrases.gettext("Its figures are stored, and its series carry on."),
    ),
    Outcome.DISCARDED: (
        N_("%(author)s discarded %(release)s"),
        phrases.gettext("None of it is stored, and the source still has to be mended."),
    ),
    Outcome.UNDONE: (
        N_("%(author)s undid %(release)s"),
        phrases.gettext("The figures are as they would be without it."),
    ),
    Outcome.REOPENED: (N_("%(author)s changed a decision on %(release)s"), phrases.gettext("None of it is stored.")),
}
"""What was done, and what follows from it."""


def rise(release: LoggedRelease, held: HeldRise, mask: Mask = sentences.EXACT) -> str:
    """`Syria: 600 in the week of 4 March 2024, against a usual 120.`"""
    return worded.said(rise_phrase(release, held, mask))


def rise_phrase(release: LoggedRelease, held: HeldRise, mask: Mask) -> str:
    series = held.series(release.source)
    mask = mask.of(series)
    when = worded.window(series.frequency, held.period, held.window)
    # The store does not know which small counts a held sum holds, so none is given exactly.
    if mask.below and (series.total or held.window > 1):
        text, figure = N_("%(name)s: about %(figure)s %(when)s, against %(usual)s."), round(held.observed, -1)
    else:
        text, figure = N_("%(name)s: %(figure)s %(when)s, against %(usual)s."), held.observed
    usual = phrases.gettext(
        sentences.usual_wording(held.expected, mask), level=worded.shown(mask, held.expected), limit=str(mask.below)
    )
    return phrases.gettext(text, name=worded.name(series), figure=worded.shown(mask, figure), when=when, usual=usual)


def decided(release: LoggedRelease, outcome: Outcome, author: str) -> str:
    return worded.said(decided_phrase(release, outcome, author))


def decided_phrase(release: LoggedRelease, outcome: Outcome, author: str) -> str:
    named = (
        phrases.gettext("the release of %(name)s", name=release.name) if release.name else phrases.gettext("a release")
    )
    done, effect = _DECIDED[outcome]
    decision = phrases.gettext(done, author=author, release=named)
    return phrases.gettext("%(decision)s. %(effect)s", decision=decision, effect=effect)
