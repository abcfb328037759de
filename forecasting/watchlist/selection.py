"""Which series of a source speak for which country. Only labels decide this, never figures."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from forenote.core import countries, rollups, vocabulary
from forenote.core.records import Measure, Role, Series
from forenote.core.vocabulary import Words
from forenote.core.watchlist import SignalKind, Unfit

_COUNTRY = Words.of("country, countries, land, pays, país, paese, iso, iso2, iso3")
_DEATHS = Words.of("deaths, death, fatalities, killed, best")
_NEWS, _SEARCHES = Words.of("news, gdelt"), Words.of("search, searches, trends")
_NO_COUNTRY = Words.of(
    "other, others, rest, unknown, unspecified, various, stateless, not specified, not stated, recognised non citizens",
    "autre, autres, inconnu, inconnue, apatride, apatrides, andere, sonstige, übrige, unbekannt, ungeklärt, staatenlos",
    "otro, otros, otras, desconocido, apátrida, apátridas, altro, altri, altre, apolide, apolidi, overig, onbekend",
)
_FIPS = "fips"
"""Many FIPS codes mean another country in ISO, so a column of that name is never read as countries."""


class UnfitTable(Exception):
    def __init__(self, why: Unfit) -> None:
        self.why = why


@dataclass(frozen=True)
class CountryRow:
    country: str
    label: str
    topic: str
    series: Series
    addends: tuple[Series, ...] = ()
    """Where `series` is a derived sum."""


@dataclass(frozen=True)
class Selection:
    source: str
    kind: SignalKind | None
    """None for the unit's own counts."""
    column: str
    rows: tuple[CountryRow, ...]
    """One for each country. Attention has one for each country and topic."""
    unresolved: tuple[str, ...]
    chosen: str
    """What is used, where the source counts several things."""


def country_key(label: str) -> str | None:
    """What joins a label across sources: its country's code, or else its spelling.

    `Other`, `Unknown` and a publisher's own codes hold different people in each source, and join nothing.
    """
    if code := countries.resolve(label):
        return code
    is_code = label.isupper() and len(label) <= 3
    return None if is_code or _NO_COUNTRY.within(label) or _is_sum(label) else countries.fold(label) or None


def kind_of(series: Series, name: str = "") -> SignalKind:
    """What a table that is no count of people is taken for, where nobody has said."""
    from forenote.ingest.publishers import ucdp  # It brings every publisher's reader with it.

    if series.indicator == ucdp.INDICATOR:
        return SignalKind.CONFLICT
    names = f"{name} {series.dataset} {series.indicator}"
    if series.role is Role.SEARCH or _SEARCHES.within(names):
        return SignalKind.SEARCHES
    return SignalKind.NEWS if _NEWS.within(names) else SignalKind.OTHER


def select(source: str, kind: SignalKind | None, series: Sequence[Series], separate: Collection[str] = ()) -> Selection:
    """Raises UnfitTable. The labels of the `separate` columns are never added together."""
    given = [member for member in series if not member.derived]
    labels = _labels(given)
    column = _country_column(given, labels, kind)
    keys = {label: country_key(label) for label in labels.get(column, ())}
    named = {
        member: (key, label or countries.name(key))
        for member in given
        for label in [dict(member.labels).get(column, "")]
        if (key := member.origin or keys.get(label))
    }
    if not named:
        raise UnfitTable(Unfit.NO_COUNTRIES)
    resolved = {label for member, (key, label) in named.items() if key.isupper()}
    unresolved = tuple(sorted(label for label in keys.keys() - resolved if label and not vocabulary.is_total(label)))
    if kind is not None and kind.is_attention:
        rows = [CountryRow(*named[member], _topic(member, column), member) for member in named if not member.total]
        return Selection(source, kind, column, tuple(rows), unresolved, "")
    apart = {name.casefold() for name in separate}
    measures = [
        name for name, own in labels.items() if name.casefold() in apart or vocabulary.holds_measures(name, own)
    ]
    flows = [member for member in given if member.measure is Measure.FLOW]
    table, chosen = _one_measure(flows, named, measures, kind)
    return Selection(source, kind, column, _sums(table, named), unresolved, chosen)


def _is_sum(label: str) -> bool:
    """A total or a continent. In a column of countries, a number in a name makes no bloc of it."""
    return vocabulary.is_total(label) or (vocabulary.is_bloc(label) and not any(map(str.isdigit, label)))


def _labels(series: Sequence[Series]) -> dict[str, set[str]]:
    labels = defaultdict(set)
    for member in series:
        for column, label in member.labels:
            labels[column].add(label)
    return labels


def _country_column(series: Sequence[Series], labels: dict[str, set[str]], kind: SignalKind | None) -> str:
    """The one that is named for origins, or else holds mostly countries. Where counts were taken is no origin."""
    is_counts = kind in (None, SignalKind.UPSTREAM)
    places = {member.place for member in series if is_counts and not member.origin} - {None}
    fits = {}
    for column, own in labels.items():
        codes = [code for label in own if (code := countries.resolve(label))]
        is_named = vocabulary.ORIGIN.within(column)
        is_likely = 2 * len(codes) > len(own) or (not is_counts and _COUNTRY.within(column))
        is_place = bool(codes) and places.issuperset(codes)
        if is_named or (is_likely and not is_place and countries.fold(column) != _FIPS):
            fits[column] = is_named, len(codes)
    return max(fits, key=fits.__getitem__, default="")


def _topic(series: Series, column: str) -> str:
    country = series.origin or countries.resolve(dict(series.labels).get(column, ""))
    others = (
        label
        for name, label in series.labels
        if name != column and countries.fold(name) != _FIPS and not (country and countries.resolve(label) == country)
    )
    return " · ".join(others) or series.indicator


def _one_measure(
    flows: Sequence[Series], named: Collection[Series], measures: Sequence[str], kind: SignalKind | None
) -> tuple[list[Series], str]:
    """Of the things that a source counts, such as applications and decisions, the first. For conflict, the deaths."""
    tables: dict[tuple[str, object], list[Series]] = defaultdict(list)
    for member in flows:
        own = dict(member.labels)
        name = " · ".join(own[column] for column in measures if column in own) or member.indicator
        tables[name, (member.indicator, member.frequency, frozenset(own))].append(member)
    usable = [(name, table) for (name, _), table in tables.items() if any(member in named for member in table)]
    if not usable:
        raise UnfitTable(Unfit.NO_FLOW)
    is_conflict = kind is SignalKind.CONFLICT
    name, table = min(usable, key=lambda pair: (is_conflict and not _DEATHS.within(pair[0]), pair[1][0].frequency.days))
    return table, name if len({name for name, _ in usable}) > 1 else ""


def _sums(table: Sequence[Series], named: dict[Series, tuple[str, str]]) -> tuple[CountryRow, ...]:
    """For each country, its only series, or else the widest sum of its series that counts nobody twice."""
    widest: dict[str, tuple[int, CountryRow]] = {}
    for member in table:
        if member in named:
            widest.setdefault(named[member][0], (0, CountryRow(*named[member], "", member)))
    # Deaths add up as counts do, though they are events.
    counts = (member if member.role is Role.COUNT else replace(member, role=Role.COUNT) for member in table)
    for rollup in rollups.plan(counts):
        about = {named[part][0] if part in named else None for part in rollup.parts}
        country = about.pop() if len(about) == 1 else None
        # A publisher's total for all origins holds more countries than the table may list.
        is_its_own = all(member in named for member in rollup.addends or [rollup.series])
        if country and is_its_own and len(rollup.parts) > widest[country][0]:
            widest[country] = len(rollup.parts), CountryRow(*named[rollup.parts[0]], "", rollup.series, rollup.addends)
    return tuple(row for _, row in widest.values())
