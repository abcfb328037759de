"""Stocks, rates and quarters from their files to alerts and forecasts, in one process and through Kafka.

    python -m benchmarks.kafka_kinds [SERIES OF EACH KIND ...]

The counts are simulated. Both ways must store the same events and forecasts. Needs Java and Maven.
"""

import contextlib
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.rig import Rig
from forenote.streams.kafka.broker import LocalBroker
from tests.support.deployment import rows
from tests.support.kafka import Workers, wait_until

DAYS, QUARTERS = 730, 40
LAST_DAY = "2024-03-31"


def tables(series: int) -> dict[str, pd.DataFrame]:
    """At the end, every tenth series rises."""
    chance = np.random.default_rng(0)

    def table(step: str, length: int, **columns: np.ndarray) -> pd.DataFrame:
        dates = pd.period_range(end=LAST_DAY, periods=length, freq=step).astype(str).str.replace("Q", "-Q")
        keys = {"date": np.repeat(dates, series), "office": [f"Office {at}" for at in range(series)] * length}
        return pd.DataFrame(keys | {name: cells.ravel() for name, cells in columns.items()})

    def rising(length: int, factor: float, lasting: int = 1) -> np.ndarray:
        factors = np.ones((length, series))
        factors[-lasting:, ::10] = factor
        return factors

    stock = (2000 + chance.integers(-8, 9, (DAYS, series)).cumsum(axis=0)) * rising(DAYS, 1.8)
    decisions = chance.poisson(400, (DAYS, series))
    rate = 100 * chance.binomial(decisions, 0.4 * rising(DAYS, 2.3, lasting=7)) / decisions
    return {
        "stock": table("D", DAYS, Occupancy=stock.round()),
        "rate": table("D", DAYS, Decisions=decisions, **{"Recognition rate": rate.round(1)}),
        "quarter": table("Q", QUARTERS, applications=chance.poisson(900 * rising(QUARTERS, 3))),
    }


def run(folder: Path, series: int, kafka: str) -> tuple[list[float], list[list[dict[str, object]]]]:
    """The seconds for all but the last period and for that one, and the events and forecasts after both."""
    folder.mkdir()
    given, seconds = tables(series), []
    sources = "".join(f'[[source]]\nname = "{name}"\nkind = "file"\npath = "{name}.csv"\n' for name in given)
    with contextlib.ExitStack() as stack:
        rig = stack.enter_context(Rig(folder, sources + kafka, datetime(2024, 4, 1, 9, tzinfo=UTC), forecasts=True))
        if kafka:
            workers = stack.enter_context(Workers(folder / "forenote.toml"))
            wait_until(lambda: "Working on" in workers.log, "the worker")
        for held_back in (series, 0):
            for name, table in given.items():
                rig.save(f"{name}.csv", table[: len(table) - held_back].to_csv(index=False))
            began = time.perf_counter()
            assert not rig.service.drain()
            seconds.append(time.perf_counter() - began)
            rig.now += timedelta(hours=2)
        source = {row["id"]: row["dataset"] for row in rows(rig.store, "series")}
        stored = [rows(rig.store, name, ("release_id", "published")) for name in ("events", "forecasts")]
        assert all({source[row["series_id"]] for row in own} == set(given) for own in stored)
        assert rig.received
        return seconds, stored


def main(*sizes: str) -> None:
    with tempfile.TemporaryDirectory() as name, LocalBroker(Path(name)) as broker:
        run(Path(name, "warming up"), 2, "")
        for series in map(int, sizes or ("20", "200")):
            kafka = f'[kafka]\nbootstrap = "{broker.address}"\nprefix = "of-{series}"'
            here, stored = run(Path(name, f"{series} here"), series, "")
            there, through_kafka = run(Path(name, f"{series} there"), series, kafka)
            assert through_kafka == stored
            print(f"{series} series of each kind, {len(stored[0]):,} events, {len(stored[1]):,} forecasts")
            for label, *both in zip(("first load", "one more period"), here, there, strict=True):
                print(f"  {label:<16}{both[0]:>6.1f} s in one process{both[1]:>6.1f} s through Kafka")


if __name__ == "__main__":
    main(*sys.argv[1:])
