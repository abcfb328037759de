"""Real monthly panels besides the two that the decision was fitted to, built in place from the shared folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import forecast_data
from benchmarks.lead_time import DAILY, monthly_sums
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.evaluation import simulation
from forenote.evaluation.panel import ScoringPanel

LEAST_PEAK = 50
"""As in the yardstick, a series is kept if it reaches this in some month."""


@dataclass(frozen=True)
class Unseen:
    name: str
    panel: ScoringPanel
    related: bool
    """Its series sum or split those of a yardstick panel, so it shares their events."""
    warm_up: int = 27


def _panel(counts: Floats, first: str = "2000-01") -> ScoringPanel:
    counts = counts[np.nan_to_num(counts).max(axis=1) >= LEAST_PEAK]
    days = periods.shift(Frequency.MONTH, periods.parse(first), np.arange(counts.shape[1]))
    return ScoringPanel.of(simulation.table(Frequency.MONTH, days, counts))


def _matrix(rows: pd.DataFrame, keys: list[str], month: str, value: str) -> Floats:
    """Absent rows are zeros."""
    return rows.pivot_table(value, keys, month, "sum", fill_value=0).to_numpy(np.float64)


def unseen(shared: Path) -> Iterator[Unseen]:
    yield Unseen("Eurostat, by destination", _panel(ScoringPanel.of(forecast_data.eurostat(shared)).counts), False)
    # It has 47 months, so the usual warm-up would leave few surges.
    yield Unseen("US CBP, by group", _panel(ScoringPanel.of(forecast_data.cbp(shared)).counts), False, warm_up=15)
    yield Unseen("Sea arrivals, monthly sums", _panel(_sea_arrivals(shared)), False, warm_up=15)

    frontex = pd.read_csv(shared / "data/frontex/detections_long_2025-06-19.csv.gz", keep_default_na=False)
    yield Unseen("Frontex, by nationality", _panel(_matrix(frontex, ["nat"], "t", "n")), True)
    yield Unseen("Frontex, by route and border", _panel(_matrix(frontex, ["route", "type"], "t", "n")), True)
    split = frontex[frontex.groupby(["route", "nat"])["type"].transform("nunique") > 1]
    yield Unseen("Frontex, land and sea apart", _panel(_matrix(split, ["route", "type", "nat"], "t", "n")), True)

    path = shared / "data/unhcr/monthly_asylum_applications_origin_x_destination_2017-08-09.csv.gz"
    asylum = pd.read_csv(path, names=["place", "origin", "year", "name", "count"], dtype=str, keep_default_na=False)
    asylum["month"] = pd.to_datetime(asylum["year"] + asylum["name"], format="%Y%B")
    asylum["count"] = pd.to_numeric(asylum["count"].replace("*", "2"))
    steady = asylum[asylum.groupby("place")["month"].transform("nunique") == asylum["month"].nunique()]
    yield Unseen("UNHCR, by origin", _panel(_matrix(steady, ["origin"], "month", "count")), True)


def _sea_arrivals(shared: Path) -> Floats:
    """Italy, Greece and the UK, each from its own first whole month."""
    rows = [pd.Series(monthly_sums(ScoringPanel.of(read(shared))).counts[0]) for read in DAILY.values()]
    return pd.DataFrame(rows).to_numpy(np.float64)
