"""Observations as a clean long table: the labels, then period, frequency, value and status."""

from typing import TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Status
from forenote.reports.files import csv_lines

_OWN = ("period", "frequency", "value", "status")
_STATUSES = np.array([status.text for status in Status], object)
_BLOCK = 100_000


def figures_frame(observations: Observations) -> pd.DataFrame:
    """What `forenote read` prints. The value is a float, and all else is text."""
    names, cells = _labels(observations)
    labels = np.array(cells, object).reshape(len(cells), len(names))
    frequencies = np.array([series.frequency.value for series in observations.series], object)
    columns = (
        *(labels[observations.row, at] for at in range(len(names))),
        period_labels(observations),
        frequencies[observations.row],
        observations.value,
        _STATUSES[observations.status],
    )
    return pd.DataFrame(dict(zip((*names, *_OWN), columns, strict=True)))


def print_figures(observations: Observations, out: TextIO) -> None:
    """As CSV. Each series' labels and each distinct number are written out once, and then only joined."""
    names, cells = _labels(observations)
    header, *leads = csv_lines([[*names, *_OWN], *([*own, "", ""] for own in cells)])
    out.write(header + "\n")
    starts = np.array([lead[:-1] for lead in leads], object)
    frequencies = np.array([series.frequency.value for series in observations.series], object)
    position, distinct = pd.factorize(observations.value, use_na_sentinel=False)
    values = np.array(["" if np.isnan(value) else f"{value:.15g}" for value in distinct], object)
    written = period_labels(observations)
    for first in range(0, len(observations), _BLOCK):
        part = slice(first, first + _BLOCK)
        row, status = observations.row[part], observations.status[part]
        rows = zip(starts[row], written[part], frequencies[row], values[position[part]], _STATUSES[status], strict=True)
        out.write("".join([f"{lead}{period},{each},{value},{said}\n" for lead, period, each, value, said in rows]))


def _labels(observations: Observations) -> tuple[list[str], list[list[str]]]:
    """The label columns' names, and each series' cells. Several indicators get a column too."""
    labels = [dict(series.labels) for series in observations.series]
    if len({series.indicator for series in observations.series}) > 1:
        labels = [
            {**own, "indicator": series.indicator} | own
            for own, series in zip(labels, observations.series, strict=True)
        ]
    columns = list(dict.fromkeys(column for own in labels for column in own))
    names = [f"{column} (label)" if column in _OWN else column for column in columns]
    return names, [[own.get(column, "") for column in columns] for own in labels]


def period_labels(observations: Observations) -> NDArray[np.object_]:
    known = list(Frequency)
    kind = np.array([known.index(series.frequency) for series in observations.series], np.int64)[observations.row]
    position, keys = pd.factorize(len(known) * observations.period + kind)
    texts = [periods.label(known[key % len(known)], key // len(known)) for key in keys.tolist()]
    written: NDArray[np.object_] = np.array(texts, object)[position]
    return written
