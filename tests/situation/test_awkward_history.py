"""Every surface tells the same about one awkward history. All figures are simulated.

The days of a file are added up to weeks, for three offices and their derived sums:

- Syria in the north has been high for ten weeks, and its last whole week is revised.
- Mali in the south rises in the last whole week, and Iraq in the south falls.
- Chad in the east rose half a year ago, and then that office stopped reporting.
- Syria in the south rose in the week before, and is back at its usual level.
- Iraq in the north seems to rise, until a revision takes that back.
- The latest week has three days so far.
"""

import re
from datetime import UTC, date, datetime, timedelta
from html import unescape

import psycopg
import pytest
from click.testing import CliRunner
from psycopg.rows import dict_row

from forenote.alerts import digest, digest_message
from forenote.cli import main
from forenote.service import assembly
from tests.support import web
from tests.support.channels import MailServer
from tests.support.monitor import channel, save, usual

WEEKS = 130
LAST_WHOLE = date(2024, 2, 26)
LEVELS = {
    ("North", "Syria"): 700,
    ("North", "Iraq"): 560,
    ("North", "Mali"): 490,
    ("South", "Syria"): 630,
    ("South", "Iraq"): 420,
    ("South", "Mali"): 350,
    ("East", "Chad"): 70,
}
RELEASES = (
    (datetime(2024, 2, 27, 9, tzinfo=UTC), WEEKS - 1, False),
    (datetime(2024, 3, 5, 9, tzinfo=UTC), WEEKS, False),
    (datetime(2024, 3, 7, 9, tzinfo=UTC), WEEKS + 1, True),
)
"""When each came, how many weeks it has, and whether it has the revisions."""
RISES = {"North · Syria", "South · Mali", "South · Syria", "East · Chad"}
RISING_SUMS = {"Total", "North · total", "South · total", "Syria · total", "Mali · total"}
FALLS, FALLING_SUMS = {"South · Iraq"}, {"Iraq · total"}
SOURCE = (
    '[[source]]\nname = "own"\nkind = "file"\npath = "own.csv"\nfrequency = "week"\nrepeats = "sum"\nevery = "1s"\n'
)


def write(path, weeks, revised):
    figures = {key: [usual(level, week) for week in range(WEEKS + 1)] for key, level in LEVELS.items()}
    figures["North", "Syria"][-11:] = [*[2100] * 9, 2450 if revised else 2100, 700]
    figures["South", "Mali"][-2], figures["South", "Iraq"][-2] = 1400, 35
    figures["South", "Syria"][-3] = 1900
    figures["East", "Chad"][-28:] = [280, 280]
    if not revised:
        figures["North", "Iraq"][-2] = 1680
    first = LAST_WHOLE - timedelta(weeks=WEEKS - 1)
    rows = [
        f"{first + timedelta(weeks=week, days=day)},{office},{origin},{(value + day) // 7}\n"
        for (office, origin), values in figures.items()
        for week, value in enumerate(values[:weeks])
        for day in range(7 if week < WEEKS else 3)
    ]
    save(path, "date,office,origin,applications\n" + "".join(rows))


def plain(markup):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class History:
    """The monitor after three releases, with the mails that it sent and a replay of the last file."""

    def __init__(self, site, url, mails):
        self.site, self.url = site, url
        self.mails = [plain(mail.get_body(["html"]).get_content()) for _, mail in mails]
        folder = site.config.folder
        words = ["replay", folder / "own.csv", "--frequency", "week", "--repeats", "sum", "--out", folder / "out"]
        assert CliRunner().invoke(main, map(str, words), catch_exceptions=False).exit_code == 0
        self.replay = plain((folder / "out/report.html").read_text("utf-8").partition("The whole period")[0])
        with site.store.read() as connection:
            messaging = digest_message.for_one_digest(connection, assembly.messaging(site.config))
            made = digest.gather(connection, messaging, site.now - timedelta(weeks=1), site.now)
            self.digest = digest_message.digest_message(connection, "digest", made, messaging, None, mail=False)
        self.situation = made.situation
        self.page, self.status = site.text("/"), site.command("status")
        self.open = site.rows("episodes", state="open", sums="with")

    def view(self, query):
        with psycopg.connect(self.url, row_factory=dict_row) as connection:
            return connection.execute(query).fetchall()

    def metric(self, name, **labels):
        return web.metric(self.site.client.get("/metrics").text, name, **labels)


@pytest.fixture
def history(tmp_path, postgres_url, authority):
    with MailServer(authority, "plain") as server:
        rest = f'[database]\nurl = "{postgres_url}"\n[forecast]\nenabled = false\n[digest]\nenabled = false\n'
        recipient = channel("duty", f"{server.url}&to=duty@example.org")
        (tmp_path / "forenote.toml").write_text(SOURCE + recipient + rest, "utf-8")
        site = web.Visit(tmp_path)
        with site.store:
            for now, weeks, revised in RELEASES:
                write(tmp_path / "own.csv", weeks, revised)
                site.now = now
                assert site.run() == []
            yield History(site, postgres_url, server.mails)


def test_every_surface_tells_the_same(history):
    """One test, since the history takes a while to load."""
    check_what_is_open(history)
    check_the_counts(history)
    check_the_total(history)
    check_the_excess(history)
    check_what_is_easing(history)


def check_what_is_easing(history):
    rows = history.view(
        "SELECT title FROM report_all_episodes JOIN report_all_series USING (series_id) WHERE is_easing"
    )
    assert (
        [row["title"] for row in rows] == [row["title"] for row in history.open if row["easing"]] == ["South · Syria"]
    )
    assert history.site.text("/episodes?state=open").count("▲ Easing") == 1
    assert re.search(r"South · Syria, applications: .* Easing: \d+ in the week of 26 February", history.digest.text)
    assert "new or worse with the latest figures" in history.page and "None new" not in history.page


def check_what_is_open(history):
    wanted = dict.fromkeys(RISES | RISING_SUMS, "up") | dict.fromkeys(FALLS | FALLING_SUMS, "down")
    rows = history.view(
        "SELECT * FROM report_all_episodes JOIN report_all_series USING (series_id) WHERE state = 'open'"
    )
    for found in (history.open, rows):
        assert {row["title"]: row["direction"] for row in found} == wanted
    listed = re.findall(r"^  \w{8}  \w+, (up|down) +(.+) \(own\)(?: +easing)?$", history.status, re.MULTILINE)
    assert {title: direction for direction, title in listed} == wanted
    for title in RISES | FALLS:
        assert f"- {title}, applications: " in history.digest.text.partition("REVISED")[0]
    assert "Correction: North · Iraq" in history.mails[-1] and "REVISED\n- North · Iraq" in history.digest.text
    assert history.metric("series_level", title="North · Iraq") == [0]
    for text in (history.replay, history.page):
        assert "1 open rise or fall is not ranked" in text
        assert "Chad" not in text and "North · Iraq" not in text


def check_the_counts(history):
    counts = "9 rises are open. 5 of these are in sums. 1 is easing. 2 falls are open. 1 of these is in a sum."
    for text in (history.replay, history.digest.text, plain(history.digest.html), history.digest.chat, history.status):
        assert counts in text
    assert re.search(r"9 rises are open\b.* 5 of these are in sums\. 1 is easing\..* 2 falls open\.", history.page)
    assert "4 new, 7 continuing" in history.digest.subject
    status = history.site.client.get("/api/v1/status").json
    for field, metric, wanted in (("open", "open_episodes", [4, 1]), ("open_sums", "open_sum_episodes", [5, 1])):
        assert [status[field]["rises"], status[field]["falls"]] == wanted
        assert [sum(history.metric(metric, direction=direction)) for direction in ("up", "down")] == wanted


def check_the_total(history):
    """It is that of the last whole week, as revised. The metrics have the partial week, and say so."""
    api = history.site.client.get("/api/v1/situation").json
    (total,), (row,) = api["totals"], history.view("TABLE report_totals")
    assert (total["period"], total["value"]) == (str(row["period"].astimezone(UTC).date()), row["value"])
    assert (total["period"], total["value"]) == ("2024-02-26", 5589)
    assert (total["usual"], total["year_before"]) == pytest.approx((row["usual"], row["year_before"]), abs=0.05)
    for text in (history.replay, history.mails[-1], history.digest.text):
        assert api["sentences"][0] in text
    assert f"5,589 in all in the week of 26 February 2024 Usual level {total['usual']:,.0f}" in history.page
    assert (history.metric("total_value"), history.metric("total_partial")) == ([1333], [1])
    assert "Total, week of 4 Mar, partial: 1,333" in history.digest.text


def check_the_excess(history):
    wanted = {
        alert.episode: history.situation.judged.since(alert).excess
        for alert in (*history.situation.open.rises, *history.situation.open.falls)
    }
    rows = history.view("SELECT episode_id AS id, excess_now FROM report_all_episodes WHERE state = 'open'")
    for found in (history.open, rows):
        assert {row["id"]: row["excess_now"] for row in found} == pytest.approx(wanted, abs=0.01)
    excess = {row["title"]: row["excess_now"] for row in history.open}
    for title, figure in (("North · Syria", 2450), ("South · Mali", 1400)):
        usual_level = round(figure - excess[title] * 7 / 30)
        for text in (history.replay, history.page):
            assert f"{title}, {figure:,} against a usual {usual_level}" in text
        for text in (history.mails[-1], plain(history.digest.html)):
            assert f"{title} {figure:,} {usual_level} " in text
