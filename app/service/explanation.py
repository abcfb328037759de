"""Why an alert came, or did not: the figures as then known beside today's, with the arithmetic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from forenote.alerts.desk import Desk
from forenote.alerts.items import local_time
from forenote.core import periods
from forenote.core.records import Floats, Role, Series
from forenote.core.verdicts import DOUBLING_TEST, GROWTH_TEST, Direction, Event, Kind, Rule, standing
from forenote.detectors.assessment import Assessment
from forenote.detectors.baseline import Window
from forenote.detectors.decision import growth_minima, least_excess
from forenote.detectors.episodes import CREEP, DOUBLING
from forenote.detectors.rules import Policy, Rules
from forenote.reports.pages import number
from forenote.reports.terminal import aligned
from forenote.reports.words import plain
from forenote.reports.workbook import Sheet, workbook
from forenote.service import lookup
from forenote.service.lookup import describe
from forenote.store import actions, episodes, exclusions, figures, messages, outbox, releases, sources
from forenote.store.episodes import Recorded
from forenote.store.tables import decisions, service
from forenote.streams.engine import examine

_TERMS = {
    "range": "standard score of the sum",
    "growth": "standard score against the earlier level",
    "bar": "the bar, for this sensitivity",
}


@dataclass(frozen=True)
class Look:
    """One series, judged on what was known at one time."""

    title: str
    series: Series
    assessment: Assessment

    def at(self, matrix: Floats, period: int) -> float:
        (columns,) = np.nonzero(self.assessment.grid.periods[0] == period)
        return float(matrix[0, columns[0]]) if len(columns) else math.nan

    def window(self, width: int) -> Window:
        baseline = self.assessment.baseline
        return baseline.point if width == 1 else baseline.windows.get(width, baseline.unit)

    def figure(self, period: int) -> str:
        grid = self.assessment.grid
        marks = {"partial": grid.partial, "withheld": grid.withheld, "left out": grid.excluded}
        marks["doubtful"] = self.assessment.baseline.suspect
        notes = [f"({name})" for name, matrix in marks.items() if self.at(matrix.astype(float), period) == 1]
        return " ".join([*notes, number(self.at(grid.values, period))])


def explain(
    connection: Connection, which: Sequence[str], period: str | None, when: datetime | None, policy: Policy, desk: Desk
) -> tuple[list[str], list[Look]]:
    """An episode's latest alert, or else one period. The last line credits the source."""
    series, day, alert = _chosen(connection, which, period)
    rules = Rules.model_validate_json(alert.rules) if alert else policy(series)
    when = when or (alert.known_at if alert else None)
    then = _look(connection, "then", series, rules, when) if when else None
    looks = [one for one in (then, _look(connection, "today", series, policy(series), None)) if one]
    if alert:
        history = episodes.find_events(connection, decisions.events.c.episode == alert.event.episode)
        lines, width = list(_story(connection, history, desk)), alert.event.window
        steps = [_steps(one, alert.event, history) for one in looks]
    else:
        lines = [f"{describe(series)} raised no new alert for {periods.in_words(series.frequency, day)}."]
        width, direction = _likeliest(looks[-1], day)
        steps = [_trend(one, day, width, direction) for one in looks]
    if when:
        lines.append(f'\n"Then" is {local_time(when, desk)}.{"" if then else " Nothing was known of this series."}')
    credit = sources.credits(connection).get(series.dataset, series.dataset)
    return [*lines, *_arithmetic(looks, day, width, steps), f"\nSource: {plain(credit)}"], looks


def _chosen(connection: Connection, which: Sequence[str], period: str | None) -> tuple[Series, int, Recorded | None]:
    """The series and period that are meant, and the alert that they raised."""
    table = decisions.events.c
    if period is None and lookup.episodes_of(connection, which):
        (alert,) = episodes.find_events(connection, table.id == lookup.one_episode(connection, which).alert.id)
        return alert.event.series, alert.event.period, alert
    series = lookup.one_series(connection, which)
    latest = releases.latest_periods(connection, [series.id])[series.id]
    day = lookup.stored_periods(connection, series, period)[-1] if period else latest
    recorded = episodes.find_events(connection, table.series_id == series.id, table.period == day)
    return series, day, next((one for one in reversed(recorded) if one.event.is_alert), None)


def _look(connection: Connection, title: str, series: Series, rules: Rules, when: datetime | None) -> Look | None:
    known = figures.as_of(connection, [series], when)
    return Look(title, series, examine(known, rules, exclusions.mask(connection, known, when))) if len(known) else None


def _story(connection: Connection, history: Sequence[Recorded], desk: Desk) -> Iterator[str]:
    """What was decided, who was told and what analysts did, in order."""
    (episode,) = episodes.find(connection, decisions.episodes.c.id == history[0].event.episode)
    yield f"Episode {episode.id} ({episode.state}) of {describe(episode.alert.series)}\n"
    lines = [(one.known_at, f"{one.event.kind.capitalize()}: {one.event.reason}") for one in history]
    for message in reversed(messages.about(connection, episode.id)):
        deliveries = outbox.find(connection, service.outbox.c.message_id == message.id)
        fates = ", ".join(f"{one.target} ({one.state})" for one in deliveries)
        lines.append((message.created_at, f"Message {message.id} ({message.kind}) to {fates}"))
    for one in actions.on(connection, [episode.id, episode.alert.series.id]):
        detail = f" {one.detail}" if one.subject != episode.id else ""
        lines.append((one.at, f"{one.verb.capitalize()}{detail} by {one.author}. {one.reason}"))
    yield from aligned([local_time(at, desk), text] for at, text in sorted(lines, key=lambda line: line[0]))


def _arithmetic(looks: Sequence[Look], period: int, width: int, steps: Sequence[dict[str, str]]) -> Iterator[str]:
    frequency = looks[0].series.frequency
    days = periods.shift(frequency, period, np.arange(1 - width, 1)).tolist()
    rows = [["period", *(head for one in looks for head in (f"figure {one.title}", f"expected {one.title}"))]]
    for day in days:
        cells = ((one.figure(day), _decimal(one.at(one.window(1).expected, day), 1)) for one in looks)
        rows.append([periods.label(frequency, day), *(cell for pair in cells for cell in pair)])
    yield ""
    yield from aligned(rows, right=range(1, 5))
    names = dict.fromkeys(name for own in steps for name in own)
    yield ""
    table = [
        [name, *(own.get(name, "") for own in steps)]
        for name in sorted(names, key=lambda name: (name == "Outcome", name[0] == "=", name[0] == "+"))
    ]
    yield from aligned([["", *(one.title for one in looks)], *table], right=(1, 2))


def _steps(one: Look, alert: Event, history: Sequence[Recorded]) -> dict[str, str]:
    if alert.rule is Rule.CAPACITY:
        return _capacity(one, alert.period)
    earlier = standing(each.event for each in history if each.event.number < alert.number)
    growth = _growth(one, alert, earlier[-1]) if alert.kind is Kind.ESCALATED and earlier else {}
    if DOUBLING_TEST not in alert.detectors:
        return _trend(one, alert.period, alert.window, alert.direction, GROWTH_TEST in alert.detectors) | growth
    # The baseline has followed the rise by now, so this alert rests on growth alone.
    return {
        "Sum of the figures": number(one.at(one.window(alert.window).observed, alert.period)),
        "Expected before the episode": _decimal(alert.expected, 1),
        "Range before the episode": f"{number(alert.low)} to {number(alert.high)}",
        **growth,
        "Needed, in one step or gradually": f"{DOUBLING:g} or {CREEP:g} times",
    }


def _growth(one: Look, alert: Event, last: Event) -> dict[str, str]:
    mean, before = one.at(one.window(alert.window).observed, alert.period) / alert.window, last.observed / last.window
    return {
        "Mean for one period": _decimal(mean, 1),
        "The same at the last alert": _decimal(before, 1),
        "Times the last alert": _decimal(mean / before if before else math.nan, 2),
    }


def _trend(one: Look, period: int, width: int, direction: Direction, steady: bool = False) -> dict[str, str]:
    """`steady` growth is measured from the level before the last quarter, and not from the expected figures."""
    assessment, decision = one.assessment, one.assessment.decisions.get(direction)
    steady = steady or (decision is not None and one.at(decision.growth.astype(float), period) == 1)
    window = assessment.baseline.slow if steady else one.window(width)
    observed, expected, low, high = (
        one.at(part, period) for part in (window.observed, window.expected, window.low, window.high)
    )
    least = window.width * least_excess(assessment.rules, one.series.frequency, one.series.role is not Role.COUNT)
    steps = {
        "Sum of the figures": number(observed),
        "Sum expected at the earlier level" if steady else "Sum of the expected figures": _decimal(expected, 1),
        "Expected range of that sum": f"{number(low)} to {number(high)}",
        "Excess (sum less expected)": _decimal(observed - expected, 1),
        "Minimum excess for this window": _decimal(least * (one.at(growth_minima(window), period) if steady else 1), 1),
        "Past year's mean, for one period": _decimal(one.at(assessment.baseline.year, period), 1),
    }
    if one.at(assessment.baseline.suspect.astype(float), period) == 1:
        return steps | {"Outcome": "possible data error"}
    if decision is None or math.isnan(score := one.at(decision.score, period)):
        return steps | {"Outcome": "not judged"}
    terms = {name: one.at(term, period) for name, term in decision.terms.items()}
    steps |= {f"+ {_TERMS.get(name, name)}": f"{term:+.2f}" for name, term in terms.items() if term}
    outcome = "triggers" if score >= 0 else "score too low"
    outcome = outcome if one.at(decision.width.astype(float), period) else "no clear departure"
    return steps | {"= Score (triggers at 0 or more)": f"{score:+.2f}", "Outcome": outcome}


def _capacity(one: Look, period: int) -> dict[str, str]:
    load = one.assessment.load
    if load is None:
        return {"Outcome": "no limit set"}
    observed = one.at(load.observed, period)
    outcome = "over" if observed > load.limit else "not over"
    return {"Sum of the figures": number(observed), "Limit": number(load.limit), "Outcome": outcome}


def _decimal(value: float, places: int) -> str:
    return "–" if math.isnan(value) else f"{value:,.{places}f}"


def _likeliest(one: Look, period: int) -> tuple[int, Direction]:
    """The window and direction to show for a period without an alert."""
    unit = one.assessment.baseline.unit
    direction = Direction.DOWN if one.at(unit.z, period) < 0 else Direction.UP
    decision = one.assessment.decisions.get(direction)
    width = one.at(decision.width.astype(float), period) if decision else 0
    return int(np.nan_to_num(width)) or unit.width, direction


def as_workbook(looks: Sequence[Look], source: str) -> bytes:
    """The whole history in each view, to redo the sums in a spreadsheet."""
    sheets = []
    for one in looks:
        grid, baseline = one.assessment.grid, one.assessment.baseline
        columns = {"figure": grid.values, "past year's mean": baseline.year}
        columns |= {name: getattr(baseline.point, name) for name in ("expected", "low", "high")}
        columns |= {f"score {direction}": decision.score for direction, decision in one.assessment.decisions.items()}
        rows = [
            [periods.to_date(day), *(round(cell, 3) if math.isfinite(cell) else None for cell in cells)]
            for day, *cells in zip(
                grid.periods[0].tolist(), *(part[0].tolist() for part in columns.values()), strict=True
            )
        ]
        sheets.append(Sheet(one.title, ["period", *columns], rows))
    return workbook([*sheets, Sheet("about", ["series", "credit"], [[describe(looks[0].series), source]])])
