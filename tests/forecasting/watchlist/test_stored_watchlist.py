"""The service keeps the store's watchlist current. Apart from the yardstick's, all figures are simulated."""

import shutil

import pytest

from forenote.core import periods
from forenote.core.errors import SettingsError
from forenote.core.watchlist import SignalKind
from forenote.settings.config import load
from forenote.store import current, series, watchlist
from tests.support.monitor import NO_FORECASTS, SOURCE, Monitor
from tests.support.watching import CONFLICT, Watching

BORDER = '[[source]]\nname = "border"\nkind = "file"\npath = "border.csv"\n'
LINK = '[[forecast.link]]\nupstream = "border"\ndownstream = "applications"\n'


def on_watch(monitor):
    return [(watch.name, watch.matters) for watch in monitor.read(watchlist.current)]


def test_the_list_follows_new_months_revisions_and_settings(tmp_path):
    monitor = Watching(tmp_path, NO_FORECASTS)  # The watchlist must not depend on them.
    assert monitor.run() == [] and on_watch(monitor) == []
    monitor.month(Mali=500, Chad=500)
    assert on_watch(monitor) == [("Mali", True), ("Chad", False)]
    assert monitor.read(watchlist.basis).month == periods.parse("2024-03")
    assert monitor.read(current.open_episodes) == []
    own, conflict = monitor.read(watchlist.profile, "ML").lines
    assert conflict.kind is SignalKind.CONFLICT and conflict.values[-2:] == (20, 500)
    assert monitor.read(series.by_id, [own.series_id])[own.series_id].title == "Mali"
    assert not monitor.service.parts.watchlist.run(monitor.now), "nothing has changed"

    monitor.deaths["Mali"][-1] = 50
    monitor.write()
    monitor.run()
    assert on_watch(monitor) == [("Chad", False)]
    monitor.configure(NO_FORECASTS + '[watchlist]\ncountries = ["TCD"]\n')
    monitor.run()
    assert on_watch(monitor) == [("Chad", True)]
    assert "1. Chad has been on watch since March 2024 (conflict)." in monitor.command(
        "watchlist", "--out", tmp_path / "out"
    )
    monitor.configure(NO_FORECASTS + "[watchlist]\nenabled = false\n")
    monitor.run()
    assert on_watch(monitor) == [] and "holds no signals" in monitor.command("watchlist", fails=True)


def test_on_postgresql_a_linked_source_is_upstream_and_a_large_rise_there_matters(tmp_path, postgres_url):
    monitor = Watching(tmp_path, f'{NO_FORECASTS}{BORDER}{LINK}[database]\nurl = "{postgres_url}"', cron=True)
    rows = {"Iraq": [100] * 36 + [400] * 2, "Sudan": [10] * 36 + [900] * 2, "Mali": [100] * 38}
    monitor.save_monthly("border.csv", "nationality", "people", rows)
    assert monitor.run() == []
    assert on_watch(monitor) == [("Iraq", True), ("Sudan", True)]
    assert monitor.read(watchlist.basis).source == "applications"
    assert monitor.read(watchlist.profiles, ["IQ"])["IQ"].own.recent == pytest.approx(340, rel=0.05)


def test_links_are_suggested_in_the_direction_that_people_move(tmp_path, shared):
    blocks = ""
    for name in ("mexico", "darien"):
        shutil.copy(shared / "yardstick" / f"{name}.csv.gz", tmp_path)
        blocks += f'[[source]]\nname = "{name}"\nkind = "file"\npath = "{name}.csv.gz"\nabsent = "missing"\n'
    monitor = Monitor(tmp_path, NO_FORECASTS, source=blocks)
    monitor.run(days=500)
    assert [(link.upstream, link.downstream) for link in monitor.read(watchlist.basis).suggested] == [
        ("darien", "mexico")
    ]
    monitor.configure(NO_FORECASTS + '[watchlist]\ncounts = "darien"\n')
    monitor.run()
    assert monitor.read(watchlist.basis).suggested == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[watchlist]\ncounts = "aplications"', "names a source that does not exist"),
        ('[watchlist]\ncounts = "conflict"', "counts no people"),
        ('[[watchlist.signal]]\nsource = "applications"', 'give it role = "event"'),
        ('[[watchlist.signal]]\nsource = "conflict"', 'two .* are named "conflict"'),
    ],
)
def test_mistaken_settings_are_refused(tmp_path, settings, message):
    (tmp_path / "forenote.toml").write_text(f"{SOURCE}{CONFLICT}{settings}", "utf-8")
    with pytest.raises(SettingsError, match=message):
        load(tmp_path)
