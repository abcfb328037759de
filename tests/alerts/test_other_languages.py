"""Messages in German and French. All figures are simulated."""

import pytest

from forenote.core.errors import SettingsError
from forenote.settings.config import parse
from forenote.store import episodes, messages
from tests.support.monitor import channel


def written(monitor, kind):
    rows = [row for row in monitor.read(messages.find) if row.kind == kind]
    return [monitor.read(lambda connection, row=row: messages.content(connection, row.id)) for row in rows]


def test_each_channel_gets_its_language_and_a_correction_that_of_its_alert(start, hook, other):
    monitor = start(channel("berlin", other.url) + 'language = "de"\n', digest=True)
    monitor.week(Syria=1600)
    alerts = {content.data.get("language"): content.text for content in written(monitor, "alert")}
    assert all(part in alerts["de"] for part in ("Syrien", "1.600", "März 2024")) and "usual" not in alerts["de"]
    assert all(part in alerts[None] for part in ("Syria", "1,600", "March 2024"))
    assert all("usual level" in recorded.event.reason for recorded in monitor.read(episodes.find_events))

    monitor.configure(channel("berlin", other.url) + 'language = "fr"\n' + channel("duty", hook.url))
    monitor.revise("Syria", 118)
    corrections = {content.data.get("language"): content.text for content in written(monitor, "correction")}
    assert corrections.keys() == {"de", None} and "1.600" in corrections["de"]

    monitor.week()
    monitor.run(days=7)
    digests = {content.data.get("language"): content for content in written(monitor, "digest")}
    assert '<html lang="fr">' in digests["fr"].html and "mars 2024" in digests["fr"].text


def test_an_unknown_language_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(SettingsError, match=r'no language "german"\. The languages are: en, de, es, fr'):
        parse(tmp_path / "forenote.toml", 'language = "german"')
