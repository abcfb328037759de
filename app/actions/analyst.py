"""An analyst's judgements of episodes and periods, the same from the page, the API and the command line.

Each is safe to repeat, and says what it really changed. `seen` is the `actions.version` that its author had in front
of them. If that is no longer current, and the action would change anything, it is refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from forenote.core import periods
from forenote.core.errors import ForenoteError
from forenote.core.records import Series
from forenote.core.verdicts import Event
from forenote.reports import words
from forenote.store import Connection, actions, current, episodes, rollups, series
from forenote.store.actions import Action, Verb
from forenote.store.episodes import Episode, Standing
from forenote.store.listings import figures
from forenote.streams.runner import Runner


class StaleError(ForenoteError):
    """Somebody else, or a new figure, came first."""


@dataclass(frozen=True)
class ActionResult:
    changed: bool
    message: str


@dataclass(frozen=True)
class Analyst:
    """One person at one moment, within one transaction that writes."""

    connection: Connection
    name: str
    now: datetime
    runner: Runner

    def acknowledge(self, episode: Episode, note: str = "", seen: str | None = None) -> ActionResult:
        episode, last = self._locked(episode)
        if last and last.verb is Verb.ACKNOWLEDGED and (not note.strip() or self._repeats(last, note)):
            return unchanged(f"{last.author} has already acknowledged it")
        if last and last.verb is Verb.FALSE_ALARM:
            raise StaleError(f"{_said(last)} Nothing was done. To acknowledge it, undo that mark first.")
        self._refuse_stale(episode, last, seen)
        if episode.state is not Standing.OPEN:
            return unchanged("The episode is not open, so there is nothing to acknowledge")
        parts = self._open_parts(episode.alert)
        for one in (episode, *parts):
            self._judge(Verb.ACKNOWLEDGED, one, note)
        covered = f", with {words.counted(len(parts), 'open episode')} of its parts" if parts else ""
        return ActionResult(
            True, f"Acknowledged{covered}. Reminders stop; you will still be told if it worsens or ends."
        )

    def mark_false_alarm(
        self, episode: Episode, reason: str, leave_out: bool = False, seen: str | None = None
    ) -> ActionResult:
        episode, last = self._locked(episode)
        repeated = bool(last and last.verb is Verb.FALSE_ALARM and self._repeats(last, reason))
        one, chosen = episode.alert.series, self._periods_of(episode.alert)
        kept = set(chosen) - self._left_out(one)
        if repeated and not (leave_out and kept):
            return unchanged("You have already marked it as a false alarm")
        self._refuse_stale(episode, last, seen)
        if not repeated:
            self._judge(Verb.FALSE_ALARM, episode, reason)
        if not kept:
            rest = "Its periods are already left out of the baseline."
        elif leave_out:
            rest = self.leave_out(one, chosen, reason).message
        else:
            rest = "Its figures stay in the baseline unless you leave them out."
        return ActionResult(True, f"Marked as a false alarm. {rest}")

    def undo_false_alarm(self, episode: Episode, reason: str = "", seen: str | None = None) -> ActionResult:
        episode, last = self._locked(episode)
        if not last or last.verb is not Verb.FALSE_ALARM:
            return unchanged("It is not marked as a false alarm")
        self._refuse_stale(episode, last, seen)
        self._judge(Verb.UNMARKED, episode, reason)
        texts = ["It is no longer marked as a false alarm."]
        if episode.state is Standing.OPEN:
            texts.append("It now counts as not acknowledged.")
        one = episode.alert.series
        if still := sorted(self._left_out(one) & set(self._periods_of(episode.alert))):
            texts.append(f"Still left out of the baseline, until you put it back: {_spans(one, still)}.")
        return ActionResult(True, " ".join(texts))

    def leave_out(self, one: Series, chosen: Sequence[int], reason: str, seen: str | None = None) -> ActionResult:
        series.lock_progress(self.connection, [one.id])
        if not (new := sorted(set(chosen) - self._left_out(one))):
            return unchanged(f"Already left out: {_spans(one, chosen)}")
        self._record_periods(Verb.EXCLUDED, one, new, reason, seen)
        events = self.runner.exclude(self.connection, one, new, self.name, reason, self.now)
        return ActionResult(True, f"Left out {_spans(one, new)}. {_consequences(one, events)}")

    def put_back(self, one: Series, chosen: Sequence[int], reason: str = "", seen: str | None = None) -> ActionResult:
        series.lock_progress(self.connection, [one.id])
        if not (out := sorted(set(chosen) & self._left_out(one))):
            return unchanged(f"Not left out: {_spans(one, chosen)}")
        self._record_periods(Verb.INCLUDED, one, out, reason, seen)
        events = self.runner.include(self.connection, one, out, self.now)
        return ActionResult(True, f"Put back {_spans(one, out)}. {_consequences(one, events)}")

    def confirm(
        self, one: Series, chosen: Sequence[int] | None, note: str = "", seen: float | None = None
    ) -> ActionResult:
        """Vouch for the doubted figures among these periods, or for all. `seen` is the one figure that was shown."""
        series.lock_progress(self.connection, [one.id])
        doubted = {periods.parse(row.period): row.value for row in figures.history(self.connection, one) if row.doubted}
        if not (days := sorted(doubted.keys() & (doubted if chosen is None else chosen))):
            return unchanged("No figure is doubted" + (f" in {_spans(one, chosen)}" if chosen else ""))
        if seen is not None and any(doubted[day] != seen for day in days):
            raise StaleError("This figure has been revised since you saw it, so nothing was done.")
        named = words.joined(f"{words.figure(doubted[day])} for {periods.label(one.frequency, day)}" for day in days)
        actions.record(self.connection, Verb.CONFIRMED, one.id, self.name, note, self.now, named)
        events = self.runner.confirm(self.connection, one, days, self.now)
        return ActionResult(True, f"Confirmed {named}. {_consequences(one, events)}")

    def _locked(self, episode: Episode) -> tuple[Episode, Action | None]:
        """As it stands once no other request or frame can change it, with its acknowledgement or mark."""
        series.lock_progress(self.connection, [episode.alert.series.id])
        episode = episodes.by_ids(self.connection, [episode.id])[episode.id]
        return episode, actions.handled(self.connection, [episode]).get(episode.id)

    def _open_parts(self, alert: Event) -> list[Episode]:
        """For a sum: the episodes within it that go the same way, and that nobody has dealt with."""
        if not (whole := rollups.find(self.connection, [alert.series.id]).get(alert.series.id)):
            return []
        alike = [
            episode
            for episode in current.open_episodes(self.connection)
            if episode.alert.direction is alert.direction and episode.alert.series != alert.series
        ]
        within, handled = set(whole.parts), actions.handled(self.connection, alike)
        sums = rollups.find(self.connection, (episode.alert.series.id for episode in alike))
        within |= {rollup.series for rollup in sums.values() if within.issuperset(rollup.parts)}
        return [episode for episode in alike if episode.alert.series in within and episode.id not in handled]

    def _repeats(self, last: Action, reason: str) -> bool:
        return (last.author.split(), last.reason.split()) == (self.name.split(), reason.split())

    def _refuse_stale(self, episode: Episode, last: Action | None, seen: str | None) -> None:
        if seen not in (None, actions.version(actions.on(self.connection, [episode.id]), episode)):
            since = f" {_said(last)}" if last else ""
            raise StaleError(f"This episode has changed since you saw it, so nothing was done.{since}")

    def _judge(self, verb: Verb, episode: Episode, reason: str) -> None:
        actions.record(self.connection, verb, episode.id, self.name, reason, self.now, episode.alert.id)

    def _record_periods(self, verb: Verb, one: Series, chosen: Sequence[int], reason: str, seen: str | None) -> None:
        earlier = actions.on(self.connection, [one.id])
        if earlier and seen not in (None, actions.version(earlier)):
            last = earlier[-1]
            raise StaleError(f"Since you saw this series, {last.author} {last.verb}: {last.detail}. Nothing was done.")
        actions.record(self.connection, verb, one.id, self.name, reason, self.now, _spans(one, chosen))

    def _left_out(self, one: Series) -> set[int]:
        return {periods.parse(row.period) for row in figures.exclusions(self.connection, one.id)}

    def _periods_of(self, alert: Event) -> list[int]:
        """From the episode's first period to that of its last alert."""
        days = (periods.parse(row.period) for row in figures.history(self.connection, alert.series, alert.since))
        return [day for day in days if day <= alert.period]


def unchanged(why: str) -> ActionResult:
    return ActionResult(False, f"{why}. Nothing has changed.")


def _said(action: Action) -> str:
    did = "marked it as a false alarm" if action.verb is Verb.FALSE_ALARM else "acknowledged it"
    return f"{action.author} has {did}" + (f': "{action.reason}".' if action.reason else ".")


def _consequences(one: Series, events: Sequence[Event]) -> str:
    texts = [event.reason for event in events if event.series == one]
    if sums := dict.fromkeys(event.series.title for event in events if event.series != one):
        texts.append(f"Alerts have changed in these sums{' too' if texts else ''}: {'; '.join(sums)}.")
    return " ".join(texts) or "No alert has changed."


def _spans(one: Series, chosen: Sequence[int]) -> str:
    """`2024-01 to 2024-03 and 2024-06`."""
    runs: list[list[int]] = []
    for day in chosen:
        if runs and day == periods.after(one.frequency, runs[-1][1]):
            runs[-1][1] = day
        else:
            runs.append([day, day])
    return words.joined(" to ".join(dict.fromkeys(periods.label(one.frequency, day) for day in run)) for run in runs)
