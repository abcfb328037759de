"""What headers and labels mean, in the main European languages. All words are compared as `fold` leaves them."""

from forenote.core.vocabulary import AGE, ORIGIN, Words

YEAR = Words.of(
    "year, yr, année, an, jahr, berichtsjahr, año, anno, ano, jaar, rok, år, vuosi, év, έτος, година, yil, epiyear"
)
MONTH = Words.of(
    "month, mois, monat, berichtsmonat, mes, mese, maand, miesiąc, měsíc, mesiac, månad, måned, kuukausi",
    "hónap, luna, mjesec, mesec, μήνας, месец, ay, yearmonth, yyyymm",
)
WEEK = Words.of(
    "week, wk, isoweek, yearweek, semaine, woche, kw, kalenderwoche, semana, settimana, tydzień, týden, vecka, uge",
    "uke, viikko, εβδομάδα, седмица, hafta, epiweek, epiwk, mmwrweek",
)
EPIDEMIOLOGICAL = Words.of(
    "epi, epiweek, epiwk, epidemiological, epidemiologic, epidemiológica, épidémiologique, mmwr, mmwrweek, cdc"
)
"""Of weeks, which then start on Sunday as a rule."""
DAY = Words.of("day, jour, tag, día, giorno, dag, dzień, den, päivä, nap, ημέρα, ден, gün")
DATE = Words.of(
    "date, datum, data, fecha, dato, päivämäärä, ημερομηνία, дата, tarih, stichtag, period, période, periodo",
    "perioden, zeitraum, okres, time, zeit, timestamp",
)
QUARTER = Words.of(
    "quarter, qtr, yearquarter, quartal, vierteljahr, trimestre, trimestrul, kwartaal, kwartał, kvartal, čtvrtletí",
    "štvrťrok, negyedév, neljännes, vuosineljännes, τρίμηνο, тримесечие, çeyrek",
)
TIME = DATE | DAY | WEEK | MONTH | QUARTER
FISCAL = Words.of("fiscal, financial, fy")
END = Words.of("ending, ended, end, w e, fin, au, bis, ende, fine, to, until")
REPORT = Words.of(
    "report, reported, vintage, published, publication, release, released, update, updated, as of, scraped, extracted",
    "exported, downloaded, stand, mise à jour, aggiornamento, actualización",
)
RECORDED = Words.of(
    "created, createdat, creation, modified, edited, editdate, inserted, imported, uploaded, loaded, synced, saved",
    "submission time, erstellt, geändert, angelegt, créé, création, modifié, creado, creación, modificado, creato",
)
"""Of a date: it says when a database wrote the row, and nothing of what the row counts."""
CONTENTS = Words.of(
    "index, contents, table of contents, toc, cover, cover sheet, notes, metadata, readme, about, inhalt",
    "inhaltsverzeichnis, sommaire, table des matières, indice, inhoud",
)
"""Names of sheets that describe the others."""
VERSION = Words.of("commit, version, revision, vintage, release, edition")

PLACE = Words.of(
    "place, geo, destination, reporting, reporter, host, receiving, coa, country d, country of asylum, asylum country",
    "country of arrival, arrival country, member state, pays d'accueil, zielland, aufnahmeland, destino, destinazione",
)
SITE = Words.of(
    "country, office, region, district, site, centre, center, route, sector, zone, area, station, camp, location",
    "series, group",
    "pays, bureau, département, land, bundesland, außenstelle, país, oficina, provincia, paese, regione, ufficio",
)
BREAKDOWN = AGE | Words.of(
    "sex, gender, age group, type, category, demographic, applicant, asyl app, measure, indicator, unit, sexe",
    "geschlecht, altersgruppe, sexo, sesso, geslacht, płeć",
)
"""Labels that divide one report, and do not say who reported."""
LABEL = ORIGIN | PLACE | SITE | BREAKDOWN

CODE = Words.of(
    "id, code, kod, codice, código, schlüssel, iso, m49, postcode, zip, index, rank, unnamed, pcode, fips, ags, nuts"
)
COORDINATE = Words.of("lat, lon, lng, latitude, longitude, easting, northing, centroid, coord, breitengrad, längengrad")
RUNNING = Words.of(
    "cumsum, cumulative, cumulated, cum, running total, running totals, to date, ytd, fytd, kumuliert, kumulierte",
    "cumul, cumulé, cumulées, acumulado, acumuladas, cumulato, cumulativo, cumulatief, narastająco",
    "seit jahresbeginn, so far",
)
DERIVED = RUNNING | Words.of(
    "percent, percentage, pct, share, rate, ratio, average, avg, mean, anteil",
    "taux, latitude, longitude, unix, timestamp",
)
"""Numbers that are not counts of their period."""
CHANGE = Words.of("change, difference, diff, growth, delta, net, veränderung, differenz, variation, évolution")
REMARK = Words.of(
    "note, notes, comment, comments, remark, remarks, footnote, footnotes, flag, flags, status, source, fonte, quelle",
    "fuente, bemerkung, bemerkungen, anmerkung, kommentar, remarque, remarques, commentaire, nota, notas",
    "observaciones, opmerking, uwagi, frequency",
)
