"""How long the service takes to refresh the forecasts of many simulated monthly series, against loading them.

python -m benchmarks.forecast_refresh [SERIES] [MONTHS] [NEW MONTHS]

The last months arrive one at a time. Some models are fitted anew each quarter or year, so twelve show every kind.
One more comes after a restart.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np

from forenote.core import periods
from forenote.core.garbage import collect_garbage_rarely
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.core.rollups import RollupSettings
from forenote.detectors.rules import Rules, same_rules
from forenote.forecasting.refresh import Refresher
from forenote.forecasting.settings import ForecastSettings
from forenote.reports.reasons import reason
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def simulated(number: int, months: int) -> Observations:
    rng = np.random.default_rng(0)
    season = 0.3 * np.sin(2 * np.pi * np.arange(months) / 12)
    mean = np.exp(rng.normal(2, 2, (number, 1)) + season + rng.normal(0, 0.1, (number, months)).cumsum(axis=1))
    labels = ((("office", str(at // 200)), ("group", str(at % 200))) for at in range(number))
    series = [Series("simulated", "people", Frequency.MONTH, pair) for pair in labels]
    row, column = np.indices(mean.shape).reshape(2, -1)
    counts = rng.negative_binomial(15, 15 / (15 + mean)).ravel()
    return Observations.build(series, row, periods.shift(Frequency.MONTH, periods.parse("2009-01"), column), counts)


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main(number: int = 10_000, months: int = 200, new_months: int = 1) -> None:
    collect_garbage_rarely()  # As the service does.
    figures = simulated(number, months)
    later = np.unique(figures.period)[-new_months - 1 :].tolist()
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder) / "store.db") as store:
        Runner(same_rules(Rules()), reason).refresh(store, NOW, RollupSettings())
        publisher = InProcess(store, Runner(same_rules(Rules()), reason), lambda: NOW)
        load = seconds(partial(publisher.publish, "simulated", NOW, figures.take(figures.period < later[0])))
        print(f"Loading {number:,} series of {months} months: {load:.1f} CPU s", flush=True)
        refresher, first = Refresher(store, ForecastSettings()), 0.0
        taken = seconds(partial(refresher.outlooks, ["simulated"], NOW))
        print(f"An alert's outlook, with the models' import: {taken:.2f} CPU s", flush=True)
        stages = {"First refresh": None, "Nothing new": None}
        added = {f"One more month, {periods.label(Frequency.MONTH, period)}": period for period in later}
        added["A restart, and one more month"] = added.pop(next(reversed(added)))
        for day, (stage, period) in enumerate((stages | added).items(), start=1):
            if period == later[-1]:
                refresher = Refresher(store, ForecastSettings())
            now = NOW + timedelta(days=day)
            if period:
                publisher.publish("simulated", now, figures.take(figures.period == period))
            taken = seconds(partial(refresher.run, now))
            first = first or taken
            print(f"{stage}: {taken:.2f} CPU s, {taken / load:.2f} times the load, {taken / first:.2f} of the first")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
