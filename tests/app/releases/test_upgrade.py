"""A store that commit 782a5e9 wrote (see released/write.py) opens whole, with its holds and undos."""

import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from forenote.store import figures, freshness, record, sources
from tests.support.daemon import Daemon
from tests.support.released import assert_same_export, copy_to_postgresql

WRITTEN_AT = datetime(2024, 3, 19, 10, tzinfo=UTC)


@pytest.fixture(params=["sqlite", "postgresql"])
def daemon(request, tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "monitor.tar.xz") as archive:
        archive.extractall(tmp_path)
    settings = (tmp_path / "forenote.toml").read_text("utf-8").partition("\n")[2]
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres_url")
        copy_to_postgresql(shutil.move(tmp_path / "forenote.db", tmp_path / "old.db"), url, "0014")
        settings += f'[database]\nurl = "{url}"\n'
    with Daemon(tmp_path, settings, WRITTEN_AT) as running:
        running.run()
        yield running


def counts(daemon, source, day):
    table = daemon.read(figures.as_of, daemon.read(sources.series_of, source))
    own = table.take((table.period == (datetime.fromisoformat(day) - datetime(1970, 1, 1)).days) & (table.value >= 0))  # noqa: DTZ001
    return dict(zip((series.title for series in own.series), own.value.tolist(), strict=True))


def resave(daemon, name, change):
    daemon.save(change((daemon.folder / name).read_text("utf-8")), name)
    daemon.run()


def test_it_opens_whole_and_its_releases_can_still_be_decided(daemon, tmp_path):
    assert_same_export(daemon, daemon.now, tmp_path / "export", tmp_path / "opened")
    conditions = {source.name: source.condition for source in daemon.read(freshness.listing, daemon.now)}
    assert {name for name, condition in conditions.items() if condition == "held"} == {"held", "folder"}
    assert "Duty analyst" in daemon.visit().text("/releases")

    # The older held file goes in beneath the later one.
    in_folder, lone = daemon.held
    later = counts(daemon, "folder", "2024-03-04")
    daemon.decide("accept", in_folder.id)
    assert counts(daemon, "folder", "2024-03-04") == later
    assert min(counts(daemon, "folder", "2024-01-15").values()) > 100_000
    daemon.decide("undo", in_folder.id)
    assert max(counts(daemon, "folder", "2024-01-15").values()) < 1000

    daemon.decide("accept", lone.id)
    assert counts(daemon, "held", "2024-01-15").keys() == {"North", "East"}

    undoing, undone, *_ = daemon.read(record.stored_releases, "undone", 3)
    assert (counts(daemon, "undone", "2024-03-11"), daemon.decide("undo", undone.id).changed) == ({}, False)
    daemon.decide("undo", undoing.id)
    assert counts(daemon, "undone", "2024-03-11")["North"] == 2000


def test_its_sources_carry_on_and_an_office_that_was_counted_twice_is_mended(daemon):
    assert counts(daemon, "merged", "2024-01-15").keys() == {"North", "East", "West"}
    resave(daemon, "merged.csv", lambda text: text + "2024-03-11,North,400\n2024-03-11,East,310\n")
    assert counts(daemon, "merged", "2024-01-15").keys() == {"North", "East"}

    resave(
        daemon, "renamed.csv", lambda text: text + "2024-03-11,North,400\n2024-03-11,East,150\n2024-03-11,Coast,160\n"
    )
    assert counts(daemon, "renamed", "2024-01-15").keys() == counts(daemon, "renamed", "2024-03-11").keys()

    # Saving the oldest file again undoes no revision, and a row that leaves it is gone.
    later = counts(daemon, "folder", "2024-02-26")
    resave(
        daemon,
        "in/1.csv",
        lambda text: text.replace(next(row for row in text.splitlines(True) if "2024-01-15,West" in row), ""),
    )
    assert (counts(daemon, "folder", "2024-02-26"), counts(daemon, "folder", "2024-01-15").keys()) == (
        later,
        {"North", "East"},
    )
    assert len(daemon.held) == 2
