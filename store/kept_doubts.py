"""Doubts that the engine has lifted, but that still stand.

The engine lets the next figures bear a possible data error out. Those of the same release may be just as wrong, so
the doubt is kept until another release changes the series, or an analyst vouches for the figure. It is decided here
whenever a series is judged, and every reader of events and verdicts sees it, Grafana's views included.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from datetime import datetime

from sqlalchemy import Connection, delete, select

from forenote.core.verdicts import Event, Wording
from forenote.store import bulk, episodes
from forenote.store.episodes import Recorded
from forenote.store.tables.decisions import confirmations, kept_doubts
from forenote.store.tables.monitor import progress

_ONE_FAULT_DAYS = 28
"""Figures further apart are a history, and confirm each other."""


def review(connection: Connection, judged: Set[str], doubted: Set[str], word: Wording) -> None:
    """Decide anew for the series that were just judged. `doubted` are those of them with a doubted alert."""
    ids = doubted | {key for key in connection.scalars(select(kept_doubts.c.series_id).distinct()) if key in judged}
    if not ids:
        return
    connection.execute(delete(kept_doubts).where(bulk.among(connection, kept_doubts.c.series_id, ids)))
    changes = select(progress.c.series_id, progress.c.changed_at).where(
        bulk.among(connection, progress.c.series_id, ids)
    )
    changed_at = dict(connection.execute(changes).all())
    vouched = {(row.series_id, row.period): row.known_at for row in connection.execute(select(confirmations))}
    rows = {
        (key, period, alert.id, word(episodes.still_doubted(alert)))
        for key, history in episodes.events_of(connection, ids, as_decided=True).items()
        for period, alert in _kept([entry for entry in history if entry.known_at >= changed_at[key]], vouched)
    }
    bulk.insert(connection, kept_doubts, sorted(rows))


def _kept(latest: Sequence[Recorded], vouched: dict[tuple[str, int], datetime]) -> Iterator[tuple[int, Event]]:
    """Each doubted period, with each alert that took it for confirmed. `latest` came with the last change."""
    doubts = defaultdict[tuple[str, datetime], list[int]](list)
    for entry in latest:
        event, alongside = entry.event, doubts[entry.event.episode, entry.known_at]
        if event.doubted:
            answered_at = vouched.get((event.series.id, event.period))
            if answered_at is None or answered_at < entry.known_at:
                alongside.append(event.period)
        elif event.is_alert:
            yield from ((period, event) for period in alongside if 0 < event.period - period <= _ONE_FAULT_DAYS)
