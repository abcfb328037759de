"""An entry by hand: what to ask its author first, and its way through the gate into the store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from forenote.actions.analyst import ActionResult, unchanged
from forenote.actions.questions import questions
from forenote.actions.releases.finding import gate_of
from forenote.core import periods, phrases
from forenote.core.records import Observations, Series, Status, digest
from forenote.ingest.reading import Reading
from forenote.ingest.sources.entry import Cells, EntrySource
from forenote.ingest.sources.readings import SourceTable, running_as_partial
from forenote.reports.language import _
from forenote.reports.phrases import said
from forenote.settings.config import Config
from forenote.store import Connection, actions, confirmations, exclusions, figures, release_log, sources
from forenote.store.actions import Verb
from forenote.store.release_log import ReleaseState
from forenote.streams.admission import Judged
from forenote.streams.submission import Arrival, store_at_once, submit

_HISTORY_DAYS, _HISTORY_PERIODS = 366, 12
"""The gate sees an entry beside the longer of these."""


@dataclass(frozen=True)
class EnteredFigure:
    series: Series
    period: int
    value: float
    """NaN withdraws the stored figure."""
    stored: float
    question: str
    """Why its author is asked about it, if so."""


class HandEntry:
    """The cells that differ from what is stored, within one transaction."""

    def __init__(self, connection: Connection, config: Config, source: EntrySource, cells: Cells, now: datetime):
        self._connection, self._config, self._source, self._now = connection, config, source, now
        release_log.lock(connection, source.name)
        self._gate = gate_of(connection, config, source.name)
        reading = running_as_partial(Reading(_observations(cells)), now.astimezone(config.zone))
        self._given = given = self._gate.filed(reading.observations)
        back = max(_HISTORY_DAYS, _HISTORY_PERIODS * source.frequency.days)
        since = int(given.period.min(initial=periods.from_date(now.date()))) - back
        history = figures.as_of(connection, given.series)
        self._history = history.take(history.period >= since)
        at = history.locate(given)
        stored, status = np.append(history.value, np.nan)[at], np.append(history.status, Status.MISSING)[at]
        differs = (status != given.status) | (np.nan_to_num(stored) != np.nan_to_num(given.value))
        self._changes = changes = given.take(differs)
        whole = Observations.concat([history, changes])
        marks = exclusions.mask(connection, whole), confirmations.mask(connection, whole)
        self.figures = [
            EnteredFigure(changes.series[row], period, value, before, question)
            for row, period, value, before, question in zip(
                *(column.tolist() for column in (changes.row, changes.period, changes.value, stored[differs])),
                questions(changes, whole, config.policy, *marks),
                strict=True,
            )
        ]

    @property
    def questions(self) -> list[EnteredFigure]:
        return [figure for figure in self.figures if figure.question]

    @property
    def key(self) -> str:
        """A confirmation holds only for the figures that its author saw."""
        return digest([(figure.series.id, figure.period, figure.value, figure.stored) for figure in self.figures])

    def store(self, author: str) -> ActionResult:
        connection, name, now = self._connection, self._source.name, self._now
        self._take_over_from_holds()
        if not self.figures:
            return unchanged(_("These figures are stored already."))
        # The gate knows whole tables, so it is shown the entry as a part of its series' history.
        table = SourceTable(f"entry {self.key[:6]} by {author}", Observations.concat([self._history, self._changes]))
        ((release, _figures, details),) = self._gate.admit(iter([table]), now)
        release = replace(
            release, first_period=int(self._changes.period.min()), last_period=int(self._changes.period.max())
        )
        submitted = submit(connection, name, Arrival.of(connection, [Judged(release, self._changes, details)]), now)
        store_at_once(connection, submitted, self._config.runner(), now)
        if release.findings:
            outcome = _("An analyst has to look at this entry before it counts. To change it, enter the figures again.")
        else:
            loaded_at = sources.state(connection, name).loaded_at
            sources.save(connection, name, loaded_at=loaded_at or submitted.publication.known_at)
            outcome = _("Stored %(figures)s.") % {"figures": said(self.summary)}
            if (self._changes.status == Status.PARTIAL).any():
                outcome += " " + _("The period is not over, so come back afterwards and store its final figures.")
        asked = len(self.questions)
        reason = (
            phrases.ngettext("Confirmed %(count)s figure when asked", "Confirmed %(count)s figures when asked", asked)
            if asked
            else ""
        )
        actions.record(
            connection,
            Verb.ENTERED,
            release.id,
            author,
            reason,
            submitted.publication.known_at,
            phrases.about(name, self.summary),
        )
        return ActionResult(not release.findings, outcome)

    @property
    def summary(self) -> str:
        days = sorted({figure.period for figure in self.figures})
        first, last = (phrases.period(self._source.frequency, day) for day in (days[0], days[-1]))
        count = len(self.figures)
        if first == last:
            return phrases.ngettext(
                "%(count)s figure for %(first)s", "%(count)s figures for %(first)s", count, first=first
            )
        return phrases.ngettext(
            "%(count)s figure for %(first)s to %(last)s",
            "%(count)s figures for %(first)s to %(last)s",
            count,
            first=first,
            last=last,
        )

    def _take_over_from_holds(self) -> None:
        """A held figure that was entered again must not come back when an analyst accepts the hold."""
        connection, name, now = self._connection, self._source.name, self._now
        for hold in release_log.held(connection, name):
            held, details = release_log.figures_of(connection, hold)
            rest = held.take(self._given.locate(self._gate.filed(held)) < 0)
            if not len(rest):
                release_log.change(connection, hold, state=ReleaseState.MENDED, decided_at=now)
            elif len(rest) < len(held):
                release_log.amend(connection, hold, rest, details)


def as_stored(connection: Connection, config: Config, allowed: Sequence[Series]) -> dict[Series, Series]:
    """Each series as it is stored, which differs once it has been renamed."""
    gate = gate_of(connection, config, allowed[0].dataset)
    return dict(zip(allowed, gate.filed(_observations({(series, 0): 0 for series in allowed})).series, strict=True))


def _observations(cells: Cells) -> Observations:
    return Observations.build(
        [series for series, _ in cells], np.arange(len(cells)), [period for _, period in cells], list(cells.values())
    )
