"""What does one new period cost in a large watched file, what does undoing it cost, and how fast is the export?

    python -m benchmarks.large_file [--series N] [--days N] [--folder DIR]

The figures are simulated. Each step runs in a process of its own, which reports its processor time and peak memory.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from forenote.actions.releases.deciding import ReleaseReview
from forenote.ingest.files import read_file
from forenote.ingest.tables.options import TableOptions
from forenote.reports.masking import Mask
from forenote.service import audit, polling
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import record

_SETTINGS = '[[source]]\nname = "simulated"\nkind = "file"\npath = "simulated.csv"\n[forecast]\nenabled = false\n'
_FIRST = date(2014, 1, 1)


def append(folder: Path, series: int, days: range) -> None:
    levels, path = np.random.default_rng(0).uniform(2, 200, series), folder / "simulated.csv"
    with path.open("a", encoding="utf-8") as file:
        file.write("date,office,origin,applications\n" * (days.start == 0))
        for day in days:
            counts = enumerate(np.random.default_rng(day).poisson(levels).tolist())
            label = _FIRST + timedelta(day)
            file.writelines(f"{label},O{at % 50},N{at // 50},{count}\n" for at, count in counts)
    os.utime(path, (time.time() - 600,) * 2)


def step(name: str, folder: Path, days: int) -> None:
    now, config, gate_seconds = datetime(2014, 1, 2, tzinfo=UTC) + timedelta(days), load(folder), [0.0]

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.process_time()
            result = method(*arguments)
            gate_seconds[0] += time.process_time() - start
            return result

        return call

    began = time.process_time()
    with config.open_store() as store:
        if name == "reading alone":
            read_file(folder / "simulated.csv", TableOptions())
        elif name == "undoing that day":
            with store.write() as connection:
                (latest,) = record.stored_releases(connection, None, 1)
                ReleaseReview(connection, config, "benchmark", "", now).undo(latest.id)
        elif name == "export":
            with store.read() as connection:
                audit.export(connection, now, Mask(5), folder / "audit")
        else:
            with (
                patch.object(polling, "receive", timed(polling.receive)),
                Service(config, store, lambda: now) as service,
            ):
                assert not service.once()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    share = f", of which the gate and the log {gate_seconds[0]:.1f} s" if gate_seconds[0] else ""
    print(f"{name}: {time.process_time() - began:.1f} s{share}; {peak:,.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--days", type=int, default=3500)
    parser.add_argument("--folder", type=Path, help="keep the files here")
    parser.add_argument("--step", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        return step(options.step, options.folder, options.days)
    with TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(exist_ok=True)
        (folder / "forenote.toml").write_text(_SETTINGS, "utf-8")
        print(f"{options.series * options.days:,} figures in {options.series:,} series", flush=True)
        append(folder, options.series, range(options.days))
        for name in ("first load", "a new day", "undoing that day", "reading alone", "export"):
            if name == "a new day":
                append(folder, options.series, range(options.days, options.days + 1))
            days = options.days + (name != "first load")
            arguments = ["--step", name, "--folder", str(folder), "--days", str(days)]
            subprocess.run([sys.executable, "-m", "benchmarks.large_file", *arguments], check=True)
    return None


if __name__ == "__main__":
    main()
