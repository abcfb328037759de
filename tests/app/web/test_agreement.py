"""Each question has one answer, wherever it is asked."""

from datetime import date

from forenote.core.periods import Frequency
from forenote.core.records import Status
from forenote.store import current
from tests.support import web


def open_now(site):
    with site.store.read() as connection:
        return current.open_episodes(connection)


def test_the_gravest_episode_has_the_most_people_in_excess_now(site):
    titles = ["Syria · North", f"Mali · {web.MARKUP}", "Iraq · South"]
    assert [one.alert.series.title for one in open_now(site)] == titles
    site.publish(web.series("Syria", "North"), [260], last=date(2024, 3, 4))
    site.publish(web.series("Mali", web.MARKUP), [440], last=date(2024, 3, 4))
    first, second, _ = found = open_now(site)
    assert [first.alert.series.title, second.alert.series.title] == titles[1::-1]
    assert second.excess > first.excess
    assert round(second.excess_now) == round((260 - second.alert.expected / second.alert.window) * 30 / 7)
    assert [row["id"] for row in site.rows("episodes", state="open", sort="gravest")] == [one.id for one in found]
    assert [row["title"] for row in site.rows("series", show="open")] == [one.alert.series.title for one in found]


def test_a_partial_period_does_not_lower_an_episodes_rank(site):
    before = open_now(site)[0]
    site.publish(web.series("Syria", "North"), [10], [Status.PARTIAL], last=date(2024, 3, 4))
    assert open_now(site)[0].excess_now == before.excess_now


def test_the_latest_figure_of_a_day_stands_beside_the_same_weekday(site):
    daily = web.series("Chad", "East", "daily", Frequency.DAY)
    site.publish(daily, list(range(400)))
    with site.store.read() as connection:
        latest = current.latest_figures(connection, [daily, web.series("Nowhere", "East")])
    assert [(one.value, one.before, one.year_before) for one in latest.values()] == [(399, 392, 35)]
