"""How fast a large table is read, beside pandas reading the same file without understanding it.

Run as `python -m benchmarks.tables`. The counts are simulated, in the shape of Eurostat's table.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pycountry

from forenote.ingest.files import UpdateReader, read_file
from forenote.ingest.tables.options import TableOptions

PLACES, ORIGINS, MONTHS = 34, 200, 221


def write(folder: Path) -> None:
    random = np.random.default_rng(1)
    names = [country.name for country in pycountry.countries]
    index = pd.MultiIndex.from_product([names[-PLACES:], names[:ORIGINS]], names=["geo", "citizen"])
    counts = random.poisson(random.lognormal(3, 2, (len(index), 1)), (len(index), MONTHS))
    wide = pd.DataFrame(counts, index, pd.period_range("2008-01", periods=MONTHS, freq="M", name="month"))
    wide.to_csv(folder / "wide.csv")
    wide.melt(ignore_index=False, value_name="applicants").to_csv(folder / "long.csv")


def measure(path: Path) -> str:
    start = time.process_time()
    table = read_file(path, TableOptions()).observations
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    start = time.process_time()
    pd.read_csv(path)
    ratio = seconds / (time.process_time() - start)
    return (
        f"{path.stem}: {len(table):,} figures of {len(table.series):,} series from {path.stat().st_size / 1e6:.0f} MB "
        f"in {seconds:.1f} s of CPU, {ratio:.1f} times pandas.read_csv; peak memory {peak:.0f} MB"
    )


def measure_frame(path: Path) -> str:
    frame = pd.read_csv(path, keep_default_na=False)
    start = time.process_time()
    read_file(frame, TableOptions())
    whole = time.process_time() - start
    some = frame[frame["geo"].isin(frame["geo"].unique()[:10])]
    months, reader = [rows for _, rows in some.groupby("month")][:100], UpdateReader(TableOptions())
    start = time.process_time()
    for rows in months:
        reader.read(rows)
    each = (time.process_time() - start) / len(months)
    return f"as a DataFrame: {whole:.1f} s; one more month of {len(months[0]):,} series: {1000 * each:.0f} ms"


def main() -> None:
    # Each step has a process of its own, so that the peak memory is that of reading alone.
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        pool.submit(write, Path(folder)).result()
        for name in ("long.csv", "wide.csv"):
            print(pool.submit(measure, Path(folder, name)).result())
        print(pool.submit(measure_frame, Path(folder, "long.csv")).result())


if __name__ == "__main__":
    main()
