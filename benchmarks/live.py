"""What one release costs the embedded service, on simulated counts with roll-ups on.

    python -m benchmarks.live [--postgresql] [--series N]

Each figure is the mean, and the worst, of a run of releases that is long enough to include a checkpoint.
"""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.rig import Rig
from benchmarks.speed import counts
from forenote.core.garbage import collect_garbage_rarely
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.core.rollups import RollupSettings
from forenote.detectors.rules import same_rules
from forenote.reports.figures_table import figures_frame
from forenote.reports.reasons import reason
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner
from tests.support.postgres import Postgres

RELEASES = 16
REST_SECONDS = 1
"""Between two releases. SQLite uses it to move its log into the file."""
_SOURCE = '[[source]]\nname = "simulated"\nkind = "file"\npath = "counts.csv"'


def labelled(frequency: Frequency, count: int) -> list[Series]:
    """Places by origins, so that there are sums by each."""
    origins = min(count // 10, 200)
    labels = ((("place", f"Place {at // origins}"), ("origin", f"Origin {at % origins}")) for at in range(count))
    return [Series("simulated", "count", frequency, own) for own in labels]


def panel(frequency: Frequency, series: int, length: int) -> Observations:
    return counts(frequency, series, length, scale=30 / frequency.days).renamed(labelled(frequency, series))


class Service:
    """Has loaded all but the last `RELEASES` periods."""

    def __init__(self, store: Store, table: Observations) -> None:
        self.store, self.table, self.days = store, table, np.unique(table.period)[-RELEASES:]
        Runner(same_rules(), reason).refresh(store, datetime.now(UTC), RollupSettings())
        self._publisher = InProcess(store, Runner(same_rules(), reason), lambda: datetime.now(UTC))
        self.load_seconds = self.publish(table.take(table.period < self.days[0]))

    def publish(self, release: Observations, restarted: bool = False) -> float:
        publisher = replace(self._publisher, runner=Runner(same_rules(), reason)) if restarted else self._publisher
        start = time.perf_counter()
        publisher.publish("simulated", datetime.now(UTC), release)
        return time.perf_counter() - start

    def add(self, day: int, restarted: bool = False) -> float:
        return self.publish(self.table.take(self.table.period == day), restarted)

    def add_and_revise(self, day: int) -> float:
        """Every figure of the past week changes by one each day."""
        week = self.table.take((self.table.period <= day) & (self.table.period >= day - 7))
        return self.publish(replace(week, value=week.value + (day - week.period) % 2))


def revisions(new_store: Callable[[], Store]) -> None:
    services = {}
    for years in (2, 10):
        table = panel(Frequency.DAY, 200, 364 * years)
        services |= {(years, revising): Service(new_store(), table) for revising in (False, True)}
    seconds = dict.fromkeys(services, 0.0)
    for at in range(RELEASES):  # In turns, so that a busy machine slows them all alike.
        for key, service in services.items():
            seconds[key] += (service.add_and_revise if key[1] else service.add)(service.days[at]) / RELEASES
    for years in (2, 10):
        adding, revising = seconds[years, False], seconds[years, True]
        print(
            f"Only the changed rows of 200 daily series of {years} years: a new day {adding * 1000:.0f} ms, "
            "with the past week revised "
            f"{revising * 1000:.0f} ms, {revising / adding:.2f} times that"
        )
    if (store := services[10, False].store).is_sqlite:
        size = Path(store.name).stat().st_size / len(services[10, False].table)
        print(f"Bytes of store a figure, with its verdict, sums and checkpoints: {size:.0f}")
    print(f"The revising release on ten years over that on two: {seconds[10, True] / seconds[2, True]:.2f}")


def revised_files() -> None:
    """As a publisher does it: the whole table is saved again, and the running service reads, checks and judges it.

    It counts processor time, since the service also waits for a file to be still.
    """
    table, seconds = panel(Frequency.DAY, 200, 3640), {False: 0.0, True: 0.0}
    cells = figures_frame(table).drop(columns=["frequency", "status"])
    with contextlib.ExitStack() as stack:
        days = np.unique(table.period)[-RELEASES // 2 - 1 :].tolist()
        folders = {revising: Path(stack.enter_context(tempfile.TemporaryDirectory())) for revising in seconds}
        rigs = {key: stack.enter_context(Rig(folder, _SOURCE, _noon(days[0]))) for key, folder in folders.items()}
        for day in days:
            for revising, rig in rigs.items():
                changes = revising * np.clip(day - table.period, 0, 7)
                rig.save(
                    "counts.csv", cells.assign(value=table.value + changes)[table.period <= day].to_csv(index=False)
                )
                rig.now, start = _noon(day + 1), time.process_time()
                assert not rig.service.once()
                seconds[revising] += (time.process_time() - start) * (day > days[0]) / (len(days) - 1)
    print(
        f"A file of 200 daily series of 10 years: a new day {seconds[False]:.2f} s, with the past week revised "
        f"{seconds[True]:.2f} s, {seconds[True] / seconds[False]:.2f} times that"
    )


def _noon(day: int) -> datetime:
    return datetime.fromtimestamp((day + 0.5) * 86400, UTC)


def new_periods(new_store: Callable[[], Store], series: int) -> None:
    for frequency, history in ((Frequency.MONTH, 60), (Frequency.WEEK, 170), (Frequency.DAY, 400)):
        service = Service(new_store(), panel(frequency, series, history + RELEASES))
        warm, cold = [], []
        for day in service.days[:8]:
            time.sleep(REST_SECONDS)
            warm.append(service.add(day))
        hurried = [service.add(day) for day in service.days[8:-2]]
        for day in service.days[-2:]:
            time.sleep(REST_SECONDS)
            cold.append(service.add(day, restarted=True))
        print(
            f"One new {frequency} for {series:,} series: {np.mean(warm):.2f} s, at worst {max(warm):.2f} s; "
            f"with no rest between releases {np.mean(hurried):.2f} s; after a restart {np.mean(cold):.2f} s. "
            f"Loading {history} before it: {service.load_seconds:.1f} s",
            flush=True,
        )


@contextlib.contextmanager
def stores(postgresql: bool) -> Iterator[Callable[[], Store]]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Postgres(durable=True)) if postgresql else None

        def new_store() -> Store:
            location = server.new_database() if server else Path(tempfile.mkdtemp(dir=folder), "forenote.db")
            return stack.enter_context(Store(location))

        yield new_store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    parser.add_argument("--series", type=int, default=10_000, help="for the new periods; 0 leaves them out")
    options = parser.parse_args()
    collect_garbage_rarely()
    with stores(options.postgresql) as new_store:
        revised_files()
        revisions(new_store)
        if options.series:
            new_periods(new_store, options.series)


if __name__ == "__main__":
    main()
