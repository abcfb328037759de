"""Whatever happens to a unit's table, and in whichever order analysts decide, the store is the same as that of a fresh
monitor which was given only the accepted releases. All figures are simulated.

`FORENOTE_SEEDS=40` runs 40 histories of each layout, where one always runs.
"""

import os
import random
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from unittest.mock import patch

import pytest

from forenote.core.errors import StoreError
from forenote.store import publications, release_log, rollups
from forenote.store.database import Store
from forenote.store.release_log import ReleaseState
from tests.support.daemon import Daemon, Table, file_source
from tests.support.kafka import Workers

SEEDS = range(int(os.environ.get("FORENOTE_SEEDS", 1)))
LAYOUTS = ("whole", "window", "zeros", "exports", "weekly files")
OFFICES = {"North": 400, "South": 250, "East": 150, "West": 160}


@dataclass
class Published:
    id: str
    name: str
    text: str
    at: datetime
    totals: dict | None
    """The true ones, unless it was cut off."""


class History:
    """One unit's table, the monitor that watches it, and an analyst who decides at random."""

    def __init__(self, daemon, layout, seed):
        self.daemon, self.layout, self.chance = daemon, layout, random.Random(f"{layout} {seed}")
        self.table, self.names = Table(OFFICES, weeks=40), (f"Post {letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
        self.published, self.steps, self.surge = [], [], {}
        self.publish()

    @property
    def offices(self):
        return sorted({key[0] for key in self.table.rows})

    def step(self):
        steps = {self.new_week: 5, self.revision: 2, self.merger: 1, self.split: 1, self.rename: 1, self.column: 1}
        steps |= {self.cut: 2, self.dropped: 1, self.decision: 7, self.daemon.restart: 1, self.kill: 2}
        (chosen,) = self.chance.choices(list(steps), list(steps.values()))
        self.steps.append(chosen.__name__)
        chosen()

    def new_week(self, **how):
        if self.chance.random() < 0.3:
            self.surge = {} if self.surge else {self.chance.choice(self.offices): 5}
        self.table.add_week()
        for key, counts in self.table.rows.items():
            counts[self.table.weeks - 1] *= self.surge.get(key[0], 1)
        self.publish(**how)

    def revision(self):
        counts = self.chance.choice(list(self.table.rows.values()))
        counts[self.table.weeks - self.chance.randint(1, 3)] += self.chance.randint(1, 9)
        self.publish()

    def merger(self):
        if len(self.offices) > 2:
            self.table.merge(*self.chance.sample(self.offices, 2))
        self.new_week(restated=True)

    def split(self):
        self.table.split(self.chance.choice(self.offices), next(self.names))
        self.new_week(restated=True)

    def rename(self):
        self.table.merge(self.chance.choice(self.offices), next(self.names))
        self.new_week(restated=True)

    def column(self):
        if len(self.table.columns) == 1:
            self.table.add_column()
        self.new_week(restated=True)

    def cut(self):
        self.new_week(spoil=lambda text: text[: self.chance.randrange(len(text) // 2, len(text) - 1)])

    def dropped(self):
        office = self.chance.choice(self.offices)
        self.new_week(spoil=lambda text: "".join(line for line in text.splitlines(True) if f",{office}," not in line))

    def kill(self):
        """Nothing is written after some transaction, and then the service starts again."""
        writes, last, write = count(), self.chance.randrange(6), Store.write

        def dying(store):
            if next(writes) >= last:
                raise StoreError("The process was killed.")
            return write(store)

        def run():
            self.daemon.now += 2 * self.daemon.config.sources[0].every
            with patch.object(Store, "write", dying), suppress(StoreError):
                try:
                    self.daemon.service.tick()
                finally:
                    self.daemon.service.settle()
            self.daemon.restart()
            self.daemon.run()

        self.new_week(run=run)

    def decision(self):
        log, chance = self.log(), self.chance
        release = chance.choice([*self.daemon.held * 6, *log[:3], *log[:-1]])
        is_cut = any(kind == "cut off" for kind, _ in release.findings)
        stored = {label for title, _ in self.daemon.figures() for label in title.split(" · ")}
        can_rename = bool(release.renames) and all(new not in stored for *_, new in release.renames)
        accept = ["rename"] * 2 * can_rename + ["accept"] * (not is_cut)
        options = {"held": [*accept, "discard"], "undone": accept, "accepted": ["undo"], "discarded": ["undo"]}
        if release.id != log[-1].id and (verbs := options.get(release.state)):
            self.steps.append(f"{(verb := chance.choice(verbs))} {log[::-1].index(release)}")
            self.decide(self.daemon, verb, release)

    @staticmethod
    def decide(daemon, verb, release):
        daemon.decide(verb, release.id, *[{}] * (verb == "rename"))
        if verb == "rename" and release.id in {hold.id for hold in daemon.held}:
            daemon.decide("accept", release.id)  # Something else was wrong with it too.
        daemon.run()

    def publish(self, spoil=None, restated=False, run=None):
        table, daemon = self.table, self.daemon
        name = "counts.csv" if self.layout in LAYOUTS[:3] else f"in/{table.weeks}.csv"
        few = self.layout == "weekly files" and self.published and not restated
        since = table.weeks - (30 if self.layout == "window" else 3 if few else table.weeks)
        totals = None if spoil else {table.day(week): table.total(week) for week in range(since, table.weeks)}
        text, known = (spoil or str)(table.text(since)), {release.id for release in self.log()}
        daemon.now = max(daemon.now, table.tuesday)
        daemon.save(text, name)
        (run or daemon.run)()
        new = [release.id for release in self.log() if release.id not in known]
        assert len(new) <= 1, "one file is one release"
        self.published += [Published(key, name, text, daemon.now, totals) for key in new]

    def log(self):
        return self.daemon.read(release_log.of_source, "counts")

    def check(self, folder, settings):
        log = {release.id: release for release in self.log()}
        accepted = [each for each in self.published if log[each.id].state is ReleaseState.ACCEPTED]
        former = {label for series in self.daemon.read(release_log.former_names) for _, label in series.labels[:1]}
        with Daemon(folder, settings, accepted[0].at) as fresh:
            for each in accepted:
                fresh.now = each.at
                fresh.save(each.text, each.name)
                fresh.run()
                for hold in fresh.held:
                    self.decide(fresh, "rename" if {old for _, old, _ in hold.renames} & former else "accept", hold)
            assert self.daemon.figures() == fresh.figures(), str(self.steps)
            assert watched_sums(self.daemon) == watched_sums(fresh), str(self.steps)
            assert self.daemon.open_episodes() == fresh.open_episodes(), str(self.steps)
        if (truth := accepted[-1].totals) and "/" not in accepted[-1].name:
            stored = self.daemon.figures()
            assert {day: sum(count for (_, own), count in stored.items() if own == day) for day in truth} == truth
        assert self.daemon.read(publications.waiting, "counts") == []


def watched_sums(daemon):
    """A sum that somebody was told of keeps its past once its parts have gone."""
    planned = {rollup.series.title for rollup in daemon.read(rollups.of_dataset, "counts")}
    return {cell: count for cell, count in daemon.figures(sums=True).items() if cell[0] in planned}


def settings_for(layout):
    return file_source("counts.csv" if layout in LAYOUTS[:3] else "in", 'absent = "zero"' * (layout == "zeros"))


@pytest.fixture(autouse=True)
def small_frames():
    """So that a kill can fall between two frames of a release."""
    with patch("forenote.streams.publishing.FRAME_FIGURES", 2):
        yield


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_store_is_a_fold_of_the_accepted_releases(tmp_path, layout, seed):
    with Daemon(tmp_path / "kept", settings_for(layout), Table(OFFICES, weeks=40).tuesday) as daemon:
        history = History(daemon, layout, seed)
        for _ in range(20):
            history.step()
        history.check(tmp_path / "fresh", settings_for(layout))


def test_the_same_holds_on_kafka_with_postgresql(tmp_path, kafka_address, kafka_prefix, postgres_url):
    kafka = (
        f'[kafka]\nbootstrap = "{kafka_address}"\nprefix = "{kafka_prefix}"\npartitions = 2\nsession_timeout = "3s"\n'
    )
    settings = f'{settings_for("window")}{kafka}[database]\nurl = "{postgres_url}"\n'
    start = Table(OFFICES, weeks=40).tuesday
    with Daemon(tmp_path / "kept", settings, start) as daemon, Workers(daemon.folder / "forenote.toml") as workers:
        history = History(daemon, "window", "kafka")
        for step in (history.merger, history.rename, history.decision, history.kill, history.cut, history.split):
            step()
        workers.kill(workers.running[0])
        workers.start()
        for _ in range(10):
            history.step()
        history.check(tmp_path / "fresh", settings_for("window"))
