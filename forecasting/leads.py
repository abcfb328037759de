"""Does a driver move before a series, and does knowing it help?

A driver is called leading only if it passes three tests in turn:
1. Its surprises correlate with the series' later ones more than time-shifted copies of it do, with the false discovery
   rate held at 5% over all the pairs compared.
2. It beats the same driver for other countries, which shares its seasons, its quirks and the world's news.
3. The elastic net forecast better with it than without it, out of sample.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from forenote.core.forecasts import LeadFinding
from forenote.core.periods import Days, Frequency
from forenote.core.records import Floats, Ints, Series
from forenote.core.windows import lag
from forenote.forecasting.drivers import Drivers, kind_of
from forenote.forecasting.models import elastic_net
from forenote.forecasting.panel import Panel

FEWEST_PAIRS = 24
FALSE_DISCOVERIES = 0.05
PLACEBOS_BEATEN = 0.9
WORTHWHILE = 0.98
"""The error with the driver over the error without, which must also be lower beyond chance."""
FEWEST_TRIALS = 12
STRONG, MOST_STRONG = 3.5, 3
"""A model takes at most that many drivers, whose correlation is this many standard errors from zero."""


@dataclass(frozen=True, eq=False)
class DriverLead:
    row: int
    driver: Series
    finding: LeadFinding
    lag: int = 0
    """The periods from the driver's publication to the series' move, at the strongest lead."""
    correlation: float = np.nan
    profile: tuple[float, ...] = ()
    """The correlation at each lag, from the longest by which the driver follows to the longest by which it leads."""
    chance: float = np.nan
    """The p-value against time-shifted placebos, adjusted for all comparisons (Benjamini and Hochberg)."""
    other_countries: float = np.nan
    """The share of wrong-country placebos that it beat."""
    error_ratio: float = np.nan
    """Out of sample, one period ahead: the error with the driver over the error without."""

    @property
    def is_leading(self) -> bool:
        return self.finding is LeadFinding.LEADING


def surprises(changes: Floats, frequency: Frequency) -> Floats:
    """Changes less their season and what their own past foretold, as normal scores, so that no one spike decides."""
    turns = 2 * np.pi * np.arange(changes.shape[1]) / frequency.per_year
    result = np.full(changes.shape, np.nan)
    for at, row in enumerate(changes):
        known = np.isfinite(row)
        if known.sum() < FEWEST_PAIRS or np.count_nonzero(row[known]) < FEWEST_PAIRS / 2:
            continue
        waves = range(1, min(5, int(known.sum()) // frequency.per_year) + 1)
        season = [wave(turns * number) for number in waves for wave in (np.sin, np.cos)]
        past = [np.nan_to_num(lag(row[None], periods)[0]) for periods in (1, 2, 3)]
        inputs = np.column_stack([np.ones(len(row)), *season, *past])[known]
        left = row[known] - inputs @ np.linalg.lstsq(inputs, row[known])[0]
        result[at, known] = stats.norm.ppf(stats.rankdata(left.round(9)) / (len(left) + 1))
    return result


def _correlations(own: Floats, others: Floats, reach: int) -> tuple[Floats, Floats]:
    """Drivers × every circular shift: the correlation with the driver that much earlier, and its z-score."""
    size = len(own) + reach

    def sums(left: Floats, right: Floats) -> Floats:
        spectrum = np.fft.rfft(np.nan_to_num(left), size) * np.fft.rfft(np.nan_to_num(right), size).conj()
        return np.fft.irfft(spectrum, size)

    pairs = np.rint(sums(1 + 0 * own, 1 + 0 * others))
    squares = sums(own**2, 1 + 0 * others) * sums(1 + 0 * own, others**2)
    correlation = np.where(pairs >= FEWEST_PAIRS, sums(own, others) / np.sqrt(squares.clip(1e-9)), np.nan)
    return correlation, correlation * np.sqrt(pairs.clip(0))


def strongest(own: Floats, others: Floats, frequency: Frequency) -> list[tuple[int, int]]:
    """The rows of `others` that most clearly moved before `own`, each with its lead. All are changes."""
    if not len(others):
        return []
    reach = frequency.calendar.forecast.longest_lead
    _, score = _correlations(surprises(own[None], frequency)[0], surprises(others, frequency), reach)
    ahead = np.nan_to_num(np.abs(score[:, 1 : reach + 1]))
    best = np.argsort(-ahead.max(axis=1), kind="stable")[:MOST_STRONG].tolist()
    return [(row, int(ahead[row].argmax()) + 1) for row in best if ahead[row].max() >= STRONG]


def _against_shifts(row: int, driver: Series, correlation: Floats, score: Floats, reach: int) -> DriverLead:
    ahead, placebos = np.abs(score[1 : reach + 1]), score[reach + 1 : -reach]
    placebos = placebos[np.isfinite(placebos)]
    if not np.isfinite(ahead).all() or len(placebos) < reach:
        return DriverLead(row, driver, LeadFinding.TOO_SHORT)
    best = int(np.argmax(ahead)) + 1
    # A few dozen placebos cannot give the tiny p-values that many comparisons need, so they set the tail's width.
    width = max(float(np.sqrt(np.mean(placebos**2))), 1.0)
    chance = min(2 * reach * float(stats.norm.sf(ahead.max() / width)), 1.0)
    behind = np.nan_to_num(np.abs(score[-np.arange(reach + 1)])).max()
    follows = behind > ahead.max() and 2 * (reach + 1) * stats.norm.sf(behind / width) < FALSE_DISCOVERIES / 10
    profile = tuple(correlation[np.arange(-reach, reach + 1)].tolist())
    finding = LeadFinding.FOLLOWS if follows else LeadFinding.CHANCE
    return DriverLead(row, driver, finding, best, float(correlation[best]), profile, chance)


def beyond_chance(gains: Floats, fewest: int) -> bool:
    """One forecast's gains over another are above zero, by a one-sided Diebold-Mariano test at 5%."""
    return len(gains) >= fewest and bool(gains.mean() * np.sqrt(len(gains)) > 1.645 * gains.std(ddof=1))


def _out_of_sample(panel: Panel, changes: Floats) -> tuple[float, bool]:
    """The error ratio, and whether it is worthwhile and beyond chance."""
    truth = lag(panel.logs, -1)[0]
    columns = np.flatnonzero(np.isfinite(panel.logs[0] + truth + changes))
    errors = np.full((2, len(truth)), np.nan)
    for at, used in enumerate((changes[None], changes[None][:0])):
        for window in elastic_net.windows(panel, used, 1, columns):
            errors[at, window.columns] = np.abs(window.medians - truth[window.columns])
    helped, alone = errors[:, np.isfinite(errors).all(axis=0)]
    if len(alone) < FEWEST_TRIALS or not alone.any():
        return np.nan, False
    ratio = float(helped.sum() / alone.sum())
    return ratio, ratio <= WORTHWHILE and beyond_chance(alone - helped, FEWEST_TRIALS)


def leads(panel: Panel, drivers: Drivers, rows: Ints) -> list[DriverLead]:
    """One finding for each driver of each of the series in `rows`."""
    rows = np.array([row for row in rows.tolist() if len(drivers.links[row])], np.int64)
    if not len(rows):
        return []
    reach, logs = panel.frequency.calendar.forecast.longest_lead, panel.logs[rows]
    own = dict(zip(rows.tolist(), surprises(logs - lag(logs, 1), panel.frequency), strict=True))
    theirs = surprises(drivers.changes, panel.frequency)
    found = [
        _against_shifts(row, drivers.series[at], correlation, score, reach)
        for row in own
        for at, correlation, score in zip(
            drivers.links[row], *_correlations(own[row], theirs[drivers.links[row]], reach), strict=True
        )
    ]
    tested = [at for at, lead in enumerate(found) if lead.finding is not LeadFinding.TOO_SHORT]
    adjusted = stats.false_discovery_control([found[at].chance for at in tested]) if tested else []
    position = {driver.id: at for at, driver in enumerate(drivers.series)}
    kinds: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for at, driver in enumerate(drivers.series):
        if driver.origin:
            kinds[kind_of(driver)].append(at)
    for at, chance in zip(tested, adjusted, strict=True):
        lead = found[at] = replace(found[at], chance=float(chance))
        if chance <= FALSE_DISCOVERIES:
            real = position[lead.driver.id]
            alike = kinds.get(kind_of(lead.driver), [])
            wrong = [row for row in alike if drivers.series[row].origin != lead.driver.origin]
            _, by_shift = _correlations(own[lead.row], theirs[[real, *wrong]], reach)
            scores = np.abs(by_shift[:, 1 : reach + 1]).max(axis=1)
            found[at] = _confirm(lead, scores, panel.rows(np.array([lead.row])), drivers.changes[real])
    return found


def _confirm(lead: DriverLead, scores: Floats, panel: Panel, changes: Floats) -> DriverLead:
    """The second and third tests. `scores` holds the driver's own, then those of the wrong countries."""
    placebos = scores[1:][np.isfinite(scores[1:])]
    lead = replace(lead, other_countries=float((scores[0] > placebos).mean()) if len(placebos) else np.nan)
    if lead.other_countries < PLACEBOS_BEATEN:
        return replace(lead, finding=LeadFinding.NOT_SPECIFIC)
    ratio, helps = _out_of_sample(panel, changes)
    return replace(lead, error_ratio=ratio, finding=LeadFinding.LEADING if helps else LeadFinding.NO_GAIN)


@dataclass(frozen=True, eq=False)
class Usage:
    drivers: tuple[Series, ...]
    periods: Days
    """When each window was first used."""
    importance: Floats
    """Drivers × windows: the driver's share of the model. NaN where it had no figures."""

    @property
    def frequency(self) -> Floats:
        """The share of its windows in which each driver was chosen."""
        return np.asarray((self.importance > 0).sum(axis=1) / np.isfinite(self.importance).sum(axis=1).clip(1))

    @property
    def mean_importance(self) -> Floats:
        """Its mean share in those windows."""
        return np.asarray(np.nansum(self.importance, axis=1) / (self.importance > 0).sum(axis=1).clip(1))


def usage(panel: Panel, drivers: Drivers, row: int) -> Usage:
    links, alone = drivers.links[row], panel.rows(np.array([row]))
    changes = drivers.changes[links]
    columns = np.flatnonzero(np.isfinite(alone.counts[0]) & np.isfinite(changes).any(axis=0))
    windows = list(elastic_net.windows(alone, changes, 1, columns))
    starts = np.array([window.columns[0] for window in windows], np.int64)
    importance = np.array([window.importance for window in windows]).reshape(len(windows), len(links)).T
    return Usage(
        tuple(drivers.series[at] for at in links.tolist()),
        panel.periods[starts],
        np.where(np.isfinite(changes[:, starts]), importance, np.nan),
    )
