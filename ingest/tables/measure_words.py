"""What a header or a label says its figures are: a flow, a stock or a rate."""

import re
from contextlib import suppress
from functools import lru_cache

from forenote.core import vocabulary
from forenote.core.records import Measure
from forenote.core.vocabulary import Words
from forenote.ingest.tables import words
from forenote.ingest.tables.counts import Cell, parse_rate
from forenote.ingest.tables.table import Column

HIGHEST_RATE = 500
"""No percentage is usually higher, not even that of an overcrowded centre."""

_OPEN = Words.of(
    "stock, stocks, pending, backlog, caseload, open cases, open applications, open appeals, awaiting, in receipt",
    "work in progress, in care, in accommodation, in reception, bestand, anhängig, anhängige, anhängigen, hängige",
    "offene, pendenzen, en instance, en attente, en cours, pendientes, pendenti, pendentes, openstaande, werkvoorraad",
    "voorraad, w toku, öppna ärenden, vireillä, εκκρεμείς, bekleyen",
)
"""They make a stock even of events, as in `Pending applications`."""
_LOOSE = Words.of(
    "population, residents, present, waiting, beds, capacity, holders, bevölkerung, bewohner, kapazität, betten",
    "plätze, présents, capacité, lits, población, camas, plazas, capacidad, presenti, capienza, popolazione",
    "população, bewoners, capaciteit, beboere, χωρητικότητα",
)
"""They tell in a header, but not in a title such as `From the Population Statistics Database`."""
_STOCK = _OPEN | Words.of(
    "occupancy, occupied, occupants, in custody, in detention, detainees, accommodated, asylum accommodation, housed",
    "hosted, headcount, receiving support, beneficiaries of, of concern, unhcr s mandate, host community, looked after",
    "in shelter, in shelters, in hotels, on site, belegung, belegt, belegte, untergebrachte, aufhältige, in obhut",
    "in grundversorgung, hébergés, hébergées, occupées, bénéficiaires de, ocupación, ocupadas, acogidos, acogidas",
    "alojados, beneficiarios de, presenze, in accoglienza, accolti, ospiti, occupati, ocupação, acolhidos, bezetting",
    "in de opvang, obłożenie, w ośrodkach, inskrivna, beläggning, belægning, belegg, διαμένοντες, πληρότητα, doluluk",
)
_STOCK_ENDING = re.compile(r"\w(bestand|belegung|bezetting)\b")
_MOVEMENT = Words.of(
    "new, newly, arrivals, arrived, arriving, admissions, admitted, departures, entering, entries, leaving, exits",
    "inflow, outflow, intake, added, returned, crossings, movements, placed, taken, flow, nights",
    "neu, neue, zugang, zugänge",
    "abgang, abgänge, nouveaux, nouvelles, arrivées, entrées, sorties, nuevos, nuevas, llegadas, entradas, salidas",
    "nuovi, nuove, arrivi, ingressi, sbarchi, novos, chegadas, nieuwe, instroom, uitstroom, nowe, nya",
)
"""They make a flow of a stock's name, as in `New residents`."""
_EVENTS = Words.of(
    "applications, applicants, claims, requests, registrations, decisions, appeals, returns, removals, transfers",
    "detections, apprehensions, interceptions, encounters, refusals, rescues, deaths, incidents, events, views",
    "searches, applied, lodged, granted, anträge, asylanträge, erstanträge, entscheidungen, einreisen, demandes",
    "décisions, solicitudes, domande, aanvragen, asielverzoeken, wnioski, ansökningar",
)
PERCENT = Words.of(
    "percent, per cent, percentage, pct, prozent, pourcentage, porcentaje, percentuale, percentagem, procent, ποσοστό"
)
_RATE = Words.of(
    "rate, rates, quote, auslastung, taux, tasa, tasso, taxa, odsetek, wskaźnik, míra, arány, orani, utilisation",
    "utilization",
)
_RATE_ENDING = re.compile(r"\w(quote|quoten|percentage|graad|(?<!h)andel|prosentti)\b")
_SHARE = Words.of("share, shares, proportion, ratio, anteil, aandeel, andel, of total, of all, du total, del total")
_OTHER_UNIT = re.compile(
    r"\b(per|pro|je|pour|por) (\d|capita|thousand|million|day|week|month)|\b(p [tm]hab|exchange)\b"
)
AS_AT = Words.of("as at")
AT_A_DATE = AS_AT | Words.of("end of")
"""Before each date. In their header, `End of week` may as well date a flow."""
OUTCOME = Words.of("outcome, status, result, decision, stage, entscheidung, ergebnis, issue, esito, resultado")
"""Under such a header, `Pending` is what has become of some of a period's cases."""
POPULATIONS = Words.of("of concern, unhcr s mandate")
"""UNHCR's table of populations has these among its headers, beside plain ones such as `Asylum-seekers`."""


@lru_cache(maxsize=4096)
def named_measure(text: str, is_title: bool = False) -> Measure | None:
    if names_percentage(text):
        return Measure.RATE
    if _MOVEMENT.within(text) or words.CHANGE.within(text) or words.RUNNING.within(text):
        return Measure.FLOW
    return Measure.STOCK if _OPEN.within(text) or (names_stock(text, is_title) and not _EVENTS.within(text)) else None


def names_stock(text: str, is_title: bool = False) -> bool:
    plainly = _STOCK.within(text) or bool(_STOCK_ENDING.search(vocabulary.plain(text)))
    return plainly or (not is_title and _LOOSE.within(text))


@lru_cache(maxsize=4096)
def names_events(text: str) -> bool:
    return _EVENTS.within(text) or _MOVEMENT.within(text)


def names_percentage(text: str) -> bool:
    """A rate per 1,000 or per day is none."""
    plain = vocabulary.plain(text)
    named = "%" in text or (PERCENT | _RATE | _SHARE).within(text) or bool(_RATE_ENDING.search(plain))
    return named and not _OTHER_UNIT.search(plain)


def could_be_percent(column: Column, highest: float = HIGHEST_RATE) -> bool:
    """An `Arrival rate` of 3,400 is no percentage."""

    def is_higher(cell: Cell) -> bool:
        with suppress(ValueError):
            return parse_rate(cell).value > highest
        return False

    return not column.mostly_such(is_higher)


def only_restates_counts(text: str) -> bool:
    """A change, a share of the total or a bare `%` tells nothing that the counts beside it do not."""
    bare = not vocabulary.plain(text) or PERCENT.are(text) or text.startswith("column ")
    return bare or (_SHARE | words.CHANGE | words.RUNNING | Words.of("vs, yoy, mom")).within(text)
