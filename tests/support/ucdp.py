"""UCDP's downloads on a local site. The events are simulated."""

import csv
import io
import zipfile

HEADER = ["id", "type_of_violence", "source_headline", "adm_1", "country", "date_start", "date_end", "best"]
HEADLINE = "Jane Example was killed,\nsays a report"


def event(key, country, day, deaths, until=None, violence=1, region=""):
    return [key, violence, HEADLINE, region, country, f"{day} 00:00:00.000", f"{until or day} 00:00:00.000", deaths]


def events_file(events):
    text = io.StringIO()
    csv.writer(text).writerows([HEADER, *events])
    return text.getvalue().encode()


def yearly_file(events):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("GEDEvent.csv", events_file(events))
    return buffer.getvalue()


def serve(site, yearly, candidates, listed=None, version="261"):
    """`candidates` holds the events of each file by its version, such as `26_0_9`. By default the page lists all."""
    files = {f"/ucdp/candidateged/GEDEvent_v{name}.csv": events_file(own) for name, own in candidates.items()}
    files[f"/ucdp/ged/ged{version}-csv.zip"] = yearly_file(yearly)
    links = [f"ged/ged{version}-xlsx.zip", f"ged/ged{version}-csv.zip"]
    links += [f"candidateged/GEDEvent_v{name}.csv" for name in listed or candidates]
    site.routes |= files | {"/ucdp/index.html": "".join(f'<a href="{link}">CSV</a>' for link in links).encode()}
    return {"page_url": f"{site.url}/ucdp/index.html"}
