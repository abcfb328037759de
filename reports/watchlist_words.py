"""A watch in words. They describe conditions in a country and counts of people, never the people."""

from collections.abc import Iterable

from forenote.core.periods import Frequency
from forenote.core.watchlist import (
    HIGH_ATTENTION,
    Attention,
    CountryWatch,
    Evidence,
    OwnCounts,
    SignalKind,
    SignalRecord,
    SignalSummary,
    SuggestedLink,
    Topic,
    Unfit,
    WatchlistBasis,
)
from forenote.reports import words
from forenote.reports.language import N_, _, ngettext
from forenote.reports.masking import Mask

NO_MASK = Mask(0)
MOST_TOPICS, MOST_NAMES = 3, 12
MEANING = N_(
    "A country is on watch when conflict there has worsened, or when many more people from it are counted earlier on "
    "the way. A watch is no forecast: most are followed by no surge, and most surges come without one. It describes "
    "conditions in a country, and says nothing about any person."
)

_SIGNALS = {
    SignalKind.CONFLICT: N_("conflict"),
    SignalKind.UPSTREAM: N_("upstream in %(source)s"),
    SignalKind.NEWS: N_("news"),
    SignalKind.SEARCHES: N_("searches"),
    SignalKind.OTHER: N_("%(source)s"),
}
_LINES = {
    None: N_("Your counts (%(source)s), people a month"),
    SignalKind.CONFLICT: N_("Deaths in armed conflict, a month"),
    SignalKind.UPSTREAM: N_("Upstream (%(source)s), people a month"),
    SignalKind.NEWS: N_("News (%(source)s), where 100 is usual"),
    SignalKind.SEARCHES: N_("Searches (%(source)s), where 100 is usual"),
    SignalKind.OTHER: N_("%(source)s, where 100 is usual"),
}
_EVIDENCE = {
    SignalKind.CONFLICT: N_(
        "Deaths in armed conflict averaged %(recent)s a month %(span)s, against a usual %(usual)s."
    ),
    SignalKind.UPSTREAM: N_(
        "Upstream, %(source)s counted %(recent)s people a month from this country %(span)s, against a usual %(usual)s."
    ),
    SignalKind.NEWS: N_("News coverage was %(times)s times its usual level %(span)s."),
    SignalKind.SEARCHES: N_("Searches were %(times)s times their usual level %(span)s."),
    SignalKind.OTHER: N_("The figures of %(source)s were %(times)s times their usual level %(span)s."),
}
_TOPICS = {SignalKind.NEWS: N_("%(topic)s news"), SignalKind.SEARCHES: N_("searches for %(topic)s")}
_UNFIT = {
    Unfit.NO_COUNTRIES: N_("%(source)s names no countries of origin. Head its column of countries “origin”."),
    Unfit.NO_FLOW: N_("%(source)s holds stocks or rates. Only people counted in a period, such as arrivals, will do."),
    Unfit.YEARLY: N_("%(source)s is yearly, which is too slow for a signal. It needs days, weeks, months or quarters."),
    Unfit.NO_MONTH: N_("%(source)s has no whole month of figures yet."),
}


def month(first_day: int) -> str:
    return words.period(Frequency.MONTH, first_day)


def signal(kind: SignalKind, source: str) -> str:
    """A short name, such as `conflict` or `upstream in darien`."""
    return _(_SIGNALS[kind]) % {"source": source}


def signals(evidence: Iterable[Evidence]) -> str:
    return ", ".join(dict.fromkeys(signal(raised.kind, raised.source) for raised in evidence))


def line_title(kind: SignalKind | None, source: str) -> str:
    return _(_LINES[kind]) % {"source": source}


def evidence(raised: Evidence, mask: Mask = NO_MASK) -> str:
    show = mask.show if raised.kind is SignalKind.UPSTREAM else words.number
    span = ngettext("in %(month)s", "in the %(count)s months to %(month)s", raised.months)
    return _(_EVIDENCE[raised.kind]) % {
        "source": raised.source,
        "recent": show(raised.recent),
        "usual": show(raised.usual),
        "times": words.number(raised.recent, 1),
        "span": span % {"count": raised.months, "month": month(raised.month)},
    }


def record(past: SignalRecord) -> str:
    if not past.is_telling:
        return _("Your counts hold too few such watches to say how often a surge follows.")
    return ngettext(
        "Of %(watches)s such watches, %(followed)s was followed by a surge within six months, "
        "against %(rate)s otherwise.",
        "Of %(watches)s such watches, %(followed)s were followed by a surge within six months, "
        "against %(rate)s otherwise.",
        past.followed,
    ) % {"watches": words.number(past.watches), "followed": words.number(past.followed), "rate": otherwise(past)}


def otherwise(past: SignalRecord) -> str:
    """`2 in 20`, out of as many as there were watches."""
    if not past.is_telling:
        return words.UNKNOWN
    expected = (past.otherwise or 0) * past.watches
    text = _("fewer than 1 in %(total)s") if 0 < expected < 0.5 else _("%(count)s in %(total)s")
    return text % {"count": words.number(expected), "total": words.number(past.watches)}


def own_counts(own: OwnCounts | None, mask: Mask = NO_MASK) -> str:
    if own is None:
        return _("Your own counts have no figures for this country.")
    if own.usual is None:
        text = _("Your own counts were %(recent)s a month up to %(month)s.")
    elif own.rising:
        text = _("Your own counts have risen already, to %(recent)s a month up to %(month)s from a usual %(usual)s.")
    else:
        text = _("Your own counts were %(recent)s a month up to %(month)s, against a usual %(usual)s.")
    return text % {"recent": mask.show(own.recent), "usual": mask.show(own.usual), "month": month(own.month)}


def reasons(watch: CountryWatch, mask: Mask = NO_MASK) -> list[str]:
    """Each signal, with the record of those that start the watch. That record speaks only of calm counts."""
    is_calm = not (watch.own and watch.own.rising)
    told = [
        " ".join([evidence(raised, mask), *[record(raised.record)] * (raised.starts and is_calm and watch.matters)])
        for raised in watch.evidence
    ]
    return [*told, own_counts(watch.own, mask)]


def on_watch_since(watch: CountryWatch) -> str:
    return _("%(country)s has been on watch since %(month)s (%(signals)s).") % {
        "country": words.country_label(watch.name),
        "month": month(watch.since),
        "signals": signals(watch.grounds),
    }


def topic(about: Topic) -> str:
    return _(_TOPICS[about.kind]) % {"topic": about.name} if about.kind in _TOPICS else about.name


def attention(shown: Attention) -> str:
    text = _("Its push-factor index for %(month)s is %(index)s, where 100 is its usual level of attention.")
    text %= {"month": month(shown.month), "index": words.number(shown.index)}
    high = [
        _("%(topic)s (%(times)s times)") % {"topic": topic(about), "times": words.number(about.times, 1)}
        for about in shown.topics[:MOST_TOPICS]
        if about.times >= HIGH_ATTENTION
    ]
    return f"{text} " + _("Well above usual: %(topics)s.") % {"topics": words.joined(high)} if high else text


def role(summary: SignalSummary) -> str:
    if summary.last_month is None:
        return _("too little history yet")
    if not summary.is_current:
        return _("out of date")
    return _("starts a watch") if summary.starts else _("supports a watch")


def suggestion(link: SuggestedLink) -> str:
    return (
        ngettext(
            "The counts of %(downstream)s have tended to follow those of %(upstream)s, for %(count)s country.",
            "The counts of %(downstream)s have tended to follow those of %(upstream)s, over %(count)s countries.",
            link.countries,
        )
        % {"upstream": link.upstream, "downstream": link.downstream, "count": link.countries}
        + " "
        + _("If people do pass from the one to the other, name that as a [[forecast.link]] in the settings.")
    )


def unfit(source: str, why: Unfit) -> str:
    return _(_UNFIT[why]) % {"source": source}


def notes(basis: WatchlistBasis) -> list[str]:
    return [*limits(basis), *remarks(basis)]


def limits(basis: WatchlistBasis) -> list[str]:
    """What can hide a watch: tables that are unused, stale or too short."""
    found = [unfit(*pair) for pair in basis.unfit]
    for summary in basis.signals:
        if summary.last_month is None:
            found.append(_("%(source)s has too little history yet to say what is usual.") % {"source": summary.source})
        elif not summary.is_current:
            text = _("%(source)s ends in %(month)s, so it says nothing about the present.")
            found.append(text % {"source": summary.source, "month": month(summary.last_month)})
    return found


def remarks(basis: WatchlistBasis) -> list[str]:
    """For whoever keeps the settings: what was chosen, names that do not resolve, and links to add."""
    found = []
    for source, chosen in basis.chosen:
        found.append(
            _("%(source)s counts several things, of which “%(chosen)s” is used.") % {"source": source, "chosen": chosen}
        )
    if basis.unresolved:
        found.append(_unresolved(basis.unresolved))
    return [*found, *map(suggestion, basis.suggested)]


def _unresolved(pairs: Iterable[tuple[str, str]]) -> str:
    sources, names = (list(dict.fromkeys(column)) for column in zip(*pairs, strict=True))
    more = [_("%(count)s more") % {"count": len(names) - MOST_NAMES}] * (len(names) > MOST_NAMES)
    return _("These names in %(sources)s stand for no country that Forenote knows: %(names)s.") % {
        "sources": words.joined(sources),
        "names": words.joined([*(f"“{name}”" for name in names[:MOST_NAMES]), *more]),
    }
