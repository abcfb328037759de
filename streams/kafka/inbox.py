"""The public inbox: its single observations, their relay to each series' own partition, and how they join into frames.

The relay sends before it moves its offset, so a crash in between relays a message twice. Each carries its inbox
offset, and `judging` drops those that it has had.
"""

import codecs
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import orjson

from forenote.core import periods, vocabulary
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Observations, Release, Role, Series, Status
from forenote.ingest.tables import labels as table_labels
from forenote.store import dead_letters, offsets
from forenote.store.database import Store
from forenote.store.dead_letters import DeadLetter
from forenote.store.offsets import Partition
from forenote.streams.kafka import decoding
from forenote.streams.kafka.cluster import Cluster, KafkaRecord
from forenote.streams.kafka.decoding import MAX_FRAME_BYTES, Refused
from forenote.streams.kafka.messages import VERSION, ObservationMessage, Reason, parse_period
from forenote.streams.kafka.partitions import Batch

_EARLIEST_ZONE = timedelta(hours=14)
"""The sender's time zone is unknown. A day has begun once it has anywhere."""
_STAMPED = b'{"offset":%d,"known_at":%b,"observation":%b}'
_SAME_MOMENT = timedelta(seconds=2)

_Key = tuple[str, str, Frequency, tuple[tuple[str, str], ...]]


class InboxFigure(NamedTuple):
    series: Series
    period: int
    value: float
    status: Status
    flag: str
    known_at: datetime


def figure(message: ObservationMessage, known_at: datetime, zone: tzinfo = UTC) -> InboxFigure:
    """A period is over once it is in the monitor's time zone."""
    period, (today, latest_today) = parse_period(message.frequency, message.period), _dates(known_at, zone)
    if period > latest_today:
        # Stored, it would make every true figure up to that date a late one.
        raise Refused(Reason.INVALID, "period: it has not begun yet")
    if message.status:
        status = Status[message.status.upper()]
    elif message.value is None:
        status = Status.MISSING
    else:
        status = Status.PARTIAL if _following(message.frequency, period) > today else Status.OK
    key = message.dataset, message.indicator, message.frequency, tuple(message.labels.items())
    series = _described(key, message.role, message.origin, message.place, message.total)
    return InboxFigure(
        series, period, np.nan if message.value is None else message.value, status, message.flag, known_at
    )


def frames(figures: Sequence[InboxFigure]) -> Iterator[Frame]:
    """As few frames as give the same decisions as one frame for each figure.

    A revision or a late figure starts a new frame. So does a figure that came over two seconds after the frame's
    first, since a frame has one time at which it became known.
    """
    by_source: dict[str, list[InboxFigure]] = {}
    for one in figures:
        by_source.setdefault(one.series.dataset, []).append(one)
    for own in by_source.values():
        run: list[InboxFigure] = []
        last: dict[str, int] = {}
        for one in own:
            previous = last.get(one.series.id)
            backwards = previous is not None and one.period <= previous
            if backwards or (run and abs(one.known_at - run[0].known_at) > _SAME_MOMENT):
                yield _frame(run)
                run, last = [], {}
            run.append(one)
            last[one.series.id] = one.period
        yield _frame(run)


def _frame(run: Sequence[InboxFigure]) -> Frame:
    series, period, value, status, flag, known_at = zip(*run, strict=True)
    release = Release(uuid4().hex, series[0].dataset, max(known_at), frames=0)
    return Frame(release, 0, Observations.build(series, np.arange(len(run)), period, value, status, flag))


@lru_cache(maxsize=256)
def _dates(instant: datetime, zone: tzinfo) -> tuple[int, int]:
    """The day that it is in the zone, and the latest that it is anywhere."""
    here, anywhere = instant.astimezone(zone), instant.astimezone(UTC) + _EARLIEST_ZONE
    return periods.from_date(here.date()), periods.from_date(anywhere.date())


@lru_cache(maxsize=4096)
def _following(frequency: Frequency, period: int) -> int:
    return periods.after(frequency, period)


@lru_cache(maxsize=decoding.SERIES_KEPT)
def _described(named: _Key, role: Role, origin: str | None, place: str | None, total: bool | None) -> Series:
    """What the message leaves unsaid is read from its labels, as from a table's columns."""
    key = Series(*named)
    guessed = table_labels.describe([key])[0]
    total = any(vocabulary.is_total(label) for _, label in key.labels) if total is None else total
    return replace(key, role=role, origin=origin or guessed.origin, place=place or guessed.place, total=total)


def relay(store: Store, cluster: Cluster, batch: Batch, now: datetime) -> list[DeadLetter]:
    """Gives the messages that it set aside."""
    with store.read() as connection:
        stored = offsets.load(connection).get(batch.partition)
    accepted: dict[Partition, list[bytes]] = defaultdict(list)
    refused = []
    for appended_ms, together in groupby(batch.unread(stored.offset if stored else None), lambda one: one.appended_ms):
        known_at = now if appended_ms is None else datetime.fromtimestamp(appended_ms / 1000, UTC)
        stamp = orjson.dumps(known_at)
        for offset, value, _ in together:
            try:
                series = figure(decoding.observation(value), known_at).series
            except Refused as error:
                refused.append(batch.dead_letter(offset, error, now))
            else:
                # The message goes on as it came, which is much quicker than writing it anew.
                text = (value or b"").removeprefix(codecs.BOM_UTF8)
                accepted[cluster.topics.of(series)].append(_STAMPED % (offset, stamp, text))
    queues = {home: _envelopes(batch, stamped) for home, stamped in accepted.items()}
    # One envelope a partition at a time: were a later one to arrive and an earlier one not, that would count as had.
    while turn := [
        KafkaRecord(home.topic, text, home.number) for home, rest in queues.items() if (text := next(rest, b""))
    ]:
        cluster.send(turn)
    with store.write() as connection:
        batch.unread(offsets.lock(connection, batch.partition, batch.topic_id))  # A restore meanwhile is a gap.
        offsets.advance(connection, batch.partition, batch.stop)
        return dead_letters.add(connection, refused)


def _envelopes(batch: Batch, stamped: Sequence[bytes]) -> Iterator[bytes]:
    """Each is a `RelayedMessage`."""
    head = {"version": VERSION, "type": "relayed", "inbox": batch.topic_id, "partition": batch.partition.number}
    text = orjson.dumps(head | {"observations": orjson.Fragment(b"[%b]" % b",".join(stamped))})
    if len(text) <= MAX_FRAME_BYTES:
        yield text
    else:
        yield from _envelopes(batch, stamped[: len(stamped) // 2])
        yield from _envelopes(batch, stamped[len(stamped) // 2 :])
