"""The parts of a source that have not reported while the rest goes on. A whole post is named as one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise

import numpy as np

from forenote.core import periods, phrases
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series, Status
from forenote.core.rollups import summing
from forenote.ingest.tables.labels import spelling_key
from forenote.reports import phrases as worded
from forenote.reports.masking import Mask
from forenote.store import Connection, figures, freshness, rollups, silences, sources, verdicts
from forenote.store.faults import Fault, Trouble
from forenote.store.releases import Reach

MISSED_DAYS, IDLE = 2, timedelta(hours=36)
"""A post that reports daily is overdue sooner: once it has missed so many of its days, and sent nothing for so long."""
REGULAR_PERIODS, REGULAR_SHARE = 14, 0.6
GAPS_REMEMBERED = 8
_NAMED = 3

Label = tuple[str, str]


def habit(changes: Sequence[datetime]) -> timedelta:
    """How long to wait after the last of these, the latest first. A gap that has come twice is a habit."""
    gaps = sorted(later - earlier for later, earlier in pairwise(changes))
    return gaps[-2] * 1.5 if len(gaps) > 1 else timedelta(0)


@dataclass
class Lateness:
    """Of one source's counts of one frequency."""

    connection: Connection
    source: str
    reach: Reach
    now: datetime

    def __post_init__(self) -> None:
        frequency, period = self.reach.frequency, self.reach.period
        self._due = period if freshness.end_of(frequency, period) <= self.now else periods.after(frequency, period, -1)
        """The newest period that is over."""
        behind = sources.behind(self.connection, self.source, frequency, period - 1)
        self._last_periods = {series: last for series, last, _ in behind}
        self._last_changes = {series: changed_at for series, _, changed_at in behind}

    def lacking(self, mask: Mask) -> str | None:
        """Where the newest period's total lacks enough to matter: that total so far, and what it lacks."""
        late, frequency = self._late, self.reach.frequency
        late = late.select([not series.total for series in late.series])
        if not len(late):
            return None
        usual, total = dict(zip(late.series, late.value[late.bounds[1:] - 1].tolist(), strict=True)), self._total(mask)
        if sum(usual.values()) <= summing.NEGLIGIBLE * (sum(usual.values()) + (total or 0)):
            return None
        groups = sorted(self._named(usual).items(), key=lambda group: -sum(map(usual.__getitem__, group[1])))
        names = [
            phrases.gettext(
                "%(name)s (usually about %(usual)s)",
                name=name,
                usual=worded.shown(mask, sum(map(usual.__getitem__, own))),
            )
            for name, own in groups[:_NAMED]
        ]
        if len(groups) > _NAMED:
            names.append(phrases.ngettext("%(count)s more part", "%(count)s more parts", len(groups) - _NAMED))
        places = {"period": phrases.period(frequency, self._due), "parts": phrases.listed(names)}
        if total is None:
            return phrases.gettext("Its figures for %(period)s lack %(parts)s.", **places)
        return phrases.gettext(
            "Its total for %(period)s is %(total)s so far, without %(parts)s.",
            total=worded.shown(mask, total),
            **places,
        )

    def stopped(self, changed_at: datetime, known: Mapping[tuple[Trouble, str], Fault]) -> Iterator[Fault]:
        """A fault for each overdue series. Those of one post have the same text."""
        limit, candidates = self.reach.frequency.calendar.behind_days, list[Series]()
        reported: set[Series] = set()
        for series, last in self._last_periods.items():
            before, last_change = known.get((Trouble.SILENT, series.id)), self._last_changes[series]
            idle, behind = changed_at - last_change, self.reach.period - last
            if before and last_change <= before.since <= self.now:
                reported.add(series)
                yield before
            # Some offices always report late, and some series had ended before the monitor first saw them.
            elif behind >= limit and behind - idle.days <= 2 * limit and idle >= timedelta(days=limit - 1):
                candidates.append(series)
        overdue = {*self._regular(candidates), *self._missed_days(changed_at)} - reported
        in_force = silences.active(self.connection, self.now) if overdue else []
        for name, own in self._named(overdue).items():
            latest = phrases.period(self.reach.frequency, max(map(self._last_periods.__getitem__, own)))
            text = phrases.gettext("%(name)s: no figure after %(period)s", name=name, period=latest)
            for series in own:
                if not silences.covering(in_force, series):
                    yield Fault(Trouble.SILENT, series.id, self.source, text, self.now)

    @cached_property
    def _late(self) -> Observations:
        """The periods for which the sums await each series, with its usual figure."""
        since = self._due - summing.reach(self.reach.frequency)
        recent = [series for series, last in self._last_periods.items() if since < last < self._due]
        return summing.late_parts(verdicts.load(self.connection, recent, since).observations, self._due)

    @cached_property
    def _reporting(self) -> set[Label]:
        """The labels of the series that are up to date."""
        last_periods = sources.last_periods(self.connection, self.source)
        own = sources.series_of(self.connection, self.source)
        return {label for series in own if last_periods.get(series.id, 0) >= self._due for label in series.labels}

    def _named(self, late: Collection[Series]) -> dict[str, list[Series]]:
        """Each under the widest of its labels for which nothing is up to date, or else under its own name."""
        silent = Counter(label for series in late for label in series.labels if label not in self._reporting)
        named = defaultdict(list)
        for series in sorted(late, key=lambda series: series.labels):
            label = max(series.labels, key=silent.__getitem__, default=None)
            widest = replace(series, labels=(label,)) if label and silent[label] > 1 else series
            named[worded.name(widest)].append(series)
        return named

    def _missed_days(self, changed_at: datetime) -> Iterator[Series]:
        if self.reach.frequency is not Frequency.DAY:
            return
        for series, missed in zip(self._late.series, np.diff(self._late.bounds).tolist(), strict=True):
            idle, last = changed_at - self._last_changes[series], self._last_periods[series]
            was_current = self.reach.period - last - idle.days <= Frequency.DAY.calendar.behind_days
            is_due = missed >= MISSED_DAYS and idle >= IDLE and was_current and not self._reporting >= {*series.labels}
            if is_due and idle > habit(figures.changes(self.connection, series.id, GAPS_REMEMBERED + 1)):
                yield series

    def _regular(self, candidates: Sequence[Series]) -> Sequence[Series]:
        """Those that had a figure in most of their last periods. One that comes now and then is never overdue."""
        if not candidates:
            return []
        frequency, lasts = self.reach.frequency, self._last_periods
        start = periods.after(frequency, min(map(lasts.__getitem__, candidates)), -REGULAR_PERIODS)
        table = verdicts.load(self.connection, candidates, start).observations
        first = periods.shift(frequency, [lasts[series] for series in table.series], -REGULAR_PERIODS)
        recent = (table.period > first[table.row]) & (table.status != Status.MISSING)
        counts = np.bincount(table.row[recent], minlength=len(table.series))
        return table.select(counts >= REGULAR_SHARE * REGULAR_PERIODS).series

    def _total(self, mask: Mask) -> float | None:
        """None where the source has no sum of all, or one for each of several measures."""
        kind = self.source, self.reach.frequency
        totals = [total for total in rollups.grand_totals(self.connection) if (total.dataset, total.frequency) == kind]
        stored = figures.as_of(self.connection, totals, since=self._due, until=self._due)
        if not (len(totals) == len(stored) == 1 and stored.value[0] >= 0):
            return None
        return mask.count(totals[0], self._due, 1, float(stored.value[0]))


def never_reported(connection: Connection, source: str, declared: Sequence[Sequence[Sequence[str]]]) -> str | None:
    """Names the labels in the settings under which no figure has ever come."""
    if not declared:
        return None
    last_periods = sources.last_periods(connection, source)
    stored = [series for series in sources.series_of(connection, source) if series.id in last_periods]
    had = {spelling_key(label, True) for series in stored for _, label in series.labels}
    never = list(
        dict.fromkeys(label for labels in declared for _, label in labels if spelling_key(label, True) not in had)
    )
    if not (stored and never):
        return None
    more = [phrases.gettext("%(count)s more", count=phrases.number(len(never) - _NAMED))] * (len(never) > _NAMED)
    return phrases.gettext("No figure has ever come for %(names)s.", names=phrases.listed([*never[:_NAMED], *more]))
