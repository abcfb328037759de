"""The rises that a held release shows. They are told as resting on it, so that a hold silences none."""

from collections.abc import Sequence

from forenote.core import flows, rollups
from forenote.core.records import NO_FIGURES, Observations, Series
from forenote.core.rollups import RollupSettings
from forenote.core.sizes import SourceSizes
from forenote.core.verdicts import Direction, Event, Rule, standing
from forenote.detectors.ledger import by_episode
from forenote.detectors.rules import Policy
from forenote.ingest.gate import renaming
from forenote.ingest.gate.judgement import NEWEST_DAYS, Damage, GateVerdict
from forenote.store import Connection, current, exclusions, figures
from forenote.store import rollups as stored_rollups
from forenote.store.release_log import HeldRise
from forenote.store.renames import Names
from forenote.streams import engine

MOST_RISES = 20
_HISTORY_DAYS = 4 * 366
"""The baseline remembers less than this."""


def held_rises(
    connection: Connection, given: Observations, verdict: GateVerdict, known: Sequence[Series], policy: Policy
) -> tuple[HeldRise, ...]:
    """The alerts that would stand if it were stored, and that are not open already. The largest parts come first."""
    given = renaming.under_old_names(given, known, verdict.renames)
    since = int(given.period.max()) - _HISTORY_DAYS * max(1, given.series[0].frequency.months // 3)
    # Figures in another unit, or of other weeks, can be compared only among themselves.
    is_alike = verdict.damages.isdisjoint({Damage.SCALED, Damage.WEEKDAY})
    past = figures.as_of(connection, given.series, since=since) if is_alike else NO_FIGURES
    table = Observations.concat([past, given.take(given.period >= since)])
    plan = rollups.plan(table.series, RollupSettings.model_validate_json(stored_rollups.settings(connection)))
    table = flows.marked(Observations.concat([table, rollups.summed(table, [sum_ for sum_ in plan if sum_.is_grand])]))
    excluded = exclusions.mask(connection, table)
    events = engine.step({}, table, policy, excluded=excluded, sizes=SourceSizes.of(table)).events
    lasts = (kept[-1] for kept in map(standing, by_episode(events)) if kept)
    open_levels = {
        (alert.series.key, alert.rule): alert.level.rank
        for alert in (episode.alert for episode in current.open_episodes(connection))
        if alert.direction is Direction.UP
    }
    changed = given.take(~given.repeats(past, past.locate(given)))
    recent = max(int(changed.period.min(initial=given.period.max())), int(given.period.max()) - 2 * NEWEST_DAYS)

    def is_news(alert: Event) -> bool:
        is_rise = alert.is_alert and alert.direction is Direction.UP and alert.rule is Rule.TREND
        return (
            is_rise
            and alert.period >= recent
            and alert.level.rank > open_levels.get((alert.series.key, alert.rule), -1)
        )

    largest = sorted(filter(is_news, lasts), key=lambda alert: (alert.series.total, -alert.excess))[:MOST_RISES]
    return tuple(
        HeldRise(
            alert.series.id,
            Names.of(alert.series),
            alert.level,
            alert.period,
            alert.window,
            alert.observed,
            alert.expected,
        )
        for alert in largest
    )
