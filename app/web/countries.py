"""The countries on watch, and each country's page. The API has the same rows under /api/v1."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Literal

from flask import Blueprint, Response, abort, url_for
from markupsafe import Markup

from forenote.core import countries, periods
from forenote.core.periods import Frequency
from forenote.core.settings import Settings
from forenote.core.watchlist import CountryLine, CountryProfile, CountryWatch, WatchlistBasis
from forenote.reports import watchlist_words, world_map
from forenote.reports.language import _
from forenote.reports.watchlist import country_chart, signal_table
from forenote.reports.words import country_label
from forenote.store import Connection, context, watchlist
from forenote.store.listings import figures, series
from forenote.web import api, charts
from forenote.web.arguments import query
from forenote.web.outlook import forecast_of
from forenote.web.pages import show
from forenote.web.site import snapshot

blueprint = Blueprint("countries", __name__)

_MONTH = Frequency.MONTH
_SPAN_MONTHS = {"3y": 36, "10y": 120, "all": None}
_MAPS = {"wide": (world_map.WIDE, 30), "narrow": (world_map.NARROW, 10)}
"""Each drawing's size, and how many circles it has room for."""
_LISTED_MONTHS, _LISTED_PLACES, _REPORT_DAYS = 12, 6, 60


@dataclass(frozen=True)
class WatchRow:
    rank: int
    country: str
    name: str
    period: str
    since: str
    matters: bool
    signals: str
    people: float | None
    usual_people: float | None
    push_index: int | None
    reason: str


@dataclass(frozen=True)
class MonthRow:
    country: str
    period: str
    kind: str
    source: str
    value: float | None
    on_watch: bool


class _CountryView(Settings):
    span: Literal["3y", "10y", "all"] = "3y"


@blueprint.get("/countries")
def listing() -> str:
    basis, watches = watchlist.basis(snapshot()), watchlist.current(snapshot())
    profiles, on_watch = watchlist.profiles(snapshot()), {watch.country for watch in watches}
    located = [watch for watch in watches if countries.position(watch.country)]
    high = [
        profile
        for profile in profiles.values()
        if profile.matters and profile.attention and profile.attention.is_high and profile.country not in on_watch
    ]
    return show(
        "countries.html",
        about=None,  # A source that has never loaded is in no watchlist, and may be the one that matters.
        basis=basis,
        watches=watches,
        profiles=profiles,
        high=high,
        signal_table=signal_table(basis),
        maps={name: _map(located[:most], size) for name, (size, most) in _MAPS.items() if located},
    )


@blueprint.get("/countries/<path:country>")
def detail(country: str) -> str:
    connection, profile, span = snapshot(), _profile(country), query(_CountryView).span
    basis, history = watchlist.basis(connection), watchlist.history(connection, country)
    lines = {line: _by_month(line) for line in sorted(profile.lines, key=lambda line: line.kind is None)}
    known = sorted({month for values in lines.values() for month in values})
    shown, months = known[-(_SPAN_MONTHS[span] or len(known)) :], [watch.month for watch in history]
    own = next((line.series_id for line in profile.lines if line.kind is None), "")
    places = _places(profile, basis)
    last_day = periods.after(_MONTH, profile.attention.month) if profile.attention else None
    return show(
        "country.html",
        about=None,
        profile=profile,
        watch=history[-1] if history and history[-1].month == basis.month else None,
        basis=basis,
        span=span,
        charts={name: country_chart(profile, months, shown[0], shown[-1], box) for name, box in charts.BOXES.items()}
        if shown
        else {},
        lines=lines,
        months=known[: -_LISTED_MONTHS - 1 : -1],
        on_watch=set(months),
        spells=[list(spell) for _since, spell in groupby(history, attrgetter("since"))][::-1],
        own=own,
        outlook=forecast_of(own),
        places=places,
        sparks=charts.sparklines(row.id for _wanted, rows in places for row in rows),
        reports=figures.report_rows(context.reports_on(connection, country, last_day - _REPORT_DAYS, last_day))
        if last_day
        else [],
    )


@blueprint.get("/api/v1/countries", endpoint="watchlist")
def watch_table() -> Response:
    return api.table(WatchRow, watch_rows(snapshot()))


@blueprint.get("/api/v1/countries/<path:country>", endpoint="country_months")
def month_rows(country: str) -> Response:
    on_watch = {watch.month for watch in watchlist.history(snapshot(), country)}
    rows = [
        MonthRow(country, periods.label(_MONTH, month), line.kind or "own", line.source, value, month in on_watch)
        for line in _profile(country).lines
        for month, value in _by_month(line).items()
    ]
    return api.table(MonthRow, rows)


def watch_rows(connection: Connection) -> list[WatchRow]:
    watches = watchlist.current(connection)
    profiles = watchlist.profiles(connection, [watch.country for watch in watches])
    return [_watch_row(watch, profiles[watch.country]) for watch in watches]


def _profile(country: str) -> CountryProfile:
    return watchlist.profile(snapshot(), country) or abort(404, _("No source has figures about that country."))


def _by_month(line: CountryLine) -> dict[int, float | None]:
    return {periods.after(_MONTH, line.first, at): value for at, value in enumerate(line.values)}


def _watch_row(watch: CountryWatch, profile: CountryProfile) -> WatchRow:
    return WatchRow(
        rank=watch.rank,
        country=watch.country,
        name=country_label(watch.name),
        period=periods.label(_MONTH, watch.month),
        since=periods.label(_MONTH, watch.since),
        matters=watch.matters,
        signals=", ".join(evidence.source for evidence in watch.grounds),
        people=watch.own.recent if watch.own else None,
        usual_people=watch.own.usual if watch.own else None,
        push_index=profile.attention.index if profile.attention else None,
        reason=" ".join(watchlist_words.reasons(watch)),
    )


def _map(watches: Sequence[CountryWatch], size: tuple[int, int]) -> Markup:
    markers = [
        world_map.Marker(
            watch.country,
            sign=str(watch.rank),
            name=country_label(watch.name),
            description=f"{watch.rank}. {watchlist_words.on_watch_since(watch)}",
            weight=len(watch.evidence) - 1,
            is_filled=watch.matters,
            link=url_for("countries.detail", country=watch.country),
        )
        for watch in watches
    ]
    return world_map.world_map(markers, _("Map of the countries on watch"), size)


def _places(profile: CountryProfile, basis: WatchlistBasis) -> list[tuple[series.SeriesFilter, list[series.SeriesRow]]]:
    """For each source, the unit's own first: the series with the most people from the country in their last period."""
    if countries.position(profile.country):
        sources = sorted(series.source_names(snapshot()), key=lambda name: name != basis.source)
        choices = [{"source": source, "origin": profile.country} for source in sources]
    else:  # A name that is no known country can be found only as the unit's own counts spell it.
        choices = [{"source": basis.source, "label": basis.column, "value": profile.label}] if profile.label else []
    found = []
    for choice in choices:
        wanted = series.SeriesFilter.model_validate(choice | {"show": "count", "sort": "latest"})
        rows = series.in_order(snapshot(), series.search(snapshot(), wanted, _LISTED_PLACES))
        found.append((wanted, [row for row in rows if row.value]))
    return [(wanted, rows) for wanted, rows in found if rows]
