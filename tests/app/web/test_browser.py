import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.datastructures import Authorization

from forenote.web.server import Server
from tests.support.needs import unavailable
from tests.support.web import LOGINS, MARKUP, PASSWORDS, TlsProxy

VIEWER = {"username": "vic", "password": PASSWORDS["vic"]}

BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
"""The first is Chromium without its windows and menus, and takes half the time."""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        unavailable("Chromium is not installed. On Debian: apt install chromium-headless-shell")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def browse(browser, open_site):
    """Gives a tab on a real server with these [web] keys, and the site behind it. A script's error fails the test."""
    opened, errors = [], []

    def start(width=1200, proxy=None, **settings):
        site = open_site(port=0, url=proxy and proxy.url, **settings)
        server = Server(site.config, site.store, site.metrics, site.clock)
        if proxy:
            proxy.upstream_port = server.port
        size = {"width": width, "height": 800 if width > 400 else 640}
        page = browser.new_context(base_url=f"{server.address}/", viewport=size, ignore_https_errors=True).new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        opened.append((page, server))
        page.goto("")
        return page, site

    yield start
    for page, server in opened:
        page.context.close()
        server.stop()
    assert errors == []


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("the keyboard does not reach it")


def test_from_the_overview_to_a_series_to_acknowledging_by_keyboard_alone(browse):
    page, site = browse()
    expect(page.get_by_text("rises are open")).to_be_in_viewport()
    expect(page.get_by_text("No source is late")).to_be_in_viewport()
    tab_to(page, page.get_by_role("link", name="Syria · North").first)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Syria · North")
    tab_to(page, page.get_by_role("region", name="Open episode").get_by_label("Your name").first)
    for text, key in (("Ana", "Tab"), ("Called the office", "Enter")):
        page.keyboard.insert_text(text)
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Acknowledged")
    assert (site.rise["handled_by"], site.rise["handled_note"]) == ("Ana", "Called the office")
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="open episodes, one by one").click()
    expect(page.locator("main")).to_contain_text("Acknowledged by Ana")


def test_the_chart_reads_out_by_keyboard_and_pointer_and_downloads(browse):
    page, site = browse()
    page.goto(f"/series/{site.rise['series_id']}?span=all")
    readout = page.locator(".readout")
    expect(readout).to_contain_text("Week of 26 Feb 2024: 900, usual level")
    tab_to(page, page.locator("figure.plot"))
    for key, says in (("ArrowLeft", "19 Feb 2024: 126"), ("End", "25 Mar 2024: forecast"), ("Home", "6 Sep 2021")):
        page.keyboard.press(key)
        expect(readout).to_contain_text(says)
    page.locator(".wide .mark.up", has_text="900").hover()
    expect(readout).to_contain_text("26 Feb 2024: 900")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the figures as CSV").first.click()
    assert "2024-02-26,900,ok" in download.value.path().read_text("utf-8-sig")


def test_a_label_full_of_markup_stays_text_and_every_page_fits_a_phone(browse):
    page, site = browse(width=360)
    episode = next(row for row in site.rows("episodes") if MARKUP in row["title"])
    site.act(f"series/{episode['series_id']}/silence", author=MARKUP[:60], reason=MARKUP, until="2024-03-08")
    details = (f"/series/{episode['series_id']}", f"/episodes/{episode['id']}")
    for path in ("/", "/hotspots?by=office", "/series", "/episodes", "/activity", "/messages", *details):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main script").count() == 0 and page.title() != "run"
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_a_phones_first_screen_has_the_situation(browse):
    page, _ = browse(width=360)
    for text in (
        "rises are open",
        "No source is late",
        "in all in the week",
        "A year before",
        "a record,",
        "Furthest above",
    ):
        expect(page.get_by_text(text)).to_be_in_viewport(ratio=1)


def log_in(page, name, password=None):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password or PASSWORDS[name])
    page.get_by_role("button", name="Log in").click()


def test_a_link_waits_for_a_login_and_only_an_analyst_can_approve(browse):
    page, _ = browse(login=LOGINS)
    page.goto("/messages")
    expect(page.get_by_role("heading", level=1)).to_have_text("Log in")
    log_in(page, "vic", "a wrong one")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    assert "Syria" not in page.content()
    log_in(page, "vic")
    expect(page.get_by_role("heading", name="Awaiting approval")).to_be_visible()
    expect(page.get_by_role("button", name="Approve and send")).to_have_count(0)
    page.get_by_role("button", name="Log out").click()
    log_in(page, "ana")
    page.get_by_role("link", name="message awaits approval").click()
    page.get_by_role("button", name="Approve and send").first.click()
    expect(page.get_by_text("Approved by ana")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="Syria · North").first.click()
    page.locator("form", has=page.get_by_label("Until")).get_by_label("Reason").fill("Backlog")
    page.get_by_role("button", name="Silence", exact=True).click()
    expect(page.get_by_text("Silenced until 12 Mar 2024, 23:59: Syria · North")).to_be_visible()


def test_a_form_on_another_site_cannot_act_for_an_analyst(browse, tmp_path):
    page, site = browse(login=LOGINS)
    log_in(page, "ana")
    expect(page.locator("#open")).to_be_visible()
    site.log_in("vic")
    # Another port of the same host is the hard case: the browser sends the analyst's cookie along.
    form = f'<form method="post" action="{page.url}episodes/{site.rise["id"]}/acknowledge"><button>Go</button></form>'
    (tmp_path / "other.html").write_text(form, "utf-8")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/other.html")
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("came from another site")
        other.shutdown()
    assert site.rows("actions") == []


def test_two_tabs_log_in_and_act_through_a_tls_proxy(either_store, browse):
    with TlsProxy() as proxy:
        first, site = browse(proxy=proxy, login=LOGINS)
        site.client.environ_base["HTTP_AUTHORIZATION"] = Authorization("basic", VIEWER).to_header()
        episode, second = f"{proxy.url}/episodes/{site.rise['id']}", first.context.new_page()
        for tab in (first, second):
            tab.goto(episode)
        for tab in (first, second):
            log_in(tab, "ana")
            expect(tab).to_have_url(episode)

        first.get_by_text("Was it a false alarm?").click()
        first.get_by_label("What really happened").fill("A backlog")
        first.get_by_role("button", name="Mark as a false alarm").click()
        expect(first.get_by_role("status")).to_contain_text("Marked as a false alarm")
        second.get_by_role("button", name="Acknowledge").click()
        expect(second.get_by_role("status")).to_contain_text('ana has marked it as a false alarm: "A backlog"')
        second.get_by_role("button", name="Undo the false alarm").click()
        expect(second.get_by_role("status")).to_contain_text("no longer marked")

        second.get_by_label("Reason").fill("A backlog")
        second.get_by_role("button", name="Leave out").click()
        expect(second.get_by_role("status")).to_contain_text("Left out 2024-02-26")
        expect(second.get_by_role("region", name="Where it stands")).to_contain_text("Withdrawn")
        second.get_by_role("button", name="Put back").click()
        expect(second.get_by_role("status")).to_contain_text("Put back 2024-02-26")
        second.get_by_role("button", name="Log out").click()
        expect(second).to_have_url(f"{proxy.url}/login")

        first.get_by_role("button", name="Undo the false alarm").click()
        expect(first.get_by_role("alert")).to_contain_text("no longer logged in")
        first.get_by_label("Password").fill(PASSWORDS["ana"])
        first.get_by_role("button", name="Log in and send it").click()
        expect(first).to_have_url(episode)
        assert {cookie["secure"] for cookie in first.context.cookies()} == {True}
        assert len(site.rows("actions")) == 4
