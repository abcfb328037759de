"""Observations as a clean long table."""

import csv
from typing import TextIO

import numpy as np

from forenote.core import periods
from forenote.core.records import Observations, Status
from forenote.core.spreadsheet import as_text

_OWN = ("period", "frequency", "value", "status")


def write_csv(observations: Observations, out: TextIO) -> None:
    """The labels, then period, frequency, value and status. Several indicators get a column too."""
    labels = [dict(one.labels) for one in observations.series]
    if len({one.indicator for one in observations.series}) > 1:
        labels = [
            {**own, "indicator": one.indicator} | own for own, one in zip(labels, observations.series, strict=True)
        ]
    columns = list(dict.fromkeys(column for own in labels for column in own))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow([*(f"{column} (label)" if column in _OWN else as_text(column) for column in columns), *_OWN])

    distinct, position = np.unique(observations.value, return_inverse=True)
    values = np.array(["" if np.isnan(value) else f"{value:.15g}" for value in distinct], object)[position]
    statuses = np.array([status.text for status in Status], object)[observations.status]
    for at, (one, own) in enumerate(zip(observations.series, labels, strict=True)):
        span = slice(observations.bounds[at], observations.bounds[at + 1])
        lead, frequency = [as_text(own.get(column, "")) for column in columns], one.frequency.value
        written = periods.labels(one.frequency, observations.period[span]).tolist()
        writer.writerows(
            (*lead, period, frequency, value, status)
            for period, value, status in zip(written, values[span], statuses[span], strict=True)
        )
