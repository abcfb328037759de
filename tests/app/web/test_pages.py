import re
from datetime import date, timedelta
from unittest.mock import patch

import pytest

from forenote.core.periods import Frequency, from_date
from forenote.core.records import Status
from forenote.situation import stored
from forenote.store import context, messages, sources
from tests.support import web
from tests.support.monitor import Monitor, save
from tests.support.web import MARKUP, NOW

NAN = float("nan")


def test_every_link_leads_somewhere_and_no_page_lets_a_label_out_as_markup(site):
    def get(path):
        response = site.client.get(path)
        assert response.mimetype != "text/html" or "<img src=x" not in response.text, path
        response.close()
        return response.status_code, response.text if response.mimetype == "text/html" else ""

    paths = web.crawl(get)
    assert {"/hotspots", "/series", "/episodes", "/sources", "/releases", "/messages", "/activity"} <= paths
    assert sum("format=csv" in path for path in paths) > 20


def test_the_overview_answers_both_questions(site):
    text = site.text("/")
    status = site.client.get("/api/v1/status").json
    sums = status["open_sums"]["rises"]
    assert f"{2 + sums} rises are open" in text and f"{sums} of these are in sums. 7 series watched." in text
    assert f"{2 + sums} new or worse with the latest figures. {2 + sums} not yet acknowledged." in text
    assert re.search(
        r"Applications [\d,]+ in all in the week of 26 February 2024 Usual level [\d,]+ .* A year before", text
    )
    assert "No source is late The newest figures are for the week of 26 February 2024." in text
    assert text.index("Syria · North") < text.index("Mali ·") < text.index("Iraq · South")
    assert "Simulated data" in text


def test_a_stopped_monitor_does_not_look_like_a_calm_one(site):
    for origin, office in (("Syria", "North"), ("Mali", MARKUP), ("Iraq", "South")):
        site.publish(web.series(origin, office), [web.LEVELS[origin, office]])
    assert "Nothing unusual" in site.text("/")
    site.now += timedelta(days=2)
    text = site.text("/")
    assert "The monitor has stopped" in text and "no all-clear" in text
    assert "Nothing unusual" not in text


def test_a_failing_source_and_one_with_old_figures_are_named(site):
    with site.store.write() as connection:
        sources.save(connection, "news", failure="news.csv is locked", failures=2)
    site.publish(web.series("Chad", "East", "archive"), [5, 6, 7], last=date(2020, 1, 6))
    assert "archive has nothing after the week of 6 January 2020; news is failing." in site.text("/")
    assert "2 checks failed in a row: news.csv is locked" in site.text("/sources")
    assert "see note" in site.text("/sources")


def test_every_page_works_before_any_figure_is_loaded(folder, open_site):
    (folder / "forenote.db").unlink()
    site = open_site()
    assert "There are no figures yet" in site.text("/")
    assert "Nothing unusual" not in site.text("/")
    for path in ("hotspots", "series", "episodes", "sources", "messages", "activity", "metrics", "api/v1/hotspots"):
        assert site.client.get(f"/{path}").status_code == 200


def test_the_series_page_has_forecast_evidence_context_and_revisions(site):
    with site.store.write() as connection:
        day = from_date(NOW.date()) - 5
        urls = ("https://news.example/report", "javascript:alert(1)")
        context.save_reports(connection, [context.Report("SY", day, "conflict", url, 1) for url in urls])
    text = site.text(f"/series/{site.rise['series_id']}")
    assert site.rise["reason"] in text
    assert "Forecast for the week of 4 March 2024" in text and "In a backtest, such ranges held" in text
    assert "Evidence for week of 26 Feb 2024" in text and "▲ rise" in text
    assert "Syria news" in text and "Syria searches" in text
    assert "news.example/report" in text and "javascript:" not in text
    assert "week of 19 Feb 2024 111 126" in text


def test_a_forecast_that_the_figures_have_overtaken_is_not_drawn(site):
    one = web.series("Türkiye", "North")
    assert 'class="fan"' in site.client.get(f"/series/{one.id}").text
    site.publish(one, [400] * 6, last=date(2024, 4, 8))
    assert 'class="fan"' not in site.client.get(f"/series/{one.id}").text


def test_an_episode_keeps_its_figure_beside_the_revised_one(site):
    episode = site.rise["id"]
    site.publish(web.series("Syria", "North"), [850])
    text = site.text(f"/episodes/{episode}")
    assert "900 850" in text
    assert "duty: ✓ sent" in text and "director: awaiting approval" in text


@pytest.mark.parametrize(
    ("values", "status", "says"),
    [
        ([0], [Status.OK], "26 Feb 2024: 0"),
        ([NAN], [Status.WITHHELD], "26 Feb 2024: withheld"),
        ([7, NAN], [Status.OK, Status.WITHHELD], "26 Feb 2024: withheld"),
        ([40] * 400 + [9], [Status.OK] * 400 + [Status.PARTIAL], "26 Feb 2024: 9 so far"),
    ],
)
def test_a_series_with_little_to_draw_still_has_a_page(site, values, status, says):
    one = web.series("Chad", "East", "daily", Frequency.DAY)
    site.publish(one, values, status)
    assert says in site.text(f"/series/{one.id}")
    assert "Chad · East" in site.text("/series?q=chad")
    assert site.client.get("/").status_code == 200


def test_the_links_in_a_message_open_its_episodes(site):
    with site.store.read() as connection:
        text = messages.find(connection)[0].text
    link = site.config.web.link(f"/episodes/{site.rise['id']}")
    assert link in text
    assert "Syria · North: rise from" in site.text(link)


def test_a_plan_whose_beds_may_run_out_is_on_the_overview_and_has_a_page(site):
    assert "Beds may" not in site.text("/") and "There is no plan" in site.text("/beds")
    with site.config.path.open("a", encoding="utf-8") as file:
        file.write('[[plan]]\nname = "Reception"\nsource = "applications"\nstay = "30d"\nbeds = 900\n')
    site.run()
    assert "Beds may have run out: Reception" in site.text("/")
    assert "Chance of more than 900" in site.text("/beds")
    assert {(row["name"], row["at_risk"], row["beds"]) for row in site.rows("plans")} == {("Reception", True, 900)}
    assert web.metric(site.client.get("/metrics").text, "plan_shortage_chance", plan="Reception")[0] > 0.9


def test_a_series_whose_figures_were_all_withdrawn_keeps_its_page_and_leaves_the_lists(site):
    one = web.series("Chad", "East")
    site.publish(one, [5, 6])
    site.publish(one, [NAN, NAN])
    assert "Every figure of this series has been withdrawn" in site.text(f"/series/{one.id}")
    assert site.rows("series", q="chad") == []


def test_a_click_leads_from_the_hotspots_to_a_sum_and_on_to_its_parts(site):
    def follow(path, name):
        return re.search(rf'href="(/series/\w+)">{name}</a>', site.client.get(path).text)[1]

    whole = follow("/hotspots", "Syria")
    text = site.text(whole)
    assert "a derived sum of 2 series" in text and "not a count of people" in text
    assert text.index("Its parts") < text.rindex("Syria · North") < text.rindex("Syria · South")
    part = follow(whole, "Syria · North")
    assert part == f"/series/{site.rise['series_id']}" and follow(part, "Syria · total") == whole


def test_the_same_labels_from_two_sources_can_be_told_apart(site):
    for one in (web.series("Syria", "North"), web.series("Syria", "North", "registry")):
        site.publish(one, [120] * 100 + [900])
        site.act(f"series/{one.id}/silence", author="Ana", reason="Known", until="2024-03-08")
    for path in ("/", "/series?q=syria", "/episodes", "/activity"):
        assert set(re.findall(r"Syria · North \(?(applications|registry)", site.text(path))) == {
            "applications",
            "registry",
        }, path


@pytest.mark.parametrize(
    ("trouble", "says"),
    [
        ({"failure": "It is locked."}, "applications is failing"),
        ({"overdue_since": NOW}, "applications is overdue"),
        ({"newest_rejected": "D7 reads 4 500 (est)."}, "applications has its newest figures rejected"),
        ({}, "applications has a release held back"),
    ],
)
def test_the_overview_gives_no_all_clear_while_a_source_is_in_trouble(tmp_path, trouble, says):
    monitor = Monitor(tmp_path, "")
    monitor.run()
    site = web.Visit(tmp_path)
    assert "Nothing unusual" in site.text("/") and "No source is late" in site.text("/")
    with site.store, site.store.write() as connection:
        if trouble:
            sources.save(connection, "applications", **trouble)
        else:
            web.hold(connection, "applications")
    text = site.text("/")
    assert says in text and "no all-clear" in text
    assert "Nothing unusual" not in text and "No source is late" not in text


def test_a_rise_that_lasts_stays_visible_as_a_new_level(site):
    one = web.series("Chad", "East", "registry")
    site.publish(one, [100] * 110 + [400] * 70)
    (row,) = site.rows("series", show="new_level")
    (episode,) = site.rows("episodes", series=one.id)
    assert (row["id"], row["new_level"], episode["new_level"]) == (one.id, "up", True)
    assert re.search(r"At a new level .*Chad · East registry · applications ▲ New level", site.text("/"))
    for path in (f"/series/{one.id}", f"/episodes/{episode['id']}", f"/episodes?series={one.id}"):
        text = site.text(path)
        assert "new level" in text.lower() and not re.search(r"Ended (week|known)", text), path


def test_an_alerts_page_gives_the_one_figure_that_it_compared_with(site):
    rise = site.rise
    text, usual = site.text(f"/episodes/{rise['id']}"), f"{rise['expected']:,.0f}"
    assert rise["window"] == 1 and f"about {usual}" in rise["reason"]
    assert f"26 Feb 2024: 900, usual level {usual} (" in text and f"{usual} 900 unchanged" in text


def test_a_quiet_series_says_what_figure_would_have_raised_an_alert(site):
    one = web.series("Türkiye", "North")
    least = re.search(r"No new alert for .*? ([\d,]+) or more .*? as a rise", site.text(f"/series/{one.id}?why=true"))[
        1
    ]
    site.publish(one, [int(least.replace(",", ""))])
    text = site.text(f"/series/{one.id}")
    assert "Rise open since" in text and "no new alert" not in text


def test_a_fall_that_a_shift_accounts_for_says_so_on_its_page(site):
    moved = {("Syria", "East"): (2000, 20), ("Unknown", "East"): (30, 2010), ("Iraq", "West"): (500, 500)}
    for key, (before, after) in moved.items():
        site.publish(web.series(*key, "registry"), [before] * 110 + [after] * 2)
    (fall,) = site.rows("episodes", source="registry", direction="down")
    for path in (f"/episodes/{fall['id']}", f"/series/{fall['series_id']}"):
        assert re.search("part of a shift.* from 2,000 to 20.* from 30 to 2,010", site.text(path)), path
    assert "Syria · East" not in site.text("/").partition("Open falls")[2]


def test_a_held_release_is_reached_from_the_overview_and_its_decision_from_the_activity(site):
    file = site.config.folder / "applications.csv"
    save(file, "".join(file.read_text("utf-8").splitlines(keepends=True)[:100]))
    site.run()
    assert 'href="/releases?source=applications"' in site.client.get("/").text
    assert 'href="/releases?source=applications"' in site.client.get("/sources").text
    (held,) = site.client.get("/api/v1/releases").json["held"]
    site.act(f"releases/{held['id']}/discard", author="Ana")
    assert f'href="/releases/{held["id"]}"' in site.client.get("/activity").text


def test_the_situation_is_worked_out_once_and_again_after_every_change(site):
    def total():
        return site.client.get("/api/v1/situation").json["totals"][0]

    one, fields = web.series("Türkiye", "North"), {"author": "Ana", "reason": "Strike", "period": "2024-02-26"}
    with patch.object(stored, "gather", wraps=stored.gather) as gather:
        first = total()
        site.act(f"episodes/{site.rise['id']}/acknowledge", author="Ana")
        assert (total(), gather.call_count) == (first, 1)
        for count, action in enumerate(("leave-out", "put-back"), 2):
            site.act(f"series/{one.id}/{action}", **fields)
            assert (total()["value"], gather.call_count) == (first["value"], count)
    site.publish(one, [site.rows("series", q="Türkiye")[0]["value"] + 1])
    assert total()["value"] == first["value"] + 1


def test_a_list_is_paged_and_keeps_its_filter(site):
    for number in range(51):
        site.publish(web.series("Chad", f"Office {number:02}"), [5])
    first = site.client.get("/series?q=chad&sort=name").text
    assert "Office 49" in first and "Office 50" not in first
    assert 'href="?q=chad&amp;sort=name&amp;offset=50"' in first
    assert "Office 50" in site.text("/series?q=chad&sort=name&offset=50")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/series/unknown", 404),
        ("/episodes/unknown", 404),
        ("/hotspots?by=colour", 404),
        ("/series?offset=-1", 400),
        ("/series?offset=99999999999999999999", 400),
        ("/episodes?level=loud", 400),
        ("/series?q=%00", 400),
        ("/series?utm_source=mail&offset=5000", 200),
    ],
)
def test_an_odd_address_gets_a_plain_answer(site, path, status):
    assert site.client.get(path).status_code == status
