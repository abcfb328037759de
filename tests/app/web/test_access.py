import mimetypes
import re
import tomllib
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from pydantic import ValidationError

from forenote.core.errors import SettingsError
from forenote.settings.web import WebSettings
from tests.support.web import LOGINS, PASSWORDS


def routes(visit, method):
    rules = visit.client.application.url_map.iter_rules()
    return {re.sub("<.*?>", "x", rule.rule.replace("<int:index>", "0")) for rule in rules if method in rule.methods}


@pytest.mark.parametrize(
    "settings",
    [{"host": "0.0.0.0"}, {"host": "::"}, {"url": "https://forenote.example"}, {"allowed_hosts": ["intranet"]}],
)
def test_it_does_not_start_for_other_machines_without_a_login(open_site, settings):
    with pytest.raises(SettingsError, match="needs a login"):
        open_site(**settings)
    assert open_site(**settings, login=LOGINS).client.get("/").status_code == 303


def test_only_its_own_names_are_answered(site, open_site):
    def status(visit, host):
        return visit.client.get("/health", headers={"Host": host}).status_code

    assert [status(site, host) for host in ("localhost:8470", "127.0.0.1:1", "[::1]:8470")] == [200] * 3
    assert [status(site, host) for host in ("other.example", "localhost.other.example", "192.0.2.1", "[")] == [400] * 4
    shared = open_site(host="0.0.0.0", url="https://Forenote.example", allowed_hosts=["service"], login=LOGINS)
    assert [status(shared, host) for host in ("forenote.example", "service:8470", "192.0.2.1")] == [200] * 3
    assert status(shared, "other.example") == 400


def test_without_a_login_no_route_gives_or_does_anything(guarded):
    for method in ("GET", "POST"):
        for path in routes(guarded, method) - {"/login", "/setup", "/health", "/look.css", "/static/x"}:
            response = guarded.client.open(path, method=method)
            assert response.status_code == (401 if path.startswith(("/api", "/metrics")) else 303), path
    assert "Simulated" not in guarded.client.get("/login").text


def test_a_viewer_sees_everything_and_can_do_nothing(guarded):
    guarded.log_in("vic")
    page = guarded.text(f"/series/{guarded.rise['series_id']}")
    assert "Rise open since" in page and "Acknowledge" not in page and "Silence" not in page
    # The report's form is posted for the sake of its comments, and stores nothing.
    assert guarded.submit("/report", form_on="/", month="2024-02", format="xlsx").status_code == 200
    for path in routes(guarded, "POST") - {"/login", "/logout", "/setup", "/report"}:
        response = guarded.client.post(path, json={}) if "/api/" in path else guarded.submit(path, form_on="/")
        assert response.status_code == 403 and "viewer" in response.text, path


def test_an_action_is_recorded_under_the_login_whatever_name_is_sent(guarded):
    guarded.log_in("ana")
    guarded.submit(f"/episodes/{guarded.rise['id']}/acknowledge", form_on="/", author="somebody else")
    assert guarded.rise["handled_by"] == "ana"
    guarded.submit("/logout", form_on="/")
    assert guarded.client.get("/").status_code == 303
    assert "nothing was done" in guarded.text(guarded.submit("/silences/x/lift").location)


def test_programs_log_in_with_each_request_and_guessing_is_slowed(guarded):
    def status(name, password):
        return guarded.client.get("/metrics", auth=(name, password)).status_code

    assert [status("ana", PASSWORDS["ana"]), status("ana", PASSWORDS["ana"])] == [200, 200]
    assert [status("nobody", PASSWORDS["ana"]), status("vic", PASSWORDS["ana"]), status("vic", "")] == [401] * 3
    assert [status("ana", f"guess {at}") for at in range(11)] == [401] * 10 + [429]
    assert [status("ana", PASSWORDS["ana"]), status("vic", PASSWORDS["vic"])] == [429, 200]
    guarded.now += timedelta(minutes=1)
    assert status("ana", PASSWORDS["ana"]) == 200


def test_a_forged_action_does_nothing(site):
    path, page = f"/episodes/{site.rise['id']}/acknowledge", f"/episodes/{site.rise['id']}"
    forged = [
        site.client.post(path, data={"author": "x"}),
        site.submit(path, page, author="x", token="guessed é"),
        site.submit(path, page, {"Origin": "http://other.example"}, author="x"),
        site.submit(path, page, {"Origin": "http://localhost:9"}, author="x"),
        site.submit(path, page, {"Origin": "null"}, author="x"),
        site.submit(path, page, {"Sec-Fetch-Site": "same-site"}, author="x"),
        site.client.post(f"/api/v1{path}", json={"author": "x"}, headers={"Origin": "http://other.example"}),
        site.client.post(f"/api/v1{path}", data='{"author": "x"}', content_type="text/plain"),
        site.client.get(f"{path}?author=x"),
    ]
    assert [response.status_code for response in forged] == [403] * 7 + [415, 405]
    assert site.rows("actions") == []
    assert site.submit(path, page, {"Origin": "http://localhost"}, author="x").status_code == 303


@pytest.mark.parametrize(
    "target", ["//other.example", "https://other.example", "/\\other.example", "/\t/other.example"]
)
def test_a_login_never_leads_on_to_another_site(guarded, target):
    assert guarded.log_in("ana", next=target).location == "/"


def test_a_password_can_come_from_a_file_or_the_environment(folder, open_site, monkeypatch):
    (folder / "secret.txt").write_text("from a file, saved by Notepad\r\n", "utf-8-sig")
    logins = [{"name": "a", "password_file": "secret.txt"}, {"name": "b", "password_env": "FORENOTE_TEST_PASSWORD"}]
    with pytest.raises(SettingsError, match="FORENOTE_TEST_PASSWORD"):
        open_site(login=logins)
    monkeypatch.setenv("FORENOTE_TEST_PASSWORD", "from the environment")
    client = open_site(login=logins).client
    for login in (("a", "from a file, saved by Notepad"), ("b", "from the environment")):
        assert client.get("/api/v1/status", auth=login).status_code == 200


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "forenote.example"},
        {"url": "https://user:secret@forenote.example"},
        {"login": [{"name": "a"}]},
        {"login": [{"name": "a", "password_hash": "my secret"}]},
        {"login": LOGINS * 2},
    ],
)
def test_bad_settings_are_refused_without_repeating_a_secret(settings):
    with pytest.raises(ValidationError) as refusal:
        WebSettings.model_validate(settings)
    assert "secret" not in str(refusal.value)


def copy_of(visit):
    """Another browser, with the same cookie."""
    other = visit.client.application.test_client()
    other.set_cookie("forenote_8470_key", visit.client.get_cookie("forenote_8470_key").value)
    return other


def test_a_copy_of_the_cookie_is_of_no_use_after_logging_out(guarded):
    guarded.log_in("ana")
    token, path = re.search(r'name="token" value="([^"]+)"', guarded.client.get("/").text)[1], guarded.rise["id"]
    other = copy_of(guarded)
    assert other.get("/").status_code == 200
    guarded.submit("/logout", form_on="/")
    assert other.get("/api/v1/status").status_code == 401
    assert other.post(f"/episodes/{path}/acknowledge", data={"token": token}).location == "/login"


def test_a_session_lapses_after_twelve_idle_hours(guarded):
    guarded.log_in("ana")
    for hours, status in ((11, 200), (11, 200), (12, 303)):
        guarded.now += timedelta(hours=hours)
        assert guarded.client.get("/activity").status_code == status


@pytest.mark.parametrize("change", ["role", "password", "password file", "removal"])
def test_a_changed_login_ends_its_sessions_without_a_restart(folder, open_site, change):
    settings, secret = folder / "forenote.toml", folder / "secret.txt"
    rest, login = (
        settings.read_text("utf-8"),
        '[[web.login]]\nname = "ana"\nrole = "analyst"\npassword_file = "secret.txt"\n',
    )
    settings.write_text(rest + login, "utf-8")
    secret.write_text(PASSWORDS["ana"], "utf-8")
    site = open_site(**tomllib.loads(login)["web"])
    site.log_in("ana")
    for harmless in ("", rest + login + "[[oops", f"# A remark\n{rest}{login}"):
        settings.write_text(harmless, "utf-8")
        assert site.client.get("/activity").status_code == 200
    hashed = login.replace('password_file = "secret.txt"', f'password_hash = "{LOGINS[1]["password_hash"]}"')
    changed = {"role": login.replace("analyst", "viewer"), "password": hashed, "removal": ""}
    settings.write_text(rest + changed.get(change, login), "utf-8")
    secret.write_text(PASSWORDS["vic" if change == "password file" else "ana"], "utf-8")
    assert site.client.get("/activity").status_code == 303
    works = [
        name
        for name in PASSWORDS
        if site.client.get("/api/v1/silences", auth=("ana", PASSWORDS[name])).json.get("rows") == []
    ]
    assert works == {"role": ["ana"], "removal": []}.get(change, ["vic"])


def test_logging_in_returns_to_the_page_that_was_asked_for(guarded):
    asked = "/series?q=T%C3%BCrkiye+north&sort=name"
    form = guarded.client.get(asked).location
    assert guarded.log_in("ana", next=parse_qs(urlsplit(form).query)["next"][0]).location == asked
    assert guarded.client.get(form).location == asked


def test_scripts_and_styles_have_their_types_whatever_the_system_says(open_site):
    for suffix in (".js", ".css"):
        mimetypes.add_type("text/plain", suffix)
    client = open_site().client
    for name, kind in (("chart.js", "text/javascript"), ("site.css", "text/css")):
        with client.get(f"/static/{name}") as response:
            assert response.mimetype == kind
