"""What sources do with readings before they yield them."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from forenote.core import periods
from forenote.core.records import Observations, Status, digest
from forenote.ingest.reading import Reading


def merged(readings: Sequence[Reading], notes: Sequence[str] = ()) -> Reading:
    """One release from several replies. Where two have a figure, the later one stays."""
    return Reading(
        Observations.concat(reading.observations for reading in readings),
        tuple(reject for reading in readings for reject in reading.rejects),
        tuple(dict.fromkeys([*(note for reading in readings for note in reading.notes), *notes])),
        next((reading.credit for reading in readings), ""),
        max((reading.published_at for reading in readings if reading.published_at), default=None),
    )


def is_news(memory: dict[str, Any], reading: Reading, key: str = "figures") -> bool:
    """It differs from the last reading that was asked about under this key."""
    table = reading.observations
    numbers = np.concatenate([table.row, table.period, table.value, table.status]).tobytes()
    content = digest([one.id for one in table.series], table.flag.tolist(), hashlib.sha256(numbers).hexdigest())
    before, memory[key] = memory.get(key), content
    return content != before


def running_as_partial(reading: Reading, now: datetime) -> Reading:
    """A live table has figures for periods that are not over. No zero is implied for those."""
    table, today = reading.observations, periods.from_date(now.date())
    running = np.zeros(len(table), bool)
    for frequency in {series.frequency for series in table.series}:
        alike = np.array([series.frequency is frequency for series in table.series])[table.row]
        running |= alike & (periods.shift(frequency, table.period, 1) > today)
    status = np.where(running & (table.status == Status.OK), Status.PARTIAL, table.status).astype(np.int8)
    return replace(reading, observations=replace(table, status=status).take(~running | (status != Status.IMPLIED)))
