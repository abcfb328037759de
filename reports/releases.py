"""Releases in words: the rises that a held one shows, and what became of one."""

from forenote.reports import sentences
from forenote.reports.language import N_, _
from forenote.reports.masking import Mask
from forenote.reports.reasons import window_in_words
from forenote.reports.titles import name_of
from forenote.store.publications import Outcome
from forenote.store.release_log import HeldRise, LoggedRelease

_DECIDED = {
    Outcome.ACCEPTED: N_("%(author)s accepted %(release)s. Its figures are stored."),
    Outcome.RENAMED: N_(
        "%(author)s confirmed new names in %(release)s. Its figures are stored, and its series carry on."
    ),
    Outcome.DISCARDED: N_(
        "%(author)s discarded %(release)s. None of it is stored, and the source still has to be mended."
    ),
    Outcome.UNDONE: N_("%(author)s undid %(release)s. The figures are as they would be without it."),
    Outcome.REOPENED: N_("%(author)s changed a decision on %(release)s. None of it is stored."),
}


def rise(release: LoggedRelease, held: HeldRise, mask: Mask = sentences.EXACT) -> str:
    """`Syria: 600 in the week of 4 March 2024, against a usual 120.`"""
    series = held.series(release.source)
    mask = mask.of(series)
    when = window_in_words(series.frequency, held.period, held.window)
    # The store does not know which small counts a held sum holds, so none is given exactly.
    if mask.below and (series.total or held.window > 1):
        text, figure = _("%(name)s: about %(figure)s %(when)s, against %(usual)s."), round(held.observed, -1)
    else:
        text, figure = _("%(name)s: %(figure)s %(when)s, against %(usual)s."), held.observed
    usual = sentences.usual(held.expected, mask)
    return text % {"name": name_of(series), "figure": mask.show(figure), "when": when, "usual": usual}


def decided(release: LoggedRelease, outcome: Outcome, author: str) -> str:
    named = _("the release of %(name)s") % {"name": release.name} if release.name else _("a release")
    return _(_DECIDED[outcome]) % {"author": author, "release": named}
