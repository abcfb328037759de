"""An analyst's judgements of episodes and periods, the same from the page, the API and the command line.

Each is safe to repeat, and says what it really changed. `seen` is the `actions.version` that its author had in front
of them. If that is no longer current, and the action would change anything, it is refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from forenote.core import periods, phrases
from forenote.core.errors import ForenoteError
from forenote.core.records import Series
from forenote.core.verdicts import Event
from forenote.reports import words
from forenote.reports.language import ENGLISH, _, ngettext, speaking
from forenote.reports.phrases import exactly, said
from forenote.reports.reasons import reworded
from forenote.store import Connection, actions, current, episodes, rollups
from forenote.store.actions import Action, Verb
from forenote.store.episodes import Episode, Standing
from forenote.store.listings import figures
from forenote.store.series import lock_progress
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
            return unchanged(_("%(author)s has already acknowledged it.") % {"author": last.author})
        if last and last.verb is Verb.FALSE_ALARM:
            raise StaleError(_said(last) + " " + _("Nothing was done. To acknowledge it, undo that mark first."))
        self._refuse_stale(episode, last, seen)
        if episode.state is not Standing.OPEN:
            return unchanged(_("The episode is not open, so there is nothing to acknowledge."))
        parts = self._open_parts(episode.alert)
        for covered in (episode, *parts):
            self._record(Verb.ACKNOWLEDGED, covered, note)
        with_parts = ngettext(
            "Acknowledged, with %(count)s open episode of its parts.",
            "Acknowledged, with %(count)s open episodes of its parts.",
            len(parts),
        )
        done = with_parts % {"count": words.number(len(parts))} if parts else _("Acknowledged.")
        return _changed(done, _("Reminders stop; you will still be told if it worsens or ends."))

    def mark_false_alarm(
        self, episode: Episode, reason: str, leave_out: bool = False, seen: str | None = None
    ) -> ActionResult:
        episode, last = self._locked(episode)
        repeated = bool(last and last.verb is Verb.FALSE_ALARM and self._repeats(last, reason))
        series, chosen = episode.alert.series, self._periods_of(episode.alert)
        kept = set(chosen) - self._left_out(series)
        if repeated and not (leave_out and kept):
            return unchanged(_("You have already marked it as a false alarm."))
        self._refuse_stale(episode, last, seen)
        if not repeated:
            self._record(Verb.FALSE_ALARM, episode, reason)
        if not kept:
            rest = _("Its periods are already left out of the baseline.")
        elif leave_out:
            rest = self.leave_out(series, chosen, reason).message
        else:
            rest = _("Its figures stay in the baseline unless you leave them out.")
        return _changed(_("Marked as a false alarm."), rest)

    def undo_false_alarm(self, episode: Episode, reason: str = "", seen: str | None = None) -> ActionResult:
        episode, last = self._locked(episode)
        if not last or last.verb is not Verb.FALSE_ALARM:
            return unchanged(_("It is not marked as a false alarm."))
        self._refuse_stale(episode, last, seen)
        self._record(Verb.UNMARKED, episode, reason)
        texts = [_("It is no longer marked as a false alarm.")]
        if episode.state is Standing.OPEN:
            texts.append(_("It now counts as not acknowledged."))
        series = episode.alert.series
        if still := sorted(self._left_out(series) & set(self._periods_of(episode.alert))):
            texts.append(
                _about(_("Still left out of the baseline, until you put it back: %(periods)s."), series, still)
            )
        return _changed(*texts)

    def leave_out(self, series: Series, chosen: Sequence[int], reason: str, seen: str | None = None) -> ActionResult:
        lock_progress(self.connection, [series.id])
        if not (new := sorted(set(chosen) - self._left_out(series))):
            return unchanged(_about(_("Already left out: %(periods)s."), series, chosen))
        self._record_periods(Verb.EXCLUDED, series, new, reason, seen)
        events = self.runner.exclude(self.connection, series, new, self.name, reason, self.now)
        return _changed(_about(_("Left out %(periods)s."), series, new), _consequences(series, events))

    def put_back(
        self, series: Series, chosen: Sequence[int], reason: str = "", seen: str | None = None
    ) -> ActionResult:
        lock_progress(self.connection, [series.id])
        if not (out := sorted(set(chosen) & self._left_out(series))):
            return unchanged(_about(_("Not left out: %(periods)s."), series, chosen))
        self._record_periods(Verb.INCLUDED, series, out, reason, seen)
        events = self.runner.include(self.connection, series, out, self.now)
        return _changed(_about(_("Put back %(periods)s."), series, out), _consequences(series, events))

    def confirm(
        self, series: Series, chosen: Sequence[int] | None, note: str = "", seen: float | None = None
    ) -> ActionResult:
        """Vouch for the doubted figures among these periods, or for all. `seen` is the one figure that was shown."""
        lock_progress(self.connection, [series.id])
        doubted = {
            periods.parse(row.period): row.value for row in figures.history(self.connection, series) if row.doubted
        }
        if not (days := sorted(doubted.keys() & (doubted if chosen is None else chosen))):
            within = _("No figure is doubted in %(periods)s.")
            return unchanged(_about(within, series, chosen) if chosen else _("No figure is doubted."))
        if seen is not None and any(doubted[day] != seen for day in days):
            raise StaleError(_("This figure has been revised since you saw it, so nothing was done."))

        named = phrases.listed(
            phrases.gettext(
                "%(figure)s for %(periods)s",
                figure=exactly(doubted[day]),
                periods=_spans(series, [day]),
            )
            for day in days
        )
        actions.record(self.connection, Verb.CONFIRMED, series.id, self.name, note, self.now, named)
        events = self.runner.confirm(self.connection, series, days, self.now)
        return _changed(_("Confirmed %(figures)s.") % {"figures": said(named)}, _consequences(series, events))

    def _locked(self, episode: Episode) -> tuple[Episode, Action | None]:
        """As it stands once no other request or frame can change it, with its acknowledgement or mark."""
        lock_progress(self.connection, [episode.alert.series.id])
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
            raise StaleError(_("This episode has changed since you saw it, so nothing was done.") + since)

    def _record(self, verb: Verb, episode: Episode, reason: str) -> None:
        actions.record(self.connection, verb, episode.id, self.name, reason, self.now, episode.alert.id)

    def _record_periods(self, verb: Verb, series: Series, chosen: Sequence[int], reason: str, seen: str | None) -> None:
        earlier = actions.on(self.connection, [series.id])
        if earlier and seen not in (None, actions.version(earlier)):
            last = earlier[-1]
            text = _("Since you saw this series, %(author)s %(did)s: %(what)s. Nothing was done.")
            raise StaleError(text % {"author": last.author, "did": last.verb, "what": last.detail})
        with speaking(ENGLISH):
            actions.record(self.connection, verb, series.id, self.name, reason, self.now, _spans(series, chosen))

    def _left_out(self, series: Series) -> set[int]:
        return {periods.parse(row.period) for row in figures.exclusions(self.connection, series.id)}

    def _periods_of(self, alert: Event) -> list[int]:
        """From the episode's first period to that of its last alert."""
        days = (periods.parse(row.period) for row in figures.history(self.connection, alert.series, alert.since))
        return [day for day in days if day <= alert.period]


def unchanged(why: str) -> ActionResult:
    return ActionResult(False, why + " " + _("Nothing has changed."))


def _changed(*sentences: str) -> ActionResult:
    return ActionResult(True, " ".join(sentences))


def _said(action: Action) -> str:
    if action.verb is Verb.FALSE_ALARM:
        bare = _("%(author)s has marked it as a false alarm.")
        quoting = _('%(author)s has marked it as a false alarm: "%(reason)s".')
    else:
        bare, quoting = _("%(author)s has acknowledged it."), _('%(author)s has acknowledged it: "%(reason)s".')
    return (quoting if action.reason else bare) % {"author": action.author, "reason": action.reason}


def _consequences(series: Series, events: Sequence[Event]) -> str:
    texts = [reworded(event).reason for event in events if event.series == series]
    if sums := dict.fromkeys(event.series.title for event in events if event.series != series):
        also = _("Alerts have changed in these sums too: %(sums)s.")
        texts.append((also if texts else _("Alerts have changed in these sums: %(sums)s.")) % {"sums": "; ".join(sums)})
    return " ".join(texts) or _("No alert has changed.")


def _about(text: str, series: Series, chosen: Sequence[int], **places: str) -> str:
    return text % {"periods": said(_spans(series, chosen)), **places}


def _spans(series: Series, chosen: Sequence[int]) -> str:
    """`2024-01 to 2024-03 and 2024-06`."""
    runs: list[list[int]] = []
    for day in chosen:
        if runs and day == periods.after(series.frequency, runs[-1][1]):
            runs[-1][1] = day
        else:
            runs.append([day, day])
    ends = ([periods.label(series.frequency, day) for day in run] for run in runs)
    return phrases.listed(
        first if first == last else phrases.gettext("%(first)s to %(last)s", first=first, last=last)
        for first, last in ends
    )
