"""How does `forenote run` fare with very many series, with forecasts, the watchlist, the page and mail all on?

    python -m benchmarks.whole_service [--series N] [--months N] [--folder DIR]

The figures are simulated: monthly applications by origin and office, and deaths by country for the watchlist. The
service runs as a process of its own and mails a server on loopback. Its settings are as shipped. A new month is
saved just before a poll, so the minute that it could wait for one is not counted.
"""

import argparse
import email
import email.policy
import os
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pycountry
from aiosmtpd.controller import Controller

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.settings.config import load
from forenote.store import current, forecasts, sources
from forenote.streams.kafka.broker import free_port

ORIGINS = sorted(country.alpha_2 for country in pycountry.countries)[:200]
RISING = 4
"""So many origins triple in each of the two months that come after the first load."""
_SETTINGS = """\
[[source]]
name = "applications"
kind = "file"
path = "applications.csv"
[[source]]
name = "deaths"
kind = "file"
path = "deaths.csv"
role = "event"
[[watchlist.signal]]
source = "deaths"
kind = "conflict"
[[channel]]
name = "duty"
url = "mailto://127.0.0.1:{mail}?from=forenote@example.org&to=duty@example.org"
[web]
port = {page}
"""


class Mailbox:
    """Keeps the subjects of the first summary and of alerts."""

    def __init__(self) -> None:
        self.subjects: list[str] = []

    async def handle_DATA(self, server: object, session: object, envelope: Any) -> str:
        subject = email.message_from_bytes(envelope.content, policy=email.policy.default)["Subject"].strip()
        if subject.startswith(("Now watching", "Warning", "Severe")):
            self.subjects.append(subject)
        return "250 OK"


def draft_tables(folder: Path, series: int, months: int, to_come: int) -> None:
    """The months up to the last one that is over, but for those `to_come`."""
    rng, origin = np.random.default_rng(0), np.arange(series) % len(ORIGINS)
    drift = rng.normal(0, 0.05, (series, months)).cumsum(axis=1) + 0.2 * np.sin(np.arange(months) * np.pi / 6)
    means = np.exp(rng.normal(1.5, 1.2, len(ORIGINS))[origin, None] + rng.normal(0, 1, (series, 1)) + drift)
    means[origin < RISING, -2:] *= 3
    means[(origin >= RISING) & (origin < 2 * RISING), -1:] *= 3
    deaths = np.full((len(ORIGINS), months), 30.0)
    deaths[: 2 * RISING, -5:] *= 20
    this_month = periods.from_date(datetime.now(UTC).date().replace(day=1))
    dates = [periods.label(Frequency.MONTH, periods.after(Frequency.MONTH, this_month, at)) for at in range(-months, 0)]
    offices = [f"{ORIGINS[code]},Office {at // len(ORIGINS)}" for at, code in enumerate(origin)]
    tables = {
        "deaths": ("country", ORIGINS, rng.poisson(deaths)),
        "applications": ("origin,office", offices, rng.negative_binomial(20, 20 / (20 + means))),
    }
    for name, (heads, labels, counts) in tables.items():
        with (draft := folder / f"{name}.draft").open("w", encoding="utf-8") as file:
            file.write(f"month,{heads},{name}\n")
            for month, column in zip(dates[: months - to_come], counts.T.tolist(), strict=False):
                file.writelines(f"{month},{label},{count}\n" for label, count in zip(labels, column, strict=True))
        os.utime(draft, (time.time() - 600,) * 2)


def publish_drafts(folder: Path) -> None:
    for draft in list(folder.glob("*.draft")):
        draft.replace(draft.with_suffix(".csv"))


def fetch(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return str(response.read().decode())


@contextmanager
def forenote(name: str, folder: Path, *words: str) -> Iterator[subprocess.Popen[bytes]]:
    began = time.monotonic()
    with (folder / "log.txt").open("a") as log:
        process = subprocess.Popen([sys.executable, "-m", "forenote", *words], cwd=folder, stderr=log)
    try:
        yield process
    finally:
        if "--once" not in words:
            process.terminate()
        _, status, used = os.wait4(process.pid, 0)
    assert not status, (folder / "log.txt").read_text()
    seconds = f"{time.monotonic() - began:.1f} | {used.ru_utime + used.ru_stime:.1f}"
    print(f"| {name} | {seconds} | {used.ru_maxrss / 1000:,.0f} MB at most |", flush=True)


class Watch:
    """Looks on at a running service."""

    def __init__(self, folder: Path, process: subprocess.Popen[bytes], page: str, mailbox: Mailbox) -> None:
        self.config, self.process, self.page, self.mailbox = load(folder), process, page, mailbox

    def processor_time(self) -> float:
        """Linux's count is used where there is one, since a scrape is work too."""
        with suppress(OSError):
            fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return float(re.findall(r"^forenote_process_cpu_seconds_total (.+)", fetch(f"{self.page}/metrics"), re.M)[0])

    def read(self, query: Callable[..., Any]) -> Any:
        with self.config.open_store() as store, store.read() as connection:
            return query(connection)

    def await_poll(self) -> None:
        """Until a second before the next one."""
        polled_at = self.read(lambda connection: sources.state(connection, "applications").polled_at)
        every = self.config.sources[0].every
        time.sleep(((polled_at - datetime.now(UTC)).total_seconds() - 1) % every.total_seconds())

    def release(self, name: str, earlier: dict[str, str]) -> None:
        """From now until its mail, and until its forecasts replace those that were made from `earlier`."""
        began, used, mails = time.monotonic(), self.processor_time(), len(self.mailbox.subjects)
        ends = {
            "mail": lambda: len(self.mailbox.subjects) > mails,
            "forecasts": lambda: self.read(forecasts.fingerprints) != earlier,
        }
        for end, has_come in ends.items():
            while not has_come():
                assert self.process.poll() is None and time.monotonic() - began < 3600, f"no {end}: see log.txt"
                time.sleep(0.2)
            seconds = f"{time.monotonic() - began:.1f} | {self.processor_time() - used:.1f}"
            print(
                f"| {name}, until its {end} | {seconds} | {self.mailbox.subjects[mails] * (end == 'mail')} |",
                flush=True,
            )

    def views(self) -> None:
        opened = self.read(current.open_episodes)
        paths = ["/", "/episodes", "/series", "/series?q=an", f"/series/{opened[0].alert.series.id}", "/hotspots"]
        for path in [*paths, "/countries", f"/countries/{ORIGINS[0]}", "/metrics"]:
            seconds = []
            for _ in range(2):
                began, used = time.monotonic(), self.processor_time()
                fetch(self.page + path)
                seconds.append((time.monotonic() - began, self.processor_time() - used))
            print(f"| {path} | {seconds[0][0]:.2f} | {seconds[0][1]:.2f} | then {seconds[1][1]:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=50_000)
    parser.add_argument("--months", type=int, default=60)
    parser.add_argument("--folder", type=Path, help="keep the files here")
    options = parser.parse_args()
    mailbox, page = Mailbox(), free_port()
    (server := Controller(mailbox, "127.0.0.1", free_port(), server_hostname="localhost")).start()
    with TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(exist_ok=True)
        (folder / "forenote.toml").write_text(_SETTINGS.format(mail=server.port, page=page), "utf-8")
        draft = partial(draft_tables, folder, options.series, options.months)
        draft(to_come=2)
        publish_drafts(folder)
        print(f"| {options.series:,} series | Seconds | Processor seconds | |\n|---|---|---|---|")
        load(folder).open_store().close()
        with forenote("That service in all", folder, "run") as process:
            watch = Watch(folder, process, f"http://127.0.0.1:{page}", mailbox)
            watch.release("First load", {})
            earlier = watch.read(forecasts.fingerprints)
            draft(to_come=1)
            watch.await_poll()
            publish_drafts(folder)
            watch.release("One more month", earlier)
            watch.views()
        draft(to_come=0)
        for name in ("nothing new", "one more month"):
            with forenote(f"`run --once`, {name}", folder, "run", "--once"):
                pass
            publish_drafts(folder)
    server.stop()


if __name__ == "__main__":
    main()
