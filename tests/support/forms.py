"""Posts that enter counts and experts who answer rounds, on the simulated monitor of `web`."""

import os
import re
from datetime import date, timedelta

from werkzeug.security import generate_password_hash

from tests.support.web import LOGINS, PASSWORDS

PASSWORD = "a-simulated-login"
POSTS = """
[[source]]
name = "posts"
kind = "entry"
frequency = "day"
indicator = "arrivals"
labels.post = ["North", "South"]
labels.nationality = ["Syria", "Mali"]
"""
EXPERTS = ("edda", "egon", "elif", "emre", "enya")
_HASH = {"password_hash": generate_password_hash(PASSWORD, "pbkdf2:sha256:1")}
ENTRY_LOGINS = [
    *LOGINS,
    *(
        {"name": name, "role": "entry", "match": {"post": post}} | _HASH
        for name, post in (("pia", "North"), ("sam", "South"))
    ),
]
EXPERT_LOGINS = [*LOGINS, *({"name": name, "role": "expert"} | _HASH for name in EXPERTS)]


def with_posts(folder):
    with (folder / "forenote.toml").open("a", encoding="utf-8") as file:
        file.write(POSTS)


def history(times=1, length=40):
    """The days up to 3 March 2024, as a spreadsheet copies them."""
    days = ((date(2024, 3, 3) - timedelta(days=back), back % 5 - 2) for back in range(length))
    return "date\tSyria\tMali\n" + "".join(f"{day}\t{(40 + off) * times}\t{(9 - off) * times}\n" for day, off in days)


def password(name):
    return PASSWORDS.get(name, PASSWORD)


def log_in(visit, name):
    visit.client.delete_cookie(visit.client.application.config["SESSION_COOKIE_NAME"] + "_key")
    assert visit.log_in(name, password=password(name)).status_code == 303


def admitted_routes(visit, name):
    """The endpoints of the whole application that do not turn this login away, by its session or by its password."""
    public = {"static", "access.login", "access.logout", "setup.welcome", "probes.health", "pages.look"}
    home = visit.client.get("/").location
    token = re.search(r'name="token" value="([^"]+)"', visit.client.get(home).text)[1]
    admitted = set()
    for rule in visit.client.application.url_map.iter_rules():
        path = re.sub("<.*?>", "x", rule.rule.replace("<int:index>", "0"))
        for method in () if rule.endpoint in public else rule.methods & {"GET", "POST"}:
            body = {"json": {}} if path.startswith("/api") else {"data": {"token": token}}
            for auth, query in ((None, ""), ((name, PASSWORD), "?format=csv")):
                reply = visit.client.open(path + query, method=method, auth=auth, **body)
                refused = reply.status_code == 403 and "This login cannot open that page" in reply.text
                if not refused and (path, reply.location) != ("/", home):
                    admitted.add(rule.endpoint)
    return admitted


def sign_in(page, name):
    """In a browser, in the place of whoever is logged in."""
    page.wait_for_load_state()
    if "/login" not in page.url:
        page.get_by_role("button", name="Log out").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password(name))
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Log out").wait_for()


def fits(page, name):
    """The page needs no scrolling sideways on a phone or a desk. FORENOTE_SCREENSHOTS names a folder for pictures."""
    before = page.viewport_size
    page.wait_for_load_state()
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("FORENOTE_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)
    page.set_viewport_size(before)
