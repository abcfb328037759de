"""Short texts that several pages and reports share, and the words for the values that they show."""

from collections.abc import Iterable, Sequence

from forenote.core.forecasts import LeadFinding
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.verdicts import Kind, Level
from forenote.reports import phrases, titles
from forenote.reports.flags import in_language as flags_in_language
from forenote.reports.language import N_, _
from forenote.reports.words import number, short_period

_UNITS = {
    Frequency.DAY: N_("Day"),
    Frequency.WEEK: N_("Week"),
    Frequency.MONTH: N_("Month"),
    Frequency.QUARTER: N_("Quarter"),
    Frequency.YEAR: N_("Year"),
}
_BY_FREQUENCY = {
    Frequency.DAY: N_("%(what)s, by day"),
    Frequency.WEEK: N_("%(what)s, by week"),
    Frequency.MONTH: N_("%(what)s, by month"),
    Frequency.QUARTER: N_("%(what)s, by quarter"),
    Frequency.YEAR: N_("%(what)s, by year"),
}
_LEVELS = {Level.WATCH: N_("watch"), Level.WARNING: N_("warning"), Level.SEVERE: N_("severe")}
_ALERTS = {Kind.OPENED: N_("Opened"), Kind.ESCALATED: N_("Escalated")}
_FINDINGS = {
    LeadFinding.LEADING: N_("leading"),
    LeadFinding.NO_GAIN: N_("moves first, but did not improve forecasts"),
    LeadFinding.NOT_SPECIFIC: N_("no better than the same driver for other countries"),
    LeadFinding.FOLLOWS: N_("moves with or after the series"),
    LeadFinding.CHANCE: N_("no better than chance"),
    LeadFinding.TOO_SHORT: N_("too little history in common"),
}
_SCENARIOS = {
    "very low": N_("Very low (%(percentile)sth)"),
    "low": N_("Low (%(percentile)sth)"),
    "central": N_("Central (%(percentile)sth)"),
    "high": N_("High (%(percentile)sth)"),
    "very high": N_("Very high (%(percentile)sth)"),
}


def unit(frequency: Frequency) -> str:
    """The heading of a column of periods."""
    return _(_UNITS[frequency])


def by_frequency(what: str, frequency: Frequency) -> str:
    return _(_BY_FREQUENCY[frequency]) % {"what": what}


def period_heading(frequency: Frequency, period: int | str) -> str:
    """`Mar 2024`, `4 Mar 2024` or `Week of 4 Mar 2024`."""
    if frequency == Frequency.WEEK:
        return _("Week of %(day)s") % {"day": short_period(Frequency.DAY, period)}
    return short_period(frequency, period)


def level(value: Level) -> str:
    return _(_LEVELS[value])


def alert_heading(kind: Kind) -> str:
    return _(_ALERTS[kind])


def flags(texts: Iterable[str], between: str = ", ") -> str:
    return between.join(map(flags_in_language, filter(None, texts)))


def title(series: Series) -> str:
    """For templates."""
    return titles.title_of(series)


def column(name: str) -> str:
    return titles.column_name(name)


def said(text: str) -> str:
    """A stored text, for templates."""
    return phrases.said(text)


def entered(detail: str) -> str:
    """What an entry by hand held, from the record of it, without the source's name."""
    return phrases.place_in(detail, "text") or detail.partition(": ")[2]


def finding(value: LeadFinding) -> str:
    return _(_FINDINGS[value])


def scenario(name: str, percentile: int) -> str:
    return _(_SCENARIOS[name]) % {"percentile": percentile}


def out_of(count: int, total: int) -> str:
    return _("%(count)s of %(total)s") % {"count": number(count), "total": number(total)}


def source(credits: Sequence[str], title: str) -> str:
    """A report's footer. Without credits, it names what was read."""
    return _("Source: %(source)s. Aggregate counts only.") % {"source": "; ".join(credits) or title}
