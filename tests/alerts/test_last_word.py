"""One rule: each recipient's last word on each episode matches the store. All figures are simulated."""

import os
import random
from collections import defaultdict
from contextlib import ExitStack, suppress
from datetime import timedelta

import pytest

from forenote.actions.analyst import Analyst
from forenote.core import periods
from forenote.core.errors import ForenoteError
from forenote.core.selection import Match
from forenote.core.verdicts import Kind, standing
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import actions, current, episodes, messages, outbox, series, silences
from forenote.store.actions import Verb
from tests.support.channels import Webhook
from tests.support.monitor import NO_DIGEST, Monitor, channel

WEEK = "2024-03-04"


def heard(hook):
    found = (message["forenote"] for message in hook.take())
    return [[event["kind"] for event in data["events"]] for data in found if "events" in data]


def approving(hook):
    """Without digests, which would wait for approval among the alerts."""
    return channel("press", hook.url) + '[[route]]\nchannels = "press"\napprove = true\n' + NO_DIGEST


def approve_all(monitor):
    for message in monitor.read(messages.held):
        monitor.command("approve", message.id)
    monitor.run()


def test_a_renamed_channel_gets_its_correction_and_its_old_name_gives_another_nothing(start, hook, other):
    monitor = start()
    monitor.week(Syria=600)
    monitor.configure(channel("on call", hook.url) + channel("duty", other.url))
    monitor.revise("Syria", 118)
    assert (heard(hook), heard(other)) == ([["opened"], ["retracted"]], [])


def test_a_channel_with_a_new_token_is_the_same_recipient(start, hook):
    monitor = start()
    monitor.week(Syria=600)
    monitor.configure(channel("duty", hook.url + "/new-token"))
    monitor.revise("Syria", 118)
    assert heard(hook) == [["opened"], ["retracted"]]


def test_a_channel_with_a_new_name_and_a_new_url_gets_news_but_nothing_meant_for_the_old_one(start, hook, other):
    monitor = start()
    monitor.week(Syria=600)
    monitor.configure(channel("press", other.url))
    monitor.revise("Syria", 118)
    monitor.week(Iraq=400)
    assert (heard(hook), heard(other)) == ([["opened"]], [["opened"]])


@pytest.mark.parametrize("days_away", [0, 10])
def test_a_removed_source_gets_one_last_word_and_its_alert_again_on_its_return(start, hook, other, days_away):
    monitor = start(digest=True)
    monitor.week(Syria=600)
    hook.take()
    source, monitor.source = monitor.source, ""
    monitor.configure(channel("duty", hook.url) + channel("new", other.url))
    monitor.run(days=days_away, seconds=1)
    monitor.run()
    (last,) = (one for one in hook.take() if one["forenote"].get("events"))
    assert last["title"] == "No longer watched: Syria, applications"
    assert "not known to have ended" in last["message"]
    assert [(one["kind"], one["cause"]) for one in last["forenote"]["events"]] == [("closed", "unwatched")]
    assert not any(heard(other))
    monitor.source = source
    monitor.configure(channel("duty", hook.url))
    monitor.run()
    monitor.run()
    monitor.revise("Syria", 118)
    assert heard(hook) == [["opened"], ["retracted"]]


def test_a_channel_that_was_out_of_the_settings_gets_its_correction_on_its_return(start, hook):
    monitor = start()
    monitor.week(Syria=600)
    monitor.configure("")
    monitor.revise("Syria", 118)
    monitor.configure(channel("back", hook.url))
    monitor.run()
    assert heard(hook) == [["opened"], ["retracted"]]


def test_a_mail_recipient_who_was_added_later_gets_no_correction_of_what_it_never_got(start, mail):
    monitor = start(channel("mail", mail.url) + 'to = ["first@example.org"]\n')
    monitor.week(Syria=600)
    before = {recipient for recipients, _ in mail.mails for recipient in recipients}
    mail.mails.clear()
    monitor.configure(channel("post", mail.url) + 'to = ["first@example.org", "later@example.org"]\n')
    monitor.revise("Syria", 118)
    assert {recipient for recipients, _ in mail.mails for recipient in recipients} == before


def test_no_reminder_goes_out_while_a_correction_waits_for_quiet(start, hook):
    monitor = start('[alerts]\nremind = "1h"')
    monitor.week(Syria=260)
    monitor.week(Syria=1100)
    hook.take()
    monitor.now += timedelta(hours=2)
    monitor.command("exclude", "Syria", "--from", "2024-03-11", "--reason", "backlog")
    monitor.stop()
    config = load(monitor.folder)
    with config.open_store() as store, Service(config, store, lambda: monitor.now) as service:
        for _ in range(6):
            service.tick()
            service.settle()
            monitor.now += timedelta(seconds=20)
    assert [message["forenote"]["kind"] for message in hook.take()] == ["correction"]


def test_leaving_out_and_putting_back_at_once_sends_nothing_and_keeps_the_acknowledgement(start, hook):
    monitor = start()
    monitor.week(Syria=1100)
    monitor.command("ack", "Syria", "--by", "Duty analyst")
    monitor.command("exclude", "Syria", "--from", WEEK, "--reason", "backlog")
    monitor.command("exclude", "Syria", "--from", WEEK, "--undo", "--reason", "it is real")
    monitor.run(minutes=1)
    assert heard(hook) == [["opened"]]
    assert "acknowledged by Duty analyst" in monitor.command("status")
    monitor.revise("Syria", 118)
    assert heard(hook) == [["retracted"]]


def test_a_held_alert_is_written_anew_with_its_revised_figure_and_without_what_was_withdrawn(start, other):
    monitor = start(approving(other))
    monitor.week(Syria=600, Iraq=500)
    (first,) = monitor.read(messages.held)
    monitor.weeks["Iraq"][-1] = 80
    monitor.revise("Syria", 640)
    (second,) = monitor.read(messages.held)
    assert "now reads 640" in second.text
    assert "Iraq" not in second.subject + second.text
    assert "out of date" in monitor.command("approve", first.id, fails=True)
    approve_all(monitor)
    assert heard(other) == [["opened"]]


@pytest.mark.parametrize("command", [("false-alarm", "Syria"), ("exclude", "Syria", "--from", WEEK)])
def test_a_held_alert_cannot_be_approved_once_an_analyst_has_disowned_it(start, other, command):
    monitor = start(approving(other))
    monitor.week(Syria=600)
    (held,) = monitor.read(messages.held)
    monitor.command(*command, "--reason", "backlog")
    assert "out of date" in monitor.command("approve", held.id, fails=True)
    assert "600" not in monitor.command("approve")
    monitor.run(minutes=1)
    assert (monitor.read(messages.held), monitor.read(messages.outdated)) == ([], [])


def test_the_end_of_a_declined_alert_is_not_offered(start, other):
    monitor = start(approving(other))
    monitor.week(Syria=600)
    monitor.command("approve", monitor.read(messages.held)[0].id, "--decline")
    for _ in range(9):
        monitor.week()
    assert monitor.read(current.open_episodes) == []
    assert monitor.read(messages.held) == []


def test_a_held_digest_is_written_anew_after_a_revision(start, other):
    monitor = start(
        channel("press", other.url) + '[[route]]\nchannels = "press"\nkinds = "digest"\napprove = true\n', True
    )
    monitor.week(Syria=600)
    monitor.revise("Syria", 777)
    (digest,) = monitor.read(messages.held)
    assert "777" in digest.text
    assert "2 new" in digest.subject


def test_an_alert_that_its_correction_overtook_is_never_delivered_and_the_rest_of_it_is(start, hook):
    monitor = start(NO_DIGEST)  # The queue is to hold the alert and its correction alone.
    hook.status = 500
    monitor.week(Syria=600, Iraq=500)
    (alert,) = monitor.read(outbox.pending)
    hook.status, hook.refuses = 200, lambda request: alert.message_id.encode() in request.body
    monitor.revise("Syria", 118)
    for _ in range(10):
        monitor.run(hours=1)
    hook.refuses = lambda request: False
    monitor.run(hours=1)
    told = [(event["labels"], event["kind"]) for one in hook.take() for event in one["forenote"].get("events", ())]
    assert told == [({"origin": "Syria"}, "retracted"), ({"origin": "Iraq"}, "opened")]


ROUTES = {"all": "", "held": "approve = true", "severe": 'level = "severe"', "syria": 'match = {origin = "Syria"}'}


class Model:
    """Does what analysts, publishers and networks do, in any order, and remembers what each recipient got."""

    def __init__(self, folder, seed, stack):
        self.chance = random.Random(seed)
        self.hooks = {role: stack.enter_context(Webhook()) for role in ROUTES}
        self.names = {role: role for role in ROUTES}
        self.monitor = Monitor(folder, "", history=60)
        self.last, self.log = defaultdict(dict), []
        self.running = stack.enter_context(ExitStack())
        self.restart()
        self.service.once()

    def restart(self):
        self.running.close()
        routes = (
            channel(self.names[role], self.hooks[role].url) + f'[[route]]\nchannels = "{self.names[role]}"\n{keys}\n'
            for role, keys in ROUTES.items()
        )
        self.monitor.configure('[alerts]\nremind = "2h"\n' + "".join(routes))
        self.config = load(self.monitor.folder)
        self.store = self.running.enter_context(self.config.open_store())
        self.service = self.running.enter_context(Service(self.config, self.store, lambda: self.monitor.now))

    def figure(self, origin):
        return round(self.monitor.levels[origin] * self.chance.choice([1, 1, 1, 3, 3.2, 8, 30, 0.1]))

    def release(self):
        self.monitor.add_week(**{origin: self.figure(origin) for origin in self.monitor.levels})
        self.service.once()

    def calm_weeks(self):
        for _ in range(2):
            self.monitor.add_week()
            self.service.once()

    def revise(self):
        origin = self.chance.choice(list(self.monitor.levels))
        self.monitor.weeks[origin][-self.chance.randint(1, 2)] = self.figure(origin)
        self.monitor.write()
        self.service.once()

    def exclude(self):
        with self.store.write() as connection:
            one = self.chance.choice([one for one in series.find(connection) if not one.derived])
            week = len(self.monitor.weeks["Syria"]) - self.chance.randint(1, 2)
            days = [periods.from_date(self.monitor.first) + 7 * week]
            steps = self.chance.choice([["leave_out"], ["put_back"], ["leave_out", "put_back"]])
            for step in steps:
                analyst = Analyst(connection, "Analyst", self.monitor.now, self.config.runner())
                getattr(analyst, step)(one, days, "why")
                self.monitor.now += timedelta(seconds=1)

    def silence(self):
        match, now = Match.of({"origin": self.chance.choice(list(self.monitor.levels))}), self.monitor.now
        with self.store.write() as connection:
            silences.add(connection, match, "Analyst", "why", now + timedelta(days=self.chance.choice([1, 9])), now)

    def mark_false(self):
        with self.store.write() as connection:
            for episode in current.open_episodes(connection)[:1]:
                now = self.monitor.now
                actions.record(connection, Verb.FALSE_ALARM, episode.id, "Analyst", "why", now, episode.alert.id)

    def approve(self):
        """From the top, and also what the page no longer offers."""
        with self.store.write() as connection:
            for message in messages.find(connection, limit=8):
                with suppress(ForenoteError):
                    messages.approve(connection, message.id, "Head", self.monitor.now)

    def rename(self):
        first, second = self.chance.sample(list(ROUTES), 2)
        if self.chance.random() < 0.5:
            self.names[first], self.names[second] = self.names[second], self.names[first]
        else:
            self.names[first] = f"name {len(self.log)}"
        self.restart()

    def fail(self):
        self.chance.choice(list(self.hooks.values())).status = 503

    def wait(self):
        self.monitor.now += self.chance.choice([timedelta(seconds=10), timedelta(hours=3)])
        self.service.tick()
        self.service.settle()

    def step(self):
        steps = [self.release, self.revise, self.exclude, self.wait] * 3
        steps += [self.calm_weeks, self.silence, self.mark_false, self.approve, self.rename, self.fail, self.restart]
        step = self.chance.choice(steps)
        self.log.append(step.__name__)
        self.monitor.now += timedelta(seconds=1)
        step()

    def settle(self):
        for hook in self.hooks.values():
            hook.status = 200
        for _ in range(2):
            self.monitor.now += timedelta(minutes=20)
            self.service.once()
            self.approve()
        with self.store.read() as connection:
            assert outbox.pending(connection) == messages.held(connection) == messages.outdated(connection) == []
            recorded = episodes.events_of(connection, (one.id for one in series.find(connection)))
            in_force, standing_now = silences.active(connection, self.monitor.now), current.open_episodes(connection)
            marks = actions.handled(connection, standing_now)
        history = defaultdict(list)
        for one in (one.event for own in recorded.values() for one in own):
            history[one.episode].append(one)
        for role, hook in self.hooks.items():
            self.listen(role, hook)
            for episode, word in self.last[role].items():
                assert self.is_true(word, history[episode]), (role, word, history[episode], self.log)
        for one in standing_now:
            if not (one.alert.series.derived or one.id in marks or silences.covering(in_force, one.alert.series)):
                for role in ("all", "held"):
                    word = self.last[role].get(one.id)
                    assert word, (role, one, self.log)
                    assert word["kind"] == "retracted" or word["observed"] == one.alert.observed, (word, one, self.log)

    def listen(self, role, hook):
        for data in (message["forenote"] for message in hook.take()):
            for event in (*data.get("events", ()), *data.get("rollups", ())):
                before = self.last[role].get(event["episode"])
                assert before or event["kind"] != "retracted", ("a correction of nothing", role, event, self.log)
                assert data["kind"] == "reminder" or event != before, ("a repeat", role, event, self.log)
                self.last[role][event["episode"]] = event

    @staticmethod
    def is_true(word, history):
        kept, (said,) = standing(history), [one for one in history if one.id == word["id"]]
        is_open = bool(kept) and kept[-1].is_alert
        if said.kind is Kind.RETRACTED:
            return not kept if said.ends else is_open
        if said.kind is Kind.CLOSED:
            return bool(kept) and not is_open
        return is_open and (said.period, said.observed, said.level) in {(e.period, e.observed, e.level) for e in kept}


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORENOTE_SEEDS", 2))))
def test_the_rule_holds_whatever_happens_in_whatever_order(tmp_path, seed):
    with ExitStack() as stack:
        model = Model(tmp_path, seed, stack)
        for _ in range(8):
            for _ in range(model.chance.randint(1, 7)):
                model.step()
            model.settle()
        assert model.last["all"]
