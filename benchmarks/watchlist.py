"""What the watchlist foresees on real panels, how early, how often it speaks, and how long an update takes.

    python -m benchmarks.watchlist [SHARED FOLDER]

Lift and surges foreseen are the yardstick's own. The lead of a foreseen surge is from the first month on watch, of the
six before it in which the counts were calm, to its first month.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import forecast_data
from forenote.api.common import Input
from forenote.api.watchlist import Watchlist, watchlist
from forenote.core import periods, surges
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Role, Series
from forenote.core.watchlist import MONTHS_AHEAD
from forenote.ingest.publishers import ucdp
from forenote.ingest.reading import Reading
from forenote.ingest.sources.trends import TOPICS
from forenote.settings.config import load
from forenote.streams.publishing import InProcess

PAIRS = {"frontex": [], "asylum": ["frontex"], "us_sectors": ["darien", "mexico"], "mexico": ["darien"]}
CONFLICT = "data/ucdp/state_based_deaths_1995-2024"
SMALLEST_SURGE = 300
MONTH = Frequency.MONTH


def read(shared: Path, path: str, delay: int = 0) -> pd.DataFrame:
    """Each figure counts from `delay` months after its own."""
    rows = pd.read_csv(shared / f"{path}.csv.gz", keep_default_na=False)
    column = "period" if "period" in rows else "month"
    return rows.assign(**{column: (pd.PeriodIndex(rows[column], freq="M") + delay).astype(str)})


def with_signals(shared: Path, name: str, delay: int) -> Watchlist:
    upstream = {other: read(shared, f"yardstick/{other}", delay) for other in PAIRS[name]}
    return watchlist(read(shared, f"yardstick/{name}"), conflict=read(shared, CONFLICT, delay), upstream=upstream)


def score(shared: Path, made: Mapping[str, Watchlist]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        said = ""
        for name, found in made.items():
            found.watchlist.to_csv(path := Path(folder) / "watchlist.csv", index=False)
            command = [sys.executable, "-B", "foresight.py", f"{name}.csv.gz", str(path)]
            said += subprocess.run(command, cwd=shared / "yardstick", capture_output=True, text=True, check=True).stdout
    lifts, foreseen, total = np.array(re.findall(r"lift ([\d.]+) .* foreseen (\d+) of (\d+)", said), float).T
    mean = lifts.prod() ** (1 / len(lifts))
    return f"{said}all: lift {mean:.2f}, foreseen {foreseen.sum():.0f} of {total.sum():.0f}"


def leads(found: Watchlist) -> list[int]:
    """In months, for each surge that was foreseen."""
    calm = {(watch.country, watch.month) for watch in found.facts.history if watch.own and not watch.own.rising}
    months = []
    for profile in found.facts.profiles:
        for line in (line for line in profile.lines if line.kind is None):
            steps = surges.onsets(np.array([line.values], np.float64), MONTH)[1][0]
            for start in np.flatnonzero(steps >= SMALLEST_SURGE).tolist():
                before = range(MONTHS_AHEAD, 0, -1)
                months += [
                    lead for lead in before if (profile.country, periods.after(MONTH, line.first, start - lead)) in calm
                ][:1]
    return months


def volume(found: Watchlist) -> str:
    """A watch is told in its first month that matters."""
    first: dict[tuple[str, int], int] = {}
    for watch in (watch for watch in found.facts.history if watch.matters):
        first.setdefault((watch.country, watch.since), watch.month)
    months = max(len(line.values) for profile in found.facts.profiles for line in profile.lines if line.kind is None)
    return f"{len(first)} told in {months} months, at most {max(Counter(first.values()).values())} in one"


def update_seconds(countries: int = 200, years: int = 20) -> tuple[float, float]:
    """The first refresh of a simulated store, and the one after a new month in every source."""
    tables = {
        "applications": ("people", Role.COUNT, "office", 5),
        "border": ("people", Role.COUNT, "route", 2),
        "conflict": (ucdp.INDICATOR, Role.EVENT, "kind", 1),
        "news": ("news events", Role.EVENT, "group", 5),
        "searches": ("interest", Role.SEARCH, "topic", 4),
    }
    random, now = np.random.default_rng(1), datetime(2026, 3, 5, tzinfo=UTC)
    months = periods.shift(MONTH, periods.parse("2026-02"), np.arange(1 - 12 * years, 1))
    whole = {}
    for name, (indicator, role, column, parts) in tables.items():
        labels = [
            (("origin", f"Land {at}"), (column, f"part {part}")) for at in range(countries) for part in "abcde"[:parts]
        ]
        walk = random.normal(0, 0.15, (len(labels), len(months))).cumsum(axis=1).clip(-3, 3)
        rows = np.repeat(np.arange(len(labels)), len(months))
        series = [Series(name, indicator, MONTH, own, role) for own in labels]
        whole[name] = Observations.build(
            series, rows, np.tile(months, len(labels)), random.poisson(60 * np.exp(walk)).ravel()
        )
    with tempfile.TemporaryDirectory() as folder:
        sources = "".join(f'[[source]]\nname = "{name}"\nkind = "file"\npath = "unread.csv"\n' for name in tables)
        link = '[[forecast.link]]\nupstream = "border"\ndownstream = "applications"\n'
        (Path(folder) / "forenote.toml").write_text(sources + link, "utf-8")
        config, seconds = load(folder), []
        with config.open_store() as store:
            publisher, keeper = InProcess(store, config.runner(), lambda: now), config.watchlist_keeper(store)
            for is_last in (False, True):
                for name, table in whole.items():
                    publisher.publish(name, now, table.take((table.period == months[-1]) == is_last))
                began = time.process_time()
                keeper.run(now)
                seconds.append(time.process_time() - began)
            publisher.close()
    return seconds[0], seconds[1]


def main(shared: Path = Path("../shared")) -> None:
    for delay in (0, 1, 2):
        made = {name: with_signals(shared, name, delay) for name in PAIRS}
        months = [lead for found in made.values() for lead in leads(found)]
        print(f"Signals {delay} months later than the counts\n{score(shared, made)}")
        print(f"lead: quartiles {np.percentile(months, [25, 50, 75])}, of {len(months)} surges")
        for name, found in made.items() if not delay else ():
            print(f"{name}: {volume(found)}\n{found.signals.to_string(index=False)}")
    searches = forecast_data.trends(shared)
    searches = searches.select([dict(series.labels)["topic"].casefold() in TOPICS for series in searches.series])
    for title, table in (("News", forecast_data.gdelt(shared)), ("Searches", searches)):
        drivers = Input(title, [Reading(table)])
        alone = {
            name: watchlist(read(shared, f"yardstick/{name}"), drivers=drivers, drivers_start_watch=True)
            for name in PAIRS
        }
        print(f"{title} alone\n{score(shared, alone)}")
    print("200 countries in the store: first refresh {:.2f} s, a new month {:.2f} s".format(*update_seconds()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
