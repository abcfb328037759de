"""An analyst's decisions on a release. Each runs in its caller's one transaction, and can be taken back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from forenote.actions.analyst import ActionResult, StaleError, unchanged
from forenote.actions.releases.finding import Found, find, gate_of, is_judged_again, was_restated
from forenote.actions.releases.renaming import carry_on
from forenote.core.errors import ForenoteError
from forenote.core.periods import Frequency
from forenote.core.records import Observations
from forenote.core.scopes import ALL_TIME, Extent
from forenote.core.verdicts import Kind
from forenote.ingest.gate import dates, renaming
from forenote.ingest.gate.judgement import Damage
from forenote.ingest.gate.renaming import Rename
from forenote.reports.language import _, ngettext
from forenote.reports.phrases import said
from forenote.reports.words import number
from forenote.settings.config import Config
from forenote.store import Connection, actions, figures, publications, release_log, renames, sources
from forenote.store.actions import Verb
from forenote.store.publications import Outcome
from forenote.store.release_log import Adjustments, LoggedRelease, ReleaseState
from forenote.streams.submission import Decision, store_at_once, submit
from forenote.streams.windows import window_of

_UNDECIDED = (ReleaseState.HELD, ReleaseState.UNDONE)
"""A release in one of these can be accepted."""


@dataclass
class ReleaseReview:
    """Who decides, why and when. Each public method takes the first digits of an id, and says what it did."""

    connection: Connection
    config: Config
    author: str
    reason: str
    now: datetime
    notify: bool = True
    """Whether a notice says what was done."""
    _said: list[str] = field(default_factory=list)

    def accept(self, key: str) -> ActionResult:
        """Put a release into the fold as it is. Weeks on another weekday move to the stored one, from now on."""
        found = self._find(key, _UNDECIDED, done=ReleaseState.ACCEPTED)
        if found.state is ReleaseState.ACCEPTED:
            return unchanged(_("It is stored already."))
        return self._decide(found, Verb.ACCEPTED, self._accept)

    def discard(self, key: str) -> ActionResult:
        found = self._find(key, [ReleaseState.HELD], done=ReleaseState.DISCARDED)
        if found.state is ReleaseState.DISCARDED:
            return unchanged(_("It was discarded already."))
        return self._decide(found, Verb.DISCARDED, self._discard)

    def rename(self, key: str, names: Mapping[str, str]) -> ActionResult:
        """Say that old names are now new ones, by default as the gate suggested."""
        found = self._find(key, _UNDECIDED, done=ReleaseState.ACCEPTED)
        if found.state is ReleaseState.ACCEPTED:
            return unchanged(_("It is stored already."))
        if not (found.release.has_figures and len(found.releases) == 1):
            raise ForenoteError(_("Only a release that was held can be renamed."))
        gate, chosen = gate_of(self.connection, self.config, found.release.source), []
        given = gate.table_of(found.release).figures.series
        for old, new in names.items():
            if not (meant := renaming.meant(old, new, gate.known, given)):
                text = _('"%(old)s" must be a stored column or label, and "%(new)s" one in the held release.')
                raise ForenoteError(text % {"old": old, "new": new})
            chosen += meant
        if not (chosen := chosen or [Rename(*suggested) for suggested in found.release.renames]):
            raise ForenoteError(_("The figures suggest no rename. Give the old and the new name."))
        return self._decide(found, Verb.RENAMED, partial(self._rename, chosen), f": {renaming.listed(chosen)}")

    def undo(self, key: str) -> ActionResult:
        """Take a release out of the fold, or take back the last decision on it."""
        found = self._find(key, list(ReleaseState))
        release, state = found.release, found.state
        if found.outcome is Outcome.UNDONE:
            earlier = [decision.outcome for decision in publications.decisions_on(self.connection, release.id)]
            return self.rename(key, {}) if earlier[-2:-1] == [Outcome.RENAMED] else self.accept(key)
        if state is ReleaseState.UNDONE or was_restated(self.connection, release):
            return unchanged(_("It was undone already."))
        if state is ReleaseState.ACCEPTED and not (release.has_figures or release.last_period):
            raise ForenoteError(_("Undo the stored release that this one became. `forenote releases` lists it."))
        if state is ReleaseState.ACCEPTED:
            return self._decide(found, Verb.UNDONE, self._undo)
        if release.has_figures and (state is ReleaseState.DISCARDED or release.adjustments):
            return self._decide(found, Verb.REOPENED, self._reopen)
        return unchanged(_("No decision on it stands."))

    def _find(self, key: str, states: Sequence[ReleaseState], done: ReleaseState | None = None) -> Found:
        release_log.lock(self.connection, find(self.connection, key).release.source)
        found = find(self.connection, key)
        if found.state not in (*states, done):
            if not found.release.findings:
                raise ForenoteError(_("That release is stored, not held. It can be undone."))
            text = _("That release is no longer held: it was %(state)s, so nothing was done.")
            raise StaleError(text % {"state": found.state})
        return found

    def _decide(
        self, found: Found, verb: Verb, act: Callable[[LoggedRelease], Outcome], detail: str = ""
    ) -> ActionResult:
        connection, source, self._said = self.connection, found.release.source, []
        subject = found.release.id if len(found.releases) == 1 else found.release.publication or found.id
        actions.record(connection, verb, subject, self.author, self.reason, self.now, found.title + detail)
        concerned = [release for release in found.releases if release.state is found.state]
        # New names and weekdays reach into other releases.
        wide = verb is Verb.RENAMED or any(
            release.adjustments or (verb is Verb.ACCEPTED and is_judged_again(release)) for release in concerned
        )
        window = None if verb is Verb.DISCARDED else [ALL_TIME] if wide else window_of(connection, concerned)
        decision = Decision(window, lambda: [(each, act(each)) for each in concerned][-1], self.author, self.notify)
        submitted = submit(connection, source, decision, self.now)
        if len(submitted.figures) and not sources.state(connection, source).loaded_at:
            sources.save(connection, source, loaded_at=submitted.publication.known_at)
        if (applied := store_at_once(connection, submitted, self.config.runner(), self.now)) is None:
            self._said.append(_("The figures change once the service has stored the release that is still on its way."))
        elif submitted.publication.outcome not in (Outcome.DISCARDED, Outcome.REOPENED) or len(submitted.figures):
            text = ngettext(
                "%(count)s figure was added and %(changed)s changed.",
                "%(count)s figures were added and %(changed)s changed.",
                applied.added,
            )
            self._said.append(text % {"count": number(applied.added), "changed": number(applied.revised)})
            if withdrawn := sum(event.kind is Kind.RETRACTED for event in applied.events):
                text = ngettext(
                    "%(count)s alert is withdrawn, and whoever was told gets a correction.",
                    "%(count)s alerts are withdrawn, and whoever was told gets a correction.",
                    withdrawn,
                )
                self._said.append(text % {"count": number(withdrawn)})
        return ActionResult(True, " ".join(dict.fromkeys(self._said)))

    def _accept(self, release: LoggedRelease) -> Outcome:
        damages = {kind for kind, _ in release.findings}
        if Damage.WEEKDAY in damages and self._move_weeks(release):
            return self._judge_again(release, Outcome.ACCEPTED)
        if damages and release.scope.span is None and release.scope.extent is not Extent.CELLS:
            self._judge_again(release, Outcome.ACCEPTED, whatever_it_finds=True)
        else:
            self._set(release, ReleaseState.ACCEPTED)
        self._said.append(_("Accepted."))
        return Outcome.ACCEPTED

    def _discard(self, release: LoggedRelease) -> Outcome:
        self._set(release, ReleaseState.DISCARDED)
        self._said.append(
            _("Discarded. Nothing of it was stored, and the next release is compared with the last good one.")
        )
        return Outcome.DISCARDED

    def _rename(self, chosen: Sequence[Rename], release: LoggedRelease) -> Outcome:
        given = release_log.figures_of(self.connection, release)[0].series
        renamed = carry_on(self.connection, release.source, chosen, given, self.config)
        earlier = release.adjustments or Adjustments()
        named = [(rename.column, rename.old, rename.new) for rename in chosen]
        adjustments = replace(earlier, renamed=renamed | earlier.renamed)
        release_log.change(self.connection, release, adjustments=adjustments, renames=named)
        count = sum(not before.derived for before, _ in renamed.values())
        text = ngettext(
            "%(count)s series carries on under the new name.", "%(count)s series carry on under the new name.", count
        )
        self._said.append(text % {"count": number(count)})
        return self._judge_again(release, Outcome.RENAMED)

    def _undo(self, release: LoggedRelease) -> Outcome:
        if not release.has_figures:
            if not release_log.by_id(self.connection, release.id):
                release_log.add(self.connection, release, None, {})
            for table in release_log.tables_of(self.connection, release.source):
                if table.state is ReleaseState.INHERITED and table.scope.extent is Extent.TABLE:
                    # The copy of a table from before the log may hold these figures too.
                    release_log.change(self.connection, table, state=ReleaseState.REPLACED)
        self._set(release, ReleaseState.UNDONE)
        self._said.append(_("Undone."))
        self._take_back_adjustments(release)
        return Outcome.UNDONE

    def _reopen(self, release: LoggedRelease) -> Outcome:
        tables = release_log.of_source(self.connection, release.source, release.span)
        outdated = any(other.name == release.name and other.place > release.place for other in tables)
        # Only a table's latest version is held. An earlier one is merely out of the fold, and can be accepted.
        self._set(release, ReleaseState.UNDONE if outdated else ReleaseState.HELD)
        self._said += [_("The decision is taken back."), *[_("The release is held again.")] * (not outdated)]
        self._take_back_adjustments(release)
        if release.adjustments and not outdated:
            self._judge_again(replace(release, adjustments=None), Outcome.REOPENED, state=ReleaseState.HELD)
        return Outcome.REOPENED

    def _move_weeks(self, release: LoggedRelease) -> bool:
        """False if they fall on the stored weekday by now."""
        connection, gate = self.connection, gate_of(self.connection, self.config, release.source)
        given = gate.table_of(release).figures
        if not dates.off_weekday(given, gate.last_periods).any():
            return False
        shift = dates.week_shift(given, figures.as_of(connection, given.series), gate.last_periods)
        shifts = sources.state(connection, release.source).week_shift, shift
        release_log.change(
            connection, release, adjustments=replace(release.adjustments or Adjustments(), week_shift=shifts)
        )
        sources.save(connection, release.source, week_shift=shift)
        if shift > 0:
            text = ngettext(
                "Such weeks are dated %(count)s day later from now on.",
                "Such weeks are dated %(count)s days later from now on.",
                shift,
            )
        else:
            text = ngettext(
                "Such weeks are dated %(count)s day earlier from now on.",
                "Such weeks are dated %(count)s days earlier from now on.",
                -shift,
            )
        self._said.append(text % {"count": abs(shift)})
        return True

    def _take_back_adjustments(self, release: LoggedRelease) -> None:
        if not (adjustments := release.adjustments):
            return
        connection = self.connection
        renames.take_back(connection, release.source, adjustments.renamed)
        self._said += [_("The series have their earlier names again.")] * bool(adjustments.renamed)
        if adjustments.week_shift:
            before, shift = adjustments.week_shift
            sources.save(connection, release.source, week_shift=before)
            given, details = release_log.figures_of(connection, release)
            release_log.amend(connection, release, _weeks_moved(given, -shift), details)
            self._said.append(_("Weeks are no longer moved."))
        release_log.change(connection, release, adjustments=None)

    def _judge_again(
        self,
        release: LoggedRelease,
        outcome: Outcome,
        whatever_it_finds: bool = False,
        state: ReleaseState | None = None,
    ) -> Outcome:
        """New names or weekdays change what it speaks for, and hid whatever else is wrong with it."""
        gate = gate_of(self.connection, self.config, release.source)
        judged, given, details = gate.judge(release, gate.table_of(release))
        release_log.amend(self.connection, release, given, details)
        release_log.change(self.connection, release, scope=judged.scope)
        if whatever_it_finds or not (judged.findings or state):
            self._set(release, ReleaseState.ACCEPTED)
            return outcome
        self._set(release, ReleaseState.HELD)
        if judged.findings:
            release_log.change(
                self.connection, release, findings=judged.findings, renames=judged.renames, rises=judged.rises
            )
        if not state:
            self._said += [_("The release is still held."), *(said(text) for _kind, text in judged.findings)]
        return Outcome.REOPENED

    def _set(self, release: LoggedRelease, state: ReleaseState) -> None:
        release_log.change(self.connection, release, state=state, decided_at=self.now, decided_by=self.author)


def _weeks_moved(given: Observations, days: int) -> Observations:
    weekly = given.select([series.frequency is Frequency.WEEK for series in given.series])
    others = given.select([series.frequency is not Frequency.WEEK for series in given.series])
    return Observations.concat([others, replace(weekly, period=weekly.period + days)])
