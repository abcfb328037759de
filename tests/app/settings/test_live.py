"""Edits of the settings under a running service. All figures are simulated."""

import pytest

from forenote.actions.configuring import SettingsEditor, version
from forenote.core.errors import SettingsError
from forenote.settings import document, live
from forenote.settings.config import load
from forenote.settings.live import LiveSettings
from forenote.store import actions
from tests.support.channels import Webhook
from tests.support.daemon import Daemon, Table, file_source
from tests.support.monitor import channel
from tests.support.web import NOW

ADMIN = '# Ours\n[[web.login]]\nname = "ada"\nrole = "admin"\npassword_hash = "pbkdf2:sha256:1$a$0f"\n'


def test_the_service_follows_an_edit_by_hand_and_outlasts_a_bad_one(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(live, "SETTLE_SECONDS", 0)
    table, quiet = Table({"North": 200}), "[forecast]\nenabled = false\n[digest]\nenabled = false\n"
    with Webhook() as hook, Daemon(tmp_path, file_source() + quiet, table.tuesday) as daemon:
        daemon.publish(table)
        path = tmp_path / "forenote.toml"

        def edit(text):
            path.write_text(text, "utf-8")
            daemon.service.follow_settings()
            daemon.run(minutes=2)

        good = path.read_text("utf-8") + channel("duty", hook.url)
        good += '[[rule]]\nmatch = { office = "North" }\ncapacity = { above = 100 }\n'
        edit(good)
        daemon.run()
        assert "over the capacity limit" in hook.take()[0]["title"]
        faults = {"colour": "colour = 1", "Apprise": channel("b", "x://y"), "[heartbeat]": '[heartbeat]\nurl = "x"'}
        for why, bad in ({why: good + more for why, more in faults.items()} | {"is empty": ""}).items():
            edit(bad)
            assert why in caplog.text and daemon.service.config.text == good
        assert hook.take() == []
        table.add_week(North=900)
        daemon.publish(table)
        assert "900" in hook.take()[0]["message"]
        (noted,) = daemon.read(actions.settings_edits, 9)
        assert noted.author == "forenote.toml" and 'added channel "duty"' in noted.detail
        assert "127.0.0.1" not in noted.detail


def test_a_file_is_not_read_while_it_is_being_saved_and_the_store_stays(tmp_path):
    (path := tmp_path / "forenote.toml").write_text(ADMIN)
    settings = LiveSettings(load(path))
    path.write_text(f'{ADMIN}[database]\nurl_env = "X"\n[digest]\nday = "friday"')
    assert settings.refresh().digest.day == "monday"
    config = settings.refresh(at_once=True)
    assert (config.digest.day, config.database, settings.awaiting_restart) == ("friday", None, ["[database]"])


@pytest.fixture
def editor(tmp_path):
    (tmp_path / "forenote.toml").write_bytes(ADMIN.replace("\n", "\r\n").encode())
    with load(tmp_path).open_store() as store:
        yield SettingsEditor(LiveSettings(load(tmp_path)), store, "ada", NOW)


def set_sensitivity(editor, value, shown=None, files=None):
    shown = shown or version(editor.settings.config)
    return editor.save(shown, lambda text: document.changed(text, "detection", 0, {"sensitivity": value}), files)


def edits(editor):
    with editor.store.read() as connection:
        return actions.settings_edits(connection, 9)


def test_edits_are_taken_back_from_the_last_to_the_very_bytes(editor):
    path = editor.settings.config.path
    before, mode = path.read_bytes(), path.stat().st_mode
    for value in (6, 7):
        assert set_sensitivity(editor, value)
    assert not set_sensitivity(editor, 7)
    keys = {edit.detail: edit.subject for edit in edits(editor)}
    first, second = keys["detection sensitivity: not set → 6"], keys["detection sensitivity: 6 → 7"]
    with pytest.raises(SettingsError, match="later changes first"):
        editor.take_back(version(editor.settings.config), first)
    for key in (second, first):
        editor.take_back(version(editor.settings.config), key)
    assert (path.read_bytes(), path.stat().st_mode, len(edits(editor))) == (before, mode, 4)


def test_a_refused_edit_leaves_nothing_behind(editor, tmp_path):
    path = editor.settings.config.path
    before, shown = path.read_bytes(), version(editor.settings.config)
    unreadable = {"name": "chat", "url_file": "secret"}
    with pytest.raises(SettingsError, match="Apprise"):
        editor.save(shown, lambda text: document.added(text, "channel", unreadable), {tmp_path / "secret": b"x://"})
    with pytest.raises(SettingsError, match="less than or equal to 10"):
        set_sensitivity(editor, 11)
    with pytest.raises(SettingsError, match="have changed since"):
        set_sensitivity(editor, 6, "an older version")
    with pytest.raises(SettingsError, match="no administrator"):
        editor.save(shown, lambda text: document.removed(text, "web.login", 0))
    path.chmod(0o444)
    with pytest.raises(SettingsError, match="read-only"):
        set_sensitivity(editor, 6)
    assert (path.read_bytes(), edits(editor), (tmp_path / "secret").exists()) == (before, [], False)
