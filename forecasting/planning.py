"""From arrivals to beds in use: each path of arrivals, times the share that needs a bed and is still there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from forenote.core import periods, rollups
from forenote.core.errors import InputError, SettingsError
from forenote.core.forecasts import BedStep, Occupancy, Plan, Region, Track
from forenote.core.periods import Frequency
from forenote.core.records import ALL, Floats, Ints, Series
from forenote.core.selection import Match
from forenote.core.windows import carry_forward
from forenote.forecasting.calibration import BAND, HIGH, LEVELS, LOW, MIDDLE, levels
from forenote.forecasting.panel import Panel
from forenote.forecasting.paths import add_up, chance_above
from forenote.forecasting.projection import LATE_PERIODS, Projection, Sums, awaited, pending, project
from forenote.forecasting.results import RECORD_MONTHS, TableForecast
from forenote.forecasting.settings import PlanOptions, WhatIf

BEFORE_DAYS = 40_000
"""Before its first figure, a series is taken to have run this long at the pace of its first year."""
_CENTRAL = MIDDLE - len(LEVELS)
"""The column of the central figure, in an array of paths that are followed by LEVELS."""


@dataclass(frozen=True, eq=False)
class Stays:
    """The share of people who are still there, by the days since they came."""

    days: Floats
    """Where the share steps down, from 0."""
    remaining: Floats
    """The share from each of these on."""
    tail: float
    """After the last step, those who remain stay this many days more on average."""

    @classmethod
    def given(cls, mean: timedelta | None, table: Floats | None) -> Self:
        """With a mean stay, the same share leaves every day.

        A table has rows of days, people who left then and people still there, and gives Kaplan and Meier's estimate.
        """
        if table is None:
            assert mean is not None
            return cls(np.zeros(1), np.ones(1), mean / timedelta(days=1))
        days, row = np.unique(table[table[:, 1:].any(axis=1), 0], return_inverse=True)
        left, staying = (np.bincount(row, column) for column in table[table[:, 1:].any(axis=1), 1:].T)
        remaining = np.cumprod(1 - left / np.cumsum((left + staying)[::-1])[::-1])
        return cls(np.append(0, days), np.append(1, remaining), float(days @ (left + staying) / left.sum()))

    def bed_days(self, age: Floats) -> Floats:
        """What one person has used by that many days after arriving, on average."""
        steps = np.append(0, np.cumsum(np.diff(self.days) * self.remaining[:-1]))
        beyond = -np.expm1(-(age - self.days[-1]).clip(0) / self.tail)
        return np.asarray(np.interp(age, self.days, steps) + self.remaining[-1] * self.tail * beyond)

    @property
    def mean(self) -> float:
        return float(self.bed_days(np.array(np.inf)))

    def longer(self, days: float) -> Self:
        """Every stay is stretched alike, so that the mean is that much longer."""
        if (factor := 1 + days / self.mean) <= 0:
            raise SettingsError(f"Stays last {self.mean:.0f} days on average, and cannot be {-days:g} days shorter.")
        return replace(self, days=self.days * factor, tail=self.tail * factor)


@dataclass(frozen=True, eq=False)
class Arrivals:
    """People by stretches of time, within each of which they come evenly. A time is the start of a day."""

    edges: Ints
    people: Floats
    """Stretches × the paths, and then LEVELS as if every period were low, or high, together."""
    now: int
    """Up to here the figures are reported."""
    ends: Ints
    """Of the periods ahead."""

    def present(self, stays: Stays, times: Ints, since: float = -np.inf, until: float = np.inf) -> Floats:
        """Times × stretches: the share of each stretch's people who came between two times and are still there."""
        first, last = self.edges[:-1].clip(since, until), self.edges[1:].clip(since, until)
        oldest, youngest = (stays.bed_days(np.subtract.outer(times, edge, dtype=np.float64)) for edge in (first, last))
        return np.asarray((oldest - youngest) / np.diff(self.edges))

    @property
    def central(self) -> Floats:
        return self.people[:, _CENTRAL]


@dataclass(frozen=True, eq=False)
class BedModel:
    stays: Stays
    share: float
    count: tuple[int, float] | None = None
    """A time, and the beds in use then."""

    def in_use(self, arrivals: Arrivals, times: Ints) -> tuple[Floats, Floats]:
        """Times × the columns of `arrivals.people`, and for each time the variance that comes of who leaves when."""
        when, counted = self.count or (int(arrivals.edges[0]), 0.0)
        later = self.share * arrivals.present(self.stays, times, since=when)
        # Those who were there at the count leave as the mix of their arrival times implies. A tiny inflow is added,
        # so that there is a mix even where nobody came.
        earlier = arrivals.present(self.stays, np.append(when, times), until=when)
        there = earlier @ (arrivals.people + 1e-9 * np.diff(arrivals.edges)[:, None])
        left = there[1:] / there[0].clip(1e-300)
        kept = left[:, _CENTRAL].clip(0, 1)
        variance = (later * (1 - later)) @ arrivals.central + counted * kept * (1 - kept)
        return later @ arrivals.people + counted * left, variance

    def central(self, arrivals: Arrivals, time: int) -> float:
        return float(self.in_use(arrivals, np.array([time]))[0][0, _CENTRAL])

    def ahead(self, arrivals: Arrivals) -> tuple[Floats, Floats]:
        """At the end of each period ahead: the paths, and their LEVELS."""
        beds, variance = self.in_use(arrivals, arrivals.ends)
        number = beds.shape[1] - len(LEVELS)
        luck = ndtri(np.append(np.random.default_rng(0).permutation(levels(number)), LEVELS))
        beds = (beds + np.sqrt(variance.clip(0))[:, None] * luck).clip(0)
        return add_up(beds[:, :number], np.sort(beds[:, number:]))


def chosen(series: Sequence[Series], match: Match) -> list[Series]:
    """The series that a match takes. Raises InputError if there is none."""
    if not (found := list(filter(match, series))):
        raise InputError(f"No series matches {match}: {match.why_none(series)}")
    return found


def whole_of(series: Sequence[Series], match: Match) -> tuple[Series, list[Series]]:
    """What a match takes as one series, and the series that add up to it with nobody counted twice."""
    matching = chosen(series, match)
    own = [candidate for candidate in matching if not candidate.derived]
    if not own:
        own = [candidate for candidate in matching if _all_count(candidate) == max(map(_all_count, matching))]
    if len(own) == 1:
        return own[0], own
    grand = [rollup for rollup in rollups.plan(own) if rollup.is_grand]
    if len(grand) != 1 or len({(part.dataset, part.indicator, part.frequency) for part in own}) > 1:
        examples = "; ".join(f"{part.title} ({part.indicator})" for part in own[:3])
        raise InputError(
            f"These {len(own):,} series do not add up to one count of people, such as {examples}. "
            "Choose among them with a match, or with the table option value."
        )
    whole = grand[0].series
    if whole.derived:
        # The sum of a few chosen labels must not pass for the sum of all.
        labels = []
        for name, text in whole.labels:
            taken, known = (
                {dict(part.labels).get(name, "") for part in some if not part.derived and part.dataset == whole.dataset}
                for some in (own, series)
            )
            narrowed = text == ALL and taken != known and (len(taken) == 1 or _names(match, name, own))
            labels.append((name, " + ".join(sorted(taken)) if narrowed else text))
        whole = replace(whole, labels=tuple(labels))
    return whole, list(grand[0].addends or [whole])


def _all_count(series: Series) -> int:
    return sum(text == ALL for _, text in series.labels)


def _names(match: Match, column: str, series: Sequence[Series]) -> bool:
    """The match chooses among this column's labels."""
    keys = {key.casefold() for key in match.root}
    columns = {name.casefold() for name, _ in series[0].labels}
    return column.casefold() in keys or bool(keys & ({"origin", "place", "series"} - columns))


@dataclass(frozen=True, eq=False)
class Planner:
    """Plans for the series of one table that `options.match` takes."""

    result: TableForecast
    options: PlanOptions
    stays: Stays
    horizon: int

    @cached_property
    def _whole(self) -> tuple[Series, list[int]]:
        whole, addends = whole_of(self.result.table.series, self.options.match)
        rows = {series.id: row for row, series in enumerate(self.result.table.series)}
        return whole, sorted({part for addend in addends for part in self._parts(rows[addend.id])})

    def _parts(self, row: int) -> list[int]:
        return self.result.parts.get(row, [row] if row < len(self._panel.series) else [])

    @property
    def _panel(self) -> Panel:
        return self.result.ensemble.panel

    @cached_property
    def _history(self) -> Floats:
        """Series × every period. A gap keeps the figure before it, but a withheld figure is small."""
        panel = self.result.panel
        filled = np.nan_to_num(carry_forward(panel.settled, awaited(panel)))
        if panel.reported.frequency is panel.frequency:
            first = panel.reported.column(int(panel.periods[0]))
            filled[panel.reported.withheld[:, first : first + len(panel.periods)]] = 0
        return filled

    def _arrivals(self, parts: Sequence[int], projection: Projection, at: int, latest: bool) -> Arrivals:
        """`at` is the place of these parts' sum in the projection."""
        panel, row = self.result.panel, len(self._panel.series) + at
        origin, steps = int(projection.origin[row]), LATE_PERIODS + self.horizon
        last = origin + len(panel.periods) - len(self._panel.periods)
        past = self._history[parts, : last + 1]
        past[:, -LATE_PERIODS:] *= 1 - pending(self.result.simulation, np.array(parts), origin)[:, -last - 1 :]
        bounds = np.vstack([projection.late[at], projection.periods[row, : self.horizon]])
        unknown = np.hstack([projection.sum_paths[at, :steps], bounds])[-last - 1 - self.horizon :]
        people = np.zeros((last + 1 + self.horizon, unknown.shape[1]))
        people[: last + 1] = past.sum(axis=0)[:, None]
        people[-len(unknown) :] += unknown
        edges = periods.shift(panel.frequency, panel.periods[0], np.arange(len(people) + 1))
        begun = int(np.argmax(panel.age[parts].any(axis=0)))
        year = slice(begun, min(begun + panel.frequency.per_year, last + 1))
        # A series that began after its table did had nobody before.
        pace = 0 if begun else people[year, -1].sum() / np.diff(edges)[year].sum()
        people = np.vstack([np.full(people.shape[1], pace * BEFORE_DAYS), people])
        found = Arrivals(np.append(edges[0] - BEFORE_DAYS, edges), people, int(edges[last + 1]), edges[last + 2 :])
        return self._with_days(found, parts) if latest and panel.reported.frequency is Frequency.DAY else found

    def _with_days(self, arrivals: Arrivals, parts: Sequence[int]) -> Arrivals:
        """Cut the week under way into the days that every part has reported, and the rest."""
        reported, at = self._panel.reported, len(arrivals.people) - self.horizon
        latest = self._panel.latest[parts, -1]
        alive = np.array(parts)[latest >= max(latest.max() - awaited(self._panel), 0)]
        days = reported.final[alive, reported.column(arrivals.now) :][:, :6].sum(axis=0)
        if not (known := int(np.isfinite(days).cumprod().sum())):
            return arrivals
        so_far, now = days[:known].sum(), arrivals.now + known
        people = np.insert(arrivals.people, at, so_far, axis=0)
        people[at + 1] = (people[at + 1] - so_far).clip(0)
        return replace(arrivals, edges=np.insert(arrivals.edges, at + 1, now), people=people, now=now)

    def _latest(self, sums: Sequence[Sequence[int]]) -> Projection:
        column, own = len(self._panel.periods) - 1, Sums.of(sums, len(self._panel.series))
        return project(self.result.simulation, own, column, self.result.under_way, for_plan=True)

    @cached_property
    def _all_arrivals(self) -> Arrivals:
        parts = self._whole[1]
        if not set(parts) & set(self.result.panel.current.tolist()):
            raise InputError(f"{self._whole[0].title} has ended or is too short to be forecast.")
        return self._arrivals(parts, self._latest([parts]), 0, latest=True)

    @cached_property
    def _model(self) -> BedModel:
        options, arrivals = self.options, self._all_arrivals
        if options.occupancy is None:
            return BedModel(self.stays, options.share)
        when = periods.from_date(options.occupancy_on) + 1 if options.occupancy_on else arrivals.now
        if not arrivals.edges[1] < when <= arrivals.ends[-1]:
            first, last = (periods.label(Frequency.DAY, day) for day in (arrivals.edges[1], arrivals.ends[-1] - 1))
            raise SettingsError(f"The beds were counted outside the figures and their forecast, {first} to {last}.")
        return BedModel(self.stays, options.share, (when, options.occupancy))

    def plan(self, name: str = "", regions: Sequence[Region] = ()) -> Plan:
        (whole, parts), arrivals, model, beds = self._whole, self._all_arrivals, self._model, self.options.beds
        frequency, reported = self._panel.frequency, self._panel.reported
        shown = self._panel.months(frequency.calendar.forecast.plan_months)
        times = arrivals.edges[1:][arrivals.edges[1:] <= arrivals.now][-shown:]
        past = model.in_use(arrivals, times)[0][:, _CENTRAL]
        paths, own = model.ahead(arrivals)
        shared = []
        for region in regions:
            its_beds = beds * region.share if region.beds is None and beds is not None else region.beds
            its_paths = (region.share * paths, np.rint(region.share * own))
            shared.append(self._occupancy(region.name, its_beds, arrivals, region.share * past[-1], *its_paths))
        return Plan(
            name or whole.title,
            whole,
            frequency,
            arrivals.now - 1,
            tuple(zip((times - 1).tolist(), np.rint(past).tolist(), strict=True)),
            (model.count[0] - 1, model.count[1]) if model.count else None,
            self.stays.mean,
            self.options.share,
            self._occupancy("", beds, arrivals, past[-1], paths, own),
            tuple(self._what_if(change, past[-1]) for change in self.options.what_if),
            tuple(shared),
            self._backtest(),
            reported.outliers_from(parts, max(reported.column(int(times[-2:][0])), 0)) or None,
        )

    def each_series(self) -> dict[Series, Occupancy]:
        """For the table's own series that the match takes. A count of beds is shared out as their arrivals imply."""
        table, model, found = self.result.table, self._model, {}
        rows = [
            row for row in self.result.rows if not table.series[row].derived and self.options.match(table.series[row])
        ]
        projection, plain = self._latest([self._parts(row) for row in rows]), replace(model, count=None)
        implied = plain.central(self._all_arrivals, model.count[0]) if model.count else 0
        for at, row in enumerate(rows):
            arrivals, own = self._arrivals(self._parts(row), projection, at, latest=True), model
            if model.count and len(rows) > 1:
                when, counted = model.count
                own = replace(model, count=(when, counted * plain.central(arrivals, when) / max(implied, 1e-9)))
            now = own.central(arrivals, arrivals.now)
            found[table.series[row]] = self._occupancy("", self.options.beds, arrivals, now, *own.ahead(arrivals))
        return found

    def _what_if(self, change: WhatIf, in_use: float) -> Occupancy:
        """It begins now, and so changes nothing about the beds that are in use already."""
        arrivals, count = self._all_arrivals, self._model.count
        factors = np.where(arrivals.edges[:-1] >= arrivals.now, change.arrivals, 1)
        changed = replace(arrivals, people=arrivals.people * factors[:, None])
        start = count if count and count[0] > arrivals.now else (arrivals.now, in_use)
        model = BedModel(self.stays.longer(change.stay), self.options.share, start)
        return self._occupancy(str(change), self.options.beds, changed, in_use, *model.ahead(changed))

    def _occupancy(
        self, name: str, beds: float | None, arrivals: Arrivals, in_use: float, paths: Floats, own: Floats
    ) -> Occupancy:
        starts = periods.shift(self._panel.frequency, arrivals.ends, -1).tolist()
        chances = [None if beds is None else chance_above(outcomes, beds) for outcomes in own]
        steps = tuple(
            BedStep(start, band[0], band[1], band[2], chance)
            for start, band, chance in zip(starts, own[:, BAND].tolist(), chances, strict=True)
        )
        if beds is None:
            return Occupancy(name, None, steps, None, None)
        beds_used, times = np.vstack([np.full(paths.shape[1], in_use), paths]), np.append(arrivals.now, arrivals.ends)
        over = np.rint(beds_used) > beds
        ever = over.any(axis=0)
        chance = max(round(float(ever.mean().clip(0.01, 0.99)), 3), *(known or 0 for known in chances))
        if not ever.any():
            return Occupancy(name, beds, steps, chance, None)
        after, path = over.argmax(axis=0)[ever], np.flatnonzero(ever)
        before = (after - 1).clip(0)
        part = (beds - beds_used[before, path]) / (beds_used[after, path] - beds_used[before, path]).clip(1e-9)
        passed = times[before] + part.clip(0, 1) * (times[after] - times[before])
        return Occupancy(name, beds, steps, chance, int(np.ceil(np.median(passed))) - 1)

    def _backtest(self) -> tuple[Track, ...]:
        """From each period of the past three years, against the beds that the arrivals since would have filled."""
        panel, parts, known = self._panel, self._whole[1], self._all_arrivals
        sums, model = Sums.of([parts], len(panel.series)), replace(self._model, count=None)
        last, scores = int(panel.latest[parts, -1].max()), np.zeros((self.horizon, 4))
        truth = (
            model.share * known.present(model.stays, periods.shift(panel.frequency, panel.periods, 1)) @ known.central
        )
        for column in range(max(last - panel.months(RECORD_MONTHS), 0), last):
            if self.result.ensemble.made[parts, column].any():
                foreseen = project(self.result.simulation, sums, column, for_plan=True)
                arrivals = self._arrivals(parts, foreseen, 0, latest=False)
                came = np.rint(truth[column + 1 : last + 1][: self.horizon])
                said = model.ahead(arrivals)[1][: len(came)]
                errors = (np.abs(np.log1p(guess) - np.log1p(came)) for guess in (said[:, MIDDLE], truth[column]))
                held = (said[:, LOW] <= came) & (came <= said[:, HIGH])
                scores[: len(came)] += np.column_stack([np.ones(len(came)), held, *errors])
        return Track.each_of(scores.tolist())
