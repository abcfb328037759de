"""From the total to its parts and back, from a hotspot to its reason, and what stays on a page."""

import re
from datetime import timedelta
from html import unescape

import numpy as np
import pytest

from forenote.core.periods import Frequency
from tests.support.web import NOW, series


def links(site, series_id):
    return set(re.findall(r'href="/series/(\w+)"', site.client.get(f"/series/{series_id}").text))


def test_the_total_leads_to_each_origin_and_office_and_each_of_them_leads_back(site):
    (total,) = re.findall(
        r'class="whole">\s*<th scope="row"><a href="/series/(\w+)"', site.client.get("/hotspots").text
    )
    members = {row["series_id"] for by in ("origin", "office") for row in site.rows("hotspots", by=by)} - {total}
    assert len(members) > 5 and members <= links(site, total)
    assert all(total in links(site, member) for member in members)
    assert "By origin" in (page := site.text(f"/series/{total}")) and "By office" in page


def test_why_answers_for_any_day_of_any_period(site):
    path, first = f"/series/{site.rise['series_id']}?why=", site.rows("episodes", series=site.rise["series_id"])[-1]
    assert "No new alert for week of 6 Mar 2023" in site.text(f"{path}2023-03-09").replace("the week", "week")
    assert "There was an alert for" in site.text(path + first["since"])
    for wrong, says in (("1999-01-01", "no figure for that"), ("2024-03-04", "no figure for that"), ("x", "Write the")):
        assert says in (page := site.text(path + wrong)) and "Latest figures" in page


@pytest.mark.parametrize("frequency", [Frequency.DAY, Frequency.WEEK])
def test_why_gives_the_figure_and_the_range_that_hotspots_shows(site, frequency):
    random = np.random.default_rng(3)
    for origin in ("Chad", "Niger"):
        values = random.poisson(100, 200).astype(float)
        values[-1 - 2 * (7 // frequency.days)] += 25 if frequency is Frequency.WEEK else 60
        site.publish(series(origin, "North", "posts", frequency), values)
    site.run()
    page = site.client.get("/hotspots?source=posts&by=origin").text
    cells = re.findall(r'range (\S+) to (\S+): (\w+)[^>]*><a href="([^"#]+)[^>]*><small>.?</small>([\d,]+)', page)
    chosen = {cell[2]: cell for cell in cells}
    assert {"above", "within"} <= chosen.keys()
    for standing, (low, high, _, link, figure) in chosen.items():
        said = site.text(unescape(link))
        assert re.search(f"On its own, {figure} .*? was {standing} its range of {low} to {high}", said)


def test_a_forecast_that_is_being_refreshed_says_so(site):
    subject = series("Türkiye", "North")
    assert "being refreshed" not in site.text(f"/series/{subject.id}")
    site.publish(subject, [1900], last=NOW.date() - timedelta(days=8))
    page = site.text(f"/series/{subject.id}")
    assert "being refreshed" in page and "The earlier forecast" in page and "Central" in page
    assert site.rows(f"series/{subject.id}/forecast") == []
    site.run()
    assert "being refreshed" not in (page := site.text(f"/series/{subject.id}")) and "Central" in page


def test_a_wrong_range_of_dates_keeps_the_form(site):
    reply = site.client.get("/episodes?from=2024-03-01&to=2023-01-01&direction=down")
    assert reply.status_code == 400 and "with the earlier one under From" in reply.text
    assert all(kept in reply.text for kept in ('value="2024-03-01"', 'value="2023-01-01"', 'value="down" selected'))
