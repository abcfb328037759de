"""A whole service in a folder, with a clock that the test moves. All figures are simulated."""

import os
import time
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import numpy as np
from click.testing import CliRunner

from forenote.cli import main
from forenote.service.loop import Service
from forenote.settings.config import load
from tests.support.reuse import reusing

START = datetime(2024, 3, 5, 9, tzinfo=UTC)
"""A Tuesday."""
LAST_WEEK = date(2024, 2, 26)
LEVELS = {"Syria": 120, "Iraq": 80, "Mali": 200}

SOURCE = '[[source]]\nname = "applications"\nkind = "file"\npath = "applications.csv"\ncredit = "Asylum Office"\n'
NO_DIGEST = "[digest]\nenabled = false\n"
NO_FORECASTS = "[forecast]\nenabled = false\n"
RUNNING = set()
"""The monitors whose service is alive. They are stopped after each test."""


def channel(name, url):
    return f'[[channel]]\nname = "{name}"\nurl = "{url}"\n'


def usual(level, week):
    """Steady figures with a small wobble."""
    return round(level + np.sqrt(level) * np.sin(week * 2.4 + level) * 0.8)


def save(path, text):
    """As a file that was finished a while ago, so that the reader does not wait for its writer."""
    path.write_text(text, "utf-8")
    os.utime(path, (time.time() - 600,) * 2)


class Monitor:
    """`weeks` holds each origin's weekly figures; None is an absent row.

    One service stays alive between the steps, as `forenote run` does, until the settings change or `stop` is called.
    With `cron`, each step is a new `forenote run --once`. Whatever the settings leave out is as shipped.
    """

    def __init__(self, folder, settings, levels=LEVELS, history=110, source=SOURCE, cron=False):
        self.cron, self.service, self._started_with, self._running = cron, None, None, ExitStack()
        self.folder, self.now, self.levels, self.source = folder, START, levels, source
        self.first = LAST_WEEK - timedelta(weeks=history - 1)
        self.weeks = {origin: [usual(level, week) for week in range(history)] for origin, level in levels.items()}
        self.total = False
        self.configure(settings)
        self.write()

    def configure(self, settings):
        text = f'timezone = "Europe/Rome"\n{self.source}\n{settings}\n'
        (self.folder / "forenote.toml").write_text(text, "utf-8")

    def write(self):
        weeks = dict(self.weeks)
        if self.total:
            weeks["Total"] = [sum(values) for values in zip(*self.weeks.values(), strict=True)]
        rows = [
            f'{self.first + timedelta(weeks=week)},"{origin}",{value}\n'
            for origin, values in weeks.items()
            for week, value in enumerate(values)
            if value is not None
        ]
        save(self.folder / "applications.csv", "week,origin,applications\n" + "".join(rows))

    def add_week(self, **figures):
        """A week passes, and its figures are usual unless given."""
        for origin, values in self.weeks.items():
            values.append(figures.get(origin, usual(self.levels[origin], len(values))))
        self.now += timedelta(weeks=1)
        self.write()

    def week(self, **figures):
        self.add_week(**figures)
        return self.run()

    def revise(self, origin, value, back=1):
        self.weeks[origin][-back] = value
        self.write()
        return self.run(hours=1)

    def run(self, **later):
        """Until nothing is left to do. Gives what went wrong. By default, just enough time passes for the next poll."""
        if self.cron:
            return self.once(**later)
        self.now += timedelta(**later or {"minutes": 1})
        if self._started_with != (self.folder / "forenote.toml").read_bytes():
            self._restart()
        with reusing():
            return self.service.drain()

    def once(self, **later):
        """As `forenote run --once`."""
        self.now += timedelta(**later or {"seconds": 1})
        try:
            self._restart()
            with reusing():
                return self.service.once()
        finally:
            self.stop()

    def stop(self):
        """The next step starts a new service."""
        RUNNING.discard(self)
        self.service = self._started_with = None
        self._running.close()

    def _restart(self):
        self.stop()
        RUNNING.add(self)
        config = load(self.folder)
        store = self._running.enter_context(config.open_store())
        self.service = self._running.enter_context(Service(config, store, lambda: self.now))
        self._started_with = (self.folder / "forenote.toml").read_bytes()

    def read(self, function, *arguments):
        with ExitStack() as stack:
            store = self.service.store if self.service else stack.enter_context(load(self.folder).open_store())
            return function(stack.enter_context(store.read()), *arguments)

    def command(self, *words, fails=False):
        """Its output. It runs at the monitor's time."""
        with patch("forenote.service.assembly.utc_now", lambda: self.now):
            result = CliRunner().invoke(main, [*map(str, words), "--config", self.folder], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output
