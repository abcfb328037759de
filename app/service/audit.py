"""The audit record: what was known at one time, what was decided, and who was told. It holds no URL or password."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.reports.files import csv_lines, draft_folder, open_csv, write_csv
from forenote.reports.masking import Mask
from forenote.reports.reasons import reason
from forenote.store import Connection, actions, episodes, instant, messages, outbox, record, series, silences, sources
from forenote.store.messages import Approval

Rows = Iterator[Sequence[object]]


def export(connection: Connection, when: datetime, mask: Mask, folder: Path) -> dict[str, int]:
    """Gives each file's number of rows."""
    known = series.find(connection)
    with draft_folder(folder) as draft:
        written = _write_figures(connection, known, when, mask, draft / "figures.csv")
        then = [one for one in known if one.id in written]
        tables = {
            "series.csv": _series(then, sources.credits(connection)),
            "events.csv": _events(connection, when, mask),
            "messages.csv": _messages(connection, when),
            "deliveries.csv": _deliveries(connection, when),
            "actions.csv": _actions(connection, when),
            "silences.csv": _silences(connection, when),
            "forecasts.csv": _forecasts(connection, then, when, mask),
        }
        counts = {name: write_csv(draft / name, rows) for name, rows in tables.items()}
    return {"figures.csv": sum(written.values())} | counts


def _by_then(at: datetime | None, when: datetime) -> datetime | None:
    return at if at and at <= when else None


def _write_figures(
    connection: Connection, known: Sequence[Series], when: datetime, mask: Mask, path: Path
) -> dict[str, int]:
    """Every version up to then. `current` marks the one that stood. Gives the number of rows of each series.

    There may be millions, and their cells repeat, so each distinct cell is written once and lines are joined here.
    """
    by_id, written, label = {one.id: one for one in known}, {}, cache(periods.label)

    @cache
    def said(own: Mask, value: float | None, status: int, flag: str) -> str:
        return next(csv_lines([(own.cell(value), Status(status).text, flag)]))

    @cache
    def stamp(microseconds: int) -> str:
        return next(csv_lines([[instant(microseconds)]]))

    with open_csv(path) as writer:
        writer.write_rows(
            [("series_id", "source", "series", "period", "value", "status", "flag", "known_at", "current", "derived")]
        )
        for key, group in groupby(record.versions(connection, known, when), itemgetter(0)):
            one, rows = by_id[key], list(group)
            own, lead = mask.of(one), next(csv_lines([(key, one.dataset, one.title)]))
            ends = [f"{current},{_yes(one.derived)}\n" for current in ("yes", "no")]
            writer.write_text(
                "".join(
                    f"{lead},{label(one.frequency, period)},{said(own, value, status, flag)},{stamp(at)},"
                    f"{ends[period == then]}"
                    for (_, period, value, status, flag, at), then in zip(
                        rows, [*map(itemgetter(1), rows[1:]), None], strict=True
                    )
                )
            )
            written[key] = len(rows)
    return written


def _yes(truth: object) -> str:
    return "yes" if truth else "no"


def _series(known: Iterable[Series], credits: dict[str, str]) -> Rows:
    yield "series_id", "source", "credit", "indicator", "frequency", "labels", "total", "derived"
    for one in known:
        labels = "; ".join(f"{column}={value}" for column, value in one.labels)
        credit = credits.get(one.dataset, one.dataset)
        yield one.id, one.dataset, credit, one.indicator, one.frequency, labels, _yes(one.total), _yes(one.derived)


def _events(connection: Connection, when: datetime, mask: Mask) -> Rows:
    words, figures = (
        ("episode", "rule", "kind", "direction", "level", "window"),
        ("observed", "expected", "low", "high"),
    )
    yield "known_at", "series_id", "series", "period", *words, *figures, "flags", "reason", "settings"
    for one in sorted(
        (one for one in episodes.find_events(connection) if one.known_at <= when), key=lambda one: one.known_at
    ):
        event, own = one.event, mask.of(one.event.series)
        # The words are those of the day, unless they hold a count that must be masked.
        masked = reason(event, own.show)
        yield (
            *(one.known_at, event.series.id, event.series.title, periods.label(event.series.frequency, event.period)),
            *(getattr(event, name) for name in words),
            *(own.cell(getattr(event, name)) for name in figures),
            *("; ".join(event.flags), event.reason if masked == reason(event, Mask(0).show) else masked, one.rules),
        )


def _messages(connection: Connection, when: datetime) -> Rows:
    yield "message_id", "created_at", "kind", "approval", "decided_at", "decided_by", "episodes", "subject", "text"
    written = [one for one in reversed(messages.find(connection)) if one.created_at <= when]
    told = messages.events_told(connection, (one.id for one in written))
    for one in written:
        later = one.decided_at is not None and one.decided_at > when
        approval = (Approval.HELD, None, None) if later else (one.state, one.decided_at, one.decided_by)
        yield one.id, one.created_at, one.kind, *approval, " ".join(told.get(one.id, ())), one.subject, one.text


def _deliveries(connection: Connection, when: datetime) -> Rows:
    yield "message_id", "subject", "channel", "target", "sent", "sent_at", "first_failed_at"
    subjects = {one.id: one.subject for one in messages.find(connection) if one.created_at <= when}
    for one in (one for one in outbox.find(connection) if one.message_id in subjects):
        sent_at = _by_then(one.sent_at, when)
        fate = (_yes(sent_at), sent_at, _by_then(one.failed_at, when))
        yield one.message_id, subjects[one.message_id], one.channel, one.target, *fate


def _actions(connection: Connection, when: datetime) -> Rows:
    yield "at", "author", "action", "subject", "detail", "reason"
    for one in (one for one in actions.find(connection) if one.at <= when):
        yield one.at, one.author, one.verb, one.subject, one.detail, one.reason


def _silences(connection: Connection, when: datetime) -> Rows:
    yield "silence_id", "match", "author", "reason", "created_at", "until", "lifted_at"
    for one in (one for one in silences.find(connection) if one.created_at <= when):
        yield one.id, str(one.match), one.author, one.reason, one.created_at, one.until, _by_then(one.lifted_at, when)


def _forecasts(connection: Connection, known: Iterable[Series], when: datetime, mask: Mask) -> Rows:
    """Each series' latest forecast by then."""
    yield "series_id", "series", "issued_at", "model", "period", "q10", "q50", "q90"
    steps = defaultdict(list)
    for step in record.last_forecasts(connection, when):
        steps[step.series_id].append(step)
    for one in known:
        for step in steps.get(one.id, ()):
            quantiles = map(mask.cell, (step.q10, step.q50, step.q90))
            period = periods.label(Frequency(step.frequency), step.period)
            yield one.id, one.title, step.issued_at, step.model, period, *quantiles
