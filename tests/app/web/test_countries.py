"""The countries on watch, on every surface. All figures are simulated."""

import json
from urllib.parse import quote

import psycopg
import pytest
from bs4 import BeautifulSoup

from deploy.grafana import generator
from forenote.reports.language import translated
from forenote.store.copy import copy
from forenote.store.database import Store
from tests.support import web
from tests.support.language import Bracketing
from tests.support.monitor import LEVELS
from tests.support.page_language import english_in
from tests.support.watching import Watching

NOWHERE = "Far <b>Isles</b> / North"
"""A name that stands for no country."""


@pytest.fixture(scope="module")
def watching(tmp_path_factory):
    """Mali and the unknown name are on watch and in the unit's counts, and Chad is on watch and not in them."""
    monitor = Watching(tmp_path_factory.mktemp("countries"), levels=LEVELS | {NOWHERE: 60})
    monitor.deaths[NOWHERE] = [20] * 38
    for country, deaths in (("Mali", 500), ("Chad", 400), (NOWHERE, 300)):
        monitor.deaths[country][-2:] = [deaths, deaths]
    monitor.write()
    assert monitor.once() == []
    visit = web.Visit(monitor.folder)
    visit.now = monitor.now
    with visit.store:
        yield visit


def page(site, path):
    return BeautifulSoup(site.client.get(path).text, "html.parser")


def test_the_table_the_map_the_api_the_metrics_and_grafana_rank_alike(watching, postgres_url):
    ranked, listing = ["Mali", NOWHERE, "Chad"], page(watching, "/countries")
    assert [link.text for link in listing.select("#watches a, #others a")] == ranked
    assert [link.text for link in listing.select("#others a")] == ["Chad"]
    for drawing in ("wide", "narrow"):
        assert [link["href"] for link in listing.select(f".{drawing} .map a")] == ["/countries/ML", "/countries/TD"]
    rows = watching.rows("countries")
    assert [(row["rank"], row["name"], row["since"]) for row in rows] == [
        (rank, name, "2024-01") for rank, name in enumerate(ranked, 1)
    ]
    scrape = watching.client.get("/metrics").text
    assert [web.metric(scrape, "watchlist_rank", country=row["country"]) for row in rows] == [[1], [2], [3]]
    panels = json.loads((generator.FOLDER / "postgresql/forenote-situation.json").read_text("utf-8"))["panels"]
    (query,) = (panel["targets"][0]["rawSql"] for panel in panels if panel["title"] == "Countries on watch")
    with Store(postgres_url) as target, psycopg.connect(postgres_url) as reader:
        copy(watching.store, target)
        found = reader.execute(query).fetchall()
    assert [(row[1], row[3], row[6]) for row in found] == [
        (row["name"], row["since"], row["people"] and round(row["people"])) for row in rows
    ]
    overview = watching.text("/")
    assert "2 countries are on watch in February 2024" in overview and "Nothing unusual" not in overview


def test_a_country_has_its_signals_counts_forecast_and_places_on_one_page(watching):
    text, drawn = watching.text("/countries/ML"), page(watching, "/countries/ML").select_one(".wide svg")
    assert "Mali has been on watch since January 2024 (conflict)." in text
    assert "averaged 340 a month in the 3 months to February 2024, against a usual 20." in text
    assert len(drawn.select("path.value")) == 2 and len(drawn.select("rect.on-watch")) == 2 * 2
    (own,) = watching.rows("series", origin="ML", show="count")
    assert watching.rows(f"series/{own['id']}/forecast") and "What may come next" in text
    assert f"Mali applications {own['value']:.0f} week of 26 Feb 2024" in text.partition("last counted")[2]
    deaths = [row for row in watching.rows("countries/ML", limit=1000) if row["kind"] == "conflict"]
    assert [(row["value"], row["on_watch"]) for row in deaths[-3:]] == [(20, False), (500, True), (500, True)]
    assert "All signals about Mali" in watching.text(f"/series/{own['id']}")


def test_a_calm_country_and_an_unknown_name_have_pages_too(watching):
    assert "It is not on watch in February 2024." in watching.text("/countries/SY")
    unknown = watching.text(f"/countries/{quote(watching.rows('countries')[1]['country'])}")
    assert f"{NOWHERE} applications" in unknown.partition("last counted")[2]
    assert watching.client.get("/countries/XX").status_code == 404


def test_every_word_of_these_pages_can_be_translated(watching):
    data = f"{NOWHERE} {' '.join(LEVELS)} Chad applications conflict Asylum Office"
    with translated(Bracketing()):
        for path in ("/countries", "/countries/ML", "/countries/SY"):
            html = watching.client.get(path).text
            assert english_in(html, f"{data} Conflict Institute Europe Rome") == set()
            assert "<b>Isles" not in html
