"""Small simulated series, and shorthand for judging them."""

from dataclasses import replace

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.core.verdicts import give_reasons
from forenote.detectors.rules import Rules, same_rules
from forenote.evaluation import simulation
from forenote.reports.reasons import reason
from forenote.streams import engine

DAY, WEEK, MONTH = UP_TO_MONTHS = Frequency.DAY, Frequency.WEEK, Frequency.MONTH


def steady(level, length, seed=0):
    """Figures within a tenth of `level`."""
    return np.round(level * np.random.default_rng(seed).uniform(0.9, 1.1, length)).tolist()


def figures(frequency, values, statuses=None, name="simulated", **attributes):
    """One series from the start of the simulated calendar. `statuses` maps positions to statuses."""
    series = Series("test", "applications", frequency, (("origin", name),), **attributes)
    table = Observations.of(series, simulation.calendar(frequency, len(values)), values)
    status = table.status.copy()
    for at, one in (statuses or {}).items():
        status[at] = one
    return replace(table, status=status)


def judge(table, **rules):
    return step({}, table, same_rules(Rules(**rules)))


def story(table, **rules):
    """Each event as (position of its period, kind, direction)."""
    events = judge(table, **rules).events
    return [(int(np.searchsorted(table.period, one.period)), one.kind.value, one.direction.value) for one in events]


def step(*arguments, **options):
    """The engine's step, with its events worded as every caller words them."""
    outcome = engine.step(*arguments, **options)
    give_reasons(outcome.events, reason)
    return outcome
