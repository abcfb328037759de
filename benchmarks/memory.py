"""Does the service's memory stay flat? One process watches simulated weekly figures for ten years.

    python -m benchmarks.memory [--years N] [--forecasts]

Each week a colleague overwrites the file with the last two years, now and then with a surge or a revision. The
service's own loop turns on Mondays and Thursdays, and sends its alerts and digests to a webhook.
"""

import argparse
import gc
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector

from benchmarks.rig import Rig

SERIES, WINDOW = 20, 104
_FIRST = date(2014, 1, 6)
_SETTINGS = '[[source]]\nname = "simulated"\nkind = "file"\npath = "simulated.csv"\n[alerts]\nremind = "3d"\n'


def resident_megabytes() -> float:
    """On Linux. Elsewhere NaN, and the count of Python's blocks must do."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return (registry.get_sample_value("process_resident_memory_bytes") or float("nan")) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--forecasts", action="store_true", help="refresh forecasts every week, which is slow")
    options = parser.parse_args()
    chance, weeks = np.random.default_rng(1), WINDOW + 52 * options.years
    level = np.repeat(chance.uniform(30, 400, (SERIES, 1)), weeks, axis=1)
    for row, start in zip(*np.nonzero(chance.random(level.shape) < 0.005), strict=True):
        level[row, start : start + chance.integers(1, 10)] *= 3
    counts, sizes = chance.poisson(level), []
    began = datetime.combine(_FIRST + timedelta(weeks=WINDOW), datetime.min.time(), UTC) + timedelta(hours=9)
    print("year  messages  resident MB  Python blocks  store MB")
    with TemporaryDirectory() as name, Rig(Path(name), _SETTINGS, began, options.forecasts) as rig:
        for week in range(WINDOW, weeks):
            revised = chance.integers(SERIES)
            counts[revised, week - 2] = np.median(counts[revised, :week])
            days = [_FIRST + timedelta(weeks=at) for at in range(week)]
            cells = ((row, at) for row in range(SERIES) for at in range(week - WINDOW, week))
            rows = (f"{days[at]},Office {row},{counts[row, at]}\n" for row, at in cells)
            rig.save("simulated.csv", "week,office,applications\n" + "".join(rows))
            for days_to_next in (3, 4):
                for _ in range(2):  # One turn polls, and the next one tells.
                    rig.service.tick()
                    rig.service.settle()
                rig.now += timedelta(days=days_to_next)
            if (week + 1 - WINDOW) % 52 == 0:
                gc.collect()
                sizes.append((resident_megabytes(), sys.getallocatedblocks()))
                stored = (rig.folder / "forenote.db").stat().st_size / 1e6
                print(
                    f"{len(sizes):4}  {rig.received:8}  {sizes[-1][0]:11.1f}  {sizes[-1][1]:13,}  {stored:8.1f}",
                    flush=True,
                )
    resident, blocks = np.divide(sizes[-1], sizes[0])
    print(f"Last year over first: resident memory {resident:.2f}, Python blocks {blocks:.2f}")


if __name__ == "__main__":
    main()
