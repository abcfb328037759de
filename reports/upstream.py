"""What a rise upstream has tended to mean downstream, in words."""

import math

from forenote.core import countries
from forenote.core.forecasts import Passage
from forenote.core.records import Role
from forenote.core.verdicts import Direction, Event
from forenote.reports.words import counted, joined, number, percent
from forenote.store import Connection, links

PLACES = 3
LARGEST_RISE = math.exp(2)
"""The link has no record of a rise by more times than this."""
SMALL = 20
"""People a month, added to the usual level so that a rise from nothing is no endless multiple."""


def onward(connection: Connection, event: Event, mask_below: float = 0) -> list[str]:
    """For an alert on a rise: one paragraph for each source that the settings place downstream of its own."""
    series = event.series
    if (
        not (event.is_alert and event.direction is Direction.UP and series.role is Role.COUNT and series.origin)
        or event.doubted
    ):
        return []
    return [after_rise(one, event.excess, mask_below) for one in links.onward(connection, series)]


def after_rise(passage: Passage, excess: float, mask_below: float = 0) -> str:
    """`excess` is in people per 30 days."""
    if not passage.found:
        return f"{finding(passage)} {where(passage)}".strip() if passage.level >= mask_below else finding(passage)
    times = min(1 + max(excess, 0) / (passage.upstream_level * 30 / passage.frequency.days + SMALL), LARGEST_RISE)
    more, unit = passage.level * (times**passage.response - 1), passage.frequency.value
    if not passage.origin or passage.level < mask_below:
        return f"No link to {passage.downstream} was found for this nationality: too few of them are counted in both."
    people = "too few to show" if round(more) < max(mask_below, 1) else f"about {number(more)} more a {unit}"
    text = (
        f"Downstream, in {passage.downstream}: about {counted(passage.lag, unit)} after such a rise, the count for "
        f"{countries.name(passage.origin)} has tended to be {percent(times**passage.response - 1)} higher than "
        "otherwise. "
        f"On its recent {number(passage.level)} a {unit}, that is {people}."
    )
    return " ".join(filter(None, (text, _record(passage), where(passage))))


def finding(passage: Passage) -> str:
    """About the link as a whole."""
    link = f"from {passage.upstream} to {passage.downstream}"
    if passage.found:
        lag = counted(passage.lag, passage.frequency.value)
        return f"There is a link {link}, with a lag of about {lag}. {_record(passage)}"
    if passage.error_ratio is None:
        return f"No link {link} was found: they have too little history in common for the same nationalities."
    return f"No link {link} was found: it did not clearly improve {counted(passage.cases, 'past forecast')}."


def _record(passage: Passage) -> str:
    gain = percent(1 - (passage.error_ratio or 1))
    return (
        f"Over all nationalities, the link made the errors of {counted(passage.cases, 'past forecast')} {gain} smaller."
    )


def where(passage: Passage) -> str:
    """Empty where there is one place only."""
    if not passage.shares:
        return ""
    places = joined(f"{name} ({percent(share)})" for name, share in passage.shares[:PLACES] if share >= 0.01)
    text = f"In {passage.downstream}, this nationality is likeliest to arrive in {places}."
    if passage.share_errors is None:
        return text
    own, simple = map(percent, passage.share_errors)
    return f"{text} Such shares have put {own} of people in the wrong place, and last quarter's shares {simple}."
