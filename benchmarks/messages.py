"""What does it cost to decide and word a release's message, beside reading and judging that release?

    python -m benchmarks.messages [SERIES ...]

The panel is simulated: weekly, by office and origin. In the last week, one series in fifty is five times as high.
"""

import sys
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.rig import Rig
from forenote.alerts import notifier

_SETTINGS = '[[source]]\nname = "applications"\nkind = "file"\npath = "panel.csv"\n[digest]\nenabled = false\n'
_WEEKS, _ORIGINS = 60, 50


def panel(count: int) -> pd.DataFrame:
    values = np.random.default_rng(0).poisson(100, (count, _WEEKS))
    values[::51, -1] *= 5
    row, week = np.divmod(np.arange(values.size), _WEEKS)
    days = np.array([str(date(2023, 1, 2) + timedelta(weeks=at)) for at in range(_WEEKS)])
    labels = {"office": [f"Office {at}" for at in row // _ORIGINS], "origin": [f"Origin {at}" for at in row % _ORIGINS]}
    return pd.DataFrame({"week": days[week], **labels, "applications": values.ravel()})


def measure(count: int, folder: Path) -> tuple[float, float, float]:
    """Seconds of CPU: the release without its message, the message, and a round with nothing to tell."""
    table, rounds, notify = panel(count), [], notifier.notify

    def timed(*given: Any) -> None:
        began = time.thread_time()
        notify(*given)
        rounds.append(time.thread_time() - began)

    with Rig(folder, _SETTINGS, datetime(2024, 2, 20, tzinfo=UTC)) as rig, patch.object(notifier, "notify", timed):
        rig.save("panel.csv", table[table.week < table.week.max()].to_csv(index=False))
        rig.service.once()
        rig.now += timedelta(weeks=1)
        rig.save("panel.csv", table.to_csv(index=False))
        rounds.clear()
        before, began = rig.received, time.process_time()
        rig.service.once()
        if rig.received != before + 1:
            raise RuntimeError("The release did not make one message.")
        return time.process_time() - began - sum(rounds), max(rounds), min(rounds)


def main() -> None:
    print("series  release  message  message/release  idle round")
    for count in map(int, sys.argv[1:] or ["200", "5000"]):
        with TemporaryDirectory() as folder:
            release, message, idle = measure(count, Path(folder))
        print(f"{count:6,}  {release:6.2f}s  {message:6.2f}s  {message / release:15.2f}  {idle:9.3f}s")


if __name__ == "__main__":
    main()
