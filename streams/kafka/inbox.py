"""The public inbox: its single observations, their relay to each series' own partition, and how they join into frames.

The relay sends before it moves its offset, so a crash in between relays a message twice. Each carries its inbox
offset, and `transaction` drops those that it has had.
"""

import codecs
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import orjson

from forenote.core import periods, vocabulary
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Measure, Observations, Release, Role, Series, Status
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

_DESCRIPTION = attrgetter("dataset", "indicator", "frequency", "role", "origin", "place", "total", "measure")
_STATUSES = {status.text: status for status in Status}


class InboxFigure(NamedTuple):
    series: Series
    period: int
    value: float
    status: Status
    flag: str
    base: float | None
    known_at: datetime


class InboxReader:
    """Reads the messages that became known at one instant. A period is over once it is in the monitor's time zone."""

    def __init__(self, known_at: datetime, zone: tzinfo = UTC) -> None:
        self.known_at = known_at
        self._today = periods.from_date(known_at.astimezone(zone).date())
        self._latest_today = periods.from_date((known_at.astimezone(UTC) + _EARLIEST_ZONE).date())

    def series(self, message: ObservationMessage) -> Series:
        """Refuses a period that has not begun. Stored, it would make every true figure up to it a late one."""
        if parse_period(message.frequency, message.period) > self._latest_today:
            raise Refused(Reason.INVALID, "period: it has not begun yet")
        return _described(*_DESCRIPTION(message), *message.labels, *message.labels.values())

    def figure(self, message: ObservationMessage) -> InboxFigure:
        series, period, value = self.series(message), parse_period(message.frequency, message.period), message.value
        status = message.status or ("missing" if value is None else "ok")
        if not message.status and value is not None and periods.after(message.frequency, period) > self._today:
            status = "partial"
        said = np.nan if value is None else value, _STATUSES[status], message.flag, message.base
        return InboxFigure._make((series, period, *said, self.known_at))


def frames(figures: Sequence[InboxFigure]) -> Iterator[Frame]:
    """As few frames as give the same decisions as one frame for each figure.

    A revision or a late figure starts a new frame. So does a figure that came over two seconds after the frame's
    first, since a frame has one time at which it became known.
    """
    by_source: dict[str, list[InboxFigure]] = {}
    for figure in figures:
        by_source.setdefault(figure.series.dataset, []).append(figure)
    for own in by_source.values():
        run: list[InboxFigure] = []
        last: dict[str, int] = {}
        for known_at, together in groupby(own, attrgetter("known_at")):
            pause = bool(run) and abs(known_at - run[0].known_at) > _SAME_MOMENT
            for figure in together:
                key, period = figure.series.id, figure.period
                if pause or (key in last and period <= last[key]):
                    yield _frame(run)
                    run, last, pause = [], {}, False
                run.append(figure)
                last[key] = period
        yield _frame(run)


def _frame(run: Sequence[InboxFigure]) -> Frame:
    series, *columns, known_at = zip(*run, strict=True)
    release = Release(uuid4().hex, series[0].dataset, max(known_at), frames=0)
    return Frame(release, 0, Observations.build(series, np.arange(len(run)), *columns))


@lru_cache(maxsize=decoding.SERIES_KEPT)
def _described(
    dataset: str, indicator: str, frequency: Frequency, role: Role, origin: str | None, place: str | None,
    total: bool | None, measure: Measure, *labels: str,
) -> Series:  # fmt: skip
    """What the message leaves unsaid is read from its labels, as from a table's columns. All columns come first."""
    half = len(labels) // 2
    key = Series(dataset, indicator, frequency, tuple(zip(labels[:half], labels[half:], strict=True)), measure=measure)
    guessed = table_labels.describe([key])[0]
    total = any(vocabulary.is_total(label) for _, label in key.labels) if total is None else total
    return replace(key, role=role, origin=origin or guessed.origin, place=place or guessed.place, total=total)


def relay(store: Store, cluster: Cluster, batch: Batch, now: datetime) -> list[DeadLetter]:
    """Gives the messages that it set aside."""
    with store.read() as connection:
        stored = offsets.load(connection).get(batch.partition)
    accepted: dict[Partition, list[bytes]] = defaultdict(list)
    refused = []
    for appended_ms, together in groupby(
        batch.unread(stored.offset if stored else None), lambda received: received.appended_ms
    ):
        known_at = now if appended_ms is None else datetime.fromtimestamp(appended_ms / 1000, UTC)
        stamp, reader = orjson.dumps(known_at), InboxReader(known_at)
        for offset, value, _ in together:
            try:
                series = reader.series(decoding.observation(value))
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
