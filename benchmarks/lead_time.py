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
from forenote.evaluation.panel import Panel
from forenote.ingest.files import read_file
from forenote.ingest.tables.options import TableOptions

MONTHS_BEFORE, MONTHS_AFTER = 3, 2
"""Round a surge's first month, or a monthly alert's, in which an alert counts for it."""


def greece(shared: Path) -> Observations:
    return read_file(shared / "data/unhcr/greece_daily_arrivals.csv", TableOptions()).observations


DAILY: dict[str, Callable[[Path], Observations]] = {
    "UK": forecast_data.uk,
    "Italy": forecast_data.italy,
    "Greece": greece,
}


def monthly_sums(daily: Panel) -> Panel:
    """Of the first series. A month with up to three days missing is scaled up, and one with more is left out."""
    days = pd.Series(daily.counts[0], pd.DatetimeIndex(daily.periods.astype("datetime64[D]"))).resample("MS")
    means = days.mean()
    length = pd.DatetimeIndex(means.index).days_in_month.to_numpy()
    sums = (means * length).round()[days.count() >= length - 3]
    months = sums.index.to_numpy().astype("datetime64[D]").astype(np.int64)
    return Panel.of(Observations.of(replace(daily.series[0], frequency=Frequency.MONTH), months, sums))


def rises(panel: Panel) -> list[Event]:
    return [event for event in panel.events()[0] if event.is_alert and event.direction is Direction.UP]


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


def main() -> None:
    shared = Path(os.environ.get("FORENOTE_SHARED", "../shared"))
    daily = {name: Panel.of(read(shared)) for name, read in DAILY.items()}
    monthly = {name: monthly_sums(panel) for name, panel in daily.items()}
    alerts = {name: (rises(daily[name]), rises(monthly[name])) for name in DAILY}
    cases = {
        "Surges by rule in the monthly sums": {
            name: panel.periods[panel.onsets[0] > 0].tolist() for name, panel in monthly.items()
        },
        "Rises opened by the monthly sums": {
            name: [event.period for event in found if event.kind is Kind.OPENED] for name, (_, found) in alerts.items()
        },
    }
    for title, months in cases.items():
        print(f"{title}, with the first alert of each and the days gained:")
        leads = [lead for name in DAILY for lead in compare(name, months[name], *alerts[name])]
        by_day, by_month = (
            sum(first_day(alerts[name][side], month) is not None for name in DAILY for month in months[name])
            for side in (0, 1)
        )
        print(f"  Of {len(leads)}, the daily series warned of {by_day} and the monthly sums of {by_month}.")
        if both := [lead for lead in leads if lead is not None]:
            print(
                f"  Both warned of {len(both)}: the daily series first in {sum(lead > 0 for lead in both)}, "
                f"by a median of {np.median(both):+.0f} days ({min(both):+} to {max(both):+}).\n"
            )
    for name, (by_days, by_months) in alerts.items():
        years = len(daily[name].periods) / 365.25
        print(f"{name}: {len(by_days)} alerts about rises daily and {len(by_months)} monthly, in {years:.1f} years.")


if __name__ == "__main__":
    main()
