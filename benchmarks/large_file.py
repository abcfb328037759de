"""What does a change to a large watched file cost, and does the page answer while such a file is first loaded?

    python -m benchmarks.large_file [--series N] [--days N] [--large-days N] [--rounds N] [--folder DIR]

Every step is one `forenote` command in a process of its own, start-up included. The daily steps are taken with the
shipped defaults, and with forecasts turned off. Their processor time is set against that of a process which only calls
`pandas.read_csv` on the same file, and which runs just before each of them. The figures are simulated. Needs Linux.
"""

import argparse
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing, suppress
from copy import copy
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

import numpy as np

from forenote.settings.config import load
from forenote.store import record, sources

_FORENOTE = ("-m", "forenote")
_READ_CSV = ("-c", "import pandas; pandas.read_csv('simulated.csv')")
_SOURCE = '[[source]]\nname = "simulated"\nkind = "file"\npath = "simulated.csv"\n'
_NO_FORECASTS = "[forecast]\nenabled = false\n"
_PAGES = ("", "sources", "series")
_CLICK_SECONDS = 1.0


class Cost(NamedTuple):
    seconds: float
    """Of the processor, in all threads."""
    megabytes: float


class Watched:
    """A folder with a long CSV file of daily series, which has room for `spare` more days before today."""

    def __init__(self, folder: Path, series: int, days: int, spare: int) -> None:
        folder.mkdir(parents=True)
        self.folder, self.figures = folder, series * days
        self._levels, self._days = np.random.default_rng(0).uniform(2, 200, series), 0
        self._first = datetime.now(UTC).date() - timedelta(days + spare + 1)
        self.configure("")
        self.append(days)

    def configure(self, more: str) -> None:
        (self.folder / "forenote.toml").write_text(_SOURCE + more, "utf-8")

    def append(self, days: int) -> None:
        with (path := self.folder / "simulated.csv").open("a", encoding="utf-8") as file:
            file.write("date,office,origin,applications\n" * (self._days == 0))
            for day in range(self._days, self._days + days):
                counts = enumerate(np.random.default_rng(day).poisson(self._levels).tolist())
                label = self._first + timedelta(day)
                file.writelines(f"{label},O{at % 50},N{at // 50},{count}\n" for at, count in counts)
        self._days += days
        os.utime(path, (time.time() - 120,) * 2)  # A file that was saved within the last minute is read again.

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log.txt").open("a") as log:
            return subprocess.Popen([sys.executable, *arguments], cwd=self.folder, stdout=log, stderr=log)

    def wait(self, process: subprocess.Popen[bytes]) -> Cost:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit((self.folder / "log.txt").read_text("utf-8"))
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def run(self, *arguments: str) -> Cost:
        return self.wait(self.start(*arguments))

    def latest_releases(self, count: int) -> list[str]:
        """Each brought one day."""
        with load(self.folder).open_store() as store, store.read() as connection:
            latest = record.stored_releases(connection, None, count)
        assert [release.added for release in latest] == [len(self._levels)] * count
        return [release.id for release in latest]

    def bytes_a_figure(self) -> float:
        """Of the store's pages that are in use."""
        with closing(sqlite3.connect(self.folder / "forenote.db")) as store:
            pages, free, size = (
                store.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
            )
        return float((pages - free) * size / self.figures)

    def is_loaded(self) -> bool:
        with load(self.folder).open_store() as store, store.read() as connection:
            return sources.state(connection, "simulated").polled_at is not None


def daily_steps(watched: Watched, rounds: int) -> None:
    """The median of as many new days, each followed by a run with nothing new, and then undone from the last back."""
    costs = defaultdict(list)
    print(f"  {watched.bytes_a_figure():.1f} bytes of store a figure")

    def measure(step: str, *arguments: str) -> None:
        costs[step].append((watched.run(*_READ_CSV), watched.run(*_FORENOTE, *arguments)))

    for _ in range(rounds):
        watched.append(1)
        measure("one more day", "run", "--once")
        measure("nothing new", "run", "--once")
    for release in watched.latest_releases(rounds):
        measure("undoing a day", "releases", release, "--undo", "--by", "benchmark")
    for step, pairs in costs.items():
        floor, seconds = (median(cost.seconds for cost in side) for side in zip(*pairs, strict=True))
        peak = max(own.megabytes for _, own in pairs)
        print(f"  {step}: {seconds / floor:.2f} times read_csv ({seconds:.2f} s, {floor:.2f} s); {peak:,.0f} MB")


def load_behind_the_page(watched: Watched) -> None:
    """`forenote run`, until its first poll has ended, while someone opens a page every second."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    watched.configure(f"{_NO_FORECASTS}[web]\nport = {port}\n")
    browser, address = build_opener(ProxyHandler({})), f"http://127.0.0.1:{port}/"
    began, service, waits = time.monotonic(), watched.start(*_FORENOTE, "run"), defaultdict(list)
    try:
        while not waits and service.poll() is None:
            time.sleep(0.1)
            with suppress(OSError), browser.open(address):
                waits["the first page, from the start"].append(time.monotonic() - began)
        while not watched.is_loaded():
            for page in _PAGES:
                time.sleep(_CLICK_SECONDS)
                asked = time.monotonic()
                with browser.open(address + page):
                    waits[f"/{page}"].append(time.monotonic() - asked)
        took = time.monotonic() - began
    finally:
        service.send_signal(signal.SIGTERM)
    cost = watched.wait(service)
    print(f"  first load: {took:.0f} s by the clock, {cost.seconds:.0f} s of processor time; {cost.megabytes:,.0f} MB")
    for page, seconds in waits.items():
        print(f"  {page}: {median(seconds):.2f} s, and at most {max(seconds):.2f} s, of {len(seconds)}")


def small_file(folder: Path, series: int, days: int, rounds: int) -> None:
    watched = Watched(folder / "defaults", series, days, rounds)
    cost = watched.run(*_FORENOTE, "run", "--once")
    print(f"{watched.figures:,} figures: first load, with forecasts, {cost.seconds:.0f} s; {cost.megabytes:,.0f} MB")
    plain = copy(watched)
    plain.folder = shutil.copytree(watched.folder, folder / "no forecasts")
    plain.configure(_NO_FORECASTS)
    plain.run(*_FORENOTE, "run", "--once")  # It notes the new settings, and that the copied file is the same.
    for title, each in (("With the shipped defaults", watched), ("Without forecasts", plain)):
        print(title)
        daily_steps(each, rounds)


def large_file(folder: Path, series: int, days: int) -> None:
    watched = Watched(folder / "large", series, days, 1)
    print(f"{watched.figures:,} figures, without forecasts")
    load_behind_the_page(watched)
    daily_steps(watched, 1)
    cost = watched.run(*_FORENOTE, "export", "--out", "audit")
    print(f"  export: {cost.seconds:.0f} s; {cost.megabytes:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--days", type=int, default=1000, help="of the file for the ratios; 0 leaves it out")
    parser.add_argument("--large-days", type=int, default=3500, help="of the file for the memory and the page")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the files here")
    options = parser.parse_args()
    # An installed package has its bytecode, so the commands keep theirs even where the shell forbids it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with TemporaryDirectory() as scratch:
        if options.days:
            small_file(options.folder or Path(scratch), options.series, options.days, options.rounds)
        if options.large_days:
            large_file(options.folder or Path(scratch), options.series, options.large_days)


if __name__ == "__main__":
    main()
