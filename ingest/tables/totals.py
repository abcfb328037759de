"""Which labels stand for the sum of others."""

from collections.abc import Iterable

import numpy as np

from forenote.core.records import Observations, Series
from forenote.ingest.tables import words

Label = tuple[str, str]
"""A column and one of its values."""


def labels_by_column(series: Iterable[Series]) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}
    for column, label in {pair for one in series for pair in one.labels}:
        columns.setdefault(column, set()).add(label)
    return columns


def named_totals(series: Iterable[Series]) -> set[Label]:
    """Those that say so. `Total` throughout a column sums nothing that is here."""
    return {
        (column, label)
        for column, labels in labels_by_column(series).items()
        for label in labels
        if len(labels) > 1 and (words.is_total(label) or (label == "T" and {"M", "F"} <= labels))
    }


def find_totals(observations: Observations) -> set[Label]:
    """Also a country among its regions, and the like: a label that equals the sum of the others in every period."""
    totals = named_totals(observations.series)
    value = np.nan_to_num(observations.value)
    sizes = np.bincount(observations.row, value)
    own = [dict(one.labels) for one in observations.series]
    for column, labels in labels_by_column(observations.series).items():
        plain = {label: at for at, label in enumerate(label for label in labels if (column, label) not in totals)}
        if len(plain) < 3:
            continue
        position = np.array([plain.get(labels_of.get(column, ""), len(plain)) for labels_of in own])
        by_label = np.bincount(position, sizes)[: len(plain)]
        if 2 * by_label.max() != by_label.sum():
            continue
        largest, of_figure = int(by_label.argmax()), position[observations.row]
        day = observations.period - observations.period.min()
        whole, every = (np.bincount(day, value * chosen) for chosen in (of_figure == largest, of_figure < len(plain)))
        label = list(plain)[largest]
        # Few parts or few distinct figures could add up by chance, but a row without a label is there for that.
        telling = not label or (len(plain) > 3 and len(np.unique(whole[whole > 0])) >= 5)
        if telling and (2 * whole == every).all():
            totals.add((column, label))
    return totals
