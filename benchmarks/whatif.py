"""What-if runs against two real closures, the route network on simulated ones, and the methods for shares.

python -m benchmarks.whatif [SHARED FOLDER] [--only closures|links|shares|models|speed]...
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import forenote
from benchmarks import forecast_data
from benchmarks.forecast_models import MIXED_IN
from benchmarks.whatif_networks import panel_of, planted, simulated
from forenote.core.metrics import Metrics
from forenote.core.records import Observations
from forenote.core.whatif import ShareMethod
from forenote.core.windows import lag
from forenote.forecasting.destinations import QUARTERS, Destinations
from forenote.forecasting.drivers import Drivers, upstream_for
from forenote.forecasting.ensemble import ensemble
from forenote.forecasting.network import Flows, learn
from forenote.forecasting.panel import panels
from forenote.forecasting.places import Places
from forenote.forecasting.settings import COMBINATIONS, COMBINED

CLOSURES = {"Central Mediterranean Route": "2017-07", "Eastern Mediterranean Route": "2016-04"}
BEHIND = {"Eastern Mediterranean Route": "Western Balkan Route"}
MONTHS = 6
NETWORKS = 20
UPSTREAM = {"frontex": (), "asylum": ("frontex",), "us_sectors": ("darien", "mexico"), "mexico": ("darien",)}
CASES = ((36, 12, 0.0, 8), (60, 12, 0.0, 8), (120, 12, 0.0, 8), (120, 12, 0.2, 8), (120, 1, 0.0, 8), (120, 12, 0.2, 0))
"""Months, origins, how far an origin drifts at all places at once, and planted links."""
POSITIONS = {
    "frontex": {
        "Black Sea Route": (44, 29), "Central Mediterranean Route": (36, 13), "Eastern Borders Route": (53, 24),
        "Circular Route from Albania to Greece": (40, 21), "Eastern Mediterranean Route": (39, 26),
        "Western African Route": (28, -16), "Western Balkan Route": (46, 20), "Western Mediterranean Route": (36, -5),
    },
    "us_sectors": {
        "Big Bend Sector": (30, -104), "Del Rio Sector": (29, -101), "El Centro Sector": (33, -116),
        "El Paso Field Office": (32, -106), "El Paso Sector": (32, -106), "Laredo Field Office": (28, -100),
        "Laredo Sector": (28, -100), "Rio Grande Valley Sector": (26, -98), "San Diego Field Office": (33, -117),
        "San Diego Sector": (33, -117), "Tucson Field Office": (31, -111), "Tucson Sector": (31, -111),
        "Yuma Sector": (33, -115),
    },
    "asylum": {},
}  # fmt: skip
"""Rough ones, to a degree."""


def show(rows: list[list[object]], heads: list[str]) -> None:
    print(tabulate(rows, heads, "github", disable_numparse=True), end="\n\n", flush=True)


def frontex(shared: Path) -> pd.DataFrame:
    return pd.read_csv(shared / "yardstick" / "frontex.csv.gz", na_filter=False)


def closures(shared: Path) -> None:
    """From the figures up to the month before. Neither route closed wholly, so the last run scales it as it fell.

    A cell is the sum of the months' central figures.
    """
    table = frontex(shared)
    for route, start in CLOSURES.items():
        known, close = table[table["period"] < start], f"place={route}"
        came = table[table["period"] >= start].groupby(["place", "period"])["count"].sum().unstack().iloc[:, :MONTHS]
        came.loc["All"] = came.sum()
        runs = {"No change": forenote.whatif(known, MONTHS).whatif}
        for share in (0, 0.1, 0.5):
            runs[f"Closed, {share:.0%} diverted"] = forenote.whatif(known, MONTHS, close=close, diverted=share).whatif
        if route in BEHIND:
            link = {"link": [(route, BEHIND[route])], "link_share": 1}
            runs["Closed, with a link added"] = forenote.whatif(known, MONTHS, close=close, **link).whatif
        fell = came.loc[route].sum() / runs["No change"].query("place == @route")["q50"].sum()
        runs[f"Scaled by {fell:.2f}"] = forenote.whatif(known, MONTHS, scale=f"{close}:{fell:.2f}").whatif
        places = [place for place in came.index if came.loc[place].sum() >= 1000]
        others = [place for place in places if place not in (route, "All")]
        rows: list[list[object]] = [["Counted", *(f"{came.loc[place].sum():,}" for place in places), "", ""]]
        for name, made in runs.items():
            made = made.join(came.stack().rename("came"), on=["place", "period"])
            held = made[made["place"].isin(others)].eval("q10 <= came <= q90")
            totals, mean = made.groupby("place")["q50"].sum(), made.query("place == 'All'")["mean"].sum()
            figures = (f"{round(people, -2):,.0f}" for people in (*totals[places], mean))
            rows.append([name, *figures, f"{held.sum()} of {len(held)}"])
        heads = [place.removesuffix(" Route") for place in places]
        show(rows, [f"{route}, {MONTHS} months from {start}", *heads, "All, mean", "Other routes' months in range"])


def links(_: Path) -> None:
    rows: list[list[object]] = []
    for months, origins, shared, number in CASES:
        found, false, delays, shares = 0, 0, [], []
        for seed in range(1000, 1000 + NETWORKS):
            rng = np.random.default_rng(seed)
            true = planted(rng, 8, number)
            network = learn(flows := Flows.of([Places.of(panel_of(simulated(rng, true, 8, months, origins, shared)))]))
            for edge, go_on in zip(network.edges, network.go_on, strict=True):
                false += (edge.start, edge.end) not in true
                if link := true.get((edge.start, edge.end)):
                    found += 1
                    delays.append(abs(edge.delay - link[0]) <= 0.5)
                    shares.append(np.average(go_on, weights=flows.counts[:, edge.start, -12:].sum(axis=1)) / link[1])
        quality = [f"{np.mean(delays):.0%}", f"{np.median(shares):.2f}"] if found else ["", ""]
        rows.append([months, origins, "Yes" if shared else "No", number * NETWORKS, found, false, *quality])
    show(rows, ["Months", "Origins", "Shared drift", "Planted", "Found", "False", "Delay right", "Share over true"])


def shares(shared: Path) -> None:
    """The last column chooses for each quarter by the three years before it, as the product would have."""
    rows: list[list[object]] = []
    for name, positions in POSITIONS.items():
        own = Destinations(Places.of(panels(forecast_data.yardstick(shared, name))[0]), positions)
        record = {method: own.misplaced(shares_of, 2 * QUARTERS) for method, shares_of in own.methods.items()}
        chosen = []
        for at in range(min(QUARTERS, len(record[ShareMethod.GRAVITY]))):
            before = {key: np.concatenate([[0], *errors[at + 1 :][:QUARTERS]]).mean() for key, errors in record.items()}
            chosen.append(record[min(before, key=before.__getitem__)][at])
        errors = [*(record[method][:QUARTERS] for method in ShareMethod), chosen]
        rows.append([name, *(f"{np.concatenate(own_errors).mean():.1%}" for own_errors in errors)])
    show(rows, ["Panel", *(method.capitalize() for method in ShareMethod), "Best so far"])


def models(shared: Path) -> None:
    """Errors one and three months ahead, on all series that average 50 people a month or more."""
    rows: list[list[object]] = []
    for name, sources in UPSTREAM.items():
        (panel,) = panels(forecast_data.yardstick(shared, name))
        counts = Observations.concat(forecast_data.yardstick(shared, source) for source in sources)
        drivers = replace(Drivers.none(panel), upstream=upstream_for(panel, counts, {}))
        made = {
            model: ensemble(panel, 3, drivers, model, backtest=True) for model in ("pooled", "graph", *COMBINATIONS)
        }
        logs = {model: np.array([own.centre for own in made[model].marginals])[[0, 2]] for model in made}
        logs["mixed"] = MIXED_IN * logs["graph"] + (1 - MIXED_IN) * logs[COMBINED]
        truth = np.array([lag(np.log1p(panel.published), -step) for step in (1, 3)])
        cases = (panel.level >= 50) & (panel.age >= 24) & np.isfinite(truth + panel.logs)
        linked = cases & (logs["graph"] != logs["pooled"])
        errors = {model: np.abs(own - truth) for model, own in (logs | {"naive": panel.logs}).items()}
        compared = [(model, "naive", cases) for model in made] + [
            ("mixed", COMBINED, cases),
            ("graph", "pooled", linked),
        ]
        cells = [
            " / ".join(f"{errors[own][at, where[at]].sum() / errors[base][at, where[at]].sum():.3f}" for at in (0, 1))
            if where.any()
            else ""
            for own, base, where in compared
        ]
        rows.append([name, ", ".join(sources), *cells, f"{linked[0].sum():,} of {cases[0].sum():,}"])
    heads = [
        "`pooled`",
        "`graph`",
        "`combined`",
        "`quick`",
        "Mixed in",
        "`graph` over `pooled`, where linked",
        "Linked",
    ]
    show(rows, ["Panel", "Upstream", *heads])


def speed(shared: Path) -> None:
    """Wall seconds, with processor seconds in brackets. The larger table has each route ten times, with noise."""
    from forenote.service.loop import Service
    from forenote.settings.config import load
    from forenote.web import application

    table, rng, rows = frontex(shared), np.random.default_rng(0), []
    copies = (table.assign(place=table["place"] + f" {at}", count=rng.poisson(table["count"])) for at in range(9))
    close = f"place={next(iter(CLOSURES))}"
    for name, figures in (("frontex", table), ("Ten times frontex", pd.concat([table, *copies]))):
        with tempfile.TemporaryDirectory() as folder:
            figures.to_csv(file := Path(folder, "figures.csv"), index=False)
            options = f"--scale origin=SYR:2 --diverted 0.5 --horizon {MONTHS} --stay 30d --out".split()
            command = [sys.executable, "-m", "forenote", "whatif", str(file), "--close", close, *options, folder]
            asked = {"scale": "origin=SYR:2", "close": close, "diverted": 0.5, "stay": "30d"}
            row = [name, timed(subprocess.run, command, check=True, capture_output=True)]
            forenote.whatif(table[table["period"] > "2024"], 1, **asked)  # It loads the libraries.
            row.append(timed(forenote.whatif, file, MONTHS, **asked))
            Path(folder, "forenote.toml").write_text(SETTINGS, "utf-8")
            config = load(Path(folder))
            with config.open_store() as store:
                with Service(config, store) as service:
                    service.once()
                client = application.create(config, store, Metrics(), lambda: pd.Timestamp.now("UTC")).test_client()
                for diverted in (50, 20):
                    query = {"who": "origin=SYR", "factor": 2, "close": close, "diverted": diverted, "horizon": MONTHS}
                    row.append(timed(get, client, query))
        rows.append(row)
    show(rows, ["Table", "Command", "Python", "Page, first run", "Page, next run"])


SETTINGS = """
[[source]]
name = "routes"
kind = "file"
path = "figures.csv"
[[plan]]
name = "Reception"
source = "routes"
stay = "30d"
[forecast]
model = "quick"
[digest]
enabled = false
"""


def get(client, query):
    assert client.get("/beds/whatif", query_string=query).status_code == 200


def timed(work, *arguments, **options) -> str:
    wall, before = time.perf_counter(), sum(os.times()[:4])
    work(*arguments, **options)
    return f"{time.perf_counter() - wall:.1f} ({sum(os.times()[:4]) - before:.1f})"


def main() -> None:
    parts = {part.__name__: part for part in (closures, links, shares, models, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--only", action="append", choices=list(parts))
    given = parser.parse_args()
    for name in given.only or parts:
        parts[name](given.shared)


if __name__ == "__main__":
    with threadpool_limits(limits=1):
        main()
