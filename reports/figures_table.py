"""Observations as a clean long table: the labels, then period, frequency, value and status.

A table with stocks or rates also has the measure, and the base where any rate has one.
"""

from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods
from forenote.core.libraries import pd
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Measure, Observations, Status
from forenote.reports.files import csv_lines

_OWN = ("period", "frequency", "value", "status")
_STATUSES = np.array([status.text for status in Status], object)
_BLOCK = 100_000


def figures_frame(observations: Observations) -> "pd.DataFrame":
    """What `forenote read` prints. The value and the base are floats, and all else is text."""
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
    return pd.DataFrame(dict(zip((*names, *_OWN), columns, strict=True)) | _measures(observations))


def print_figures(observations: Observations, out: TextIO) -> None:
    """As CSV. Each series' labels and each distinct number are written out once, and then only joined."""
    names, cells = _labels(observations)
    more = _measures(observations)
    header, *leads = csv_lines([[*names, *_OWN, *more], *([*own, "", ""] for own in cells)])
    out.write(header + "\n")
    starts = np.array([lead[:-1] for lead in leads], object)
    frequencies = np.array([series.frequency.value for series in observations.series], object)
    values, written = _as_texts(observations.value), period_labels(observations)
    endings = [own if own.dtype == object else _as_texts(own) for own in more.values()]
    for first in range(0, len(observations), _BLOCK):
        part = slice(first, first + _BLOCK)
        row, rest = observations.row[part], _STATUSES[observations.status[part]]
        for column in endings:
            rest = rest + "," + column[part]
        rows = zip(starts[row], written[part], frequencies[row], values[part], rest, strict=True)
        out.write("".join([f"{lead}{period},{each},{value},{said}\n" for lead, period, each, value, said in rows]))


def _as_texts(numbers: Floats) -> NDArray[np.object_]:
    position, distinct = pd.factorize(numbers, use_na_sentinel=False)
    texts: NDArray[np.object_] = np.array(["" if np.isnan(own) else f"{own:.15g}" for own in distinct], object)[
        position
    ]
    return texts


def _measures(observations: Observations) -> dict[str, NDArray[Any]]:
    if all(series.measure is Measure.FLOW for series in observations.series):
        return {}
    measures = np.array([series.measure.value for series in observations.series], object)[observations.row]
    return {"measured_as": measures} | ({} if np.isnan(observations.base).all() else {"base": observations.base})


def _labels(observations: Observations) -> tuple[list[str], list[list[str]]]:
    """The label columns' names, and each series' cells. Several indicators get a column too."""
    labels = [dict(series.labels) for series in observations.series]
    if len({series.indicator for series in observations.series}) > 1:
        labels = [
            {**own, "indicator": series.indicator} | own
            for own, series in zip(labels, observations.series, strict=True)
        ]
    columns = list(dict.fromkeys(column for own in labels for column in own))
    taken = {*_OWN, *_measures(observations)}
    names = [f"{column} (label)" if column in taken else column for column in columns]
    return names, [[own.get(column, "") for column in columns] for own in labels]


def period_labels(observations: Observations) -> NDArray[np.object_]:
    known = list(Frequency)
    kind = np.array([known.index(series.frequency) for series in observations.series], np.int64)[observations.row]
    position, keys = pd.factorize(len(known) * observations.period + kind)
    texts = [periods.label(known[key % len(known)], key // len(known)) for key in keys.tolist()]
    written: NDArray[np.object_] = np.array(texts, object)[position]
    return written
