"""The page and the report in other languages. All figures are simulated."""

import pytest
from bs4 import BeautifulSoup

from forenote.core.records import Measure
from forenote.ingest.sources.entry import typed_figure
from forenote.reports import words
from forenote.reports.language import available, speaking
from tests.support import web


def test_a_page_follows_the_browser_and_the_api_stays_english(site):
    rise = site.rise
    paths = ("/", f"/series/{rise['series_id']}", f"/episodes/{rise['id']}")
    site.client.environ_base["HTTP_ACCEPT_LANGUAGE"] = "it, de-CH;q=0.8, en;q=0.5"
    for path in paths:
        page = BeautifulSoup(site.client.get(path).text, "html.parser")
        for sent in page("pre"):  # The messages of the English channels.
            sent.clear()
        assert "Syrien" in page.text and rise["reason"] not in page.text, path
    assert site.rise == rise
    site.client.environ_base["HTTP_ACCEPT_LANGUAGE"] = "it"
    assert all("Syria" in (text := site.text(path)) and "Syrien" not in text for path in paths)


def test_a_logins_language_goes_before_the_browsers(open_site):
    site = open_site(login=[web.LOGINS[0] | {"language": "es"}])
    site.client.environ_base["HTTP_ACCEPT_LANGUAGE"] = "fr"
    assert '<html lang="fr">' in site.client.get("/login").text
    site.log_in("ana")
    assert '<html lang="es">' in site.client.get("/").text


def test_the_report_comes_in_the_language_asked_for(site):
    reply = site.client.get("/report?month=2024-02&format=html&language=fr")
    assert reply.headers["Content-Disposition"].endswith("report-2024-02-fr.html")
    assert "février 2024" in reply.text and "Turquie" in reply.text and "February" not in reply.text
    refused = site.client.get("/report?month=2024-02&language=xx")
    assert refused.status_code == 400 and "The languages are" in refused.text


@pytest.mark.parametrize("code", available())
def test_a_figure_can_be_typed_as_its_language_writes_it(code):
    with speaking(code):
        assert [typed_figure(words.number(count), Measure.FLOW) for count in (1000, 1234567)] == [1000, 1234567]
        assert typed_figure(words.rate(70.5), Measure.RATE) == 70.5
