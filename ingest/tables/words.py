"""What headers and labels mean, in the main European languages. All words are compared as `fold` leaves them."""

import re
from dataclasses import dataclass
from functools import lru_cache

from forenote.core.countries import fold


@lru_cache(maxsize=65_536)
def _plain(text: str) -> str:
    """`NationalityLong`, `nationality_long` and `Nationality (long)` alike."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", " ", text))


@dataclass(frozen=True)
class Words:
    phrases: frozenset[str]

    @classmethod
    def of(cls, *lists: str) -> "Words":
        return cls(frozenset(fold(phrase) for text in lists for phrase in text.split(",")))

    def __or__(self, other: "Words") -> "Words":
        return Words(self.phrases | other.phrases)

    def are(self, text: str) -> bool:
        """The whole text is one of the phrases."""
        return _plain(text) in self.phrases

    def within(self, text: str) -> bool:
        """One of the phrases stands in the text, as whole words."""
        padded = f" {_plain(text)} "
        return any(f" {phrase} " in padded for phrase in self.phrases)


YEAR = Words.of("year, yr, année, an, jahr, berichtsjahr, año, anno, ano, jaar, rok, år, vuosi, év, έτος, година, yil")
MONTH = Words.of(
    "month, mois, monat, berichtsmonat, mes, mese, maand, miesiąc, měsíc, mesiac, månad, måned, kuukausi",
    "hónap, luna, mjesec, mesec, μήνας, месец, ay, yearmonth, yyyymm",
)
WEEK = Words.of(
    "week, wk, isoweek, yearweek, semaine, woche, kw, kalenderwoche, semana, settimana, tydzień, týden, vecka, uge",
    "uke, viikko, εβδομάδα, седмица, hafta",
)
DAY = Words.of("day, jour, tag, día, giorno, dag, dzień, den, päivä, nap, ημέρα, ден, gün")
DATE = Words.of(
    "date, datum, data, fecha, dato, päivämäärä, ημερομηνία, дата, tarih, stichtag, period, période, periodo",
    "zeitraum, okres, time, zeit, timestamp",
)
TIME = DATE | DAY | WEEK | MONTH
QUARTER = Words.of("quarter, qtr, quartal, trimestre, kwartaal, kwartał, kvartal")
FISCAL = Words.of("fiscal, financial, fy")
END = Words.of("ending, ended, end, w e, fin, au, bis, ende, fine, to, until")
REPORT = Words.of(
    "report, reported, vintage, published, publication, release, released, update, updated, as of, scraped, extracted",
    "exported, downloaded, stand, mise à jour, aggiornamento, actualización",
)
VERSION = Words.of("commit, version, revision, vintage, release, edition")

ORIGIN = Words.of(
    "origin, origins, nationality, nationalities, nat, citizen, citizenship, coo, country o, country of birth",
    "source country, origine, nationalité, citoyenneté, herkunft, herkunftsland, herkunftsstaat, nationalität",
    "staatsangehörigkeit, origen, nacionalidad, nazionalità, cittadinanza, origem, nacionalidade, nationaliteit",
    "herkomst, obywatelstwo, medborgarskap, statsborgerskab, kansalaisuus, υπηκοότητα, ιθαγένεια, гражданство, uyruk",
)
PLACE = Words.of(
    "place, geo, destination, reporting, reporter, host, receiving, coa, country d, country of asylum, asylum country",
    "country of arrival, arrival country, member state, pays d'accueil, zielland, aufnahmeland, destino, destinazione",
)
SITE = Words.of(
    "country, office, region, district, site, centre, center, route, sector, zone, area, station, camp, location",
    "series, group",
    "pays, bureau, département, land, bundesland, außenstelle, país, oficina, provincia, paese, regione, ufficio",
)
AGE = Words.of("age, alter, edad, età, leeftijd, wiek")
BREAKDOWN = AGE | Words.of(
    "sex, gender, age group, type, category, demographic, applicant, asyl app, measure, indicator, unit, sexe",
    "geschlecht, altersgruppe, sexo, sesso, geslacht, płeć",
)
"""Labels that divide one report, and do not say who reported."""
LABEL = ORIGIN | PLACE | SITE | BREAKDOWN

CODE = Words.of("id, code, kod, codice, código, schlüssel, iso, m49, postcode, zip, index, rank, unnamed")
DERIVED = Words.of(
    "cumsum, cumulative, cumulated, cum, running total, to date, ytd, fytd, kumuliert, cumul, cumulé, acumulado",
    "cumulato, percent, percentage, pct, share, rate, ratio, average, avg, mean, anteil",
    "taux, latitude, longitude, unix, timestamp",
)
"""Numbers that are not counts of their period."""
CHANGE = Words.of("change, difference, diff, growth, delta, net, veränderung, differenz, variation, évolution")
REMARK = Words.of(
    "note, notes, comment, comments, remark, remarks, footnote, footnotes, flag, flags, status, source, fonte, quelle",
    "fuente, bemerkung, bemerkungen, anmerkung, kommentar, remarque, remarques, commentaire, nota, notas",
    "observaciones, opmerking, uwagi, frequency",
)

TOTAL = Words.of(
    "total, totals, subtotal, overall, totale, totali, totaal, totalt, totaux, ensemble, gesamt, insgesamt, summe",
    "gesamtsumme, gesamtergebnis, zwischensumme, zusammen, razem, ogółem, celkem, spolu, összesen, ukupno",
    "skupaj, yhteensä, i alt, kokku, kopā, iš viso, σύνολο, общо, всього, toplam",
)
_ALL = re.compile(r"(all|alle|tous|toutes|todos|todas|tutti|tutte|both)\b(?!.*\b(other|ander|übrig|autre|otr|altr))")
_GROUP = re.compile(
    r"((ext|extra|intra|non) )?(eu ?(\d\d.*)?|european union.*|euro area.*|efta|eea ?\d*)|world|suma?( of .*)?"
)
_OF_WHICH = re.compile(r"(of which|of whom|thereof|darunter|dont|di cui|waarvan|w tym|de los cuales)\b")


def is_total(label: str) -> bool:
    """`Total`, `Syria total`, `All nationalities` or `EU27`, but not `All other`."""
    plain = _plain(label)
    return TOTAL.within(label) or bool(_ALL.match(plain) or _GROUP.fullmatch(plain))


def is_subset(label: str) -> bool:
    """`of which minors`: people who are counted in another row too."""
    return bool(_OF_WHICH.match(_plain(label)))
