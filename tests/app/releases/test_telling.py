"""What people are told and shown about holds, decisions and parts that are late. All figures are simulated."""

import re
from datetime import UTC, date, datetime, timedelta
from html import unescape

import pytest

from forenote.actions.entering import HandEntry
from forenote.store import rollups
from tests.support.daemon import Daemon, Table, file_source, steady
from tests.support.monitor import channel

OFFICES = {"North": 400, "South": 250, "East": 150, "West": 160}
WEB = '[web]\nurl = "https://monitor.example.org"\n'
POSTS = """
[[source]]
name = "counts"
kind = "entry"
frequency = "day"
labels.post = ["North", "South", "East"]
labels.origin = ["Syria", "Mali", "Iraq"]
"""


@pytest.fixture
def table():
    return Table(OFFICES)


@pytest.fixture
def daemon(tmp_path, hook, other, table):
    """`duty` gets everything, and `director` only the alerts on North."""
    route = '[[route]]\nchannels = "director"\nkinds = "alert"\nmatch.office = "North"\n'
    channels = channel("duty", hook.url) + channel("director", other.url)
    with Daemon(tmp_path, file_source() + channels + route + WEB, table.tuesday) as running:
        running.publish(table)
        yield running


def notices(hook):
    return [message for message in hook.take() if message["forenote"]["kind"] == "notice"]


def hold_without_west(daemon, table, **counts):
    table.add_week(**counts)
    daemon.publish(table, only=lambda key: key != ("West",))
    return daemon.held[0]


SPOILT = {
    "an office dropped": lambda text: re.sub(r".*,West,.*\n", "", text),
    "cut off": lambda text: text[:-3],
    "a column renamed": lambda text: text.replace("people", "persons"),
    "another unit": lambda text: re.sub(r"(?m)(,\d+)$", r"\g<1>000", text),
}


@pytest.mark.parametrize("damage", SPOILT)
def test_a_hold_silences_no_rise(daemon, table, hook, other, damage):
    for count in (400, 2000):  # It comes while the source is held already.
        table.add_week(North=count)
        daemon.now = table.tuesday
        daemon.save(SPOILT[damage](table.text()))
        hook.take()
        daemon.run()
    for channel_ in (hook, other):
        (notice,) = notices(channel_)
        assert "a rise for North in a held release" in notice["title"]
        assert re.search(r"North: 2,000\S* in the week of 6 March 2023, against a usual \d.*held", notice["message"])
        assert f"/releases/{daemon.held[0].id}" in notice["message"]
    assert "Total" not in notice["message"]
    assert "A held release shows a rise" in daemon.visit().text("/")
    daemon.run(days=7)
    (digest,) = hook.take()
    assert ("nothing unusual" not in digest["title"], "North: 2,000" in digest["message"]) == (True, True)


def test_a_notice_says_what_was_decided_and_only_a_mended_source_has_recovered(daemon, table, hook):
    hold = hold_without_west(daemon, table)
    steps = [("discard", "discarded", "incomplete"), ("undo", "changed a decision on", "held")]
    steps += [("accept", "accepted", "fresh"), ("undo", "undid", "incomplete")]
    for verb, said, condition in steps:
        hook.take()
        daemon.decide(verb, hold.id)
        daemon.run()
        (notice,) = notices(hook)
        assert f"Ana {said} a release" in notice["message"]
        assert ("Recovered" in notice["title"], f"/releases/{hold.id}" in notice["message"]) == (False, True)
        assert daemon.source.condition == condition
    daemon.publish(table)
    assert ([notice["title"][:10] for notice in notices(hook)], daemon.source.condition) == (["Recovered:"], "fresh")


def test_each_decision_shows_its_totals_beforehand_and_is_taken_back_from_the_page(daemon, table):
    hold, site = hold_without_west(daemon, table), daemon.visit()
    page, before = f"/releases/{hold.id}", daemon.figures(sums=True)

    def foreseen(decision):
        rows = site.client.get(f"/api/v1{page}").json["totals"][decision]
        assert f"{rows[-1]['after']:,.0f}" in site.text(page) + daemon.command("releases", hold.id)
        return {("Total", row["period"]): row["after"] for row in rows}

    def press(label):
        forms = re.findall(r'action="([^"]+)"(.*?)</form>', site.client.get(page).text, re.DOTALL)
        # Enter in a field presses a form's first button.
        assert all(re.search(r"<button[^>]*>", form)[0] == "<button disabled hidden>" for _, form in forms)
        site.submit(unescape(next(path for path, form in forms if f">{label}<" in form)), page, author="Ana")

    for decision, label in (("accept", "It is right: store it"), ("undo", "Undo it")):
        shown = foreseen(decision)
        press(label)
        assert {cell: daemon.figures(sums=True).get(cell) for cell in shown} == shown
    assert daemon.figures(sums=True) == before
    hold = hold_without_west(daemon, table)
    page = f"/releases/{hold.id}"
    press("Discard it")
    press("Take it back")
    assert [release.id for release in daemon.held] == [hold.id]


def test_every_page_with_a_sources_figures_says_that_it_is_held(daemon, table):
    table.add_week(North=2000)
    daemon.publish(table)
    hold_without_west(daemon, table, North=2000)
    site = daemon.visit()
    episode = site.rows("episodes")[0]
    pages = ["/", "/hotspots", "/series", "/episodes", f"/series/{episode['series_id']}", f"/episodes/{episode['id']}"]
    assert [page for page in pages if "Release held" not in site.text(page)] == []


def test_a_newest_week_that_lacks_half_its_series_gives_its_total_with_what_it_lacks(daemon, table, hook):
    table.add_week(North=None, East=None)
    daemon.publish(table)
    page = daemon.visit().text("/")
    lacking = rf"week of 27 February 2023 is {table.total()} so far, without North \(usually about \d+\) and East"
    assert re.search(lacking, page)
    assert (f"{table.total()} so far in the week" in page, "No source is late" in page) == (True, False)
    daemon.run(days=7)
    assert re.search(lacking, hook.take()[-1]["message"])


class Posts(Daemon):
    def enter(self, post, days, level=40, growth=1):
        """For so many days up to yesterday."""
        (source,), today = self.config.sources, (self.now.date() - date(1970, 1, 1)).days
        cells = {
            (series, day): steady(level, day, len(series.title)) * growth ** (day - today + days)
            for series in source.series
            if ("post", post) in series.labels
            for day in range(today - days, today)
        }
        with self.store.write() as connection:
            assert HandEntry(connection, self.config, source, cells, self.now).store(post).changed
        self.run()


@pytest.fixture
def posts(tmp_path, hook):
    with Posts(tmp_path, POSTS + channel("duty", hook.url), datetime(2024, 3, 5, 9, tzinfo=UTC)) as running:
        running.run()
        yield running


@pytest.mark.parametrize("order", [1, -1], ids=["the shorter later", "the shorter first"])
@pytest.mark.parametrize("days", [30, 90])
def test_a_second_posts_shorter_history_is_no_rise(posts, hook, order, days):
    for post, length in [("North", 200), ("South", days)][::order]:
        posts.enter(post, length)
    assert (posts.open_episodes(), [message["title"] for message in hook.take()]) == (set(), [])
    totals = [count for (title, _), count in posts.figures(sums=True).items() if title == "Total"]
    assert [isinstance(count, tuple) for count in totals] == [True] * (200 - days) + [False] * days
    if days == 90:
        for _ in range(10):
            posts.now += timedelta(days=1)
            posts.enter("North", 1, 80)
            posts.enter("South", 1, 80)
        assert ("Total", "up") in posts.open_episodes()


def test_a_new_post_whose_short_history_climbs_is_a_rise(posts):
    posts.enter("North", 200)
    posts.enter("South", 20, level=5, growth=1.25)
    assert ("Total", "up") in posts.open_episodes()
    assert not any(isinstance(count, tuple) for count in posts.figures(sums=True).values())


def test_a_post_that_stops_is_named_within_three_days_and_one_that_never_began_is_shown(posts, hook):
    for post in ("North", "South"):
        posts.enter(post, 120)
    assert "No figure has ever come for East" in posts.visit().text("/")
    titles = []
    for _ in range(2):  # South's last figure is for the day before these, and it is three days old at the end.
        posts.now += timedelta(days=1)
        posts.enter("North", 1)
        titles.append([(notice["title"], notice["message"].count("no figure after")) for notice in notices(hook)])
    assert titles == [[], [("Notice: South is overdue in counts", 1)]]
    (total,) = posts.read(rollups.grand_totals)
    _, so_far = posts.figures(sums=True)[total.title, "2024-03-06"]
    assert f"total for 6 March 2024 is {so_far:.0f} so far, without South" in posts.visit().text("/")
