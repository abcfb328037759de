"""What messages lead with, and how sums and their parts are told. Figures are simulated unless they are Frontex's."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from forenote.reports.figures_table import figures_frame
from tests.support.forecasting import corridor
from tests.support.monitor import NO_DIGEST, NO_FORECASTS, Monitor, channel, save
from tests.support.months import play
from tests.support.web import Visit

PANEL = {"Syria": 1200, "Iraq": 800, "Mali": 2000, "unspecified": 100}
QUIET = NO_DIGEST + NO_FORECASTS


def labels(message, key="events"):
    return [event["labels"]["origin"] for event in message["forenote"][key]]


def test_september_2015_leads_with_the_total_and_october_tells_the_change_in_recording_as_a_shift(
    shared, tmp_path, hook
):
    months = play(
        shared / "yardstick/frontex.csv.gz", tmp_path, "2015-08", "2015-12", channel("chat", hook.url) + QUIET
    )
    assert [len(written) for written in months.values()] == [1] * 6
    september = hook.take()[2]
    opening = f"{september['title']}\n{september['message']}"[:900]
    for part in ("308,405", "Syria", "Eastern Mediterranean", "102,680"):
        assert part in opening
    assert "308,405" in september["title"]
    (october,) = months["2015-10"]
    for part in (
        "Afghanistan from 11,694 to 143",
        "unspecified went from 90,977 to 204,286",
        "not a count of people",
        "see the shift",
    ):
        assert part in october.text
    assert "Western Balkan Route · Afghanistan" not in october.text
    for (later,) in (months["2015-11"], months["2015-12"]):
        for form in (later.text, later.html, later.chat):
            assert "90,977" not in form
        assert "the shift to unspecified in October 2015 also accounts for" in later.text
    assert "OOO" not in october.text + october.html


def test_july_2021_names_the_iraqis_on_the_eastern_borders_route(shared, tmp_path, hook):
    months = play(
        shared / "yardstick/frontex.csv.gz", tmp_path, "2021-06", "2021-07", channel("chat", hook.url) + QUIET
    )
    (july,) = months["2021-07"]
    assert f"<title>{july.subject}</title>" in july.html
    for form in (july.text, july.html):
        assert "Eastern Borders Route · Iraq" in form
        assert "1,903" in form


def test_a_sum_is_told_with_its_parts_and_stands_apart_for_programs(start, hook):
    start(levels=PANEL).week(Syria=4200, Iraq=2800)
    (alert,) = hook.take()
    assert alert["message"].startswith("Applications: 9,")
    assert "Shares of the excess: Syria 60%, Iraq 40%" in alert["message"]
    assert (labels(alert), labels(alert, "rollups")) == (["Syria", "Iraq"], ["All"])
    assert alert["forenote"]["count"] == 2


def test_a_sum_that_one_part_explains_brings_no_message_of_its_own_at_its_start_or_end(start, hook):
    monitor = start(levels=PANEL)
    monitor.week(Syria=9000)
    for _ in range(9):
        monitor.week()
    assert [(labels(one), labels(one, "rollups")) for one in hook.take()] == [(["Syria"], [])] * 2


@pytest.mark.usefixtures("digests_apart")
def test_a_doubling_that_is_spread_over_150_small_series_is_told_within_two_weeks(tmp_path, hook):
    chance, names = np.random.default_rng(1), [f"Office {number}" for number in range(150)]
    monitor = Monitor(tmp_path, channel("duty", hook.url), dict.fromkeys(names, 2))
    monitor.weeks = {name: chance.poisson(2, 110).tolist() for name in names}
    monitor.write()
    monitor.run()
    hook.take()
    for _ in range(2):
        monitor.week(**dict(zip(names, chance.poisson(4, 150).tolist(), strict=True)))
    alert = hook.take()[0]
    assert (labels(alert), labels(alert, "rollups")) == ([], ["All"])
    assert "spread over many" in alert["message"]


def test_a_rise_that_is_open_though_not_new_opens_the_next_alert(start, hook):
    monitor = start(levels=PANEL)
    monitor.week(Mali=9000)
    monitor.week(Mali=9100, Iraq=2000)
    assert "Mali, 9,100" in hook.take()[-1]["message"].split("\n\n")[0]


def test_the_subject_of_an_end_names_a_rise_that_goes_on(start, hook):
    monitor = start(levels=PANEL)
    monitor.week(Mali=9000, Iraq=2500)
    for _ in range(9):
        monitor.week(Mali=9000)
    (ended,) = (one["title"] for one in hook.take() if one["title"].startswith("Ended: Iraq"))
    assert ended.endswith("still high: Mali at 9,000")


def test_a_severe_rise_at_a_record_heads_the_subject_before_a_larger_warning(start, hook):
    start("[rollups]\nenabled = false\n", levels={"Mali": 2000, "Chad": 150}).week(Mali=3600, Chad=1100)
    (alert,) = hook.take()
    assert {one["labels"]["origin"]: one["level"] for one in alert["forenote"]["events"]} == {
        "Mali": "warning",
        "Chad": "severe",
    }
    assert alert["title"].startswith("Severe: Chad at 1,100 in the week of 4 March 2024, a record; new: Mali at 3,600")


def test_a_new_flow_is_called_one_and_leads_alone(start, hook):
    monitor = start()
    monitor.levels, monitor.weeks["Ukraine"] = monitor.levels | {"Ukraine": 0}, [None] * 110
    monitor.week(Ukraine=80_000)
    assert [one["title"] for one in hook.take()] == ["Severe: Ukraine, applications, a new flow at 80,000"]


def test_a_fall_that_a_rise_offsets_is_worded_as_a_shift(start, hook):
    start(levels=PANEL).week(Mali=10, unspecified=2100)
    (alert,) = hook.take()
    assert "to 10, while unspecified went from" in alert["message"]
    assert "below" not in alert["title"] + alert["message"]
    assert [event["shift"] for event in alert["forenote"]["events"]] == [False, True]


def test_silencing_a_sum_covers_its_parts_and_silencing_the_parts_covers_their_sum(start, hook):
    monitor = start(levels=PANEL)
    silence = monitor.command("silence", "Total", "--until", "30d", "--reason", "known").split()[-1]
    monitor.week(Syria=4200, Iraq=2800)
    monitor.command("silence", "--lift", silence)
    monitor.command("silence", "origin=Syria", "origin=Iraq", "--until", "30d", "--reason", "known")
    monitor.week(Syria=12_000, Iraq=9000)
    assert hook.take() == []


@pytest.mark.parametrize("acknowledged", [["Total"], ["Syria", "Iraq"]])
def test_acknowledging_a_story_stops_all_its_reminders(start, hook, acknowledged):
    monitor = start('[alerts]\nremind = "1h"', levels=PANEL)
    monitor.week(Syria=4200, Iraq=2800)
    for name in acknowledged:
        monitor.command("ack", name)
    monitor.run(hours=2)
    assert len(hook.take()) == 1


def test_a_message_says_nothing_of_what_its_routes_leave_out_or_hold_for_approval(start, other):
    routes = '[[route]]\nchannels = "press"\nmatch = {origin = "Iraq"}\n[[route]]\nchannels = "press"\napprove = true\n'
    routes += '[[route]]\nchannels = "press"\nkinds = "notice"\n'
    routes += NO_DIGEST  # A digest that waits for approval would bring a notice of its own.
    start(channel("press", other.url) + routes, levels=PANEL).week(Syria=4200, Iraq=2800)
    (alert,) = other.take()
    assert "Syria" not in alert["title"] + alert["message"]
    assert " in all" not in alert["title"] + alert["message"]


def test_a_narrow_route_hears_that_a_release_is_held_but_not_of_its_figures(start, hook, other):
    monitor = start(
        channel("iraq", other.url) + '[[route]]\nchannels = "iraq"\nmatch = {origin = "Iraq"}\n', digest=True
    )
    monitor.weeks = {origin: [1000 * value for value in values] for origin, values in monitor.weeks.items()}
    monitor.week()
    wide, narrow = (
        {one["forenote"]["kind"]: one["title"] + one["message"] for one in own.take()} for own in (hook, other)
    )
    assert narrow.keys() == {"notice", "digest"}
    for kind, text in narrow.items():
        assert "A release looks broken and is held." in text
        assert ",000" in wide[kind]
        assert ",000" not in text


def test_every_small_rise_has_a_line_in_the_mail_or_a_row_in_its_workbook(start, mail):
    levels = {f"Office {number}": 100 + number for number in range(80)}
    start(channel("mail", mail.url), levels=levels).week(**{name: 5 * level for name, level in levels.items()})
    ((_, message),) = mail.mails
    text = message.get_body(("plain",)).get_content()
    assert len(set(re.findall(r"Office \d+", text))) <= 15
    assert text.partition("OTHER RISES")[2].count("\n- ") == 5
    assert "smaller changes are in the attached workbook" in text
    book = openpyxl.load_workbook(io.BytesIO(list(message.iter_attachments())[-1].get_content()))
    assert {row[1] for row in book["Alerts"].values} >= levels.keys()


def test_the_digests_headline_says_first_what_is_wrong_with_a_source(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url))
    monitor.run(days=400)
    monitor.run(days=7)
    (digest,) = hook.take()
    assert digest["title"].partition(": ")[2].startswith("applications has only old figures; ")


def test_beds_that_may_run_out_are_told_once_and_head_the_digest(start, hook):
    plan = (
        '[forecast]\nenabled = true\n[[plan]]\nname = "Reception"\nsource = "applications"\nstay = "14d"\nbeds = 500\n'
    )
    monitor = start(plan, digest=True, levels={"Syria": 120})
    monitor.week(Syria=420)
    monitor.run(hours=1)
    by_kind = [(one["forenote"]["kind"], one["title"]) for one in hook.take()]
    assert [kind for kind, _ in by_kind] == ["alert", "beds", "digest"]
    assert "Reception" in by_kind[1][1]
    assert "beds may run out (Reception)" in by_kind[2][1]


@pytest.mark.parametrize("kept", ["*", "words.txt", "[adn]*"])
def test_templates_copied_from_the_first_release_still_word_every_message(start, hook, tmp_path, caplog, kept):
    (tmp_path / "own").mkdir()
    for path in Path(__file__).with_name("released_templates").glob(kept):
        shutil.copy(path, tmp_path / "own")
    monitor = start('[alerts]\ntemplates = "own"', digest=True, levels=PANEL)
    assert "FAILED" not in monitor.command("check")
    monitor.week(Syria=4200, Mali=10, unspecified=2100)
    monitor.revise("Syria", 1200)
    assert [one["forenote"]["kind"] for one in hook.take()] == ["alert", "digest", "correction"]
    assert "built-in wording" not in caplog.text


def test_an_alert_upstream_says_what_has_followed_downstream(tmp_path, hook):
    tables = dict(zip(("border", "offices"), map(figures_frame, corridor(1)), strict=True))
    last = pd.Period(tables["border"]["period"].max())
    sources = "".join(f'[[source]]\nname = "{name}"\nkind = "file"\npath = "{name}.csv"\n' for name in tables)
    link = '[forecast]\n[[forecast.link]]\nupstream = "border"\ndownstream = "offices"\n'
    # After a month away, a catch-up digest would take the alert's place.
    monitor = Monitor(tmp_path, channel("chat", hook.url) + NO_DIGEST + link, source=sources)
    monitor.now = (last + 1).start_time.tz_localize("UTC").to_pydatetime()

    def publish():
        for name, table in tables.items():
            save(tmp_path / f"{name}.csv", table.drop(columns=["frequency", "status"]).to_csv(index=False))
        monitor.run(days=32)
        return hook.take()

    publish()
    month = tables["border"].query("period == @last.strftime('%Y-%m')").assign(period=str(last + 1))
    month.iloc[0, month.columns.get_loc("value")] *= 6
    tables["border"] = pd.concat([tables["border"], month])
    (alert,) = [one["message"] for one in publish() if one["forenote"].get("events")]
    assert "Downstream, in offices: about 2 months after such a rise" in alert
    assert "likeliest to arrive in North" in alert
    assert "..." not in alert


def test_a_release_that_confirms_its_own_doubt_stays_doubted_on_the_page_as_in_its_message(start, hook):
    monitor = start(NO_DIGEST)  # After two weeks away, a catch-up digest would take the alert's place.
    monitor.add_week(Syria=64_000)
    monitor.week(Syria=66_000)
    (alert,) = hook.take()
    assert "possible data error" in alert["title"]
    site, episode = Visit(monitor.folder), alert["forenote"]["events"][0]["episode"]
    for text in (site.text("/"), site.text(f"/episodes/{episode}"), monitor.command("status")):
        assert "data error" in text
        assert "is confirmed" not in text
    assert "possible data error" in site.rows("episodes", state="open")[0]["flags"]
    monitor.week(Syria=65_000)
    assert "data error" not in site.text("/") + monitor.command("status")
    assert hook.take() == []
    site.store.close()


def test_an_analyst_can_confirm_a_figure_that_only_its_own_release_bore_out(start, hook):
    monitor = start()
    monitor.add_week(Syria=64_000)
    monitor.week(Syria=66_000)
    assert "Confirmed 64,000" in monitor.command("confirm", "Syria", "--by", "duty officer")
    assert "data error" not in monitor.command("status")
    assert "No figure is doubted" in monitor.command("confirm", "Syria", "--by", "duty officer")
