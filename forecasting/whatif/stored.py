"""What a what-if reads from the store: a source's arrivals, those upstream, its plans and its issued forecasts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.records import Observations, Series
from forenote.core.selection import Match
from forenote.forecasting import stored
from forenote.forecasting.beds import Stays
from forenote.forecasting.choosing import with_count
from forenote.forecasting.panel import panels
from forenote.forecasting.settings import ForecastSettings, PlanSettings
from forenote.forecasting.whatif.baseline import Beds, Inputs, arrivals_in
from forenote.ingest.side_tables import read_stays
from forenote.store import Connection, confirmations, exclusions, figures, forecasts, plans, rollups


def read(
    connection: Connection,
    source: str,
    match: Match,
    settings: ForecastSettings,
    before: int | None = None,
    known_at: datetime | None = None,
) -> Inputs:
    """Without plans. `before` is the first day that is left out, and `known_at` a time in the past."""

    def counts_of(name: str) -> Observations:
        return _as_known(connection, forecasts.counts_of(connection, name), before, known_at)

    counts = counts_of(source)
    if not len(counts):
        raise InputError(f'The source "{source}" has no counts.')
    whole, addends = arrivals_in(counts.series, match)
    tables = panels(counts, counts.take(confirmations.mask(connection, counts)))
    if not (table := next((table for table in tables if addends[0] in table.series), None)):
        raise InputError(f"{whole.title} has no complete figure.")
    upstream = dict.fromkeys(link.upstream for link in settings.link if link.downstream == source)
    issued = {} if known_at else forecasts.latest(connection, [series.id for series in table.series])
    issued = {key: said for key, said in issued.items() if said.made_at <= table.periods[-1]}
    is_issued = any(said.made_at == table.periods[-1] for said in issued.values())
    return Inputs(
        table,
        whole,
        addends,
        rollups.of_dataset(connection, source),
        None if is_issued or before else stored.read_drivers(connection, table.cells, settings),
        [counts_of(name) for name in upstream],
        issued=issued if is_issued else {},
    )


def with_plans(
    connection: Connection,
    inputs: Inputs,
    wanted: Sequence[PlanSettings],
    folder: Path,
    before: int | None = None,
    known_at: datetime | None = None,
) -> Inputs:
    """With the plans on this table, but for any that the service could not make or whose beds were counted later."""
    made, found = {kept.name: kept for kept in plans.latest(connection)}, []
    for plan in (plan for plan in wanted if plan.source == inputs.whole.dataset):
        kept = made.get(plan.name)
        is_later = before and plan.occupancy_on and periods.from_date(plan.occupancy_on) >= before
        if is_later or (kept and not kept.plan) or not any(map(plan.match, inputs.table.series)):
            continue
        stocks = _as_known(connection, forecasts.stocks(connection) if plan.occupancy_from else [], before, known_at)
        stays = Stays.given(plan.stay, read_stays(folder / plan.stays) if plan.stays else None)
        found.append(Beds(plan.name, with_count(plan, stocks), stays, kept.plan if kept and inputs.issued else None))
    return replace(inputs, plans=found)


def _as_known(
    connection: Connection, series: Sequence[Series], before: int | None, known_at: datetime | None
) -> Observations:
    """A period counts as before a day if most of it is."""
    known = figures.as_of(connection, series, known_at, until=before and before - 1)
    if before:
        halves = np.array([member.frequency.days // 2 for member in known.series])
        known = known.take(known.period + halves[known.row] < before)
    return known.take(~exclusions.mask(connection, known, known_at))
