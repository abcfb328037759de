"""Who may change the settings, and what the page refuses. All figures are simulated."""

import calendar
import io
import json
import re
from datetime import timedelta
from html import unescape

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from forenote.alerts import channels
from forenote.cli import main
from forenote.core.errors import SettingsError
from forenote.reports.language import translated
from forenote.service import first_run
from forenote.settings import document, live, new_sources
from forenote.settings.config import load, parse
from forenote.web.admin import uploads
from forenote.web.admin.first_login import Invitation
from forenote.web.admin.sections import SECTIONS
from tests.support import forms, web
from tests.support.daemon import Table
from tests.support.language import Bracketing
from tests.support.page_language import english_in
from tests.support.service import authority, mail  # noqa: F401
from tests.support.sites import Answer, Site

ROLES = {"ada": "admin", "anna": "analyst", "val": "viewer", "eva": "expert", "pia": "entry"}
TABLE = Table({"North": 200, "South": 100}, weeks=12)
MAIL = {"server": "mail.example.org", "user": "us@gmail.com", "password": "s3cret/#@", "sender": "us@gmail.com"}


class Admin(web.Visit):
    @property
    def file(self):
        return self.config.path.read_text("utf-8")

    def send(self, page, action=None, **fields):
        """A page's form as it was shown, with some fields changed."""
        html = self.client.get(page).text if isinstance(page, str) else page.text
        form = BeautifulSoup(html, "html.parser").main.find("form", **{"action": action} if action else {})
        data = {}
        for control in form.select("input:not([type=checkbox], [type=file]), input[checked], textarea, select"):
            chosen = control.find("option", selected=True) or control.find("option") or control
            value = control.text if control.name == "textarea" else chosen.get("value", chosen.text)
            data.setdefault(control["name"], []).append(value)
        return self.client.post(form.get("action", page), data=data | fields)

    def upload(self, text, name="counts.csv", later=""):
        return self.send(f"/settings/add?later={later}", file=(io.BytesIO(text.encode()), name))

    def by_path(self, path):
        return self.send("/settings/add", "/settings/add/review", path=str(path))


def said(reply):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


@pytest.fixture
def admin(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0)
    first_run.write_starter(path := tmp_path / "monitor" / "forenote.toml")
    text = path.read_text("utf-8") + f"[forecast]\nenabled = false\n{forms.POSTS}"
    for name, role in ROLES.items():
        match = {"match": {"post": "North"}} if role == "entry" else {}
        hashed = forms.EXPERT_LOGINS[-1]["password_hash"]
        text = document.added(text, "web.login", {"name": name, "role": role, "password_hash": hashed} | match)
    path.write_text(text, "utf-8")
    visit = Admin(path.parent, **load(path).web.model_dump())
    forms.log_in(visit, "ada")
    yield visit
    visit.store.close()


def addresses(visit):
    for rule in visit.client.application.url_map.iter_rules():
        if rule.rule.startswith("/settings"):
            path = rule.rule.replace("<int:index>", "0").replace("<key>", "x")
            for name in SECTIONS if "<name>" in path else [""]:
                yield from ((method, path.replace("<name>", name)) for method in rule.methods & {"GET", "POST"})


def test_no_other_role_and_no_forged_form_reaches_any_settings_page(admin):
    before, every = admin.file, list(addresses(admin))
    assert len(every) > 50
    token = re.search(r'name="token" value="([^"]+)"', admin.client.get("/settings").text)[1]
    for path in (path for method, path in every if method == "POST"):
        assert "form has expired" in admin.client.post(path).text
        foreign = admin.client.post(path, data={"token": token}, headers={"Origin": "https://elsewhere.example"})
        assert "another site" in foreign.text
    for name in ROLES.keys() - {"ada"}:
        forms.log_in(admin, name)
        home = admin.client.get("/", follow_redirects=True).text
        data = {"token": re.search(r'name="token" value="([^"]+)"', home)[1]}
        assert "/settings" not in home
        for method, path in every:
            reply = admin.client.open(path, method=method, data=data)
            assert reply.status_code == 403 and re.search("Only an administrator|cannot open that page", reply.text)
    assert admin.file == before


def test_a_monitor_without_logins_gains_no_way_in(site):
    assert {site.client.get(path).status_code for path in ("/settings", "/setup", "/setup?key=")} == {403}
    assert not first_run.offers_setup(site.config, asked=False)
    assert first_run.offers_setup(site.config, asked=True)
    shared = parse(site.config.path, '[web]\nhost = "0.0.0.0"')
    assert not first_run.offers_setup(shared, asked=False)
    with pytest.raises(SettingsError, match="this machine alone"):
        first_run.offers_setup(shared, asked=True)


def test_settings_that_have_gone_are_not_replaced_by_new_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for options in (["--once"], ["--config", "mistyped.toml"], []):
        assert "There is no" in CliRunner().invoke(main, ["run", *options]).output
        (tmp_path / "forenote.db").touch()
    assert [path.name for path in tmp_path.iterdir()] == ["forenote.db"]


def test_the_link_works_once_from_this_machine_within_an_hour(site):
    site.client.application.extensions["invitation"] = invitation = Invitation(site.now)
    link, fields = invitation.link(""), {"name": "ada", "password": forms.PASSWORD, "again": forms.PASSWORD}
    assert site.client.get("/setup?key=guessed").status_code == 403
    assert site.client.get(link, environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code == 403
    site.now += timedelta(hours=1)
    assert site.client.get(link).status_code == 403
    site.now = invitation.made_at
    assert "passwords differ" in site.submit(link, link, **fields | {"again": "another"}).text
    assert site.submit(link, link, **fields).status_code == 303
    assert 'added login "ada"' in site.text("/activity") and "scrypt" not in site.text("/activity")
    assert "Take back" not in site.text("/settings")
    assert site.client.get(link).status_code == 403


def test_saving_a_form_untouched_changes_nothing_and_other_keys_cannot_be_slipped_in(admin):
    more = """
[[channel]]
name = "duty"
url_env = "UNSET"
to = "a@example.org"
[[route]]
channels = "duty"
kinds = ["alert"]
[[rule]]
match = { sum = true, post = "North" }
sensitivity = 7
capacity.above = 9
"""
    admin.client.application.extensions["forenote"].live._check = lambda old, new: None
    admin.config.path.write_text(before := admin.file + more, "utf-8")
    extra = {"folders": "/", "templates": "/", "url_file": "/x", "password_file": "/x", "folder": "/", "kind": "sql"}
    links = re.findall(r'href="(/settings/\w+/\d+)"', admin.client.get("/settings").text)
    assert len(links) == 12
    for link in links:
        assert admin.send(link, **extra).status_code == 303
    assert admin.file == before
    admin.send("/settings/capacities/0", do="remove")
    assert admin.file == before.replace("capacity.above = 9\n", "")


def test_changes_are_taken_back_in_turn(admin):
    before = admin.file
    for value in ("6", "7"):
        admin.send("/settings/sensitivity/0", sensitivity=value)
    for _ in range(2):
        oldest = re.findall(r'action="(/settings/changes/[^"]+)"', admin.client.get("/settings").text)[-1]
        admin.now += timedelta(seconds=1)
        assert admin.send("/settings", oldest).status_code == 303
    assert admin.file == before


def test_no_form_has_a_key_that_names_a_file_or_a_variable():
    keys = {field.key for section in SECTIONS.values() for field in section.fields}
    assert not [key for key in keys if re.search("path|file|folder|_env|url|templates|stays|regions|query", key)]


@pytest.mark.parametrize(
    ("page", "fields", "why"),
    [
        ("sensitivity/0", {"sensitivity": "11"}, "Sensitivity: Input should be less than or equal to 10"),
        ("sensitivity/0", {"min_excess": "many"}, "Smallest difference: Input should be a valid number"),
        ("sensitivity/0", {"sensitivity": "7", "version": "old"}, "have changed since"),
        ("logins/0", {"role": "viewer"}, "would leave no administrator"),
        ("logins/new", {"name": "new", "password": "short"}, "at least 10 characters"),
        ("capacities/new", {"capacity.above": "5", "match:key": "post"}, "both a label and its values"),
        ("routes/new", {"channels": "none"}, "names a channel that does not exist"),
        ("mail/new", MAIL | {"to": "nobody"}, "not a mail address"),
        ("mail/new", MAIL | {"to": "a@example.org", "server": "h/?pgpkey=/x"}, "such as mail.example.org"),
        ("mail/new", MAIL | {"to": "a@example.org", "security": "insecure"}, "only over an encrypted"),
        ("chat/new", {"service": "webhook", "address": "syslog://"}, "paste the whole address"),
        ("chat/new", {"service": "discord", "address": "https://discord.com/api/webhooks/1/a?template=/x"}, "paste"),
    ],
)
def test_a_bad_edit_says_why_and_changes_nothing(admin, page, fields, why):
    before = admin.file
    assert why in said(admin.send(f"/settings/{page}", **fields))
    assert admin.file == before and not list(admin.config.folder.glob("secrets/*"))


def test_a_stored_password_is_never_shown_and_never_goes_elsewhere(admin, mail):  # noqa: F811
    assert admin.send("/settings/mail/new", **MAIL, to="a@example.org").status_code == 303
    port = re.search(r":(\d+)\?", mail.url)[1]
    for change in ({"server": "127.0.0.1", "port": port}, {"port": "2525"}, {"user": "other"}, {"security": "ssl"}):
        assert "never goes to another server" in said(admin.send("/settings/mail/0", **change))
    elsewhere = {"server": "127.0.0.1", "port": port, "do": "try"}
    assert "never goes to another server" in said(admin.send("/settings/mail/0", **elsewhere))
    assert admin.send("/settings/mail/0", sender="new@yahoo.com").status_code == 303
    (target,) = channels.targets(load(admin.config.folder).channels, admin.config.folder)
    assert target.hosts() == ["mail.example.org:587"]
    assert channels._plugin(target.url, "mail").password == MAIL["password"]
    pages = (admin.client.get(path).text for path in ("/settings", "/settings/mail/0", "/api/v1/actions"))
    assert "s3cret" not in "".join([admin.file, *pages])


@pytest.mark.parametrize(
    ("fields", "host"),
    [
        ({"service": "teams", "address": "https://a.example/workflows/1f/triggers/manual/paths/invoke?sig=x-1"}, "a."),
        ({"service": "slack", "address": "https://hooks.slack.com/services/T1/B2/abc"}, "hooks.slack.com"),
        ({"service": "discord", "address": "https://discord.com/api/webhooks/12/a-b"}, "discord.com"),
        ({"service": "mattermost", "address": "https://chat.example:8065/hooks/abc"}, "chat.example:8065"),
        ({"service": "ntfy", "address": "https://push.example/duty"}, "push.example"),
        (
            {"service": "matrix", "address": "https://m.example", "access_token": "syt_a", "room": "#duty:m.example"},
            "m.ex",
        ),
        ({"service": "telegram", "access_token": "123:abc-d", "room": "-1001"}, "api.telegram.org"),
    ],
)
def test_each_chat_service_gets_a_url_for_its_own_host(admin, fields, host):
    """Saving calls nobody."""
    assert admin.send("/settings/chat/new", **fields).status_code == 303
    (target,) = channels.targets(load(admin.config.folder).channels, admin.config.folder)
    assert target.hosts()[0].startswith(host)


def test_a_read_only_or_faulty_file_makes_the_pages_read_only(admin):
    shown, before = admin.client.get("/settings/sensitivity/0"), admin.file
    fields = dict(re.findall(r'name="(token|version)" value="([^"]+)"', shown.text)) | {"sensitivity": "7"}
    admin.config.path.write_text(f"{before}[alerts]\nremnd = 1", "utf-8")
    assert 'did you mean "remind"' in admin.text("/") and "in an editor first" in admin.text("/settings")
    admin.config.path.write_text(before, "utf-8")
    admin.config.path.chmod(0o444)
    assert "read-only" in admin.text("/settings") and "Add a" not in admin.text("/settings")
    assert 'class="bare" disabled' in admin.client.get("/settings/sensitivity/0").text
    assert admin.client.post("/settings/sensitivity/0", data=fields).status_code == 403
    assert admin.file == before


def test_only_tables_under_the_allowed_folders_are_read(admin, tmp_path):
    data = admin.config.folder / "data"
    for path in (outside := tmp_path / "outside.csv", data / "counts.csv", data / "notes.toml"):
        path.write_text(TABLE.text())
    (data / "link.csv").symlink_to(outside)
    (data / "door").symlink_to(tmp_path)
    for path in (outside, "data/../../outside.csv", "data/link.csv", "data/door/outside.csv", "data", "data/*.csv"):
        assert "under the allowed folders" in said(admin.by_path(path)), path
    for path in ("forenote.toml", "data/notes.toml", "data/none.csv", "data/\0", " "):
        assert "under the allowed folders" in said(admin.by_path(path)), path
    shown = admin.by_path(f'"{data / "counts.csv"}"')
    assert f"Total {sum(map(TABLE.total, range(12))):,}" in said(shown)
    assert admin.send(shown, do="save", path=str(outside)).status_code == 400
    for field in ("options", "answer"):
        assert admin.send(shown, do="save", **{field: json.dumps({"path": str(outside)})}).status_code == 400
    assert admin.send(shown, do="save").status_code == 303
    assert load(admin.config.folder).sources[-1].path == "data/counts.csv"
    assert "at least 1" in said(admin.send("/settings/sources/1", every="0"))
    assert admin.send("/settings/sources/1", every="90", delay="3").status_code == 303
    assert 'every = "90m"\ndelay = "3d"' in admin.file
    assert "not one that was uploaded" in said(admin.upload(TABLE.text(), later="counts"))


def test_a_table_with_subtotals_shows_its_one_total(admin):
    table = Table({("North", "Syria"): 90, ("North", "Mali"): 40, ("South", "Syria"): 70}, 12, ("office", "origin"))
    shown = admin.upload(table.text())
    assert re.findall(r"Total ([\d,]+) From", said(shown)) == [f"{sum(map(table.total, range(12))):,}"]


def test_an_upload_is_limited_and_a_later_one_passes_the_gate(admin, monkeypatch):
    assert "Up to 50 MB" in admin.text("/settings/add")
    assert "Choose a table" in said(admin.upload("print()", "run.py"))
    unreadable = admin.upload("no,table\nat,all")
    assert "cannot be read yet" in said(admin.send(unreadable, do="save"))
    table = Table({"North": 200, "South": 100}, weeks=112)
    assert admin.send(admin.upload(table.text(), "../../Our counts.csv"), do="save").status_code == 303
    assert re.fullmatch(r"uploads/\w+-Our-counts.csv", load(admin.config.folder).sources[-1].path)
    assert admin.run() == []
    cut = admin.upload(table.text(only=lambda key: key == ("South",)), later="Our-counts")
    assert admin.send(cut, do="save").status_code == 303
    assert "a release is held" in admin.run()[0]
    assert "Uploaded a file" in admin.text("/activity")
    monkeypatch.setattr(uploads, "LARGEST", 100)
    assert "larger than 50 MB" in said(admin.upload("x" * 20_000))


def test_a_public_source_is_tried_before_it_is_added(admin, monkeypatch):
    with Site() as publisher:
        text = f'# A stand-in.\n[[source]]\nname = "posts"\nkind = "url"\nurl = "{publisher.url}/counts.csv"\n'
        monkeypatch.setattr(new_sources, "presets", lambda: {"local": text})
        failed = admin.send("/settings/add", "/settings/add/review", public="local/posts")
        assert "404" in said(admin.send(failed, do="save"))
        publisher.routes["/counts.csv"] = Answer(TABLE.text().encode())
        shown = admin.send(failed)
        assert "24 figures" in said(shown)
        admin.send(shown, do="save")
    assert '# A stand-in.\n[[source]]\nname = "own-posts"' in admin.file


def test_the_forms_can_be_translated(admin):
    names = "Microsoft Teams Slack Mattermost Discord ntfy Matrix Telegram Webhook mail chat count UTC Etc"
    names += " ".join(["", *calendar.day_name])  # These follow the language without the catalogue.
    data = f"{names} posts post arrivals nationality source North South Syria Mali ada {' '.join(ROLES)}"
    with translated(Bracketing()):
        for path in ("", *(f"/{key}/{'new' if section.adding else 0}" for key, section in SECTIONS.items())):
            assert english_in(admin.client.get(f"/settings{path}").text, data) == set(), path


def test_a_new_sources_questions_and_notes_can_be_translated(admin):
    rows = "".join(f"2024-{month:02},{count}\n" for month, count in enumerate(["1.234", "1.567", "12.5"], 1))
    with translated(Bracketing()):
        assert "⟦Sea arrivals in Italy" in admin.client.get("/settings/add").text
        asked = admin.send(
            "/settings/add", "/settings/add/upload", file=(io.BytesIO(f"month,people\n{rows}".encode()), "t.csv")
        )
        read = admin.send(asked, answer='{"thousands": "none"}')
    assert "⟦The mark stands before decimals⟧" in asked.text and "series by ⟦month⟧" in read.text
    assert english_in(asked.text + read.text, "ada people count UTC") == set()


def test_the_unit_a_channel_and_a_login_each_choose_a_language(admin):
    admin.send("/settings/language/0", language="fr")
    admin.send("/settings/mail/new", to="a@example.org", **MAIL)
    admin.send("/settings/mail/0", language="es")
    admin.send("/settings/logins/0", language="de")
    config = load(admin.config.path)
    assert (config.language, config.channels[0].language, config.web.login[0].language) == ("fr", "es", "de")
    assert '<html lang="de">' in admin.client.get("/settings").text
