"""The episodes that one round of the notifier looks at, and what is true of each."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from forenote.alerts.routing import Facts
from forenote.core import periods
from forenote.core.verdicts import Kind
from forenote.situation.figures import STALE_DAYS
from forenote.store import Connection, current, figures, pending_notifications, releases
from forenote.store.episodes import Recorded
from forenote.store.pending_notifications import Backlog

_NEW_FLOW_DAYS = 62


@dataclass
class Changes:
    connection: Connection
    sources: set[str] = field(default_factory=set)
    """Those whose events have been taken."""
    touched: set[str] = field(default_factory=set)
    new: dict[str, bool] = field(default_factory=dict)
    """The episodes that may be news, each with whether it came with a history."""

    def take(self, backlog: Backlog) -> None:
        taken = pending_notifications.take(self.connection, backlog)
        histories = pending_notifications.histories(self.connection, taken.values())
        self.sources.add(backlog.source)
        self.touched |= histories.keys()
        latest = releases.latest_periods(self.connection, (own[0].event.series.id for own in histories.values()))
        front = max((reach.period for reach in releases.reach(self.connection).get(backlog.source, ())), default=0)
        for episode, history in histories.items():
            if fresh := [
                recorded
                for recorded in history
                if recorded.event.id in taken and recorded.event.kind is not Kind.RETRACTED
            ]:
                series = fresh[-1].event.series
                inherited = self._is_inherited(backlog, fresh[-1], latest[series.id])
                if not (inherited and front - periods.after(series.frequency, latest[series.id]) > STALE_DAYS):
                    self.new[episode] = inherited

    def _is_inherited(self, backlog: Backlog, recorded: Recorded, last: int) -> bool:
        """A series that joins later brings a past too. What its very latest figure shows is news, as is a new flow."""
        event = recorded.event
        if backlog.is_first_load(recorded.known_at):
            return True
        if event.series.new_flow and last - event.since <= _NEW_FLOW_DAYS:
            return False
        return event.period < last and recorded.known_at <= figures.first_known(self.connection, event.series.id)

    def facts(self, told_before: Iterable[str], unsettled: Collection[str]) -> dict[str, Facts]:
        """Also of the episodes that were put off. Those of a source that is still changing stay so."""
        put_off = pending_notifications.put_off(self.connection)
        found, later = {}, set()
        histories = pending_notifications.histories(self.connection, {*self.touched, *self.new, *put_off, *told_before})
        unwatched = current.unwatched(self.connection) if histories else set()
        for episode, history in histories.items():
            is_new = episode in self.new or episode in put_off
            if is_new and history[0].event.series.dataset in unsettled:
                later.add(episode)
            else:
                found[episode] = Facts.of(history, is_new, self.new.get(episode, False), episode not in unwatched)
        pending_notifications.settle(self.connection, put_off - later)
        pending_notifications.defer(self.connection, later)
        return found
