"""The audit record: what was known at one time, what was decided, and who was told. It holds no URL or password.

It has every version of every part, so two exact sums could differ by one masked count. Each sum that holds a masked
count is therefore a range, and figures are struck out of the messages that could state such a sum.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.reports.files import csv_lines, draft_folder, open_csv, write_csv
from forenote.reports.masking import Mask, struck_out
from forenote.reports.reasons import reason
from forenote.reports.small_counts import HALF_WEEK
from forenote.reports.sum_masking import SumMask
from forenote.reports.words import CountRange
from forenote.store import (
    Connection,
    actions,
    episodes,
    figures,
    instant,
    messages,
    microseconds,
    outbox,
    record,
    rollups,
    series,
    silences,
    sources,
)
from forenote.store.actions import Verb
from forenote.store.messages import Approval, Message

Rows = Iterator[Sequence[object]]

_CATCHING_UP = 600_000_000
"""Microseconds. Figures that come one by one are summed a little later."""


def export(connection: Connection, when: datetime, masking: Mask, folder: Path) -> dict[str, int]:
    """Gives each file's number of rows."""
    known, mask = series.find(connection), SumMask.begin(connection, masking.below, exact_sums=False)
    with draft_folder(folder) as draft:
        written = _write_figures(connection, known, when, mask, draft / "figures.csv")
        then = [member for member in known if member.id in written]
        sources_of = {counted.id: counted.dataset for counted in known}
        sent = _as_sent(connection, when, mask, sources_of)
        tables = {
            "series.csv": _series(then, sources.credits(connection)),
            "events.csv": _events(connection, when, mask),
            "messages.csv": _messages(connection, when, sent),
            "deliveries.csv": _deliveries(connection, when, sent),
            "actions.csv": _actions(connection, when, mask, sources_of),
            "silences.csv": _silences(connection, when),
            "forecasts.csv": _forecasts(connection, then, when, mask),
        }
        counts = {name: write_csv(draft / name, rows) for name, rows in tables.items()}
    return {"figures.csv": sum(written.values())} | counts


def _by_then(at: datetime | None, when: datetime) -> datetime | None:
    return at if at and at <= when else None


def _write_figures(
    connection: Connection, known: Sequence[Series], when: datetime, mask: SumMask, path: Path
) -> dict[str, int]:
    """Every version up to then. `current` marks the one that stood. Gives the number of rows of each series.

    There may be millions, and their cells repeat, so each distinct cell is written once and lines are joined here.
    """
    by_id, written, label = {member.id: member for member in known}, {}, cache(periods.label)

    @cache
    def said(below: int, value: float | None, status: int, flag: str) -> str:
        return next(csv_lines([(Mask(below).cell(value), Status(status).text, flag)]))

    def cells(own: SumMask, value: float | None, status: int, flag: str) -> str:
        # A range is equal to its middle, so the cache would take the one for the other.
        return (said.__wrapped__ if isinstance(value, CountRange) else said)(own.below, value, status, flag)

    @cache
    def stamp(microseconds: int) -> str:
        return next(csv_lines([[instant(microseconds)]]))

    with open_csv(path) as writer:
        writer.write_rows(
            [("series_id", "source", "series", "period", "value", "status", "flag", "known_at", "current", "derived")]
        )
        for key, group in groupby(record.versions(connection, known, when), itemgetter(0)):
            member, rows = by_id[key], list(group)
            own, lead = mask.of(member), next(csv_lines([(key, member.dataset, member.title)]))
            rows = list(_versions_of_sum(member, rows, own, microseconds(when))) if member.total else rows
            ends = [f"{current},{_yes(member.derived)}\n" for current in ("yes", "no")]
            writer.write_text(
                "".join(
                    f"{lead},{label(member.frequency, period)},{cells(own, value, status, flag)},{stamp(at)},"
                    f"{ends[period == then]}"
                    for (_, period, value, status, flag, at), then in zip(
                        rows, [*map(itemgetter(1), rows[1:]), None], strict=True
                    )
                )
            )
            written[key] = len(rows)
    return written


def _versions_of_sum(
    total: Series, versions: Iterable[Sequence[Any]], mask: SumMask, until: int
) -> Iterator[Sequence[Any]]:
    """With ranges, and with a row wherever a small part changed: a sum that stays as it is would tell by how much."""
    for period, group in groupby(versions, itemgetter(1)):
        own, held = list(group), mask.held(total, period, 1)
        if not len(held):
            yield from own
            continue
        changes = {*held["known_at"].tolist(), *held["replaced_at"].tolist()} - {row[-1] for row in own}
        for row, ends in zip(own, [*(row[-1] for row in own[1:]), until + 1], strict=True):
            key, _, value, status, flag, known_at = row
            # Only where the sum still holds. One that lags behind its parts would be out by just that count.
            moves = (
                at for at in sorted(changes) if known_at < at < ends and (ends > until or ends - at > _CATCHING_UP)
            )
            for at in (known_at, *(at for at in moves if _parts_come_to(mask.connection, total, period, at) == value)):
                yield key, period, value and mask.shown(value, held, at), status, flag, at


def _parts_come_to(connection: Connection, total: Series, period: int, at: int) -> float:
    rollup, slack = rollups.find(connection, [total.id])[total.id], HALF_WEEK * (total.frequency is Frequency.WEEK)
    parts = figures.as_of(connection, rollup.addends or rollup.parts, instant(at), period - slack, period + slack)
    return float(np.nansum(parts.value))


def _yes(truth: object) -> str:
    return "yes" if truth else "no"


def _series(known: Iterable[Series], credits: dict[str, str]) -> Rows:
    yield "series_id", "source", "credit", "indicator", "frequency", "labels", "total", "derived", "measure"
    for member in known:
        labels = "; ".join(f"{column}={value}" for column, value in member.labels)
        credit = credits.get(member.dataset, member.dataset)
        yield (
            member.id,
            member.dataset,
            credit,
            member.indicator,
            member.frequency,
            labels,
            _yes(member.total),
            _yes(member.derived),
            member.measure,
        )


def _events(connection: Connection, when: datetime, mask: Mask) -> Rows:
    words, counts = (
        ("episode", "rule", "kind", "direction", "level", "window"),
        ("observed", "expected", "low", "high"),
    )
    yield "known_at", "series_id", "series", "period", *words, *counts, "flags", "reason", "settings"
    for recorded in sorted(
        (entry for entry in episodes.find_events(connection, as_decided=True) if entry.known_at <= when),
        key=lambda entry: entry.known_at,
    ):
        own = mask.of(recorded.event.series)
        event = own.event(recorded.event)
        # The words are those of the day, unless they hold a count that must be masked.
        masked = reason(event, own.show)
        yield (
            *(
                recorded.known_at,
                event.series.id,
                event.series.title,
                periods.label(event.series.frequency, event.period),
            ),
            *(getattr(event, name) for name in words),
            *(own.cell(getattr(event, name)) for name in counts),
            *(
                "; ".join(event.flags),
                event.reason if masked == reason(recorded.event, Mask(0).show) else masked,
                recorded.rules,
            ),
        )


def _as_sent(connection: Connection, when: datetime, mask: SumMask, sources_of: Mapping[str, str]) -> list[Message]:
    """The messages written by then, the earliest first."""
    written = [message for message in reversed(messages.find(connection)) if message.created_at <= when]
    told, every_source = messages.events_told(connection, (message.id for message in written)), {*sources_of.values()}

    def could_reveal(message: Message) -> bool:
        # An event's id starts with that of its series. A digest or a notice may speak of any source.
        about = {sources_of.get(event.partition("-")[0]) for event in told.get(message.id, {}).values()}
        about = about if about and None not in about and message.kind not in messages.DIGESTS else {*every_source}
        return any(mask.small.exist(source, message.created_at) for source in about if source)

    return [
        replace(message, subject=struck_out(message.subject), text=struck_out(message.text))
        if mask.protects and could_reveal(message)
        else message
        for message in written
    ]


def _messages(connection: Connection, when: datetime, written: Sequence[Message]) -> Rows:
    yield "message_id", "created_at", "kind", "approval", "decided_at", "decided_by", "episodes", "subject", "text"
    told = messages.events_told(connection, (sent.id for sent in written))
    for message in written:
        later = message.decided_at is not None and message.decided_at > when
        approval = (Approval.HELD, None, None) if later else (message.state, message.decided_at, message.decided_by)
        yield (
            message.id,
            message.created_at,
            message.kind,
            *approval,
            " ".join(told.get(message.id, ())),
            message.subject,
            message.text,
        )


def _deliveries(connection: Connection, when: datetime, written: Sequence[Message]) -> Rows:
    yield "message_id", "subject", "channel", "target", "sent", "sent_at", "first_failed_at"
    subjects = {message.id: message.subject for message in written}
    for delivery in (row for row in outbox.find(connection) if row.message_id in subjects):
        sent_at = _by_then(delivery.sent_at, when)
        fate = (_yes(sent_at), sent_at, _by_then(delivery.failed_at, when))
        yield delivery.message_id, subjects[delivery.message_id], delivery.channel, delivery.target, *fate


def _actions(connection: Connection, when: datetime, mask: SumMask, sources_of: Mapping[str, str]) -> Rows:
    yield "at", "author", "action", "subject", "detail", "reason"
    for action in (taken for taken in actions.find(connection) if taken.at <= when):
        source = sources_of.get(action.subject) if action.verb is Verb.CONFIRMED and mask.protects else None
        detail = struck_out(action.detail) if source and mask.small.exist(source) else action.detail
        yield action.at, action.author, action.verb, action.subject, detail, action.reason


def _silences(connection: Connection, when: datetime) -> Rows:
    yield "silence_id", "match", "author", "reason", "created_at", "until", "lifted_at"
    for silence in (row for row in silences.find(connection) if row.created_at <= when):
        yield (
            silence.id,
            str(silence.match),
            silence.author,
            silence.reason,
            silence.created_at,
            silence.until,
            _by_then(silence.lifted_at, when),
        )


def _forecasts(connection: Connection, known: Iterable[Series], when: datetime, mask: Mask) -> Rows:
    """Each series' latest forecast by then."""
    yield "series_id", "series", "issued_at", "model", "period", "q10", "q50", "q90"
    steps = defaultdict(list)
    for step in record.last_forecasts(connection, when):
        steps[step.series_id].append(step)
    for member in known:
        for step in steps.get(member.id, ()):
            quantiles = map(mask.of(member).cell, (step.q10, step.q50, step.q90))
            period = periods.label(Frequency(step.frequency), step.period)
            yield member.id, member.title, step.issued_at, step.model, period, *quantiles
