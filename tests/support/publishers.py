"""The publishers, played from their samples on a local site, and ways to poll them."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import xlsxwriter

from forenote.core import periods
from forenote.core.errors import ForenoteError
from forenote.core.records import Status
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.registry import parse_source
from tests.support import ucdp
from tests.support.sites import Answer

NOW = datetime(2026, 11, 20, 9, 5, tzinfo=UTC)
UK_PUBLICATION = "migrants-detected-crossing-the-english-channel-in-small-boats"


class Polled:
    """Polls a source as the service does, with a memory that passes through JSON and no real waiting."""

    def __init__(self, folder=Path(), **settings):
        self.source = parse_source({"name": "test", **settings})
        self.folder, self.memory = folder, {}
        self.waits, self.sooner, self.progress, self.error = [], [], [], None

    def attempt(self, now=NOW, dry_run=False):
        """The readings; a fault is kept in `error`."""
        memory, readings, self.error = json.loads(json.dumps(self.memory)), [], None
        poll = Poll(now, self.folder, memory, self.progress.append, dry_run, self.sooner.append, self.waits.append)
        try:
            readings.extend(self.source.poll(poll))
        except ForenoteError as error:
            self.error = error
        self.memory = json.loads(json.dumps(memory, allow_nan=False))
        return readings

    def __call__(self, now=NOW, dry_run=False):
        readings = self.attempt(now, dry_run)
        if self.error:
            raise self.error
        return readings


def cells(reading, **labels):
    """Period to value for the one series with these labels. Anything but a plain figure comes with its status."""
    table = reading.observations
    (at,) = (at for at, series in enumerate(table.series) if labels.items() <= dict(series.labels).items())
    rows = slice(table.bounds[at], table.bounds[at + 1])
    found = {}
    for period, value, status in zip(table.period[rows], table.value[rows], table.status[rows], strict=True):
        shown = (
            Status(status).text if value != value else value if status == Status.OK else (value, Status(status).text)
        )
        found[periods.label(table.series[at].frequency, period)] = shown
    return found


def total(reading, first="0", last="9", **labels):
    """The sum over all series with these labels, from period `first` to `last`, which may be years."""
    table = reading.observations.select(
        [labels.items() <= dict(one.labels).items() for one in reading.observations.series]
    )
    days = periods.labels(periods.Frequency.DAY, table.period)
    return table.value[(days >= first) & (days <= f"{last}~") & (table.value == table.value)].sum()


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


@cache
def frontex_workbook(data, nationalities=None):
    """A reconstruction from the JSON dump, since no original workbook is at hand."""
    with gzip.open(data / "frontex/detections_wide_workbook_as_json_2021-12-03.json.gz") as file:
        rows = json.load(file)["Detections_of_IBC"]
    kept = [list(row.values()) for row in rows if not nationalities or row["Nationality"] in nationalities]
    body = [[*row[:3], *map(int, row[3:])] for row in kept]
    return workbook(Detections_of_IBC=[[], list(rows[0]), *body], Notes=[["Source: FRAN data as of 03DEC21"]])


def gdelt_events(stamp, events):
    """Simulated rows from (FIPS country, CAMEO code, how many)."""
    lines = []
    for country, code, count in events:
        row = [""] * 61
        row[:5] = "1", "20100101", "201001", "2010", "2010.0027"
        row[26], row[31], row[53], row[59] = code, "4", country, stamp
        row[60] = f'https://news.example/{country}/{code}?q="{stamp}'
        lines += ["\t".join(row) + "\n"] * count
    return "".join(lines).encode()


class Gdelt:
    """Serves every slot up to `newest`. `special` replaces single files; `events(time, translated)` fills others."""

    def __init__(self, site, newest):
        self.newest, self.special = newest, {}
        self.events = lambda at, translated: [("SY", "190", 1), ("GM", "141", 2), ("US", "010", 7)]
        site.routes["/gdeltv2/"] = self._answer

    def _answer(self, asked):
        name = asked.path.rpartition("/")[2]
        if name in self.special:
            return self.special[name]
        if name.startswith("lastupdate"):
            file = f"{self.newest:%Y%m%d%H%M%S}{'.translation' if 'translation' in name else ''}.export.CSV.zip"
            return f"100 {'0' * 32} http://gdelt.example/gdeltv2/{file}\n".encode()
        at = datetime.strptime(name[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        events = self.events(at, "translation" in name) if at <= self.newest else None
        return Answer(status=404) if events is None else zipped(name[:-4], gdelt_events(name[:14], events))


class Eurostat:
    """Answers queries in all three formats from `figures`: (citizen, geo, month) to (value, flags)."""

    DIMENSIONS = ("freq", "unit", "citizen", "sex", "applicant", "age", "geo")

    def __init__(self, site, figures, table="migr_asyappctzm", fixed=("M", "PER", "T", "FRST", "TOTAL")):
        self.figures, self.table, self.updated, self.most_months = figures, table, "2026-11-18T11:00:00+0100", 1000
        self.fixed = dict(zip(("freq", "unit", "sex", "applicant", "age"), fixed, strict=True))
        self.dimensions = [name for name in self.DIMENSIONS if self.fixed.get(name, True)]
        site.routes[f"/eurostat/statistics/1.0/data/{table}"] = self.json_stat
        site.routes[f"/eurostat/sdmx/2.1/data/{table}/"] = self.sdmx

    def _chosen(self, query, first, last):
        return {
            (citizen, geo, month): cell
            for (citizen, geo, month), cell in self.figures.items()
            if citizen in (query.get("citizen") or [citizen])
            and geo in (query.get("geo") or [geo])
            and first <= month <= last
        }

    def json_stat(self, asked):
        query = asked.query
        if unknown := query.keys() - {
            *self.dimensions,
            "format",
            "lang",
            "sinceTimePeriod",
            "untilTimePeriod",
            "lastTimePeriod",
        }:
            label = f"INVALID_QUERY_DIMENSION: Dimension {unknown.pop().upper()} is not defined"
            return Answer(json.dumps({"error": [{"status": 400, "id": 150, "label": label}]}).encode(), 400)
        chosen = self._chosen(query, query.get("sinceTimePeriod", ["9"])[0], query.get("untilTimePeriod", ["9"])[0])
        codes = {name: [code] for name, code in self.fixed.items() if code}
        codes |= {name: sorted({key[at] for key in chosen}) for at, name in enumerate(("citizen", "geo", "time"))}
        if len(codes["time"]) > self.most_months:
            return Answer(b'{"error":[{"status":413,"id":413,"label":"EXTRACTION_TOO_BIG: too big"}]}', 413)
        places = {
            str(
                (codes["citizen"].index(c) * len(codes["geo"]) + codes["geo"].index(g)) * len(codes["time"])
                + codes["time"].index(t)
            ): cell
            for (c, g, t), cell in chosen.items()
        }
        names = [*self.dimensions, "time"]
        reply = {
            "version": "2.0",
            "class": "dataset",
            "source": "ESTAT",
            "updated": self.updated,
            "value": {at: value for at, (value, _) in places.items() if value is not None},
            "status": {at: flags for at, (_, flags) in places.items() if flags},
            "id": names,
            "size": [len(codes[name]) for name in names],
            "dimension": {
                name: {"category": {"index": {code: at for at, code in enumerate(codes[name])}}} for name in names
            },
            "extension": {"id": self.table.upper()},
        }
        return json.dumps(reply).encode()

    def sdmx(self, asked):
        key = unquote(asked.path.rpartition("/")[2]).split(".")
        query = {name: part.split("+") for name, part in zip(self.dimensions, key, strict=True) if part}
        chosen = self._chosen(query, asked.query["startPeriod"][0], asked.query["endPeriod"][0])

        def key_of(citizen, geo):
            return ",".join((self.fixed | {"citizen": citizen, "geo": geo})[name] for name in self.dimensions)

        if asked.query["format"] == ["TSV"]:
            months = sorted({month for _, _, month in chosen})
            lines = ["\t".join([",".join(self.dimensions) + "\\TIME_PERIOD", *(f"{month} " for month in months)])]
            for pair in sorted({key[:2] for key in chosen}):
                row = (chosen.get((*pair, month), (None, "")) for month in months)
                lines.append(
                    "\t".join([key_of(*pair), *(f"{':' if value is None else value} {flags}" for value, flags in row)])
                )
        else:
            lines = [f"DATAFLOW,LAST UPDATE,{','.join(self.dimensions)},TIME_PERIOD,OBS_VALUE,OBS_FLAG,CONF_STATUS"]
            for (citizen, geo, month), (value, flags) in chosen.items():
                flag, _, secret = flags.partition("|")
                figure = f"{month},{'' if value is None else value},{flag},{secret}"
                lines.append(f"ESTAT:{self.table.upper()}(1.0),18/11/26 11:00:00,{key_of(citizen, geo)},{figure}")
        return "\r\n".join(lines).encode()


def eurostat_figures(data):
    """Real first-time applicants of all citizenships, by destination, to 2020-08."""
    with (data / "eurostat/tsv_migr_asyappctzm_2020-10-06.tsv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    return {
        ("TOTAL", row[0].split(",")[-1], month.strip()): (int(cell.split()[0]), "".join(cell.split()[1:]))
        for row in rows
        if row[0].startswith("M,PER,TOTAL,T,TOTAL,NASY_APP")
        for month, cell in zip(header[1:], row[1:], strict=True)
        if not cell.startswith(":")
    }


def serve_uk(site, book, page, name="21_August_2026"):
    """No reply of the content API is at hand, so its wrapping is simulated. `page` is its `details.body`."""
    attachment = {
        "content_type": "application/vnd.oasis.opendocument.spreadsheet",
        "url": f"{site.url}/media/{name}.ods",
    }
    site.routes["/uk"] = json.dumps({"details": {"attachments": [{"url": "/page"}, attachment]}}).encode()
    site.routes[f"/uk/{UK_PUBLICATION}-last-7-days"] = json.dumps({"details": {"body": page}}).encode()
    site.routes["/media/"] = book


def pageviews(asked, views=lambda day: 500):
    """Simulated views for every day asked for."""
    *_, project, _, _, title, _, first, last = asked.path.split("/")
    first, last = (datetime.strptime(day, "%Y%m%d").replace(tzinfo=UTC) for day in (first, last))
    days = (first + timedelta(days=number) for number in range((last - first).days + 1))
    same = {"project": project, "article": unquote(title), "granularity": "daily"}
    return json.dumps(
        {"items": [{**same, "timestamp": f"{day:%Y%m%d}00", "views": views(day)} for day in days]}
    ).encode()


class Publishers:
    """Every publisher on one site. `addresses[kind]` are the settings that point a source of that kind at it."""

    def __init__(self, site, data, now=NOW):
        def sample(name):
            return (data / name).read_bytes()

        def unhcr(asked):
            if asked.query["frequency"] == ["month"]:
                return sample("unhcr/odp_timeseries_italy_monthly_RETYPED.json")
            rows = csv.DictReader(io.StringIO(sample("unhcr/italy_daily_sea_arrivals.csv").decode()))
            days = [{**row, "individuals": int(row["individuals"])} for row in rows]
            return json.dumps({"data": {"timeseries": days}}).encode()

        self.site = site
        self.gdelt = Gdelt(site, now.replace(minute=0))
        self.eurostat = Eurostat(site, eurostat_figures(data))
        protection = {("UA", "PL", f"2022-{month:02}"): (1000 * month, "") for month in range(3, 13)}  # simulated
        Eurostat(site, protection, "migr_asytpfm", ("M", "PER", "T", None, "TOTAL"))
        serve_uk(
            site, sample("uk/small_boats_time_series_2026-08-14.ods"), sample("uk/last7days_2026-08-22.html").decode()
        )
        site.routes |= {
            "/frontex": b'<html><a href="/assets/2021/Monthly_detections_of_IBC_2021_12_03.xlsx">Download</a></html>',
            "/assets/": frontex_workbook(data, ("Syria", "Turkey", "Iraq")),
            "/cbp": b'<html><a href="/files/2025-09/sbo-encounters-fy22-fy25-aug_0.csv">FY22-FY25</a></html>',
            "/files/": sample("us_cbp/sbo-encounters-fy22-fy25-aug.csv"),
            "/unhcr": unhcr,
            "/pageviews/": pageviews,
            "/google/trends/api/explore": sample("trends/widget_api/weekly_partial.explore.txt"),
            "/google/trends/api/widgetdata/multiline": timeline(range(20, 80)),
            "/table.csv": sample("unhcr/greece_daily_arrivals.csv"),
        }
        self.addresses = {
            "eurostat": {"base_url": f"{site.url}/eurostat/"},
            "frontex": {"page_url": f"{site.url}/frontex"},
            "uk-small-boats": {"base_url": f"{site.url}/uk", "assets_url": site.url},
            "unhcr": {"base_url": f"{site.url}/unhcr"},
            "cbp": {"page_url": f"{site.url}/cbp"},
            "gdelt": {"base_url": f"{site.url}/gdeltv2/"},
            "ucdp": ucdp.serve(
                site,
                [ucdp.event(1, "Syria", "2025-03-05", 40)],
                {"26_01_26_09": [ucdp.event(2, "Syria", "2026-09-05", 900)]},
            ),
            "wikimedia": {"base_url": f"{site.url}/pageviews/"},
            "trends-client": {"base_url": f"{site.url}/google/"},
            "url": {"url": f"{site.url}/table.csv"},
        }

    def source(self, kind, **settings):
        return Polled(kind=kind, **{**settings, **self.addresses[kind]})


def timeline(values, first="2025-01-05"):
    """A simulated weekly reply of Google Trends' widget, whose last point is unfinished."""
    points = [
        {"time": str((periods.parse(first) + 7 * week) * 86_400), "value": [value], "formattedValue": [str(value)]}
        for week, value in enumerate(values)
    ]
    points[-1]["isPartial"] = True
    return b")]}',\n" + json.dumps({"default": {"timelineData": points}}).encode()


def trends_export(searches, first=0, title="Category: All categories", header="Week,refugee: (Syria)"):
    """Simulated: the weeks from `first`, scaled to a maximum of 100 as Google does."""
    sunday = periods.parse("2020-01-05")
    scaled = 100 * np.asarray(searches[first:]) / max(searches[first:])
    rows = (
        f"{periods.to_date(sunday + 7 * week)},{'<1' if 0 < v < 0.5 else round(v)}"
        for week, v in enumerate(scaled, first)
    )
    return "\n".join([title, "", header, *rows, ""]).encode()
