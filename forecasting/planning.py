"""From a forecast of arrivals to a plan: each path of arrivals gives one path of beds in use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forenote.core import periods
from forenote.core.country_labels import titled
from forenote.core.errors import InputError, SettingsError
from forenote.core.forecasts import BedStep, Occupancy, Pace, Plan, Region, Track
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Floats, Series
from forenote.forecasting.beds import CENTRAL, Arrivals, BedModel, Stays
from forenote.forecasting.calibration import BAND, HIGH, LEVELS, LOW, MIDDLE
from forenote.forecasting.choosing import whole_of
from forenote.forecasting.panel import Panel
from forenote.forecasting.paths import as_issued, chance_above, quantiles
from forenote.forecasting.projection import LATE_PERIODS, Projection, pending, project
from forenote.forecasting.results import RECORD_MONTHS, TableForecast
from forenote.forecasting.settings import PlanOptions, WhatIf
from forenote.forecasting.sums import Sums

PACE_DAYS = 365
"""How far the present pace is followed."""
UNSEEN_SHARE = 0.05
"""A plan says that it counts nobody from before its table while this share of them would still be there."""


@dataclass(frozen=True, eq=False)
class Planner:
    """Plans for the series of one table that `options.match` takes."""

    result: TableForecast
    options: PlanOptions
    stays: Stays
    horizon: int
    subject: tuple[Series, Sequence[Series]] | None = None
    """In place of the match: what the plan is for, and the table's series that add up to it."""

    @cached_property
    def _whole(self) -> tuple[Series, list[int]]:
        whole, addends = self.subject or whole_of(self.result.table.series, self.options.match)
        rows = {series.id: row for row, series in enumerate(self.result.table.series)}
        return whole, sorted({part for addend in addends for part in self._parts(rows[addend.id])})

    @property
    def parts(self) -> list[int]:
        """The rows of the series whose people fill the beds."""
        return self._whole[1]

    def _parts(self, row: int) -> list[int]:
        return self.result.parts.get(row, [row] if row < len(self._panel.series) else [])

    @property
    def _panel(self) -> Panel:
        return self.result.ensemble.panel

    @cached_property
    def _history(self) -> Floats:
        return self.result.panel.bridged(self.result.panel.settled)

    def _arrivals(self, parts: Sequence[int], projection: Projection, at: int, latest: bool) -> Arrivals:
        """`at` is the place of these parts' sum in the projection."""
        panel, row = self.result.panel, len(self._panel.series) + at
        origin, steps = int(projection.origin[row]), LATE_PERIODS + self.horizon
        last = origin + len(panel.periods) - len(self._panel.periods)
        past = self._history[parts, : last + 1]
        past[:, -LATE_PERIODS:] *= 1 - pending(self.result.simulation, np.array(parts), origin)[:, -last - 1 :]
        bounds = np.vstack([projection.late[at], projection.periods[row, : self.horizon]])
        # Where people come in lumps, the periods' central figures add up to too little, and the running totals' do not.
        bounds[LATE_PERIODS:, MIDDLE] = np.diff(projection.totals[row, : self.horizon, MIDDLE], prepend=0)
        bounds[:, MIDDLE:] = np.maximum.accumulate(bounds[:, MIDDLE:], axis=1)
        bounds[:, :MIDDLE] = np.minimum(bounds[:, :MIDDLE], bounds[:, [MIDDLE]])
        unknown = np.hstack([projection.sum_paths[at, :steps], bounds])[-last - 1 - self.horizon :]
        people = np.zeros((last + 1 + self.horizon, unknown.shape[1]))
        people[: last + 1] = past.sum(axis=0)[:, None]
        people[-len(unknown) :] += unknown
        edges = periods.shift(panel.frequency, panel.periods[0], np.arange(len(people) + 1))
        # Nobody is counted from before the table. Its first days may come before its first complete week.
        reported = panel.reported
        early = np.nansum(reported.final[parts, : reported.column(int(edges[0]))], axis=0)
        begins = int(edges[0]) - max(len(np.trim_zeros(early, "f")), 1)
        people = np.vstack([np.full(people.shape[1], early.sum()), people])
        found = Arrivals(np.append(begins, edges), people, int(edges[last + 1]), edges[last + 2 :])
        return self._with_days(found, parts) if latest and panel.reported.frequency is Frequency.DAY else found

    def _with_days(self, arrivals: Arrivals, parts: Sequence[int]) -> Arrivals:
        """Cut the week under way into the days that every part has reported, and the rest."""
        reported, at = self._panel.reported, len(arrivals.people) - self.horizon
        latest = self._panel.latest[parts, -1]
        alive = np.array(parts)[latest >= max(latest.max() - self._panel.awaited, 0)]
        days = reported.final[alive, reported.column(arrivals.now) :][:, :6].sum(axis=0)
        if not (known := int(np.isfinite(days).cumprod().sum())):
            return arrivals
        so_far, now = days[:known].sum(), arrivals.now + known
        people = np.insert(arrivals.people, at, so_far, axis=0)
        people[at + 1] = (people[at + 1] - so_far).clip(0)
        return replace(arrivals, edges=np.insert(arrivals.edges, at + 1, now), people=people, now=now)

    def _latest(self, sums: Sums) -> Projection:
        column = len(self._panel.periods) - 1
        return project(self.result.simulation, sums, column, self.result.under_way, for_plan=True)

    @cached_property
    def _sum(self) -> Sums:
        return self.result.sums_of([self._whole])

    @cached_property
    def _all_arrivals(self) -> Arrivals:
        parts = self._whole[1]
        if not set(parts) & set(self.result.panel.current.tolist()):
            raise InputError(
                gettext("%(series)s has ended or is too short to be forecast.", series=titled(self._whole[0]))
            )
        return self._arrivals(parts, self._latest(self._sum), 0, latest=True)

    @cached_property
    def _model(self) -> BedModel:
        options, arrivals = self.options, self._all_arrivals
        if options.occupancy is None:
            return BedModel(self.stays, options.share)
        when = periods.from_date(options.occupancy_on) + 1 if options.occupancy_on else arrivals.now
        if not arrivals.edges[1] < when <= arrivals.ends[-1]:
            first, last = (periods.label(Frequency.DAY, day) for day in (arrivals.edges[1], arrivals.ends[-1] - 1))
            raise SettingsError(
                gettext(
                    "The beds were counted outside the figures and their forecast, %(first)s to %(last)s.",
                    first=first,
                    last=last,
                )
            )
        return BedModel(self.stays, options.share, (when, options.occupancy))

    def plan(self, name: str = "", regions: Sequence[Region] = ()) -> Plan:
        (whole, parts), arrivals, model, beds = self._whole, self._all_arrivals, self._model, self.options.beds
        frequency, reported = self._panel.frequency, self._panel.reported
        shown = self._panel.months(frequency.calendar.forecast.plan_months)
        times = arrivals.edges[1:][arrivals.edges[1:] <= arrivals.now][-shown:]
        past = model.in_use(arrivals, times)[0][:, CENTRAL]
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
            self._pace(),
            self._unseen_before(),
        )

    def _pace(self) -> Pace | None:
        """Only while a rise is open, and the beds are given and not yet full."""
        rises, arrivals, model, beds = self._sum.rises, self._all_arrivals, self._model, self.options.beds
        origin, length = int(self._panel.latest[self._whole[1], -1].max()), self._panel.frequency.days
        start = max(arrivals.now, model.count[0]) if model.count else arrivals.now
        if beds is None or not rises.open[0, origin] or round(model.central(arrivals, start)) > beds:
            return None
        level, gain = rises.level[0, origin] / length, rises.pace[0, origin] / length**2
        known, ahead = int(np.searchsorted(arrivals.edges, arrivals.now)), np.arange(1, PACE_DAYS + 1)

        def full_on(daily: Floats) -> int | None:
            people = np.append(arrivals.central[:known], daily)[:, None].repeat(len(LEVELS), axis=1)
            days = arrivals.now + ahead
            steady = Arrivals(np.append(arrivals.edges[: known + 1], days), people, arrivals.now, days)
            over = (np.rint(model.in_use(steady, days.clip(start))[0][:, CENTRAL]) > beds) & (days >= start)
            return int(days[over.argmax()]) - 1 if over.any() else None

        # The present level is the mean of the latest period, and so that of its middle.
        rising = level + gain * (ahead + length / 2).clip(max=rises.longest * length)
        return Pace(float(level), full_on(np.full(PACE_DAYS, level)), full_on(rising) if gain else None)

    def _unseen_before(self) -> int | None:
        """The table's first day, while people who came before it may well still need beds that nobody has counted."""
        reported, stays = self.result.panel.reported, self.stays
        known = np.isfinite(reported.values).any(axis=0).argmax()
        first = int(reported.calendar[known])
        staying = 1 - stays.bed_days(np.array(self._all_arrivals.now - first, np.float64)) / stays.mean
        begun = np.isfinite(reported.values[self._whole[1], known]).any()
        return first if begun and staying >= UNSEEN_SHARE and not self._model.count else None

    def each_series(self) -> dict[Series, Occupancy]:
        """For the table's own series that the match takes. A count of beds is shared out as their arrivals imply."""
        table, model, found = self.result.table, self._model, {}
        rows = [
            row for row in self.result.rows if not table.series[row].derived and self.options.match(table.series[row])
        ]
        projection = self._latest(self.result.sums_of([(table.series[row], self._parts(row)) for row in rows]))
        plain = replace(model, count=None)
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

    def if_changed(self, name: str, before: Floats, after: Floats, issued: Plan | None = None) -> Occupancy:
        """The beds if the arrivals of `parts` were `after` and not `before`, both as the table's next periods × paths.

        With no change they are the plan's, or those of the plan as it was `issued` from the same figures.
        """
        arrivals, model = self._all_arrivals, self._model
        before, after = (np.hstack([paths, quantiles(paths)]) for paths in (before, after))
        # Where the plan's own series are late, its first periods are already past.
        late = len(self._panel.periods) - 1 - int(self._panel.latest[self.parts, -1].max())
        people, steps = arrivals.people.copy(), max(self.horizon - late, 0)
        ahead, before, after = people[len(people) - steps :], before[:steps], after[:steps]
        ahead[:] = np.where(before > 0, ahead * (after / before.clip(1)), ahead + after)
        paths, own = model.ahead(replace(arrivals, people=people))
        if issued and issued.today == arrivals.now - 1:
            usual = model.ahead(arrivals)[1]
            wanted = as_issued(usual, [(step.q10, step.q50, step.q90) for step in issued.occupancy.steps])
            shift = (wanted - usual) * np.minimum((own + 1) / (usual + 1), 1)
            paths, own = (paths + shift[:, [MIDDLE]]).clip(0), np.sort(np.rint(own + shift).clip(0))
        return self._occupancy(name, self.options.beds, arrivals, model.central(arrivals, arrivals.now), paths, own)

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
        sums, model = self._sum, replace(self._model, count=None)
        last, scores = int(panel.latest[parts, -1].max()), np.zeros((self.horizon, 4))
        truth = (
            model.share * known.present(model.stays, periods.shift(panel.frequency, panel.periods, 1)) @ known.central
        )
        for column in range(max(last - panel.memory(RECORD_MONTHS), 0), last):
            if self.result.ensemble.made[parts, column].any():
                foreseen = project(self.result.simulation, sums, column, for_plan=True)
                arrivals = self._arrivals(parts, foreseen, 0, latest=False)
                came = np.rint(truth[column + 1 : last + 1][: self.horizon])
                said = model.ahead(arrivals)[1][: len(came)]
                errors = (np.abs(np.log1p(guess) - np.log1p(came)) for guess in (said[:, MIDDLE], truth[column]))
                held = (said[:, LOW] <= came) & (came <= said[:, HIGH])
                scores[: len(came)] += np.column_stack([np.ones(len(came)), held, *errors])
        return Track.each_of(scores.tolist())
