"""What real counts upstream add to forecasts downstream.

    python -m benchmarks.forecast_upstream [SHARED FOLDER]

Both tables are summed by origin. Errors are the mean absolute log error over that of "same as last month", for the
nationalities that passed 10,000 upstream.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from forenote.api.forecasts import Forecasts, forecast
from forenote.core import countries

FROM = {"us_sectors": "2022-07", "mexico": "2022-07", "asylum": "2014-07"}
LINKS = (("us_sectors", "darien"), ("mexico", "darien"), ("us_sectors", "mexico"), ("asylum", "frontex"))
LARGE = 10_000


def backtest(shared: Path, downstream: str, upstream: str | None) -> Forecasts:
    table, drivers = (name and shared / "yardstick" / f"{name}.csv.gz" for name in (downstream, upstream))
    return forecast(table, 3, backtest=True, by="origin", drivers=drivers or None, driver_options={"by": "origin"})


def errors(shared: Path, made: Forecasts, downstream: str, upstream: str) -> "pd.Series[float]":
    """By horizon."""
    here, there = (
        pd.read_csv(shared / "yardstick" / f"{name}.csv.gz", na_filter=False) for name in (downstream, upstream)
    )
    passed = there.groupby(there["origin"].map(countries.resolve))["count"].sum()
    rows, logs = made.forecasts, np.log1p(here.groupby(["origin", "period"])["count"].sum())
    rows = rows[
        rows["origin"].map(countries.resolve).isin(passed.index[passed > LARGE]) & (rows["made_at"] >= FROM[downstream])
    ]
    came, last = (
        pd.Series(logs).reindex(pd.MultiIndex.from_frame(rows[["origin", name]])).to_numpy()
        for name in ("period", "made_at")
    )
    scored = rows.assign(own=np.abs(np.log1p(rows["q50"]) - came), naive=np.abs(last - came)).dropna()
    sums = scored.groupby("horizon")[["own", "naive"]].sum()
    return sums["own"] / sums["naive"]


def main(shared: Path = Path("../shared")) -> None:
    print("| Upstream | Downstream | Without: 1, 2, 3 months | With | Link found |\n|---|---|---|---|---|")
    for downstream, upstream in LINKS:
        runs = [backtest(shared, downstream, one) for one in (None, upstream)]
        cells = [", ".join(f"{one:.3f}" for one in errors(shared, made, downstream, upstream)) for made in runs]
        print(f"| {upstream} | {downstream} | {' | '.join(cells)} | {runs[1].links['found'].iloc[0]} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
