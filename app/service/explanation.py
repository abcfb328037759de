"""Why an alert came, or did not: the figures as then known beside today's, with the arithmetic."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from functools import partial

import numpy as np

from forenote.actions.reassessing import KnownAt, known_at
from forenote.core import periods
from forenote.core.records import Measure, Series
from forenote.core.verdicts import Direction, Event, Kind, Rule, standing
from forenote.detectors import levels
from forenote.detectors.rules import DETECTORS, Policy, Rules
from forenote.detectors.triggers import measured_from
from forenote.detectors.window import Window
from forenote.reports import words
from forenote.reports.terminal import aligned
from forenote.reports.words import number, plain
from forenote.reports.workbook import Sheet, workbook
from forenote.service import lookup
from forenote.service.lookup import describe
from forenote.store import Connection, actions, episodes, messages, outbox, releases, sources
from forenote.store.episodes import Recorded


def explain(
    connection: Connection,
    which: Sequence[str],
    period: str | None,
    when: datetime | None,
    policy: Policy,
    zone: tzinfo,
) -> tuple[list[str], list[KnownAt]]:
    """An episode's latest alert, or else one period. The last line credits the source."""
    series, day, alert, recorded = _chosen(connection, which, period)
    rules = Rules.model_validate_json(alert.rules) if alert else policy(series)
    when = when or (alert.known_at if alert else None)
    then = known_at(connection, series, rules, when) if when else None
    views = [view for view in (then, known_at(connection, series, policy(series))) if view]
    if alert:
        history = [entry for entry in recorded if entry.event.episode == alert.event.episode]
        lines, width = list(_story(connection, history, zone)), alert.event.window
        steps = [_alert_steps(view, alert.event, history) for view in views]
    else:
        known = [entry.event for entry in recorded if when is None or entry.known_at <= when]
        lines, width = _no_alert(views[0], day, known), views[0].assessment.baseline.widths[-1]
        steps = [_trend(view, day, width, None) for view in views]
    if when:
        lines.append(f'\n"Then" is {words.moment(when, zone)}.{"" if then else " Nothing was known of this series."}')
    credit = sources.credits(connection).get(series.dataset, series.dataset)
    return [*lines, *_arithmetic(views, day, width, steps), f"\nSource: {plain(credit)}"], views


def _chosen(
    connection: Connection, which: Sequence[str], period: str | None
) -> tuple[Series, int, Recorded | None, list[Recorded]]:
    """The series and period that are meant, the alert that they raised, and all the series' events."""
    if period is None and (found := lookup.episodes_of(connection, which)):
        alert = (found[0] if len(found) == 1 else lookup.one_episode(connection, which)).alert
        recorded = episodes.events_of(connection, [alert.series.id])[alert.series.id]
        return alert.series, alert.period, next(entry for entry in recorded if entry.event.id == alert.id), recorded
    series = lookup.one_series(connection, which)
    latest = releases.latest_periods(connection, [series.id])[series.id]
    day = lookup.stored_periods(connection, series, period)[-1] if period else latest
    recorded = episodes.events_of(connection, [series.id])[series.id]
    alerts = (entry for entry in reversed(recorded) if entry.event.is_alert and entry.event.period == day)
    return series, day, next(alerts, None), recorded


def _title(view: KnownAt) -> str:
    return "then" if view.when else "today"


def _figure(view: KnownAt, period: int) -> str:
    grid = view.assessment.grid
    marks = {"partial": grid.partial, "withheld": grid.withheld, "left out": grid.excluded}
    marks |= {"doubted when it came": view.assessment.baseline.outliers.suspected, "confirmed": grid.confirmed}
    notes = [f"({name})" for name, matrix in marks.items() if view.at(matrix, period) == 1]
    return " ".join([*notes, words.amount(view.series, view.at(grid.values, period))])


def _no_alert(view: KnownAt, period: int, events: Sequence[Event]) -> list[str]:
    closings = [event.reason for event in events if event.period == period and event.kind is Kind.CLOSED]
    return [
        f"{describe(view.series)} raised no new alert for {words.period(view.series.frequency, period)}.",
        *map(plain, closings),
        *view.why_quiet(period, events),
    ]


def _story(connection: Connection, history: Sequence[Recorded], zone: tzinfo) -> Iterator[str]:
    """What was decided, who was told and what analysts did, in order."""
    episode = episodes.by_id(connection, history[0].event.episode)
    yield f"Episode {episode.id} ({episode.state}) of {describe(episode.alert.series)}\n"
    lines = [
        (recorded.known_at, f"{recorded.event.kind.capitalize()}: {recorded.event.reason}") for recorded in history
    ]
    for message in reversed(messages.about(connection, episode.id)):
        fates = ", ".join(
            f"{delivery.target} ({delivery.state})" for delivery in outbox.of_message(connection, message.id)
        )
        lines.append((message.created_at, f"Message {message.id} ({message.kind}) to {fates}"))
    for action in actions.on(connection, [episode.id, episode.alert.series.id]):
        detail = f" {action.detail}" if action.subject != episode.id else ""
        lines.append((action.at, f"{action.verb.capitalize()}{detail} by {action.author}. {action.reason}"))
    yield from aligned([words.moment(at, zone), text] for at, text in sorted(lines, key=lambda line: line[0]))


def _arithmetic(views: Sequence[KnownAt], period: int, width: int, steps: Sequence[dict[str, str]]) -> Iterator[str]:
    frequency = views[0].series.frequency
    first = min(period, *(int(view.figures.period[0]) for view in views))
    days = [day for day in periods.shift(frequency, period, np.arange(1 - width, 1)).tolist() if day >= first]
    rows = [["period", *(head for view in views for head in (f"figure {_title(view)}", f"expected {_title(view)}"))]]
    for day in days:
        cells = (
            (_figure(view, day), number(view.at(view.assessment.baseline.point.expected, day), 1)) for view in views
        )
        rows.append([periods.label(frequency, day), *(cell for pair in cells for cell in pair)])
    yield ""
    yield from aligned(rows, right=range(1, 5))
    names = sorted(dict.fromkeys(name for own in steps for name in own), key=lambda name: name == "Outcome")
    table = [[name, *(own.get(name, "") for own in steps)] for name in names]
    yield ""
    yield from aligned([["", *(_title(view) for view in views)], *table], right=(1, 2))


def _alert_steps(view: KnownAt, alert: Event, history: Sequence[Recorded]) -> dict[str, str]:
    if alert.rule is Rule.CAPACITY:
        return _capacity(view, alert.period)
    steps = _trend(view, alert.period, alert.window, alert.direction)
    earlier = standing(recorded.event for recorded in history if recorded.event.number < alert.number)
    if alert.kind is Kind.ESCALATED and earlier:
        observed = view.at(_window(view, alert.window).observed, alert.period)
        mean, before = alert.replace(observed=observed).rate, earlier[-1].rate
        steps["Mean for one period"], steps["The same at the last alert"] = number(mean, 1), number(before, 1)
        steps["Times the last alert"] = number(mean / before if before else math.nan, 2)
    return steps


def _window(view: KnownAt, width: int) -> Window:
    """An alert of an earlier version may have a window that is no longer judged."""
    return view.assessment.baseline.windows.get(width, view.assessment.baseline.month)


def _trend(view: KnownAt, period: int, width: int, direction: Direction | None) -> dict[str, str]:
    assessment, baseline, window = view.assessment, view.assessment.baseline, _window(view, width)
    observed, expected, _, _ = _figures(view, period, window)
    direction = direction or (Direction.DOWN if observed < expected else Direction.UP)
    steps = (_sums if baseline.measure is Measure.FLOW else _levels)(view, period, window, direction)
    if young := view.at(baseline.young, period):
        steps["Figures that this young series' level rests on"] = number(young)
    steps["Standard score"] = number(view.at(window.z, period), 2)
    for name, evidence in assessment.evidence.items():
        title = f"{DETECTORS[name].title} (fires at {evidence.threshold:g})"
        steps[title[0].upper() + title[1:]] = number(view.at(evidence.towards(direction), period), 2)
    decision = assessment.decisions.get(direction)
    if decision is None:
        return steps | {"Outcome": "not judged"}
    met = dict.fromkeys(name for (name, _), where in decision.met.items() if view.at(where, period) == 1)
    doubt = ", possible data error" if view.at(baseline.outliers.within(window.width), period) == 1 else ""
    return steps | {"Outcome": f"triggers: {', '.join(met)}{doubt}" if met else "no trigger"}


def _figures(view: KnownAt, period: int, window: Window) -> list[float]:
    return [view.at(part, period) for part in (window.observed, window.expected, window.low, window.high)]


def _sums(view: KnownAt, period: int, window: Window, direction: Direction) -> dict[str, str]:
    baseline, (observed, expected, low, high) = view.assessment.baseline, _figures(view, period, window)
    steps = {
        "Sum of the figures": number(observed),
        "Sum of the expected figures": number(expected, 1),
        "Expected range of that sum": words.span(low, high),
        "Times the expected sum": number(observed / expected if expected else math.nan, 2),
        "Excess (sum less expected)": number(observed - expected, 1),
        "Minimum excess for this window": number(view.assessed.least_in(window.width), 1),
        "Past year's mean, for one period": number(view.at(baseline.year, period), 1),
        "Season": number(view.at(baseline.season, period), 2),
    }
    with np.errstate(invalid="ignore"):
        start = view.at(measured_from(baseline, window, direction), period)
    if abs(start - expected) >= 0.5 and not view.assessment.context:
        steps["Sum that a step is measured from"] = number(start, 1)
    return steps


def _levels(view: KnownAt, period: int, window: Window, direction: Direction) -> dict[str, str]:
    (observed, expected, low, high), show = _figures(view, period, window), partial(words.amount, view.series)
    moved = direction.sign * float(levels.steps(view.series.measure, observed, expected))
    steps = {
        "Level": show(observed),
        "Usual level": show(expected),
        "Expected range": f"{show(low)} to {show(high)}",
        "Steps beyond the usual level": number(moved, 2),
    }
    if window.base is not None:
        return steps | {"Cases": number(view.at(window.base, period))}
    latest, typical = (math.expm1(view.at(part, period)) for part in view.assessment.movement)
    return steps | {"Latest change": f"{number(100 * latest, 1)}%", "Typical change": f"{number(100 * typical, 1)}%"}


def _capacity(view: KnownAt, period: int) -> dict[str, str]:
    load = view.assessment.load
    if load is None:
        return {"Outcome": "no limit set"}
    observed = view.at(load.observed, period)
    outcome = "over" if observed > load.limit else "not over"
    name = "Sum of the figures" if view.series.measure is Measure.FLOW else "Level"
    return {name: number(observed), "Limit": number(load.limit), "Outcome": outcome}


def as_workbook(views: Sequence[KnownAt], source: str) -> bytes:
    """The whole history in each view, to redo the sums in a spreadsheet."""
    sheets = []
    for view in views:
        grid, baseline = view.assessment.grid, view.assessment.baseline
        columns = {"figure": grid.values, "past year's mean": baseline.year}
        columns |= {name: getattr(baseline.point, name) for name in ("expected", "low", "high")}
        columns |= {"season": baseline.season, **{name: each.signed for name, each in view.assessment.evidence.items()}}
        rows = [
            [periods.to_date(day), *(round(cell, 3) if math.isfinite(cell) else None for cell in cells)]
            for day, *cells in zip(
                grid.periods[0].tolist(), *(part[0].tolist() for part in columns.values()), strict=True
            )
        ]
        sheets.append(Sheet(_title(view), ["period", *columns], rows))
    return workbook([*sheets, Sheet("about", ["series", "credit"], [[describe(views[0].series), source]])])
