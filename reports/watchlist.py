"""The tables and the offline report of `forenote watchlist`, and the chart of one country."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.core.watchlist import CountryLine, CountryProfile, CountryWatch, CountryWatchlist, WatchlistBasis
from forenote.reports import watchlist_words
from forenote.reports.chart import WIDE, Axes, Box, ticks
from forenote.reports.files import Rows
from forenote.reports.language import _
from forenote.reports.pages import render

MONTH = Frequency.MONTH
MOST_CHARTS, MOST_EARLIER, CHART_MONTHS = 12, 200, 120
_PANEL, _TITLE = 96, 26
"""The height of each line's plot with its title, and of that title."""
_COLUMNS = ("period", "rank", "signals", "reason", "since", "matters", "country")


def tables(found: CountryWatchlist) -> dict[str, Rows]:
    basis = found.basis
    origin = basis.column if basis.column and basis.column not in _COLUMNS else "origin"
    watches = [
        [
            watch.label or watch.name,
            periods.label(MONTH, watch.month),
            watch.rank,
            watchlist_words.signals(watch.grounds),
            " ".join(watchlist_words.reasons(watch)),
            periods.label(MONTH, watch.since),
            "yes" if watch.matters else "no",
            _code(watch.country),
        ]
        for watch in found.history
        if is_listed(watch, found)
    ]
    signals = [
        [
            summary.source,
            summary.kind.value,
            "" if summary.last_month is None else periods.label(MONTH, summary.last_month),
            watchlist_words.role(summary),
            *vars(summary.record).values(),
        ]
        for summary in basis.signals
    ]
    attention = [
        [
            profile.label or profile.name,
            periods.label(MONTH, shown.month),
            shown.index,
            topic.source,
            topic.name,
            topic.times,
        ]
        for profile in found.profiles
        if (shown := profile.attention)
        for topic in shown.topics
    ]
    return {
        "watchlist": [[origin, *_COLUMNS], *watches],
        "signals": [["source", "kind", "last_period", "role", "watches", "followed", "otherwise"], *signals],
        "attention": [["origin", "period", "index", "source", "topic", "times_usual"], *attention],
        "unresolved": [["source", "name"], *map(list, basis.unresolved)],
    }


def _code(country: str) -> str:
    return country if country.isupper() else ""


def is_listed(watch: CountryWatch, found: CountryWatchlist) -> bool:
    """The history is that of the unit's own origins, where it has any."""
    return bool(watch.label or watch.matters or not found.basis.source)


def summary(found: CountryWatchlist) -> list[str]:
    """For a terminal: the present list, and its limits."""
    if found.basis.month is None:
        return watchlist_words.notes(found.basis)
    listed = [watch for watch in found.current if is_listed(watch, found)]
    others = [watch.name for watch in found.current if not is_listed(watch, found)]
    heading = _("On watch in %(month)s:") if listed else _("None of your origins is on watch in %(month)s.")
    lines = [heading % {"month": watchlist_words.month(found.basis.month)}]
    lines += [f"{watch.rank:3}. {watchlist_words.on_watch_since(watch)}" for watch in listed]
    lines += [_("On watch, and not in your counts: %(countries)s.") % {"countries": ", ".join(others)}] * bool(others)
    return lines + watchlist_words.notes(found.basis)


@dataclass(frozen=True)
class _Panel:
    title: str
    axes: Axes
    path: str


def country_chart(profile: CountryProfile, on_watch: Iterable[int], first: int, last: int, box: Box = WIDE) -> Markup:
    """Its lines that leave zero on one time axis, with the months `on_watch` shaded. It needs `style.css`."""
    panels, end = list[_Panel](), periods.after(MONTH, last)
    for line in sorted(profile.lines, key=lambda line: line.kind is None):
        days, values = _between(line, first, last)
        if (values > 0).any():
            top = len(panels) * _PANEL + _TITLE
            own = replace(box, top=top, bottom=top + _PANEL - _TITLE - 6)
            axes = Axes(first, end, ticks(max(float(np.nanmax(values)), 1), 2), own)
            panels.append(
                _Panel(watchlist_words.line_title(line.kind, line.source), axes, axes.line(days + 15, values))
            )
    shaded = [(month, periods.after(MONTH, month)) for month in on_watch if first <= month <= last]
    return Markup(render("country.svg", name=profile.name, panels=panels, shaded=shaded, box=box) if panels else "")


def _between(line: CountryLine, first: int, last: int) -> tuple[periods.Days, Floats]:
    days = periods.shift(MONTH, line.first, np.arange(len(line.values)))
    inside = (days >= first) & (days <= last)
    return days[inside], np.array(line.values, np.float64)[inside]


def signal_table(basis: WatchlistBasis) -> Markup:
    """Each signal's role and record, under a heading."""
    return Markup(render("watchlist_signals.html", basis=basis, say=watchlist_words))


def html(found: CountryWatchlist, title: str, credits: Sequence[str], simulated: bool = False) -> str:
    spells: dict[tuple[str, int], list[CountryWatch]] = defaultdict(list)
    for watch in found.history:
        spells[watch.country, watch.since].append(watch)
    mattered = [months for months in spells.values() if any(watch.matters for watch in months)]
    earlier = [months for months in reversed(mattered) if months[-1].month != found.basis.month]
    profiles = {profile.country: profile for profile in found.profiles}
    shown = [watch.country for watch in found.current if watch.matters] + [months[0].country for months in earlier]
    charts = [
        (profiles[country], _chart(profiles[country], found)) for country in [*dict.fromkeys(shown)][:MOST_CHARTS]
    ]
    high = [
        profile for profile in found.profiles if profile.matters and profile.attention and profile.attention.is_high
    ]
    return render(
        "watchlist.html",
        found=found,
        say=watchlist_words,
        profiles=profiles,
        earlier=earlier[:MOST_EARLIER],
        left_out=len(earlier[MOST_EARLIER:]),
        charts=charts,
        high=high,
        title=title,
        credits=credits,
        simulated=simulated,
    )


def _chart(profile: CountryProfile, found: CountryWatchlist) -> Markup:
    months = [watch.month for watch in found.history if watch.country == profile.country]
    last = found.basis.month or months[-1]
    first = min(line.first for line in profile.lines if line.kind is None or not profile.label)
    first = max(first, min(periods.after(MONTH, last, -CHART_MONTHS), periods.after(MONTH, months[-1], -24)))
    return country_chart(profile, months, first, last)
