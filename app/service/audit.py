"""The audit record: what was known at one time, what was decided, and who was told. It holds no URL or password."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from sqlalchemy import Connection, select

from forenote.core import periods
from forenote.core.records import Series, Status
from forenote.core.spreadsheet import as_text
from forenote.reports.masking import Mask
from forenote.reports.reasons import reason
from forenote.store import actions, episodes, forecasts, messages, outbox, series, silences, sources
from forenote.store.messages import Approval
from forenote.store.outbox import Progress
from forenote.store.tables import decisions, monitor, service

Rows = Iterator[Sequence[object]]


def export(connection: Connection, when: datetime, mask: Mask, folder: Path) -> dict[str, int]:
    """Gives each file's number of rows."""
    known, credits = {one.id: one for one in series.find(connection)}, sources.credits(connection)
    seen: set[str] = set()
    folder.mkdir(parents=True, exist_ok=True)
    counts = {"figures.csv": _write(folder / "figures.csv", _figures(connection, known, when, mask, seen))}
    then = [one for one in known.values() if one.id in seen]
    tables = {
        "series.csv": _series(then, credits),
        "events.csv": _events(connection, when, mask),
        "messages.csv": _messages(connection, when),
        "deliveries.csv": _deliveries(connection, when),
        "actions.csv": _actions(connection, when),
        "silences.csv": _silences(connection, when),
        "forecasts.csv": _forecasts(connection, then, when, mask),
    }
    return counts | {name: _write(folder / name, rows) for name, rows in tables.items()}


def _write(path: Path, rows: Rows) -> int:
    count = -1
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8.
        writer = csv.writer(file)
        for row in rows:
            writer.writerow(map(_cell, row))
            count += 1
    return count


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return as_text(value) if isinstance(value, str) else value


def _by_then(at: datetime | None, when: datetime) -> datetime | None:
    return at if at and at <= when else None


def _figures(connection: Connection, known: dict[str, Series], when: datetime, mask: Mask, seen: set[str]) -> Rows:
    """Every version up to then. `current` marks the one that stood."""
    yield "series_id", "source", "series", "period", "value", "status", "flag", "known_at", "current"
    table = monitor.observations.c
    query = select(monitor.observations).where(table.known_at <= when)
    query = query.order_by(table.series_id, table.period, table.known_at, table.serial)
    rows = connection.execute(query.execution_options(yield_per=10_000))
    for key, own in groupby(rows, lambda row: row.series_id):
        one = known[key]
        title, cell = one.title, mask.of(one).cell
        seen.add(key)
        for period, group in groupby(own, lambda row: row.period):
            versions, label = list(group), periods.label(one.frequency, period)
            for row in versions:
                said = (cell(row.value), Status(row.status).text, row.flag, row.known_at)
                yield key, one.dataset, title, label, *said, "yes" if row is versions[-1] else "no"


def _series(known: Iterable[Series], credits: dict[str, str]) -> Rows:
    yield "series_id", "source", "credit", "indicator", "frequency", "labels", "total"
    for one in known:
        labels = "; ".join(f"{column}={value}" for column, value in one.labels)
        credit = credits.get(one.dataset, one.dataset)
        yield one.id, one.dataset, credit, one.indicator, one.frequency, labels, "yes" if one.total else "no"


def _events(connection: Connection, when: datetime, mask: Mask) -> Rows:
    words, figures = (
        ("episode", "rule", "kind", "direction", "level", "window"),
        ("observed", "expected", "low", "high"),
    )
    yield "known_at", "series_id", "series", "period", *words, *figures, "flags", "reason", "settings"
    for one in sorted(
        episodes.find_events(connection, decisions.events.c.known_at <= when), key=lambda one: one.known_at
    ):
        event, own = one.event, mask.of(one.event.series)
        yield (
            *(one.known_at, event.series.id, event.series.title, periods.label(event.series.frequency, event.period)),
            *(getattr(event, name) for name in words),
            *(own.cell(getattr(event, name)) for name in figures),
            *("; ".join(event.flags), reason(event, own.show) if own.below else event.reason, one.rules),
        )


def _messages(connection: Connection, when: datetime) -> Rows:
    yield "message_id", "created_at", "kind", "approval", "decided_at", "decided_by", "episodes", "subject", "text"
    for one in reversed(messages.find(connection, service.messages.c.created_at <= when)):
        about = connection.scalars(select(service.told.c.episode).where(service.told.c.message_id == one.id))
        later = one.decided_at is not None and one.decided_at > when
        approval = (Approval.HELD, None, None) if later else (one.state, one.decided_at, one.decided_by)
        yield one.id, one.created_at, one.kind, *approval, " ".join(about), one.subject, one.text


def _deliveries(connection: Connection, when: datetime) -> Rows:
    yield "message_id", "subject", "channel", "target", "sent", "sent_at", "first_failed_at"
    subjects = {one.id: one.subject for one in messages.find(connection, service.messages.c.created_at <= when)}
    for one in outbox.find(connection, service.messages.c.created_at <= when):
        sent_at = _by_then(one.sent_at, when) if one.state is Progress.SENT else None
        fate = ("yes" if sent_at else "no", sent_at, _by_then(one.failed_at, when))
        yield one.message_id, subjects[one.message_id], one.channel, one.target, *fate


def _actions(connection: Connection, when: datetime) -> Rows:
    yield "at", "author", "action", "subject", "detail", "reason"
    for one in actions.find(connection, service.actions.c.at <= when):
        yield one.at, one.author, one.verb, one.subject, one.detail, one.reason


def _silences(connection: Connection, when: datetime) -> Rows:
    yield "silence_id", "match", "author", "reason", "created_at", "until", "lifted_at"
    for one in silences.find(connection, service.silences.c.created_at <= when):
        yield one.id, str(one.match), one.author, one.reason, one.created_at, one.until, _by_then(one.lifted_at, when)


def _forecasts(connection: Connection, known: Iterable[Series], when: datetime, mask: Mask) -> Rows:
    """Each series' latest forecast by then."""
    yield "series_id", "series", "issued_at", "model", "period", "q10", "q50", "q90"
    for one in known:
        issued = forecasts.history(connection, one.id, when)
        if forecast := max(issued, key=lambda each: each.issued_at or when, default=None):
            for step in forecast.steps:
                quantiles = map(mask.cell, (step.q10, step.q50, step.q90))
                period = periods.label(forecast.frequency, step.period)
                yield one.id, one.title, forecast.issued_at, forecast.model, period, *quantiles
