"""From `forenote run` in an empty folder to each edit, in a browser. All figures are simulated."""

import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from forenote.settings.config import load
from tests.app.web.test_browser import browser  # noqa: F401
from tests.support.channels import Webhook
from tests.support.daemon import steady
from tests.support.forms import PASSWORD, fits, sign_in
from tests.support.kafka import wait_until
from tests.support.service import authority, mail  # noqa: F401

RUN = """
from forenote.cli import main
from forenote.web import server

listen = server._listen
server._listen = lambda host, port: listen(host, 0)  # Tests run side by side, so it takes any free port.
main(["run"])
"""


def table(weeks=80, ends_ago=1):
    """Chad has no row in most weeks, one cell is no number, and Syria has a small rise and a large one."""
    today = datetime.now(UTC).date()
    lines = ["week,origin,applications"]
    for week in range(weeks):
        day = today - timedelta(days=today.weekday(), weeks=weeks - 1 - week + ends_ago)
        for origin, level in (("Syria", 120), ("Mali", 60), ("Iraq", 200)):
            count = steady(level, week) + {60: 50, 61: 50, 70: 150}.get(week, 0) * (origin == "Syria")
            lines.append(f"{day},{origin},{'see note' if (week, level) == (5, 60) else count}")
        lines += [f"{day},Chad,{1 + week % 4}"] * (week % 3 == 0)
    return "\n".join(lines).encode()


@pytest.fixture
def link(tmp_path, mail):  # noqa: F811
    """The one that the terminal prints. An edit by hand then chooses a quick model, since no forecast is checked."""
    with subprocess.Popen([sys.executable, "-uc", RUN], cwd=tmp_path, stdout=subprocess.PIPE) as run:
        try:
            printed = next(line.decode().strip() for line in run.stdout if b"/setup?key=" in line)
            with (tmp_path / "forenote.toml").open("a", encoding="utf-8") as file:
                file.write('[forecast]\nmodel = "naive"\n')
            yield printed
        finally:
            run.kill()


@pytest.mark.parametrize("width", [1200, 360])
def test_the_whole_set_up_and_each_edit(browser, link, tmp_path, mail, width):  # noqa: F811
    with closing(browser.new_context(viewport={"width": width, "height": 700})) as context, Webhook() as hook:
        page = context.new_page()
        set_up(page, link, mail)
        edit_each(page, tmp_path, hook)
        sign_in(page, "eva")
        expect(page.get_by_role("link", name="Settings")).to_have_count(0)
        assert page.goto(link.partition("/setup")[0] + "/settings").status == 403
        assert page.goto(link).status == 403


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def fill(page, fields):
    for label, value in fields.items():
        control = page.get_by_label(label, exact=True).first
        if value is True:
            control.check()
        elif isinstance(value, list):
            control.select_option(label=value)
        else:
            control.fill(value)


def save(page, name):
    fits(page, f"settings-{name}")
    press(page, "Save")
    expect(page.get_by_role("status").first).to_contain_text("Saved.")


def upload(page, content):
    page.get_by_label("A CSV file").set_input_files(
        {"name": "simulated.csv", "mimeType": "text/csv", "buffer": content}
    )
    press(page, "Upload")


def set_up(page, link, mail):  # noqa: F811
    page.goto(link)
    fill(page, {"Name": "ada", "Password": PASSWORD, "The same again": PASSWORD})
    fits(page, "setup-welcome")
    press(page, "Begin")
    fits(page, "setup-steps")
    press(page, "Add your figures", "link")
    fits(page, "setup-add")
    upload(page, table(79, ends_ago=2))
    fits(page, "setup-question")
    press(page, "A missing row means that there were none")
    expect(page.get_by_role("main")).to_contain_text(re.compile(r"4 series.*1 cell rejected.*see note", re.S))
    fill(page, {"Name": "applications", "Credit": "Simulated figures"})
    fits(page, "setup-understood")
    press(page, "Add this source")

    press(page, "Send alerts by mail", "link")
    port = re.search(r":(\d+)\?", mail.url)[1]
    fill(page, {"Mail server": "127.0.0.1", "Port": port, "User name": mail.USER, "Password": "a-wrong-one"})
    fill(page, {"Sender's address": "forenote@example.org", "Recipients": "duty@example.org"})
    press(page, "Send a test message")
    expect(page.get_by_role("status")).to_contain_text('refused the login: "535')
    fill(page, {"Password": mail.PASSWORD})
    press(page, "Send a test message")
    expect(page.get_by_role("status")).to_contain_text("answered “250")
    assert "[Test]" in mail.mails[0][1]["Subject"] and mail.PASSWORD not in page.content()
    save(page, "mail")

    press(page, "Open the overview", "link")
    wait_until(lambda: page.locator("#situation .total").count() or page.reload() is None, "the first overview")
    fits(page, "setup-overview")
    press(page, "Settings", "link")


def edit_each(page, folder, hook):
    def change(section, link="Change"):
        page.get_by_role("region", name=section, exact=True).get_by_role("link", name=link).first.click()

    change("Sensitivity")
    fill(page, {"Sensitivity": "1"})
    press(page, "Preview on past figures")
    expect(page.get_by_role("region", name="What this would")).to_contain_text(re.compile("Alerts lost.*Syria", re.S))
    save(page, "sensitivity")
    assert load(folder).policy.defaults == {"sensitivity": 1}
    press(page, "Take back")
    expect(page.get_by_role("status")).to_contain_text("taken back")
    assert load(folder).policy.defaults == {}

    press(page, "Add a chat room", "link")
    fill(page, {"Service": ["Webhook"], "Address": hook.url.replace("json", "http", 1)})
    press(page, "Send a test message")
    expect(page.get_by_role("status")).to_contain_text("The server took the test")
    save(page, "chat")

    values, login = "Values, one on each line", {"Password": PASSWORD}
    for button, fields in {
        "Add posts": {"Name": "border", "One figure for each": ["Day"], "Label": "post", values: "North\nSouth"},
        "Add a group": {"Name": "Levant", "Label": "origin", "Members": "Syria\nIraq"},
        "Add a link": {"Counted first by": ["border"], "Counted later by": ["applications"]},
        "Add a route": {"mail": True, "Lowest level": ["Severe"]},
        "Add a plan": {"Name": "Centres", "Source of the arrivals": ["border"], "Mean stay in days": "30"},
        "Add an expert": {"Name": "eva"} | login,
        "Add a login": {"Name": "pia", "Role": ["Officer: only enters a post's counts"], "Label": "post"}
        | {values: "North"}
        | login,
        "Add a limit": {"Limit": "150", "Label": "origin", values: "Iraq"},
    }.items():
        press(page, button, "link")
        fill(page, fields)
        save(page, button.split()[-1])
    change("Bed plans")
    fill(page, {"Beds": "400"})
    save(page, "plan")
    fits(page, "settings")
    config = load(folder)
    assert (config.plans[0].beds, config.routes[0].level, config.rollups.groups[0].name) == (400, "severe", "Levant")
    assert [login.role for login in config.web.login] == ["admin", "expert", "entry"]
    assert (config.forecast.link[0].upstream, len(config.sources[1].declared())) == ("border", 2)
    wait_until(lambda: any("capacity" in request.body.decode() for request in hook.requests), "the new limit's alert")

    change("Upstream links")
    press(page, "Remove")
    change("Sources", "Upload new figures")
    upload(page, table())
    press(page, "Use these figures")
    expect(page.get_by_role("status")).to_contain_text("Uploaded.")
    assert (load(folder).forecast.link, (folder / config.sources[0].path).read_bytes()) == ((), table())
