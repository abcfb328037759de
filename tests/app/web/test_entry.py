import re
from datetime import date, timedelta
from html import unescape

import pytest
from click.testing import CliRunner

from forenote.cli import main
from forenote.core.errors import SettingsError
from forenote.settings.config import load
from forenote.store import figures, release_log
from tests.support.forms import ENTRY_LOGINS, POSTS, admitted_routes, history, log_in, with_posts
from tests.support.web import NOW

YESTERDAY = date(2024, 3, 4)


@pytest.fixture
def post(folder, open_site):
    """Pia, of the post North, with 40 days entered that end the day before yesterday."""
    with_posts(folder)
    visit = open_site(login=ENTRY_LOGINS)
    log_in(visit, "pia")
    assert "Stored 80 figures" in send(visit, pasted=history(), confirm=True)
    return visit


def send(visit, confirm=False, period=YESTERDAY, pasted=None, **counts):
    """Fills in the form as a browser would, and gives the words of the page that follows."""
    path = f"/entry?period={period}"
    page = visit.client.get(path).text
    fields = dict(re.findall(r'name="((?:count|was)-\w+)" value="([^"]*)"', page))
    for title, value in counts.items():
        fields[re.search(rf'<span>{title}\s.*?name="(count-\w+)"', page, re.DOTALL)[1]] = str(value)
    fields = fields if pasted is None else {"pasted": pasted}
    response = visit.submit(path, path, **fields)
    if confirm:
        key = re.search(r'name="confirmed" value="(\w+)"', response.text)[1]
        response = visit.submit(path, path, confirmed=key, **fields)
    text = visit.client.get(path).text if response.status_code == 303 else response.text
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", text)).split())


def stored(visit, day=YESTERDAY):
    source, period = visit.config.sources[-1], (day - date(1970, 1, 1)).days
    with visit.store.read() as connection:
        known = figures.as_of(connection, source.series, since=period, until=period)
    cells = zip(known.row, known.value, known.status, strict=True)
    return {known.series[row].title: (value, "partial")[int(status == 3)] for row, value, status in cells if value >= 0}


def undo_latest(visit, confirm=True):
    path = unescape(re.search(r'action="(/entry/\w+/undo[^"]*)"', visit.client.get("/entry").text)[1])
    return visit.submit(path, "/entry", confirmed=path.split("/")[2] if confirm else "")


def held(visit):
    with visit.store.read() as connection:
        return release_log.held(connection, "posts")


def test_a_post_is_refused_by_every_route_but_its_form(post):
    assert admitted_routes(post, "pia") == {"entry.home", "entry.submit", "entry.undo"}
    page = post.text("/entry")
    assert [word for word in ("South", "Overview", "applications", "Simulated") if word in page] == []


def test_an_entry_is_a_release_with_its_author(either_store, post):
    assert "Stored 2 figures for 4 March 2024" in send(post, Syria=44, Mali=0)
    assert stored(post) == {"North · Syria": 44, "North · Mali": 0}
    assert "No figure was typed or changed" in send(post)
    log_in(post, "ana")
    release = post.client.get("/api/v1/releases?source=posts").json["stored"][0]
    assert "pia entered counts" in post.text(f"/releases/{release['id']}")
    assert "posts: 2 figures for 4 March 2024" in post.text("/activity")


@pytest.mark.parametrize(("typed", "question"), [(400, "Very high"), ("1.000", "Very high"), (3, "Very low")])
def test_a_figure_far_from_the_usual_one_is_stored_only_once_confirmed(post, typed, question):
    assert f"{question}: the expected range is" in send(post, Syria=typed, Mali=9)
    assert stored(post) == {}
    assert "Stored 2 figures" in send(post, Syria=typed, Mali=9, confirm=True)
    assert stored(post)["North · Syria"] == int(str(typed).replace(".", ""))


def test_a_confirmation_does_not_cover_another_figure(post):
    asked = post.submit("/entry", "/entry", pasted="Syria,400")
    key = re.search(r'name="confirmed" value="(\w+)"', asked.text)[1]
    assert "Very high" in post.submit("/entry", "/entry", pasted="Syria,4000", confirmed=key).text
    assert stored(post) == {}


@pytest.mark.parametrize("typed", ["-3", "4.5", "forty", "<5", "1e99"])
def test_what_is_no_count_stores_nothing(post, typed):
    assert "Write a whole number" in send(post, Syria=typed, Mali=9)
    assert stored(post) == {}


def test_a_post_cannot_enter_or_undo_another_posts_figures(post):
    south = next(one for one in post.config.sources[-1].series if one.title == "South · Syria")
    assert post.submit("/entry", "/entry", **{f"count-{south.key}": "5"}).status_code == 403
    assert 'cannot enter counts for "South"' in send(post, pasted="South,Syria,5")
    undo = unescape(re.search(r'action="(/entry/\w+/undo[^"]*)"', post.client.get("/entry").text)[1])
    log_in(post, "sam")
    assert post.submit(undo, "/entry").status_code == 403
    assert len(stored(post, YESTERDAY - timedelta(days=1))) == 2


def test_undoing_puts_back_the_figure_before(post):
    send(post, Syria=44)
    send(post, Syria=55)
    undo_latest(post)
    assert "Undone" in post.text("/entry")
    assert stored(post) == {"North · Syria": 44}
    assert "withdraws the stored figure" in send(post, Syria="")
    send(post, Syria="", confirm=True)
    assert stored(post) == {}


def test_an_old_tab_does_not_undo_a_correction(post):
    send(post, Syria=44, Mali=9)
    old = dict(re.findall(r'name="((?:count|was)-\w+)" value="([^"]*)"', post.client.get("/entry").text))
    send(post, Syria=50)
    post.submit("/entry", "/entry", **{key: "8" if key[0] + text == "c9" else text for key, text in old.items()})
    assert stored(post) == {"North · Syria": 50, "North · Mali": 8}


def test_a_day_that_is_not_over_is_partial_until_it_is_stored_again(post):
    send(post, period=NOW.date(), Syria=41)
    assert stored(post, NOW.date()) == {"North · Syria": "partial"}
    assert "Choose a date from" in post.text("/entry?period=2024-03-06")
    assert post.submit("/entry?period=2024-03-06", "/entry", pasted="Syria,4").status_code == 400
    post.now += timedelta(days=1)
    log_in(post, "pia")
    assert "Store it again" in post.text("/entry")
    send(post, period=NOW.date())
    assert stored(post, NOW.date()) == {"North · Syria": 41}


def test_the_gate_holds_a_broken_entry_and_no_other(either_store, post):
    assert "An analyst has to look" in send(post, pasted=history(times=100), confirm=True)
    day = YESTERDAY - timedelta(days=1)
    assert "Stored 2 figures" in send(post, period=day, Syria=45, Mali=12)
    assert "78 of your figures wait" in post.text("/entry")
    log_in(post, "ana")
    (hold,) = held(post)
    assert "by pia" in hold.title
    assert post.act(f"releases/{hold.id}/accept").json["changed"]
    assert stored(post, day) == {"North · Syria": 45, "North · Mali": 12}
    assert stored(post, day - timedelta(days=1))["North · Syria"] > 3000


def test_a_mistyped_year_is_held(post):
    assert "An analyst has to look" in send(post, period=date(2023, 3, 4), Syria=44)
    assert [kind for kind, _ in held(post)[0].findings] == ["stray date"]


def test_a_new_post_is_not_taken_for_a_renamed_one(post):
    log_in(post, "sam")
    assert "Stored 2 figures" in send(post, period=date(2024, 3, 3), Syria=38, Mali=9)


def test_a_source_whose_entries_stop_is_overdue(post):
    log_in(post, "ana")
    for days, condition in ((0, "incomplete"), (9, "overdue")):
        post.now += timedelta(days=days)
        post.run()
        log_in(post, "ana")
        assert {row["name"]: row["condition"] for row in post.rows("sources")}["posts"] == condition


def test_the_password_command_writes_a_login_for_entry(tmp_path):
    words = ["password", "pia", "--role", "entry", "--password", "long enough words"]
    assert CliRunner().invoke(main, words).exit_code == 2
    lines = CliRunner().invoke(main, [*words, "--match", "post=North"]).output
    (tmp_path / "forenote.toml").write_text(POSTS + lines, "utf-8")
    config = load(tmp_path)
    assert len(list(filter(config.web.login[0].match, config.sources[0].series))) == 2
    (tmp_path / "forenote.toml").write_text(lines.partition("match")[0], "utf-8")
    with pytest.raises(SettingsError, match="go together"):
        load(tmp_path)


def test_a_held_entry_is_listed_and_its_undo_leaves_the_good_one(post):
    send(post, Syria=44)
    assert "Waits for an analyst" in send(post, period=date(2023, 3, 4), Syria=44)
    undo_latest(post)
    assert (held(post), stored(post), "Not stored" in post.text("/entry")) == ([], {"North · Syria": 44}, True)


def test_undo_says_what_it_would_remove_and_waits(post):
    asked = undo_latest(post, confirm=False).text
    assert "Undo this entry?" in asked and "80 figures for 24 January 2024 to 3 March 2024" in asked
    assert len(stored(post, YESTERDAY - timedelta(days=1))) == 2


def test_the_form_says_which_day_it_is_for(post):
    assert "Yesterday · 4 Mar" in (page := post.text("/entry")) and "Today, so far →" in page
    assert "Today, so far · 5 Mar" in post.text("/entry?period=2024-03-05")


def test_a_day_left_as_so_far_is_shown_to_its_post_and_the_analysts_until_it_is_finished(post):
    assert "come back afterwards" in (page := send(post, period=NOW.date(), Syria=2)) and "still has" not in page
    post.now += timedelta(days=3)
    for name, path, told in (("sam", "/entry", False), ("vic", "/", True), ("pia", "/entry", True)):
        log_in(post, name)
        assert ("entered as “so far” for 5 Mar" in post.text(path)) == told
    assert "still has" not in send(post, period=NOW.date(), Syria=41)


def test_an_analyst_pastes_a_long_sheet_for_a_post_of_their_choice(post):
    log_in(post, "ana")
    lines = history(length=400).splitlines()
    sheet = "\n".join([f"{lines[0]}\tRemarks", *(f"{line}\t{'Fog at sea. ' * 15}" for line in lines[1:])])
    assert len(sheet) > 64_000
    choice = {re.search(r'name="(choice-\w+)"', post.submit("/entry", "/entry", pasted=sheet).text)[1]: "South"}
    asked = post.submit("/entry", "/entry", pasted=sheet, **choice).text
    assert "Left out, and not stored: Remarks" in asked
    key = re.search(r'name="confirmed" value="(\w+)"', asked)[1]
    post.submit("/entry", "/entry", pasted=sheet, confirmed=key, **choice)
    assert stored(post, date(2023, 3, 1)).keys() == {"South · Syria", "South · Mali"}
    too_long = post.submit("/entry", "/entry", pasted="1" * 4_000_001)
    assert too_long.status_code == 413 and "send it in parts" in too_long.text
