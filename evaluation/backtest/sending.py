"""The alerts that the service would have sent, and on which days."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from tqdm import tqdm

from forenote.core import periods
from forenote.core.records import Observations
from forenote.core.verdicts import Direction, Event, Kind, Rule, give_reasons
from forenote.detectors.rules import Policy
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.history import History
from forenote.reports.reasons import reason
from forenote.store.database import Store
from forenote.streams import engine
from forenote.streams.publishing import FRAME_FIGURES, InProcess
from forenote.streams.runner import Runner

QUIET_SECONDS = 3


@dataclass(frozen=True)
class Sent:
    """An alert about a rise."""

    event: Event
    row: int
    column: int
    day: int
    retracted: bool


def trend_events(table: Observations, policy: Policy) -> Iterator[Event]:
    """From one pass of the engine over whole histories."""
    blocks = list(table.blocks(FRAME_FIGURES))
    for block in tqdm(blocks, "Replaying", unit=" blocks", delay=QUIET_SECONDS, leave=False):
        events = engine.step({}, block, policy).events
        yield from give_reasons([event for event in events if event.rule is Rule.TREND], reason)


def rises(table: Observations, history: History, published: Published, policy: Policy) -> list[Sent]:
    """By day. Revised series go through a store, release by release; for the others one pass gives the same."""
    revised = published.revised & (len(history.vintages) > 1)
    found: list[tuple[Event, int | None]] = [(event, None) for event in trend_events(table.select(~revised), policy)]
    if revised.any():
        found += _through_a_store(history, set(table.select(revised).ids), policy)
    position = {series.id: at for at, series in enumerate(table.series)}
    retractions: dict[str, list[Event]] = {}
    for event, _ in found:
        if event.kind is Kind.RETRACTED:
            retractions.setdefault(event.episode, []).append(event)
    sent = []
    for event, day in found:
        if event.is_alert and event.direction is Direction.UP and event.rule is Rule.TREND:
            row, column = position[event.series.id], int(np.searchsorted(published.final.periods, event.period))
            withdrawals = retractions.get(event.episode, [])
            retracted = any(later.number > event.number and later.period <= event.period for later in withdrawals)
            sent.append(Sent(event, row, column, int(published.day[row, column]) if day is None else day, retracted))
    return sorted(sent, key=lambda alert: (alert.day, alert.row))


def _through_a_store(history: History, wanted: set[str], policy: Policy) -> list[tuple[Event, int | None]]:
    """Each event with the day of its release, or None if that was its series' first."""
    found: list[tuple[Event, int | None]] = []
    seen: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="forenote-") as folder, Store(Path(folder) / "replay.db") as store:
        for vintage in tqdm(history.vintages, "Replaying", unit=" releases", delay=QUIET_SECONDS, leave=False):
            given = vintage.observations.select([key in wanted for key in vintage.observations.ids])
            known_at = vintage.known_at or datetime.fromtimestamp(0, UTC)
            events = _publish(store, given, known_at, policy)
            found += [
                (event, periods.from_date(known_at.date()) if event.series.id in seen else None) for event in events
            ]
            seen.update(given.ids)
    return found


def _publish(store: Store, given: Observations, known_at: datetime, policy: Policy) -> list[Event]:
    events: list[Event] = []
    publisher = InProcess(
        store, Runner(policy, reason), lambda: known_at, lambda _, applied: events.extend(applied.events)
    )
    publisher.publish("evaluation", known_at, given)
    return events
