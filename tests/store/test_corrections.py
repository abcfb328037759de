"""What was decided is never rewritten, and a correction follows only when a conclusion changed."""

import math

from forenote.core.records import Status
from forenote.core.verdicts import Cause, Kind, Note
from forenote.detectors.rules import Rules, same_rules
from forenote.reports.reasons import reason
from forenote.streams.runner import Runner
from tests.support.judging import MONTH, WEEK, figures, steady

HISTORY = steady(120, 104)


def weeks(*latest, statuses=None):
    return figures(WEEK, [*HISTORY, *latest], statuses)


def test_a_rise_revised_to_normal_is_retracted_once(feed):
    [opened] = feed.publish(weeks(400)).events
    [retracted] = feed.publish(weeks(125)).events
    assert (retracted.kind, retracted.episode, retracted.ends) == (Kind.RETRACTED, opened.episode, True)
    assert "The figure of 400 in the week of 30 December 2019 now reads 125" in retracted.reason
    assert feed.tells(weeks(124, 118)) == []
    assert (feed.events(), feed.states()) == ([opened, retracted], ["retracted"])


def test_small_revisions_correct_nothing(feed):
    assert [feed.tells(weeks(value)) for value in (400, 380, 415, 330)] == [["opened"], [], [], []]


def test_a_small_revision_leaves_an_escalation_from_a_plateau_standing(feed):
    values = steady(100, 30) + steady(300, 8) + [600, 600]
    assert feed.tells(figures(MONTH, values)) == ["opened", "escalated"]
    assert feed.tells(figures(MONTH, [*values[:-2], 590, 605])) == []


def test_a_revision_can_open_escalate_and_reopen(feed):
    told = [feed.tells(weeks(value)) for value in (120, 400, 1100, 120, 400)]
    assert told == [[], ["opened"], ["escalated"], ["retracted"], ["opened"]]
    assert feed.states() == ["open"]
    assert len({event.id for event in feed.events()}) == 4


def test_an_escalation_is_withdrawn_while_the_episode_stands(feed):
    assert feed.tells(weeks(300, 310, 1200)) == ["opened", "escalated"]
    [retracted] = feed.publish(weeks(300, 310, 305)).events
    assert (retracted.kind, retracted.ends, feed.states()) == (Kind.RETRACTED, False, ["open"])
    assert feed.tells(weeks(300, 310, 305, 1200)) == ["escalated"]


def test_an_escalation_of_the_same_period_is_withdrawn_alone(feed):
    told = [feed.tells(weeks(value)) for value in (400, 1100, 400)]
    assert told == [["opened"], ["escalated"], ["retracted"]]
    assert feed.states() == ["open"]


def test_a_withdrawn_figure_withdraws_its_alert(feed):
    feed.publish(weeks(400))
    [retracted] = feed.publish(weeks(math.nan)).events
    assert "was withdrawn" in retracted.reason
    assert math.isnan(feed.events()[-1].observed)


def test_a_corrected_data_error_is_withdrawn_and_a_real_rise_beneath_it_is_told(feed):
    feed.publish(weeks(40_000))
    retracted, opened = feed.publish(weeks(400)).events
    assert (retracted.kind, opened.kind, opened.doubted) == (Kind.RETRACTED, Kind.OPENED, False)


def test_a_partial_period_that_completes_is_not_told_twice(feed):
    assert feed.tells(weeks(300, statuses={104: Status.PARTIAL})) == ["opened"]
    assert feed.tells(weeks(420)) == []


def test_a_revision_of_old_history_repeats_no_episode(feed):
    later = [400, *steady(120, 10), 500]
    assert feed.tells(weeks(*later)) == ["opened", "closed", "opened"]
    assert feed.tells(figures(WEEK, [130, *HISTORY[1:], *later])) == []


def test_a_closing_whose_figures_are_revised_upward_opens_again(feed):
    assert feed.tells(weeks(400, *[120] * 8)) == ["opened", "closed"]
    assert feed.tells(weeks(400, *[120] * 7, 500)) == ["opened"]
    assert sorted(feed.states()) == ["closed", "open"]


def test_an_end_whose_figure_is_withdrawn_is_withdrawn_too(feed):
    assert feed.tells(weeks(400, *[120] * 8)) == ["opened", "closed"]
    assert feed.tells(weeks(400, *[120] * 7, math.nan)) == ["retracted"]
    assert feed.states() == ["open"]


def test_the_next_figure_lifts_a_stored_doubt_and_its_revision_brings_it_back(feed):
    doubted = []
    for table in (weeks(40_000), weeks(40_000, 42_000), weeks(40_000, 120)):
        feed.publish(table)
        doubted.append(bool(feed.verdicts(table).note[104] & Note.SUSPECT))
    assert doubted == [True, False, True]


def test_leaving_a_period_out_retracts_its_alert_and_mends_the_baseline(feed):
    table = weeks(900, *steady(120, 8))
    feed.publish(table)
    before, [series], backlog = feed.verdicts(table).expected[-1], table.series, [int(table.period[104])]
    with feed.store.write() as connection:
        [retracted] = Runner(feed.policy, reason).exclude(connection, series, backlog, "duty", "a backlog", feed.now)
    assert retracted.cause is Cause.EXCLUDED
    assert feed.verdicts(table).expected[-1] < min(before, 126)
    with feed.store.write() as connection:
        events = Runner(feed.policy, reason).include(connection, series, backlog, feed.now)
    assert [event.kind for event in events] == [Kind.OPENED, Kind.CLOSED]


def test_new_settings_raise_no_past_alerts_and_keep_open_episodes(feed):
    feed.publish(weeks(170, *steady(120, 10), 500))
    recorded = feed.events()
    feed.policy = same_rules(Rules(sensitivity=10, min_excess=0))
    assert [Runner(feed.policy, reason).refresh(feed.store, feed.now) for _ in range(2)] == [1, 0]
    assert feed.events() == recorded
    assert "open" in feed.states()


def test_a_direction_that_is_no_longer_watched_is_closed_and_a_new_limit_speaks(feed):
    feed.publish(weeks(500))
    Runner(same_rules(Rules(direction="down", capacity={"above": 450})), reason).refresh(feed.store, feed.now)
    assert [(one.rule, one.kind, one.cause) for one in feed.events()[1:]] == [
        ("trend", "closed", Cause.UNWATCHED),
        ("capacity", "opened", None),
    ]
