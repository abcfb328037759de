"""Each question has one answer, wherever it is asked."""

import math
import re
from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest
from psycopg.rows import dict_row

from forenote.alerts import digest
from forenote.core.periods import Frequency
from forenote.core.records import Status
from forenote.service import assembly
from forenote.situation import stored
from forenote.store import current, sources
from tests.support import web
from tests.support.web import metric


def open_now(site, sums=True):
    with site.store.read() as connection:
        return [one for one in current.open_episodes(connection) if sums or not one.alert.series.derived]


def excess_now(site):
    return {row["id"]: row["excess_now"] for row in site.rows("episodes", state="open", sums="with")}


def test_the_gravest_episode_has_the_most_people_in_excess_now(site):
    titles = ["Syria · North", f"Mali · {web.MARKUP}", "Iraq · South"]
    assert [one.alert.series.title for one in open_now(site, sums=False)] == titles
    site.publish(web.series("Syria", "North"), [260], last=date(2024, 3, 4))
    site.publish(web.series("Mali", web.MARKUP), [440], last=date(2024, 3, 4))
    first, second, _ = found = open_now(site, sums=False)
    assert [first.alert.series.title, second.alert.series.title] == titles[1::-1]
    assert second.alert.excess > first.alert.excess
    excess = excess_now(site)
    assert excess[second.id] == pytest.approx(
        (260 - site.rows("series", q="Syria north")[0]["expected"]) * 30 / 7, abs=0.01
    )
    with site.store.read() as connection:
        told = [(one.series, pytest.approx(one.excess, abs=0.01)) for one in stored.gather(connection, site.now).rises]
    assert told == [(one.alert.series, excess[one.id]) for one in (first, second)]
    assert [row["id"] for row in site.rows("episodes", state="open", sort="gravest")] == [one.id for one in found]
    assert [row["title"] for row in site.rows("series", show="open")] == [one.alert.series.title for one in found]


def test_a_partial_period_does_not_lower_an_episodes_rank(site):
    before = site.rise
    site.publish(web.series("Syria", "North"), [10], [Status.PARTIAL], last=date(2024, 3, 4))
    assert (site.rise["id"], site.rise["excess_now"]) == (before["id"], before["excess_now"])


def test_the_latest_figure_of_a_day_stands_beside_the_same_weekday(site):
    daily = web.series("Chad", "East", "daily", Frequency.DAY)
    site.publish(daily, list(range(400)))
    with site.store.read() as connection:
        latest = current.latest_figures(connection, [daily, web.series("Nowhere", "East")])
    assert [(one.value, one.before, one.year_before) for one in latest.values()] == [(399, 392, 35)]


def view(url, query):
    with psycopg.connect(url, row_factory=dict_row) as connection:
        return connection.execute(query).fetchall()


@pytest.mark.parametrize("last_week", ["ooooooo", "oo-o-oo", "oopoooo", "oooooop", "o-opoo-"])
def test_a_daily_rise_has_one_excess_whichever_days_are_missing_or_partial(on_postgresql, site, last_week):
    chad = web.series("Chad", "East", "daily", Frequency.DAY)
    days = {"o": (140, Status.OK), "-": (math.nan, Status.MISSING), "p": (9, Status.PARTIAL)}
    figures = [*((50 + day % 5, Status.OK) for day in range(500)), *map(days.get, "o" * 20 + last_week)]
    site.publish(chad, *map(list, zip(*figures, strict=True)))
    with site.store.read() as connection:
        (rise,) = stored.gather(connection, site.now, only=["daily"]).stories
    (row,) = view(on_postgresql, f"SELECT excess_now FROM report_episodes WHERE series_id = '{chad.id}'")
    assert [excess_now(site)[rise.alert.episode], row["excess_now"]] == pytest.approx(
        [rise.latest.excess] * 2, abs=0.01
    )


def digest_of(site):
    with site.store.read() as connection:
        return digest.gather(connection, assembly.messaging(site.config), site.now - timedelta(weeks=1), site.now)


def open_everywhere(site, url):
    """The open episodes' ids, once every surface has been found to give the same ones in the same order."""
    rows = site.rows("episodes", state="open", sort="gravest", sums="with")
    ids, scrape = [row["id"] for row in rows], site.client.get("/metrics").text
    assert [one.id for one in open_now(site)] == ids
    assert re.findall(r'href="/episodes/(\w+)"', site.client.get("/episodes?state=open&sort=gravest").text) == ids
    assert bool(ids) == (f"All {len(ids)} open episode" in site.text("/"))
    status = site.command("status", "--all")
    assert f"Open episodes: {len(ids) or 'none'}" in status
    assert re.findall(r"^  ([0-9a-f]{8})  ", status, re.MULTILINE) == [key[:8] for key in ids]
    sections = digest_of(site).sections
    assert {entry.event.episode for name in ("new", "worsening", "continuing") for entry in sections[name]} == set(ids)
    counts = [sum(metric(scrape, name)) for name in ("open_episodes", "open_sum_episodes")]
    assert counts == [sum(row["derived"] == derived for row in rows) for derived in (False, True)]
    found = {row["episode_id"]: row for row in view(url, "SELECT * FROM report_all_episodes WHERE state = 'open'")}
    assert found.keys() == set(ids)
    for row in rows:
        assert found[row["id"]]["excess_now"] == pytest.approx(row["excess_now"], abs=0.01)
        assert found[row["id"]]["is_acknowledged"] == bool(row["handled"])
    return ids


def test_every_surface_has_the_same_open_episodes_also_after_a_source_is_removed(on_postgresql, site):
    first = open_everywhere(site, on_postgresql)
    assert len(first) > 3
    site.act(f"episodes/{first[0]}/acknowledge", author="Ana")
    for action in ("false-alarm", "undo-false-alarm"):
        site.act(f"episodes/{first[1]}/{action}", author="Ana", reason="Backlog")
    site.publish(web.series("Syria", "North"), [260], last=date(2024, 3, 4))
    assert open_everywhere(site, on_postgresql) != first

    settings = site.config.path
    settings.write_text(re.sub(r'\[\[source]]\nname = "applications"[^[]*', "", settings.read_text("utf-8")), "utf-8")
    site.run()
    assert open_everywhere(site, on_postgresql) == []
    assert "No longer watched" in site.text(f"/episodes/{site.rows('episodes', state='unwatched')[0]['id']}")


def test_every_surface_has_the_same_freshness(on_postgresql, site):
    site.now = now = datetime.now(UTC)  # The views read the server's clock.
    recent, troubles = (
        now.date() - timedelta(days=9),
        {
            "fresh": {},
            "failing": {"failure": "It is locked.", "overdue_since": now},
            "held": {"overdue_since": now},
            "overdue": {"overdue_since": now, "newest_rejected": "B7 is no number."},
            "rejected": {"newest_rejected": "B7 is no number."},
            "retired": {"retired": True, "failure": "It is locked."},
        },
    )
    wanted = {name: name for name in troubles} | {"waiting": "waiting", "patient": "fresh", "monthly": "fresh"}
    wanted |= dict.fromkeys(("applications", "news", "searches", "impatient", "stale"), "old")
    for name in troubles:
        site.publish(web.series("Chad", "East", name), [5], last=recent)
    for name, frequency, days in (
        ("patient", "week", 60),
        ("impatient", "day", 5),
        ("monthly", "month", 120),
        ("stale", "month", 190),
    ):
        last = now.date() - timedelta(days=days)
        site.publish(
            web.series("Chad", "East", name, Frequency(frequency)),
            [5],
            last=last.replace(day=1) if frequency == "month" else last,
        )
    with site.store.write() as connection:
        delays = {"patient": {"delay_seconds": 60 * 86_400}, "impatient": {"delay_seconds": 0}, "waiting": {}}
        for name, values in (troubles | delays).items():
            sources.save(connection, name, kind="file", **values)
        web.hold(connection, "held")

    assert {row["name"]: row["condition"] for row in site.rows("sources")} == wanted
    views = view(on_postgresql, "SELECT source, replace(condition, 'ok', 'fresh') AS condition FROM report_sources")
    assert {row["source"]: row["condition"] for row in views} == wanted
    del wanted["retired"]
    assert {line.name: line.condition for line in digest_of(site).sources} == wanted
    status, scrape = site.command("status"), site.client.get("/metrics").text
    for name, condition in wanted.items():
        assert re.search(rf"^  {name} +{condition} ", status, re.MULTILINE)
        assert metric(scrape, "source_condition", source=name, condition=condition) == [1]
    assert (
        view(on_postgresql, "TABLE report_service")[0]["is_stopped"]
        is site.client.get("/api/v1/status").json["stopped"]
    )


def test_the_page_the_metrics_and_grafana_open_with_the_same_totals(on_postgresql, site):
    site.publish(web.series("Chad", "East", "daily", Frequency.DAY), [50 + day % 7 for day in range(400)])
    totals = {one["source"]: one for one in site.client.get("/api/v1/situation").json["totals"]}
    rows = {row["source"]: row for row in view(on_postgresql, "TABLE report_totals")}
    assert rows.keys() == totals.keys() == {"applications", "daily"}
    for name, total in totals.items():
        for field in ("value", "usual", "year_before"):
            assert rows[name][field] == pytest.approx(total[field], abs=0.05)
        assert f"{total['value']:,.0f}" in site.text("/")
    assert (rows["applications"]["is_record"], rows["daily"]["is_record"]) == (True, False)
    assert "a record" in site.text("/")
    assert metric(site.client.get("/metrics").text, "total_value") == [totals["applications"]["value"]]


def test_a_program_that_adds_up_rows_counts_nobody_twice(on_postgresql, site):
    (total,) = site.client.get("/api/v1/situation").json["totals"]
    context = "SELECT series_id FROM report_series WHERE role <> 'count'"
    week = f"WHERE period = '2024-02-26 00:00Z' AND series_id NOT IN ({context})"
    assert total["derived"] and {total["value"]} == {
        sum(row["value"] for row in site.rows("series", source="applications")),
        sum(row["value"] for row in site.rows("series", parts_of=total["series_id"])),
        sum(metric(site.client.get("/metrics").text, "series_value", source="applications")),
        view(on_postgresql, f"SELECT sum(value) FROM report_figures {week}")[0]["sum"],
        *(
            sum(row["reported"] for row in site.rows("hotspots", by=label) if row["period"] == "2024-02-26")
            for label in ("origin", "office")
        ),
    }
    sums = {row["id"] for row in site.rows("series", sums="only") if row["derived"] and row["total"]}
    assert len(sums) == 4 and not sums & {row["series_id"] for row in site.rows("episodes")}
    for name in ("series", "figures", "statistics", "episodes", "forecasts", "forecast_record"):
        own, every = (
            {row["series_id"] for row in view(on_postgresql, f"TABLE report_{one}{name}")} for one in ("", "all_")
        )
        assert own == every - sums != every, name


def test_a_doubt_that_only_its_own_release_bore_out_stands_everywhere_until_the_next(on_postgresql, site):
    chad = web.series("Chad", "East", "weekly")
    site.publish(chad, [50 + week % 7 for week in range(70)], last=date(2024, 2, 5))

    def doubted():
        [row] = site.rows("episodes", state="open", source="weekly")
        [seen] = view(on_postgresql, f"SELECT reason FROM report_episodes WHERE episode_id = '{row['id']}'")
        assert seen["reason"] == row["reason"]
        marked = view(on_postgresql, f"SELECT 1 FROM report_figures WHERE is_suspect AND series_id = '{chad.id}'")
        texts = row["reason"], site.text(f"/episodes/{row['id']}"), site.command("explain", row["id"])
        return [bool(marked), *("one release with a possible data error" in " ".join(text.split()) for text in texts)]

    site.publish(chad, [6400, 6600], last=date(2024, 2, 19))
    assert doubted() == [True] * 4
    site.publish(chad, [6500], last=date(2024, 2, 26))
    assert doubted() == [False] * 4
