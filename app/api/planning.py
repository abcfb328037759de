"""`forenote.plan`: from arrivals to beds in use."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from os import PathLike
from typing import Any

from forenote.api.common import Input, TableLike, Tables, settings
from forenote.api.forecasts import Counts, Labels, counts_for, progress_bar
from forenote.api.outputs import Outputs, output_table
from forenote.core import SETTINGS_FILE, periods
from forenote.core.errors import SettingsError
from forenote.core.forecasts import Plan
from forenote.forecasting.beds import Stays
from forenote.forecasting.choosing import arrivals_of, with_count
from forenote.forecasting.planning import Planner
from forenote.forecasting.results import ForecastRequest, forecast_table
from forenote.forecasting.settings import PlanOptions
from forenote.ingest.side_tables import read_regions, read_stays
from forenote.reports import plans
from forenote.reports.files import Rows


class BedPlan(Outputs):
    """The tables of `forenote plan`, each a DataFrame under its file's name, and its report."""

    REPORT = "plan.html"

    occupancy = output_table("occupancy", "Beds in use at the end of each period, for each series.")
    rollup_occupancy = output_table("rollup_occupancy", "The same for their sum, where there are several.")
    what_ifs = output_table("what_ifs", "The same for the whole, under each what-if.")
    regions = output_table("regions", "The same for each region of the key.")

    def __init__(self, plan: Plan, tables: Mapping[str, Rows], counts: Counts) -> None:
        super().__init__(
            tables.__getitem__, partial(plans.html, plan, counts.title, counts.credits), plans.summary(plan)
        )
        self.chance = plan.occupancy.chance
        """Of running out of beds within the horizon."""
        day = plan.occupancy.likely_day if plans.likely_date(plan, plan.occupancy) else None
        self.likely_date = None if day is None else periods.to_date(day)
        """When, if they do. None below a chance of 10%."""


def plan(
    table: Tables | Input | None = None,
    stay: str | timedelta | None = None,
    beds: float | None = None,
    horizon: int | None = None,
    *,
    stays: TableLike | None = None,
    share: float = 1.0,
    occupancy: float | None = None,
    occupancy_on: str | date | None = None,
    occupancy_from: str | None = None,
    regions: TableLike | None = None,
    what_if: str | Sequence[str] = (),
    match: Labels | None = None,
    model: str | None = None,
    source: str | Sequence[str] = (),
    config: str | PathLike[str] = SETTINGS_FILE,
    **options: Any,
) -> BedPlan:
    """Turn the arrivals in `table` into beds in use, `horizon` periods ahead.

    Give `stay`, the mean stay such as `"30d"`, or `stays`, a table of stays. Without a table, the arrivals come from
    the store of the settings in `config`. The other arguments are the options of `forenote plan`, and `options` are
    those of the table.

    >>> import pandas as pd
    >>> arrivals = pd.DataFrame({"date": pd.date_range("2025-01-06", "2025-12-28"), "arrivals": 100})
    >>> made = plan(arrivals, stay="30d", beds=3500, horizon=8, what_if="arrivals=+50%")
    >>> made.occupancy["q50"].tolist()[-1], made.chance
    (3000, 0.01)
    >>> made.what_ifs[["period", "q50", "chance"]].tail(1)
           period   q50  chance
    7  2026-02-16  4268    0.99
    """
    given = {"stay": stay, "beds": beds, "horizon": horizon, "share": share, "occupancy": occupancy, "match": match}
    changes = [what_if] if isinstance(what_if, str) else what_if
    asked = settings(
        PlanOptions, given | {"occupancy_on": occupancy_on, "occupancy_from": occupancy_from, "what_if": changes}
    )
    if (stay is None) == (stays is None):
        raise SettingsError("Give either the mean stay, as in --stay 30d, or a table of stays with --stays.")
    lengths = Stays.given(asked.stay, None if stays is None else read_stays(stays))
    key = [] if regions is None else read_regions(regions)
    counts = counts_for(table, options, source, config, plans=[asked])
    arrivals_of(counts.series, asked.match)
    _, addends = arrivals_of(counts.matching(asked.match), asked.match)
    chosen, drivers = next(pair for pair in counts.tables if addends[0] in pair[0].series)
    asked = with_count(asked, counts.stocks)
    ahead = counts.settings.horizon(chosen.frequency, asked.horizon)
    with progress_bar() as progress:
        request = ForecastRequest(ahead, model or counts.settings.model, wanted=asked.match)
        result = forecast_table(chosen, request, drivers, counts.sums, progress, complete=False)
        progress("beds")
        planner = Planner(result, asked, lengths, ahead)
        made, each = planner.plan(regions=key), planner.each_series()
    return BedPlan(made, plans.tables(made, each, counts.series), counts)
