"""The what-if form, and scenarios that are kept, compared and put in the monthly report."""

import csv
import re
from html import unescape

import pytest
from playwright.sync_api import expect

import forenote
from forenote.store import forecasts, plans
from tests.app.web.test_browser import browse, browser  # noqa: F401
from tests.support import web
from tests.support.forms import fits

PLAN = '[[plan]]\nname = "Reception"\nsource = "applications"\nstay = "30d"\nbeds = 6000\n'
CLOSED = "/beds/whatif?source=applications&close=office%3DNorth&diverted=50"


@pytest.fixture
def planned(folder):
    with (folder / "forenote.toml").open("a", encoding="utf-8") as file:
        file.write(PLAN)
    visit = web.Visit(folder)
    visit.run()
    visit.store.close()


def test_a_planner_runs_keeps_and_compares_scenarios(planned, browse):  # noqa: F811
    page, _ = browse()
    page.get_by_role("link", name="Beds", exact=True).click()
    page.get_by_role("combobox", name="Of", exact=True).select_option(label="Syria")
    page.get_by_role("checkbox", name="North").check()
    fits(page, "whatif-form")
    page.get_by_role("button", name="Show the consequences").click()
    for text in ("It is no prediction.", "Syria are 2 times", "Closed: North. 50% of", "Reception: Beds in use on"):
        expect(page.locator("main")).to_contain_text(text)
    page.get_by_label("Name of the scenario").fill("North shuts")
    page.get_by_role("button", name="Keep").click()
    expect(page.get_by_role("status")).to_contain_text("“North shuts” is kept")
    page.get_by_role("checkbox", name="North shuts").check()
    page.get_by_role("checkbox", name="O'Hara").check()
    page.get_by_role("button", name="Show the consequences").click()
    expect(page.get_by_role("row").first).to_have_text("PeriodNo changeThis scenarioNorth shuts")
    fits(page, "whatif-compared")
    assert page.title() != "run"


def test_with_no_change_the_store_gives_the_forecasts_and_the_plan_that_were_issued(planned, site):
    made = forenote.whatif(config=site.config.path, horizon=6)
    with site.store.read() as connection:
        sums = {own.id: dict(own.labels) for own in forecasts.counts_of(connection, "applications")}
        issued, (plan,) = forecasts.latest(connection, sums), plans.latest(connection)
    bands = {office: own[["q10", "q50", "q90"]].to_numpy().tolist() for office, own in made.whatif.groupby("office")}
    for office, origin in (("All", "All"), ("North", "All"), ("South", "All"), (web.MARKUP, "Mali")):
        (forecast,) = (issued[key] for key in issued if sums[key] == {"origin": origin, "office": office})
        assert bands[office][:4] == [[step.q10, step.q50, step.q90] for step in forecast.steps]
    beds = made.beds[["q10", "q50", "q90"]].to_numpy().tolist()
    assert beds[:4] == [[step.q10, step.q50, step.q90] for step in plan.plan.occupancy.steps] and beds[:6] == beds[6:]


def test_a_kept_scenario_is_in_the_monthly_report_from_that_months_figures_and_masked(either_store, site):
    command = (
        "whatif",
        "--close",
        "office=North",
        "--diverted",
        "0.5",
        "--scale",
        "origin=Mali:0.02",
        "--name",
        "Shut",
    )
    assert 'Kept as "Shut", and put in the monthly report.' in site.command(*command, "--in-report")
    assert "Another scenario is kept as “Shut”" in site.command("whatif", "--name", "Shut", "--keep")
    assert "The nearest: “Shut”" in site.command("whatif", "--compare", "shut")
    assert "Shut (applications, in the monthly report)\n  Arrivals for Mali are 0.02" in site.command("scenarios")

    def report(month):
        return unescape(site.client.get(f"/report?month={month}&format=html").text)

    part = re.search("What if.*?Figures are rounded", report("2024-01"), re.DOTALL)[0]
    assert "It is no prediction." in part and "figures up to the week of 22 January 2024" in part
    assert "<5 (" in part and not re.search(r"[>(][1-4](<| to| \()", part)
    site.submit("/beds/scenarios/change", "/beds", name="Shut", in_report="no", author="Ana")
    gone = {"scenario": '{"close": ["office=Norte"]}', "subject": '{"source": "applications"}', "in_report": "on"}
    site.submit("/beds/scenarios", "/beds", name="Renamed", author="Ana", **gone)
    assert "could not be run: There is no “Norte”" in (text := report("2024-01")) and "Shut" not in text
    assert "Shut" not in site.command("scenarios", "--remove", "Shut")
    assert "Removed a what-if scenario" in site.text("/activity")


def test_a_viewer_can_run_and_download_but_not_keep_and_a_wrong_entry_keeps_the_form(guarded):
    guarded.log_in("vic")
    assert "Keep this scenario" not in guarded.text(CLOSED)
    rows = list(csv.DictReader(guarded.client.get(f"{CLOSED}&format=csv").text.lstrip("\ufeff").splitlines()))
    assert {row["q90"] for row in rows if (row["scenario"], row["office"]) == ("This scenario", "North")} == {"0"}
    assert guarded.submit("/beds/scenarios", "/beds", name="x", scenario="{}", subject="{}").status_code == 403
    for wrong, message in (
        ("who=origin%3DSyira&factor=2", "Am ähnlichsten: „Syria“"),
        ("who=origin%3DSyria&factor=x", "einen Faktor von 0 bis 1.000"),
        ("link_from=North&link_to=North", "führen im Kreis"),
    ):
        reply = guarded.client.get(f"{CLOSED}&{wrong}", headers={"Accept-Language": "de"})
        assert reply.status_code == 400 and message in reply.text and 'value="office=North" checked' in reply.text
