"""The remarks on figures, which the store holds in English."""

import re

from forenote.reports.language import N_, _

_KNOWN = {
    *(N_("still learning"), N_("possible data error"), N_("left out"), N_("partial period"), N_("may be cut off")),
    *(N_("leaves out withheld cells"), N_("lacks small parts that are late")),
    *(N_("lacks small parts that are blank or late"), N_("no longer holds parts that stopped reporting")),
    N_("lacks parts whose records begin later"),
    # What publishers' letters stand for.
    *(N_("break in series"), N_("break in time series"), N_("confidential"), N_("definition differs")),
    *(N_("estimated"), N_("Eurostat estimate"), N_("forecast"), N_("imputed"), N_("low reliability"), N_("missing")),
    *(N_("not applicable"), N_("not significant"), N_("provisional"), N_("revised")),
}
_PATTERNS = {
    re.compile(r"flag (?P<letter>\S)"): N_("flag %(letter)s"),
    re.compile(r"from (?P<count>\d+) of (?P<total>\d+) news files"): N_("from %(count)s of %(total)s news files"),
}


def in_language(flags: str) -> str:
    """One figure's, with commas between them. A publisher's own words stay as they came."""
    return ", ".join(map(_flag, flags.split(", ")))


def _flag(flag: str) -> str:
    for pattern, text in _PATTERNS.items():
        if found := pattern.fullmatch(flag):
            return _(text) % found.groupdict()
    return _(flag) if flag in _KNOWN else flag
