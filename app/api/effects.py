"""`forenote.effect`: what would have come without a measure."""

from datetime import date
from functools import partial
from typing import Any

from pydantic import Field

from forenote.api.common import Input, Tables, settings
from forenote.api.forecasts import Labels, read
from forenote.api.outputs import Outputs, output_table
from forenote.core import periods as calendar
from forenote.core.errors import SettingsError
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.forecasting.effects import PolicyEffect, estimate_effect
from forenote.ingest.tables.options import TableOptions
from forenote.reports import effects


class Effect(Outputs):
    """The tables of `forenote effect`, each a DataFrame under its file's name, and its report."""

    REPORT = "effect.html"

    effect = output_table("effect", "What was counted, and what would have been without the measure, as one row.")
    periods = output_table("periods", "The same for each week or month.")
    controls = output_table("controls", "The controls and their weights.")
    elsewhere = output_table("elsewhere", "As `effect`, for the series that may have taken a diverted flow.")

    def __init__(self, found: PolicyEffect, given: Input) -> None:
        credits = sorted({reading.credit for reading in given.readings} - {""})
        tables, report = (
            effects.tables(found, given.observations.series),
            partial(effects.html, found, given.title, credits),
        )
        super().__init__(
            tables.__getitem__, report, "\n  ".join([found.estimate.series.title, *effects.describe(found)])
        )
        self.conclusion = found.estimate.conclusion.value
        """`fewer`, `more` or `cannot tell`."""


class _EffectOptions(Settings):
    match: Match = Match()
    affected: Match | None = None
    periods: int = Field(ge=1)


def effect(
    table: Tables | Input,
    match: Labels | None = None,
    start: str | date | None = None,
    periods: int | None = None,
    *,
    affected: Labels | None = None,
    **options: Any,
) -> Effect:
    """Estimate what the series that `match` takes would have counted, over `periods` periods, without a measure.

    `start` is the first period under the measure, which the command calls `--from`; `from_` means the same. `affected`
    takes other series that the measure may have touched, and `options` are those of the table.

    >>> import pandas as pd
    >>> months = pd.period_range("2022-01", "2025-06", freq="M").astype(str)
    >>> offices = pd.DataFrame({"month": months, "North": [500] * 36 + [200] * 6, "South": 300})
    >>> found = effect(offices.melt("month", var_name="office"), {"office": "North"}, "2025-01", 6)
    >>> found.effect[["office", "observed", "without"]]
      office  observed  without
    0  North      1200     3000
    >>> found.conclusion
    'fewer'
    """
    asked = settings(_EffectOptions, {"match": match, "affected": affected or None, "periods": periods})
    start = options.pop("from_", start)
    try:
        first = calendar.from_date(start) if isinstance(start, date) else calendar.parse(str(start))
    except ValueError:
        raise SettingsError("Write the first period under the measure as 2024-03 or 2024-03-04.") from None
    given = read(table, settings(TableOptions, options))
    return Effect(estimate_effect(given.observations, asked.match, first, asked.periods, asked.affected), given)
