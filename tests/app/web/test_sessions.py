"""Sessions and half-sent forms outlive a restart, and end when they should."""

import re
import tomllib
from datetime import timedelta
from html import unescape

import pytest
from sqlalchemy import select

from forenote.store.database import StoreUnavailable
from forenote.store.tables.sessions import sessions
from forenote.web import sessions as web_sessions
from tests.support.web import PASSWORDS

BROWSER = {"Origin": "http://localhost"}
LOGIN = '[[web.login]]\nname = "ana"\nrole = "analyst"\npassword_file = "secret.txt"\n'
REASON = 'Called "the office"\r\n<b>twice</b> & more'


def is_in(visit):
    return visit.client.get("/activity").status_code == 200


def fields_of(response):
    found = re.findall(r'<input (?:type="hidden" )?name="([^"]+)" value="([^"]*)"', response.text)
    return {name: unescape(value) for name, value in found}


def filled_form(visit):
    path = f"/episodes/{visit.rise['id']}"
    token = fields_of(visit.client.get(path))["token"]
    return f"{path}/acknowledge", {"token": token, "reason": REASON, "author": "ana"}


def test_a_restart_ends_neither_a_session_nor_its_forms(either_store, guarded):
    guarded.log_in("ana")
    path, form = filled_form(guarded)
    for _ in range(2):
        guarded.now += timedelta(hours=11)
        guarded.restart()
        assert is_in(guarded)
    guarded.client.post(path, data=form)
    assert guarded.rise["handled_by"] == "ana"
    key = guarded.client.get_cookie("forenote_8470_key").value
    guarded.submit("/logout", form_on="/")
    guarded.restart()
    guarded.client.set_cookie("forenote_8470_key", key)
    assert not is_in(guarded)


def test_without_logins_a_form_outlives_a_restart(site):
    path, form = filled_form(site)
    site.restart()
    site.client.post(path, data=form)
    assert site.rise["handled_by"] == "ana"


def test_nothing_in_the_store_opens_a_session(guarded):
    guarded.log_in("ana")
    key = guarded.client.get_cookie("forenote_8470_key").value
    with guarded.store.read() as connection:
        (row,) = connection.execute(select(sessions))
    assert key not in str(row)
    for cell in row:
        guarded.client.set_cookie("forenote_8470_key", str(cell))
        assert not is_in(guarded)


@pytest.mark.parametrize("when", ["never", "while it is down", "and back"])
def test_a_changed_password_ends_a_session_for_good(folder, open_site, when):
    secret = folder / "secret.txt"
    secret.write_text(PASSWORDS["ana"], "utf-8")
    site = open_site(**tomllib.loads(LOGIN)["web"])
    site.log_in("ana")
    if when != "never":
        secret.write_text("another password", "utf-8")
    if when == "and back":
        site.client.get("/health")
        secret.write_text(PASSWORDS["ana"], "utf-8")
    site.restart()
    assert is_in(site) == (when == "never")


def test_logging_in_does_not_wait_for_a_long_write(guarded, monkeypatch):
    settle = web_sessions.Sessions.settle
    with guarded.store.write(), monkeypatch.context() as patch:
        patch.setattr(web_sessions.Sessions, "settle", lambda self, seconds: settle(self, 0))
        guarded.log_in("ana")
        assert is_in(guarded)
    guarded.restart()
    assert is_in(guarded)


@pytest.mark.parametrize("meanwhile", ["lapsed", "somebody else logged in"])
def test_a_form_that_outlived_its_session_is_sent_with_the_next_login(guarded, meanwhile):
    guarded.log_in("ana")
    path, form = filled_form(guarded)
    guarded.now += timedelta(hours=13)
    if meanwhile != "lapsed":
        guarded.log_in("vic")
    kept = fields_of(guarded.client.post(path, data=form, headers=BROWSER))
    assert (kept["reason"], kept["login-name"]) == (REASON, "ana")
    wrong = guarded.client.post(path, data=kept | {"login-password": "a slip of the finger"}, headers=BROWSER)
    assert "do not match" in wrong.text and "finger" not in wrong.text
    guarded.client.post(path, data=fields_of(wrong) | {"login-password": PASSWORDS["ana"]}, headers=BROWSER)
    assert [(row["author"], row["reason"][:10]) for row in guarded.rows("actions")] == [("ana", REASON[:10])]


def test_a_form_is_kept_after_a_new_login_in_another_tab_and_while_the_store_is_away(guarded, monkeypatch):
    def away():
        raise StoreUnavailable("It is locked.")

    guarded.log_in("ana")
    path, form = filled_form(guarded)
    guarded.submit("/logout", form_on="/")
    guarded.log_in("ana")
    kept = guarded.client.post(path, data=form, headers=BROWSER)
    assert "Send it again" in kept.text and guarded.rows("actions") == []
    with monkeypatch.context() as patch:
        patch.setattr(guarded.store, "write", away)
        kept = guarded.client.post(path, data=fields_of(kept), headers=BROWSER)
    assert (kept.status_code, fields_of(kept)["reason"]) == (503, REASON)
    guarded.client.post(path, data=fields_of(kept), headers=BROWSER)
    assert guarded.rise["handled_by"] == "ana"


def test_a_form_from_another_site_is_not_kept(guarded):
    for headers in ({"Origin": "http://other.example"}, {}):
        response = guarded.client.post("/silences/x/lift", data={"reason": "planted"}, headers=headers)
        assert "planted" not in response.text
