"""Every kind of message can be translated, and users' own templates keep working. All figures are simulated."""

import html
import re
import shutil
from pathlib import Path

import pytest

from forenote.alerts import compose, samples, wording
from forenote.alerts.health import FaultChanges
from forenote.reports.language import translated
from forenote.service import assembly
from forenote.settings.config import load
from forenote.store import messages
from forenote.store.faults import Fault, Trouble
from tests.support.language import Bracketing, untranslated
from tests.support.monitor import NO_FORECASTS, START, Monitor, channel

PANEL = {"Syria": 1200, "Iraq": 800, "Mali": 2000, "unspecified": 100}
DATA = " ".join([*PANEL, "applications Applications Reception FORENOTE forenote explain"])
PLAN = '[forecast]\nenabled = true\n[[plan]]\nname = "Reception"\nsource = "applications"\nstay = "14d"\nbeds = 9500\n'
REMIND = '[alerts]\nremind = "2d"\n'
EARLIER_TEMPLATES = Path(__file__).with_name("templates_without_gettext")


@pytest.fixture
def messaging(tmp_path):
    Monitor(tmp_path, "")
    return assembly.messaging(load(tmp_path))


def written(monitor):
    return monitor.read(lambda connection: [messages.content(connection, row.id) for row in messages.find(connection)])


def english_in(content):
    read = html.unescape(re.sub(r'<(?:[^>]* alt="([^"]*)")?[^>]*>', r" \1 ", content.html))
    # A long sentence is cut short in chat, and so loses its closing brackets.
    chat = re.sub(r"⟦.*\.\.\.⟧*", " ", content.chat)
    return {word for form in (content.subject, content.text, chat, read) for word in untranslated(form, DATA)}


def test_no_word_of_an_alert_or_a_digest_escapes_the_catalogue(start, hook, monkeypatch):
    monkeypatch.setattr(wording, "LONGEST_SUBJECT", 1000)
    with translated(Bracketing()):
        monitor = start(REMIND + PLAN, digest=True, levels=PANEL)
        monitor.week(Syria=4200, Mali=10, unspecified=2100)
        # Forecasts are slow, and have been worded by now.
        monitor.configure(REMIND + channel("duty", hook.url) + NO_FORECASTS)
        monitor.run(days=3)
        monitor.command("ack", "Syria", "--by", "Reception")
        monitor.week(Syria=9000, Iraq=90_000, Mali=10, unspecified=2100)
        monitor.revise("Iraq", 800)
        monitor.weeks["Eritrea"], monitor.levels = [100] * 111 + [900], PANEL | {"Eritrea": 100}
        monitor.week(Eritrea=900)
        monitor.week(Eritrea=900)
        monitor.add_week()
        monitor.run(days=2)
    contents = written(monitor)
    kinds = {"alert", "correction", "reminder", "summary", "digest", "catch-up", "beds"}
    assert {content.kind for content in contents} >= kinds
    assert {word for content in contents for word in english_in(content)} <= {"Eritrea"}


def test_no_word_of_a_notice_or_a_test_escapes_the_catalogue(messaging, monkeypatch):
    monkeypatch.setattr(wording, "LONGEST_SUBJECT", 1000)
    faults = {
        kind: [Fault(kind, "Reception", "applications", f"Syria: {at}", START) for at in range(21)] for kind in Trouble
    }
    turns = [FaultChanges(begun, []) for kind, begun in faults.items() if kind is not Trouble.DECIDED]
    turns += [FaultChanges([], ended) for kind, ended in faults.items() if kind is not Trouble.RISE]
    with translated(Bracketing()):
        contents = [
            compose.notice(fault_changes, 2, messaging, None) for fault_changes in (*turns, FaultChanges([], []))
        ]
        contents += [compose.outage(cause, START, messaging, None) for cause in ("Syria", "")]
        contents.append(samples.test_message(messaging, None, START))
    # The sample's source is called test, and the others are the names of commands.
    assert {word for content in contents for word in english_in(content)} <= {"test", "status", "approve"}


def test_one_language_does_not_stay_behind_for_the_next(messaging):
    fault_changes = FaultChanges([Fault(Trouble.FAILING, "own", "own", "404", START)], [])
    with translated(Bracketing()):
        assert "⟦Failing⟧, ⟦own: 404⟧" in compose.notice(fault_changes, 0, messaging, None).text
    assert "Failing, own: 404" in compose.notice(fault_changes, 0, messaging, None).text


def test_a_label_stays_text_within_a_translated_sentence(start):
    label = "100%(name)s %d <b>@all\u202e"
    monitor = start(levels={label: 120})
    monitor.week(**{label: 310})
    digest, alert = written(monitor)
    assert digest.kind == "digest"
    assert alert.subject.startswith("Warning: 100%(name)s %d <b>@all, applications above the usual level")
    assert "<title>Warning: 100%(name)s %d &lt;b&gt;@all, applications above" in alert.html
    assert "%d <\u200bb>@\u200ball" in alert.chat
    assert "\u202e" not in alert.html + alert.text + alert.chat


@pytest.mark.parametrize("kept", ["*", "words.txt", "page.*", "[abdfn]*"])
def test_copies_of_the_templates_without_gettext_still_tell_the_same(start, tmp_path, monkeypatch, kept):
    own = tmp_path / "own"
    own.mkdir()
    for path in EARLIER_TEMPLATES.glob(kept):
        shutil.copy(path, own)
    render, kinds = wording.render, []

    def compared(template, kind, values, folder):
        content, copied = render(template, kind, values, None), render(template, kind, values, own)
        # They have no outlook, and some headings have been reworded since.
        assert copied.subject == content.subject
        for page in filter(None, [values.get("page")]):
            told = [*page.totals, *(story.item.reason for story in page.stories if template == "alert")]
            assert all(text in copied.text for text in told)
        kinds.append(kind)
        return content

    monkeypatch.setattr(wording, "render", compared)
    monitor = start(digest=True, levels=PANEL)
    monitor.week(Syria=4200, Mali=10, unspecified=2100)
    monitor.revise("Syria", 1200)
    assert set(kinds) == {"alert", "digest", "correction"}


def test_an_edited_copy_of_the_templates_is_sent_as_written(messaging, tmp_path):
    for name, text in wording.built_in().items():
        (tmp_path / name).write_text(text.replace("%(name)s above the usual level", "hausse pour %(name)s"), "utf-8")
    samples.try_templates(messaging, tmp_path, START)
    assert "hausse pour Simulated country" in samples.test_message(messaging, tmp_path, START).subject
