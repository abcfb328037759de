"""What a rise upstream has tended to mean downstream, in words."""

import math

from forenote.core.forecasts import Passage
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Role
from forenote.core.verdicts import Direction, Event
from forenote.reports.language import N_, _, ngettext
from forenote.reports.words import country, joined, length, number, percent
from forenote.store import Connection, links

PLACES = 3
LARGEST_RISE = math.exp(2)
"""The link has no record of a rise by more times than this."""
SMALL = 20
"""People a month, added to the usual level so that a rise from nothing is no endless multiple."""
_MORE = {
    Frequency.DAY: N_("On its recent %(level)s a day, that is about %(more)s more a day."),
    Frequency.WEEK: N_("On its recent %(level)s a week, that is about %(more)s more a week."),
    Frequency.MONTH: N_("On its recent %(level)s a month, that is about %(more)s more a month."),
    Frequency.QUARTER: N_("On its recent %(level)s a quarter, that is about %(more)s more a quarter."),
    Frequency.YEAR: N_("On its recent %(level)s a year, that is about %(more)s more a year."),
}
_TOO_FEW = {
    Frequency.DAY: N_("On its recent %(level)s a day, that is too few to show."),
    Frequency.WEEK: N_("On its recent %(level)s a week, that is too few to show."),
    Frequency.MONTH: N_("On its recent %(level)s a month, that is too few to show."),
    Frequency.QUARTER: N_("On its recent %(level)s a quarter, that is too few to show."),
    Frequency.YEAR: N_("On its recent %(level)s a year, that is too few to show."),
}


def onward(connection: Connection, event: Event, mask_below: float = 0) -> list[str]:
    """For an alert on a rise: one paragraph for each source that the settings place downstream of its own."""
    series = event.series
    if (
        not (event.is_alert and event.direction is Direction.UP and series.role is Role.COUNT and series.origin)
        or event.doubted
        or series.measure is not Measure.FLOW
    ):
        return []
    return [after_rise(passage, event.excess, mask_below) for passage in links.onward(connection, series)]


def after_rise(passage: Passage, excess: float, mask_below: float = 0) -> str:
    """`excess` is in people per 30 days."""
    if not passage.found:
        return f"{finding(passage)} {where(passage)}".strip() if passage.level >= mask_below else finding(passage)
    times = min(1 + max(excess, 0) / (passage.upstream_level * 30 / passage.frequency.days + SMALL), LARGEST_RISE)
    if not passage.origin or passage.level < mask_below:
        text = _("No link to %(downstream)s was found for this nationality: too few of them are counted in both.")
        return text % {"downstream": passage.downstream}
    growth = times**passage.response - 1
    more = passage.level * growth
    tendency = _(
        "Downstream, in %(downstream)s: about %(lag)s after such a rise, the count for %(origin)s has tended to be "
        "%(share)s higher than otherwise."
    ) % {
        "downstream": passage.downstream,
        "lag": length(passage.frequency, passage.lag),
        "origin": country(passage.origin),
        "share": percent(growth),
    }
    texts = _TOO_FEW if round(more) < max(mask_below, 1) else _MORE
    people = _(texts[passage.frequency]) % {"level": number(passage.level), "more": number(more)}
    return " ".join(filter(None, (tendency, people, _record(passage), where(passage))))


def finding(passage: Passage) -> str:
    """About the link as a whole."""
    places = {"upstream": passage.upstream, "downstream": passage.downstream}
    if passage.found:
        text = _("There is a link from %(upstream)s to %(downstream)s, with a lag of about %(lag)s.")
        return " ".join([text % (places | {"lag": length(passage.frequency, passage.lag)}), _record(passage)])
    if passage.error_ratio is None:
        text = _(
            "No link from %(upstream)s to %(downstream)s was found: "
            "they have too little history in common for the same nationalities."
        )
        return text % places
    return ngettext(
        "No link from %(upstream)s to %(downstream)s was found: it did not clearly improve %(count)s past forecast.",
        "No link from %(upstream)s to %(downstream)s was found: it did not clearly improve %(count)s past forecasts.",
        passage.cases,
    ) % (places | {"count": number(passage.cases)})


def _record(passage: Passage) -> str:
    return ngettext(
        "Over all nationalities, the link made the errors of %(count)s past forecast %(share)s smaller.",
        "Over all nationalities, the link made the errors of %(count)s past forecasts %(share)s smaller.",
        passage.cases,
    ) % {"count": number(passage.cases), "share": percent(1 - (passage.error_ratio or 1))}


def where(passage: Passage) -> str:
    """Empty where there is one place only."""
    if not passage.shares:
        return ""
    text = _("In %(downstream)s, this nationality is likeliest to arrive in %(places)s.") % {
        "downstream": passage.downstream,
        "places": joined(f"{name} ({percent(share)})" for name, share in passage.shares[:PLACES] if share >= 0.01),
    }
    if passage.share_errors is None:
        return text
    own, simple = map(percent, passage.share_errors)
    errors = _("Such shares have put %(own)s of people in the wrong place, and last quarter's shares %(simple)s.")
    return " ".join([text, errors % {"own": own, "simple": simple}])
