"""What a decision on a release would do: to each figure, and to the totals that people plan with."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from forenote.actions.releases.finding import Found, gate_of, is_judged_again, was_restated
from forenote.core import periods, rollups
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Ints, Observations, Status
from forenote.core.rollups import RollupSettings
from forenote.core.scopes import ALL_TIME, Extent
from forenote.ingest.gate import dates, renaming
from forenote.ingest.gate.judgement import Damage
from forenote.ingest.gate.renaming import Rename
from forenote.reports.words import joined
from forenote.settings.config import Config
from forenote.situation import total_series
from forenote.store import Connection, figures, release_log
from forenote.store.release_log import LoggedRelease, ReleaseState
from forenote.streams import folding
from forenote.streams.windows import window_of

CHANGES = ("new", "revised", "withdrawn", "gone")
LISTED_TOTALS = 4


class Difference(NamedTuple):
    series: str
    frequency: str
    period: str
    change: str
    before: float | None
    after: float | None


class TotalChange(NamedTuple):
    """None stands for no figure."""

    title: str
    frequency: str
    period: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Differences:
    """The cells that a release changes. `after` has a blank for a figure that is gone."""

    after: Observations
    before: Floats
    change: Ints
    """Positions in `CHANGES`."""

    @classmethod
    def of(cls, before: Observations, after: Observations) -> "Differences":
        gone = before.take(after.locate(before) < 0).blanked()
        after = Observations.concat([after, replace(gone, status=np.full(len(gone), -1, np.int8))])
        old = np.append(before.value, np.nan)[before.locate(after)]
        differs = (old != after.value) & ~(np.isnan(old) & np.isnan(after.value))
        change = np.select([after.status < 0, np.isnan(old), np.isnan(after.value)], [3, 0, 2], 1)
        return cls(after.take(differs), old[differs], change[differs])

    @property
    def summary(self) -> str:
        counts = np.bincount(self.change, minlength=len(CHANGES)).tolist()
        return joined(f"{count:,} {kind}" for kind, count in zip(CHANGES, counts, strict=True) if count) or "none"

    def rows(self, limit: int | None = None) -> Iterator[Difference]:
        """The largest first."""
        after = self.after
        size = np.abs(np.nan_to_num(after.value) - np.nan_to_num(self.before))
        for at in np.lexsort((-after.period, -size))[:limit].tolist():
            series, values = after.series[after.row[at]], (self.before[at], after.value[at])
            old, new = (None if np.isnan(value) else float(value) for value in values)
            label = periods.label(series.frequency, int(after.period[at]))
            yield Difference(series.title, series.frequency, label, CHANGES[self.change[at]], old, new)

    def table(self) -> Iterable[Sequence[object]]:
        return chain([Difference._fields], self.rows())


@dataclass(frozen=True)
class Effect:
    """What one decision does to a source's totals."""

    count: int
    """How many of them change."""
    latest: Sequence[TotalChange]
    """The latest few of those, and the one that changes most."""


@dataclass(frozen=True)
class Preview:
    """A source's figures without a release and with it, in the periods in which they may differ."""

    without: Observations
    with_it: Observations
    if_renamed: Observations | None
    is_counted: bool
    settings: RollupSettings
    restated_by: LoggedRelease | None
    """A later version of its table that counts."""

    @cached_property
    def differences(self) -> Differences:
        return Differences.of(self.without, self.with_it)

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """By each decision that is open and would change figures: `undo`, or `accept` and perhaps `rename`."""
        if self.is_counted:
            return {"undo": self._effect(self.with_it, self.without)}
        renamed = {} if self.if_renamed is None else {"rename": self._effect(self.without, self.if_renamed)}
        return renamed | {"accept": self._effect(self.without, self.with_it)}

    def _effect(self, before: Observations, after: Observations) -> Effect:
        days = np.unique(Differences.of(before, after).after.period)
        then, now = (_totals(table.take(np.isin(table.period, days)), self.settings) for table in (before, after))
        changed = sorted((key for key in {*then, *now} if then.get(key) != now.get(key)), reverse=True)
        largest = sorted(changed, key=lambda key: -abs(then.get(key, 0) - now.get(key, 0)))[:1]
        shown = ((key, *key) for key in dict.fromkeys([*changed[:LISTED_TOTALS], *largest]))
        rows = [
            TotalChange(title, frequency, periods.label(frequency, day), then.get(key), now.get(key))
            for key, day, frequency, title in shown
        ]
        return Effect(len(changed), rows)


def preview(connection: Connection, found: Found, config: Config) -> Preview | None:
    """None for a release that can be neither accepted nor undone."""
    release, source, is_counted = found.release, found.release.source, found.state is ReleaseState.ACCEPTED
    if not (is_counted or found.state in (ReleaseState.HELD, ReleaseState.UNDONE)) or was_restated(connection, release):
        return None
    if not (release.has_figures or release.last_period):
        return None
    wide = release.renames or release.adjustments or is_judged_again(release)
    window = [ALL_TIME] if wide else window_of(connection, found.releases)

    def fold(releases: Iterable[LoggedRelease], state: ReleaseState, **stand_ins: Observations) -> Observations:
        supposed = [replace(each, state=state) for each in releases]
        return folding.standing(connection, source, window, supposed, stand_ins).figures

    releases, stand_ins, if_renamed = found.releases, {}, None
    if release.findings and not is_counted and source in {configured.name for configured in config.sources}:
        as_accepted, given = _as_accepted(connection, release, config, ())
        releases, stand_ins = [as_accepted], {release.id: given}
        if release.renames:
            as_renamed, given = _as_accepted(connection, release, config, [Rename(*names) for names in release.renames])
            if_renamed = fold([as_renamed], ReleaseState.ACCEPTED, **{release.id: given})
    versions = (other for other in release_log.tables_of(connection, source) if other.name == release.name)
    later = (other for other in versions if other.place > release.place and other.state is ReleaseState.ACCEPTED)
    without, with_it = fold(releases, ReleaseState.UNDONE), fold(releases, ReleaseState.ACCEPTED, **stand_ins)
    return Preview(without, with_it, if_renamed, is_counted, config.rollups, next(later, None))


def _as_accepted(
    connection: Connection, release: LoggedRelease, config: Config, renames: Sequence[Rename]
) -> tuple[LoggedRelease, Observations]:
    """A held release as accepting would leave it: with its weeks moved, or under the names that are stored."""
    gate, damages = gate_of(connection, config, release.source), {kind for kind, _ in release.findings}
    table = gate.table_of(release)
    given, has_scope = table.figures, release.scope.span or release.scope.extent is Extent.CELLS
    if Damage.WEEKDAY in damages and dates.off_weekday(given, gate.last_periods).any():
        shift = dates.week_shift(given, figures.as_of(connection, given.series), gate.last_periods)
        given = dates.shifted(given, gate.last_periods, shift)
    elif renames:
        given = renaming.under_old_names(given, gate.known, renames)
    elif has_scope:
        return release, given
    judged, given, _ = gate.judge(release, replace(table, figures=given))
    return judged, given


def _totals(table: Observations, settings: RollupSettings) -> dict[tuple[int, Frequency, str], float]:
    """By period, frequency and title. Totals of one name under different columns are added, which shows a doubling."""
    table = table.take(table.status != Status.MISSING)
    grand = [
        total
        for total in rollups.plan(table.series, settings.model_copy(update={"enabled": True, "skip": ()}))
        if total.is_grand
    ]
    everything = Observations.concat([table, rollups.summed(table, grand)])
    chosen = {series.id for series in total_series(everything.series, grand)}
    totals, found = (
        everything.select([key in chosen for key in everything.ids]),
        defaultdict[tuple[int, Frequency, str], float](float),
    )
    indicators = {series.indicator for series in totals.series}
    for row, day, value in zip(
        totals.row.tolist(), totals.period.tolist(), np.nan_to_num(totals.value).tolist(), strict=True
    ):
        series = totals.series[row]
        title = series.title if series.total and series.labels else "Total"
        found[day, series.frequency, f"{series.indicator}: {title}" if len(indicators) > 1 else title] += value
    return found
