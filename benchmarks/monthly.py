"""How long the monthly report takes on 10,000 simulated series: 100 origins at 100 offices, many with small counts.

python benchmarks/monthly.py FOLDER [month|week|day]. The folder's store is made once, and used again.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pycountry

SETTINGS = """timezone = "UTC"
[[source]]
name = "simulated"
kind = "file"
path = "simulated.csv"
credit = "Simulated data"
"""


SPANS = {
    "month": {"start": "2022-01-01", "end": "2024-12-31", "freq": "MS"},
    "week": {"start": "2022-01-01", "end": "2024-12-31", "freq": "W-MON"},
    "day": {"start": "2023-01-01", "end": "2024-09-30", "freq": "D"},  # All that the report's tables read.
}


def command(folder: Path, *words: str) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""
    start, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, "-m", "forenote", *words, "--config", str(folder)], check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def simulate(folder: Path, frequency: str) -> None:
    random = np.random.default_rng(1)
    dates = pd.date_range(**SPANS[frequency])
    origins = sorted(country.alpha_3 for country in pycountry.countries)[:100]
    cells = pd.MultiIndex.from_product(
        [origins, [f"Office {at}" for at in range(100)], dates], names=["origin", "office", "date"]
    )
    counts = random.poisson(np.repeat(random.lognormal(3, 1.2, 10_000), len(dates)))
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"applications": counts}, cells).to_csv(folder / "simulated.csv")
    # No forecast is stored, so the report has to make its own outlook.
    (folder / "forenote.toml").write_text(f"{SETTINGS}[forecast]\nenabled = false\n", "utf-8")
    command(folder, "run", "--once")
    (folder / "forenote.toml").write_text(SETTINGS, "utf-8")


if __name__ == "__main__":
    place = Path(sys.argv[1])
    if not (place / "forenote.db").exists():
        simulate(place, sys.argv[2] if len(sys.argv) > 2 else "month")
    for ending in ("docx", "pdf", "html"):
        seconds, processor = command(place, "report", "--month", "2024-09", "--format", ending)
        print(f"{ending}: {seconds:.1f} s, {processor:.1f} s of processor time")
