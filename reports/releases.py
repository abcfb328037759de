"""Releases in words: the rises that a held one shows, and what became of one."""

from forenote.reports import sentences
from forenote.reports.masking import Mask
from forenote.reports.reasons import window_in_words
from forenote.reports.titles import name_of
from forenote.store.publications import Outcome
from forenote.store.release_log import HeldRise, LoggedRelease

_DECIDED = {
    Outcome.ACCEPTED: "{author} accepted {release}. Its figures are stored.",
    Outcome.RENAMED: "{author} confirmed new names in {release}. Its figures are stored, and its series carry on.",
    Outcome.DISCARDED: "{author} discarded {release}. None of it is stored, and the source still has to be mended.",
    Outcome.UNDONE: "{author} undid {release}. The figures are as they would be without it.",
    Outcome.REOPENED: "{author} changed a decision on {release}. None of it is stored.",
}


def rise(release: LoggedRelease, held: HeldRise, mask: Mask = sentences.EXACT) -> str:
    """`Syria: 600 in the week of 4 March 2024, against a usual 120.`"""
    series = held.series(release.source)
    when = window_in_words(series.frequency, held.period, held.window)
    # The store does not know which small counts a held sum holds, so none is given exactly.
    rounded = series.total or held.window > 1
    figure = f"about {mask.show(round(held.observed, -1))}" if rounded and mask.below else mask.show(held.observed)
    return f"{name_of(series)}: {figure} {when}, against {sentences.usual(held.expected, mask)}."


def decided(release: LoggedRelease, outcome: Outcome, author: str) -> str:
    return _DECIDED[outcome].format(
        author=author, release=f"the release of {release.name}" if release.name else "a release"
    )
