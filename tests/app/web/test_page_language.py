"""Every word of the page can be translated. All figures are simulated."""

import json
from html import unescape

import pytest
from bs4 import BeautifulSoup
from markupsafe import escape
from requests import Timeout

from forenote.ingest.gate.judgement import Damage
from forenote.ingest.http import explained
from forenote.reports.language import translated
from forenote.store import messages, outbox
from forenote.store.actions import Verb
from forenote.store.messages import Content
from forenote.web import captions
from tests.support import web
from tests.support.forms import ENTRY_LOGINS, EXPERT_LOGINS, EXPERTS, history, log_in, with_posts
from tests.support.language import Bracketing, untranslated
from tests.support.monitor import save
from tests.support.page_language import english_in
from tests.support.web import MARKUP

PERCENT = "100% <i>sure</i> %(count)s %s"
DATA = f"""{MARKUP} {PERCENT} Syria Türkiye Iraq Mali North South Origin origin Office office
    date Applications
    applications news searches posts arrivals file entry duty director Simulated figures Europe Rome see note
    ana pia Spring Calm Storm {" ".join(EXPERTS)}"""


@pytest.fixture
def check():
    """Takes a response, and gives its HTML if it holds no untranslated word."""

    def checked(response, data=""):
        html = response.text if response.mimetype == "text/html" else ""
        response.close()
        own = html
        for subject in checked.sent:  # A message is shown as it was sent, in its channel's language.
            own = own.replace(escape(subject), "")
        assert english_in(own, f"{DATA} {data}") == set(), response.request.url
        assert "<i>sure" not in html and "<img src=x" not in html
        return html

    checked.sent = []
    return checked


@pytest.fixture
def bracketed(filled):
    """After the store is filled, so that what it holds is in English."""
    with translated(Bracketing()):
        yield


def crawl(site, check):
    def get(path):
        if "format=csv" in path:
            return 200, ""
        response = site.client.get(path)
        return response.status_code, check(response)

    return web.crawl(get)


def send(site, check, path, form_on, **fields):
    """Gives the page that follows."""
    reply = site.submit(path, form_on, **fields)
    return check(site.client.get(reply.location) if reply.status_code == 303 else reply)


def test_no_page_has_an_untranslated_word(folder, open_site, check):
    with (folder / "forenote.toml").open("a", encoding="utf-8") as file:
        file.write('[[plan]]\nname = "North"\nsource = "applications"\nstay = "30d"\nbeds = 4000\n')
    site = open_site(login=web.LOGINS)
    site.run()
    site.log_in("ana")
    rise, (message, *_) = site.rise, site.rows("messages")
    check.sent = [row["subject"] for row in site.rows("messages")]
    episode, series = f"/episodes/{rise['id']}", f"/series/{rise['series_id']}"
    with translated(Bracketing()):
        for path, fields in (
            (f"{episode}/acknowledge", {}),
            (f"{series}/silence", {"until": "2024-03-20"}),
            (f"{series}/silence", {"until": "2024-03-20"}),
            (f"{series}/leave-out", {"period": "2024-01-01"}),
            (f"/messages/{message['id']}/decline", {}),
        ):
            send(site, check, path, "/", next=episode, reason=PERCENT, **fields)
        assert {"/beds", "/activity", episode, series} <= crawl(site, check)
        assert PERCENT in unescape(site.client.get("/activity").text)


def test_what_a_chart_reads_out_is_translated(site, bracketed):
    page = BeautifulSoup(site.client.get(f"/series/{site.rise['series_id']}").text, "html.parser")
    readouts = " ".join(text for *_, text in json.loads(page.figure["data-points"]))
    assert "⟦rise opened⟧" in readouts and untranslated(readouts) == set()


def test_a_held_release_and_the_decision_on_it(site, folder, check):
    path = folder / "applications.csv"
    save(path, path.read_text("utf-8").replace("Iraq", PERCENT))
    site.run()
    (hold,) = site.client.get("/api/v1/releases").json["held"]
    page = f"/releases/{hold['id']}"
    with translated(Bracketing()):
        for path in ("/", "/sources", "/releases", page):
            check(site.client.get(path))
        assert "⟦ana discarded a release⟧" in send(site, check, f"{page}/discard", page, author="ana", next=page)
        assert "⟦Discarded by ana⟧" in check(site.client.get("/releases"))


def test_a_sources_rejected_cells_and_its_failure_and_a_channels(site, folder, check):
    """They are stored in English first, as the service does."""
    path = folder / "applications.csv"
    *rows, last = path.read_text("utf-8").splitlines()
    save(path, "\n".join([*rows, last.rpartition(",")[0] + ",many", ""]))
    site.run()
    with translated(Bracketing()):
        assert "is not a count⟧" in check(site.client.get("/sources")) and check(site.client.get("/"))
    save(path, "%PDF-1.7")
    site.run()
    with site.store.write() as connection:
        messages.add(connection, Content("notice", "Rome", "", "", ""), {"duty": "duty"}, (), False, web.NOW)
        failure = str(explained("example.org", Timeout()))
        outbox.failed(connection, outbox.pending(connection)[-1], failure, web.NOW, web.NOW, unconfirmed=True)
    check.sent = [row["subject"] for row in site.rows("messages")]
    with translated(Bracketing()):
        assert "⟦this is a PDF." in check(site.client.get("/sources"), "csv")
        assert "⟦example.org did not answer in time⟧" in check(site.client.get("/messages"))


def test_the_entry_form(folder, open_site, check, bracketed):
    with_posts(folder)
    site = open_site(login=ENTRY_LOGINS)
    log_in(site, "pia")
    assert "⟦No figure was typed or changed.⟧" in send(site, check, "/entry", "/entry")
    asked = BeautifulSoup(send(site, check, "/entry", "/entry", pasted=history(length=2)), "html.parser")
    key = asked.find(attrs={"name": "confirmed"})["value"]
    assert "⟦Your latest entries⟧" in send(site, check, "/entry", "/entry", pasted=history(length=2), confirmed=key)
    assert "⟦⟦Line 1⟧: ⟦write a whole number" in send(site, check, "/entry", "/entry", pasted="Syria\t-4")
    assert "⟦This day is not over." in check(site.client.get("/entry?period=2024-03-05"))


def test_a_delphi_round_from_start_to_end(open_site, check, bracketed):
    site, series = open_site(login=EXPERT_LOGINS), web.series("Türkiye", "North")
    log_in(site, "ana")
    assert "⟦Give a title.⟧" in send(site, check, "/rounds/new", "/rounds/new", open="")
    asked = {"title": PERCENT, "series": series.id, "scenarios": "Calm\nStorm", "expert": list(EXPERTS)}
    path = site.submit("/rounds/new", "/rounds/new", open="", **asked).location
    for at, name in enumerate(EXPERTS):
        log_in(site, name)
        answer = {"low-0": 300 + at, "high-0": 500, "chance-0": 60, "chance-1": 40, "reasons": PERCENT}
        send(site, check, f"{path}/answer", path, round=1, **answer)
    check(site.client.get("/rounds"))
    log_in(site, "ana")
    for step in ("close", "end"):
        send(site, check, f"{path}/{step}", path, round=1)
    assert "⟦Came true⟧" in send(site, check, f"{path}/outcome", path, round=1, scenario=0)
    assert "⟦What experts expect⟧" in check(site.client.get(f"/series/{series.id}"))


def test_logging_in_and_errors(guarded, check, bracketed):
    assert "⟦That name and password do not match.⟧" in check(guarded.log_in("ana", password="wrong"))
    guarded.log_in("ana")
    replies = [guarded.client.get(path) for path in ("/nowhere", "/series/none", "/logout")]
    replies.append(guarded.client.post("/logout"))
    assert [reply.status_code for reply in replies if check(reply)] == [404, 404, 405, 403]


def test_every_action_and_every_damage_has_a_caption(bracketed):
    assert [captions.action(verb).lower() for verb in Verb] == [f"⟦{verb.lower()}⟧" for verb in Verb]
    assert untranslated(captions.damages(Damage)) == set()
