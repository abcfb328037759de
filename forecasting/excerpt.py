"""The few series of a large source that an alert speaks of, as a table that is quick to forecast.

It has the series with the newest and the gravest episodes, the totals, and the plans' arrivals. Each sum keeps those of
its parts that were chosen, and one more series stands for all its others. So the sums are reconciled, and a doubted or
late part is dealt with, as in the whole table.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from forenote.core import rollups
from forenote.core.errors import InputError
from forenote.core.records import Observations, Series
from forenote.core.rollups import Rollup
from forenote.forecasting import stored
from forenote.forecasting.choosing import arrivals_of
from forenote.forecasting.panel import Panel, panels
from forenote.forecasting.settings import PlanSettings
from forenote.store import Connection, confirmations, current
from forenote.store import rollups as stored_sums

NEWEST, GRAVEST = 10, 5
"""So many open episodes are chosen for their latest news, and so many of single series for their size."""
TEACHING = 720
"""Other sums come along, since the models learn seasons and jumps from many series. They have up to this many periods
a year together, which is 60 monthly sums or 13 weekly ones."""


@dataclass(frozen=True, eq=False)
class Excerpt:
    tables: list[Panel]
    sums: list[Rollup]
    told: set[str]
    """The ids of the series that an alert may speak of."""


def read(connection: Connection, counts: Sequence[Series], plans: Sequence[PlanSettings]) -> Excerpt:
    """`counts` are all the series of one source."""
    known = {series.id: series for series in counts}
    wanted = {series.id: series for series in _spoken_of(connection, known)}
    unstored = []
    for plan in plans:
        with suppress(InputError):  # The refresh says why the plan cannot be made.
            whole, addends = arrivals_of(counts, plan.match)
            if whole.id in known:
                wanted[whole.id] = known[whole.id]
            else:
                unstored.append(Rollup(whole, tuple(addends), tuple(addends)))
    told, derived = set(wanted), [series for series in counts if series.derived]
    a_year = sum(series.frequency.calendar.forecast.frequency.per_year for series in derived)
    wanted |= {series.id: series for series in derived[:: a_year // TEACHING + 1]}
    figures = stored.read_series(connection, list(wanted.values()))
    confirmed = figures.take(confirmations.mask(connection, figures))
    summed = [rollups.summed(stored.read_series(connection, total.addends), [total]) for total in unstored]
    figures, sums, rests = Observations.concat([figures, *summed]), [], []
    for total in (*stored_sums.find(connection, wanted, known).values(), *unstored):
        if total.series.derived and total.series in figures.series:
            parts = tuple(part for part in total.parts if part.id in wanted and not part.total)
            rests.append(_rest(figures, total.series, parts))
            sums.append(replace(total, parts=(*parts, *rests[-1].series), addends=()))
    return Excerpt(panels(Observations.concat([figures, *rests]), confirmed), sums, told)


def _spoken_of(connection: Connection, known: dict[str, Series]) -> list[Series]:
    episodes = [episode for episode in current.open_episodes(connection) if episode.alert.series.id in known]
    newest = sorted(episodes, key=lambda episode: episode.changed_at, reverse=True)[:NEWEST]
    gravest = [episode for episode in episodes if not episode.alert.series.total][:GRAVEST]
    doubted = [episode for episode in episodes if episode.alert.doubted][:GRAVEST]
    totals = [total for total in stored_sums.grand_totals(connection) if total.id in known]
    chosen = [*totals, *(episode.alert.series for episode in (*newest, *gravest, *doubted))]
    # A source with no sums has only a few series, and each is a total of its own.
    return [known[series.id] for series in chosen] + [series for series in known.values() if not series.labels]


def _rest(figures: Observations, total: Series, parts: Sequence[Series]) -> Observations:
    """A sum less some of its parts. Where the sum is partial, so is this."""
    whole, others = (figures.select([series in some for series in figures.series]) for some in ([total], parts))
    at = np.searchsorted(whole.period, others.period).clip(max=len(whole) - 1)
    taken = np.bincount(at, np.nan_to_num(others.value) * (whole.period[at] == others.period), len(whole))
    rest = replace(total, labels=(*total.labels, ("", "rest")), total=False, derived=False)
    return Observations.of(rest, whole.period, (whole.value - taken).clip(0), whole.status)
