"""How many days earlier a daily series warns than its monthly sums would.

    python -m benchmarks.lead_time

Both run on the default settings. An alert is dated by the last day of the figure that caused it, so the monthly sums
are taken as known at once; a monthly statistic's delay adds to the lead. The series are compared on the surges that
the rule finds in the monthly sums, and on every rise that the monthly sums open.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import forecast_data
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations
from forenote.core.verdicts import Direction, Event, Kind
from forenote.detectors.rules import USUAL_SENSITIVITY, Rules
from forenote.evaluation.panel import ScoringPanel
from forenote.ingest.files import read_file
from forenote.ingest.tables.options import TableOptions

Alerts = dict[str, list[Event]]

MONTHS_BEFORE, MONTHS_AFTER = 3, 2
"""Round a surge's first month, or a monthly alert's, in which an alert counts for it."""


def greece(shared: Path) -> Observations:
    return read_file(shared / "data/unhcr/greece_daily_arrivals.csv", TableOptions()).observations


DAILY: dict[str, Callable[[Path], Observations]] = {
    "UK": forecast_data.uk,
    "Italy": forecast_data.italy,
    "Greece": greece,
}


def monthly_sums(daily: ScoringPanel) -> ScoringPanel:
    """Of the first series. A month with up to three days missing is scaled up, and one with more is left out."""
    days = pd.Series(daily.counts[0], pd.DatetimeIndex(daily.periods.astype("datetime64[D]"))).resample("MS")
    means = days.mean()
    length = pd.DatetimeIndex(means.index).days_in_month.to_numpy()
    sums = (means * length).round()[days.count() >= length - 3]
    months = sums.index.to_numpy().astype("datetime64[D]").astype(np.int64)
    return ScoringPanel.of(Observations.of(replace(daily.series[0], frequency=Frequency.MONTH), months, sums))


def rises(panels: dict[str, ScoringPanel], sensitivity: float = USUAL_SENSITIVITY) -> Alerts:
    rules = Rules().model_copy(update={"sensitivity": sensitivity})
    return {
        name: [event for event in panel.events(rules)[0] if event.is_alert and event.direction is Direction.UP]
        for name, panel in panels.items()
    }


def first_day(alerts: list[Event], month: int) -> int | None:
    """The day of the first alert that counts for a rise in this month."""
    opens, closes = (periods.after(Frequency.MONTH, month, step) for step in (-MONTHS_BEFORE, MONTHS_AFTER + 1))
    days = (periods.after(event.series.frequency, event.period) - 1 for event in alerts)
    return next((day for day in days if opens <= day < closes), None)


def compare(name: str, months: list[int], daily: list[Event], monthly: list[Event]) -> list[int | None]:
    """Prints each case, and gives the lead in days of those that both warned of."""
    leads: list[int | None] = []
    for month in months:
        by_day, by_month = first_day(daily, month), first_day(monthly, month)
        leads.append(None if by_day is None or by_month is None else by_month - by_day)
        when = [str(periods.to_date(day)) if day else "none" for day in (by_day, by_month)]
        lead = "" if leads[-1] is None else f"{leads[-1]:+5}"
        print(f"  {name:8}{periods.label(Frequency.MONTH, month)}  daily {when[0]:10}  monthly {when[1]:10}  {lead}")
    return leads


def report(title: str, months: dict[str, list[int]], daily: Alerts, monthly: Alerts) -> None:
    print(f"{title}, with the first alert of each and the days gained:")
    leads = [lead for name in DAILY for lead in compare(name, months[name], daily[name], monthly[name])]
    by_day, by_month = (
        sum(first_day(alerts[name], month) is not None for name in DAILY for month in months[name])
        for alerts in (daily, monthly)
    )
    print(
        f"  Of {len(leads)}, the daily series warned of {by_day} with {_count(daily)} alerts in all, "
        f"and the monthly sums of {by_month} with {_count(monthly)}."
    )
    if both := [lead for lead in leads if lead is not None]:
        print(
            f"  Both warned of {len(both)}: the daily series first in {sum(lead > 0 for lead in both)}, "
            f"by a median of {np.median(both):+.0f} days ({min(both):+} to {max(both):+}).\n"
        )


def _count(alerts: Alerts) -> int:
    return sum(map(len, alerts.values()))


def main() -> None:
    shared = Path(os.environ.get("FORENOTE_SHARED", "../shared"))
    days = {name: ScoringPanel.of(read(shared)) for name, read in DAILY.items()}
    months = {name: monthly_sums(panel) for name, panel in days.items()}
    daily, monthly = rises(days), rises(months)
    surges = {name: panel.periods[panel.onsets[0] > 0].tolist() for name, panel in months.items()}
    opened = {name: [event.period for event in found if event.kind is Kind.OPENED] for name, found in monthly.items()}
    report("Surges by rule in the monthly sums", surges, daily, monthly)
    report("Rises opened by the monthly sums", opened, daily, monthly)
    # Part of a lead may come from simply alerting more often.
    keener = (rises(months, USUAL_SENSITIVITY + step / 2) for step in range(40))
    equal = min(keener, key=lambda alerts: abs(_count(alerts) - _count(daily)))
    report("The surges again, with the monthly sums made to alert about as often", surges, daily, equal)


if __name__ == "__main__":
    main()
