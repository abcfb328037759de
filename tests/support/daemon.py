"""A service on its own loop with the shipped defaults, and the table that a unit keeps. All figures are simulated."""

import os
from contextlib import ExitStack
from datetime import UTC, date, datetime, time, timedelta
from unittest.mock import patch

import numpy as np
from click.testing import CliRunner

from forenote.actions.releases.deciding import ReleaseReview
from forenote.cli import main
from forenote.core.periods import to_date
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import current, figures, freshness, record, release_log, series
from tests.support.reuse import reusing
from tests.support.web import Visit

MONDAY = date(2022, 1, 3)


def file_source(path="counts.csv", more=""):
    return f'[[source]]\nname = "counts"\nkind = "file"\npath = "{path}"\n{more}\n'


def steady(level, step, salt=0):
    return round(level + np.sqrt(level) * np.sin(step * 2.4 + level + salt) * 0.8)


class Table:
    """Weekly counts. `rows` has, by each series' labels, its count for each week's number."""

    def __init__(self, levels, weeks=60, columns=("office",)):
        self.columns, self.weeks = list(columns), 0
        self.levels = {key if isinstance(key, tuple) else (key,): level for key, level in levels.items()}
        self.rows = {key: {} for key in self.levels}
        for _ in range(weeks):
            self.add_week()

    @property
    def tuesday(self):
        """After its last week."""
        return datetime.combine(MONDAY + timedelta(weeks=self.weeks, days=1), time(9), UTC)

    def day(self, week=-1):
        return str(MONDAY + timedelta(weeks=week % self.weeks))

    def add_week(self, times=1, **counts):
        """A count of None is a row that is absent."""
        for key, level in self.levels.items():
            if (count := counts.get(key[0], round(times * steady(level, self.weeks)))) is not None:
                self.rows[key][self.weeks] = count
        self.weeks += 1

    def regroup(self, shares):
        """Restate the history. `shares` gives, for a series' labels, the share of its people under each new one."""
        rows, levels = {}, {}
        for key, counts in self.rows.items():
            parts = shares(key)
            for new, share in parts.items():
                levels[new] = levels.get(new, 0) + share * self.levels[key]
            for week, count in counts.items():
                sizes = np.diff(np.round(np.cumsum([0, *parts.values()]) * count)).astype(int).tolist()
                for new, size in zip(parts, sizes, strict=True):
                    rows.setdefault(new, {})[week] = rows.get(new, {}).get(week, 0) + size
        self.rows, self.levels = rows, levels

    def merge(self, office, into):
        self.regroup(lambda key: {(into, *key[1:]) if key[0] == office else key: 1})

    def split(self, office, off):
        self.regroup(lambda key: {key: 0.6, (off, *key[1:]): 0.4} if key[0] == office else {key: 1})

    def add_column(self, name="sex", labels=("F", "M")):
        self.columns.append(name)
        self.regroup(lambda key: {(*key, labels[0]): 0.3, (*key, labels[1]): 0.7})

    def text(self, since=0, until=None, only=lambda key: True):
        lines = [
            f"{MONDAY + timedelta(weeks=week)},{','.join(key)},{counts[week]}\n"
            for week in range(since % self.weeks if since < 0 else since, until or self.weeks)
            for key, counts in self.rows.items()
            if week in counts and only(key)
        ]
        return f"week,{','.join(self.columns)},people\n{''.join(lines)}"

    def total(self, week=-1):
        return sum(counts.get(week % self.weeks, 0) for counts in self.rows.values())


class Daemon:
    """It keeps running between the steps of a test, as `forenote run` does. The test moves its clock."""

    def __init__(self, folder, settings, now):
        self.folder, self.now, self._running = folder, now, ExitStack()
        folder.mkdir(exist_ok=True)
        (folder / "forenote.toml").write_text(f'timezone = "Europe/Rome"\n{settings}', "utf-8")
        self.restart()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running.close()

    def restart(self):
        self._running.close()
        self.config = load(self.folder)
        self.store = self._running.enter_context(self.config.open_store())
        self.service = self._running.enter_context(Service(self.config, self.store, lambda: self.now))

    def run(self, **later):
        """Until it has polled, told, delivered and forecast."""
        self.now += timedelta(**later or {"minutes": 2})
        with reusing():
            self.service.drain()

    def save(self, text, name="counts.csv"):
        """At the daemon's time."""
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
        os.utime(path, (self.now.timestamp(),) * 2)

    def publish(self, table, name="counts.csv", **rows):
        """Save a `Table` once its last week is over, and run."""
        self.now = max(self.now, table.tuesday)
        self.save(table.text(**rows), name)
        self.run()

    def read(self, function, *arguments):
        with self.store.read() as connection:
            return function(connection, *arguments)

    def decide(self, verb, key, *more):
        with self.store.write() as connection:
            return getattr(ReleaseReview(connection, self.config, "Ana", "", self.now), verb)(key, *more)

    def command(self, *words):
        with patch("forenote.service.assembly.utc_now", lambda: self.now):
            result = CliRunner().invoke(main, [*words, "--config", self.folder], catch_exceptions=False)
        assert not result.exit_code, result.output
        return result.output

    def visit(self):
        site = Visit(self.folder)
        site.now = self.now
        return site

    @property
    def held(self):
        return self.read(release_log.held)

    @property
    def latest(self):
        """The id of the last release that changed a figure."""
        return self.read(record.stored_releases, None, 1)[0].id

    @property
    def source(self):
        return self.read(freshness.listing, self.now)[0]

    def figures(self, sums=False):
        """Each current figure by its series' title and its period. A partial one is marked so."""
        table = self.read(figures.as_of, [each for each in self.read(series.find) if each.derived is sums])
        cells = zip(table.row.tolist(), table.period.tolist(), table.value.tolist(), table.status.tolist(), strict=True)
        return {
            (table.series[row].title, str(to_date(day))): ("partial", value) if status == 3 else value
            for row, day, value, status in cells
            if not np.isnan(value)
        }

    def open_episodes(self):
        return {(each.alert.series.title, each.alert.direction.value) for each in self.read(current.open_episodes)}
