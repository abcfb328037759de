"""What labels say about adding up, in the main European languages. All words are compared as `fold` leaves them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from forenote.core import countries, demographics


@lru_cache(maxsize=65_536)
def plain(text: str) -> str:
    """`NationalityLong`, `nationality_long` and `Nationality (long)` alike."""
    return countries.fold(re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", " ", text))


@dataclass(frozen=True)
class Words:
    phrases: frozenset[str]

    @classmethod
    def of(cls, *lists: str) -> "Words":
        return cls(frozenset(countries.fold(phrase) for text in lists for phrase in text.split(",")))

    def __or__(self, other: "Words") -> "Words":
        return Words(self.phrases | other.phrases)

    def __sub__(self, other: "Words") -> "Words":
        return Words(self.phrases - other.phrases)

    def are(self, text: str) -> bool:
        """The whole text is one of the phrases."""
        return plain(text) in self.phrases

    def found(self, text: str) -> frozenset[str]:
        """The phrases that stand in the text, as whole words."""
        padded = f" {plain(text)} "
        return frozenset(phrase for phrase in self.phrases if f" {phrase} " in padded)

    def within(self, text: str) -> bool:
        return bool(self.found(text))


TOTAL = Words.of(
    "total, totals, subtotal, overall, totale, totali, totaal, totalt, totaux, ensemble, gesamt, insgesamt, summe",
    "gesamtsumme, gesamtergebnis, zwischensumme, zusammen, razem, ogółem, celkem, spolu, összesen, ukupno",
    "skupaj, yhteensä, i alt, kokku, kopā, iš viso, σύνολο, общо, всього, toplam",
)
ORIGIN = Words.of(
    "origin, origins, nationality, nationalities, nat, citizen, citizenship, coo, country o, country of birth",
    "source country, origine, nationalité, citoyenneté, herkunft, herkunftsland, herkunftsstaat, nationalität",
    "staatsangehörigkeit, origen, nacionalidad, nazionalità, cittadinanza, origem, nacionalidade, nationaliteit",
    "herkomst, obywatelstwo, medborgarskap, statsborgerskab, kansalaisuus, υπηκοότητα, ιθαγένεια, гражданство, uyruk",
)
AGE = Words.of("age, ages, alter, altersgruppe, edad, età, leeftijd, wiek")

_GRAND = Words.of("grand, general, generale, complessivo, world, t, asy app, asylum applicant, sum, suma")
_ALL = re.compile(r"(all|alle|tous|toutes|todos|todas|tutti|tutte|both)\b(?!.*\b(other|ander|übrig|autre|otr|altr))")
_GROUP = re.compile(
    r"((ext|extra|intra|non) )?(eu ?(\d\d.*)?|european union.*|euro area.*|efta|eea ?\d*)|world|suma?( of .*)?"
)
_OF_WHICH = re.compile(r"(of which|of whom|thereof|darunter|dont|di cui|waarvan|w tym|de los cuales)\b")
_CONTINENTS = Words.of(
    "africa, asia, europe, america, americas, oceania, north africa, sub saharan africa, middle east, latin america",
    "north america, south america, central america, afrika, asien, europa, amerika, afrique, asie, amérique",
)
_MEASURE_COLUMNS = Words.of(
    "measure, measure column, measures, indicator, indic, metric, variable, statistic, unit, unit of measure, s adj",
    "population type, kennzahl, einheit, indikator, mesure, indicateur, unité, medida, indicador, misura, indicatore",
)
_MEASURES = Words.of(
    "applications, applicants, registrations, decisions, appeals, pending, backlog, stock, arrivals, departures",
    "entries, exits, returns, removals, transfers, detections, apprehensions, interceptions, refusals, rescues",
    "deaths, dead, missing, boats, vessels, incidents, cases, households, families, persons, people, individuals",
    "beds, capacity, occupancy, anträge, entscheidungen, demandes, décisions, arrivées, départs, solicitudes",
    "llegadas, salidas, domande, arrivi, sbarchi",
)
_RATIOS = Words.of(
    "percent, percentage, pct, share, shares, rate, rates, ratio, proportion, average, avg, mean, median, index",
    "indices, score, per capita, per 100, per 1000, per 1 000, per 100 000, per 100000, per 100k, per thousand",
    "per million, p thab, p mhab, anteil, quote, prozent, durchschnitt, taux, pourcentage, moyenne, indice, tasa",
    "porcentaje, tasso, percentuale",
)
_MOST_GROUPS = 300
_APPROXIMATE = Words.of(
    "approximately, approximate, approx, about, around, roughly, circa, nearly, almost, at least, at most, up to",
    "more than, less than, fewer than, exact, exactly, etwa, ungefähr, mindestens, environ, au moins, aproximadamente",
    "al menos, almeno",
)


@lru_cache(maxsize=65_536)
def is_total(label: str) -> bool:
    """`Total`, `Syria total`, `All nationalities` or `EU27`, but not `All other`."""
    return TOTAL.within(label) or bool(_ALL.match(plain(label)) or _GROUP.fullmatch(plain(label)))


def are_qualifiers(labels: Iterable[str]) -> bool:
    """They say how exact each count is. Beside `approximately`, `total` means `exactly`, and sums nothing."""
    return any(map(_APPROXIMATE.are, labels))


def totals_among(labels: Collection[str]) -> set[str]:
    """Those of a column's labels that say they sum others. `Total` throughout sums nothing that is here."""
    totals = {label for label in labels if len(labels) > 1 and is_total(label)}
    return set() if totals and are_qualifiers(labels) else totals


def is_subset(label: str) -> bool:
    """`of which minors`: people who are counted in another row too."""
    return bool(_OF_WHICH.match(plain(label)))


def without_total(label: str) -> str:
    """Of a total, what it is the total of: `syria` for `Syria total`, and nothing for `Grand total` or `All ages`."""
    rest = f" {plain(label)} "
    for phrase in TOTAL.found(label):
        rest = rest.replace(f" {phrase} ", " ")
    return "" if _ALL.match(plain(label)) or _GRAND.are(rest) else rest.strip()


def is_bloc(label: str) -> bool:
    """`EU27`, `Africa` or `Less than 18 years`: a total of some of a column's labels, which it does not name."""
    return bool(_GROUP.fullmatch(plain(label)) or _CONTINENTS.within(label) or re.search(r"\d", label))


@lru_cache(maxsize=65_536)
def is_ratio(text: str) -> bool:
    """Shares, rates, averages and indices, which mean nothing once added."""
    return "%" in text or _RATIOS.within(text)


def holds_measures(column: str, labels: Collection[str]) -> bool:
    """Its labels count different things, as `Applications` and `Decisions` do and `Sea arrivals` and `Land arrivals`
    do not. `Applications` beside `First applications` is no partition either."""
    if _MEASURE_COLUMNS.are(column):
        # Columns such as `Men`, `Women` and `Children` divide one count.
        parts = {label for label in labels if not is_total(label)}
        people = people_of(column, parts)
        return len(parts) < 2 or not all(
            label in people and (people[label].everyone or people[label].unaccompanied) for label in parts
        )
    named = {label: found for label in labels if (found := _MEASURES.found(label))}
    if len(named) < 2 or 2 * len(named) < len(labels):
        return False
    return len(set(named.values())) > 1 or any(_MEASURES.are(label) for label in named)


def overlapping(column: str, labels: Collection[str]) -> set[str]:
    """Those labels whose people are, or may be, counted under the column's other labels too."""
    found = {label for label in labels if is_subset(label) or is_ratio(label)}
    continents = {label for label in labels if _CONTINENTS.are(label)}
    if continents and any(len(label) > 3 and countries.resolve(label) for label in labels):
        found |= continents
    return found | demographics.counted_twice(people_of(column, set(labels) - found))


def people_of(column: str, labels: Collection[str]) -> dict[str, demographics.People]:
    """Whom each label counts, if it speaks of sex or age. Countries and offices by the thousand do not."""
    if ORIGIN.within(column) or len(labels) > _MOST_GROUPS:
        return {}
    return demographics.people_of(labels, AGE.within(column))
