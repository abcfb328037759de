"""The alerts and points of a replay, as CSV files and as DataFrames."""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter

import numpy as np
import orjson
from numpy.typing import NDArray

from forenote.core import periods
from forenote.core.libraries import pd
from forenote.core.records import Floats, Series, Status
from forenote.core.verdicts import NOTE_TEXT, Event, Verdicts
from forenote.detectors.rules import DETECTORS
from forenote.reports.figures_table import period_labels
from forenote.reports.files import csv_lines

ALERT_COLUMNS = (
    "period",
    "kind",
    "direction",
    "level",
    "window",
    "observed",
    "expected",
    "low",
    "high",
    "detectors",
    "reason",
)
POINT_COLUMNS = ("period", "value", "expected", "low", "high", *DETECTORS, "note")

_LISTED = 20_000


class Labels:
    """The columns that name a series in an output file: the input's own, and whatever else tells series apart."""

    def __init__(self, series: Sequence[Series], taken: Iterable[str]) -> None:
        self._names = list(dict.fromkeys(name for named in series for name, _ in named.labels))
        self._fields: list[str] = []
        for name in ("dataset", "indicator", "frequency"):
            if (
                len({tuple(self.of(named)) for named in series}) < len(series)
                and len({getattr(named, name) for named in series}) > 1
            ):
                self._fields.append(name)
        used = {*taken, *self._fields}
        self.header = [*self._fields, *(f"{name} (label)" if name in used else name for name in self._names)]

    def of(self, series: Series) -> list[str]:
        labels = dict(series.labels)
        return [
            *(str(getattr(series, name)) for name in self._fields),
            *(labels.get(name, "") for name in self._names),
        ]


def labels_of(series: Sequence[Series]) -> Labels:
    return Labels(series, {*ALERT_COLUMNS, *POINT_COLUMNS})


def alerts_frame(events: Iterable[Event], labels: Labels) -> "pd.DataFrame":
    """By period. Within a period the events keep their order."""
    ordered, names = sorted(events, key=attrgetter("period")), [*labels.header, *ALERT_COLUMNS]
    rows = [
        [*labels.of(event.series), *_what(event), *figures, " ".join(event.detectors), event.reason]
        for event, figures in zip(ordered, _figures(ordered).tolist(), strict=True)
    ]
    numbers = {"window": "int64"} | dict.fromkeys(("observed", "expected", "low", "high"), "float64")
    return pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names, "str") | numbers)


def alert_lines(events: Sequence[Event], labels: Labels) -> list[bytes]:
    """The same rows as CSV, in the events' order. A reason is Forenote's own words, and holds no quotation mark."""
    series = list({event.series.id: event.series for event in events}.values())
    leads = dict(zip((named.id for named in series), _leads(series, labels), strict=True))
    rows = zip(events, _rows(_figures(events)), strict=False)
    return [
        (
            f'{leads[event.series.id]}{",".join(_what(event))},{cells}{" ".join(event.detectors)},"{event.reason}"\n'
        ).encode()
        for event, cells in rows
    ]


def _what(event: Event) -> list[str]:
    period = periods.label(event.series.frequency, event.period)
    return [period, f"{event.kind}", f"{event.direction}", f"{event.level}", f"{event.window}"]


def _figures(events: Sequence[Event]) -> Floats:
    return (
        np.array([(event.observed, event.expected, event.low, event.high) for event in events], float)
        .reshape(-1, 4)
        .round(1)
    )


def _leads(series: Sequence[Series], labels: Labels) -> list[str]:
    """Each series' cells, with the comma after them."""
    return [line[:-1] for line in csv_lines([*labels.of(named), "x"] for named in series)]


def points_frame(blocks: Iterable[Verdicts], labels: Labels) -> "pd.DataFrame":
    names, frames = [*labels.header, *POINT_COLUMNS], []
    for verdicts in blocks:
        table = verdicts.observations
        cells = np.array([labels.of(series) for series in table.series], object)[table.row]
        days, numbers, notes = _points(verdicts)
        frames.append(pd.DataFrame(dict(zip(names, [*cells.T, days, *numbers.T, notes], strict=True))))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=names)


def point_lines(verdicts: Verdicts, labels: Labels) -> bytes:
    """The same rows as CSV. Cells are padded with NUL to one width, so that arrays can join them."""
    table, (days, numbers, notes) = verdicts.observations, _points(verdicts)
    decimals = (0, 1, 1, 1, *[3] * len(DETECTORS))
    ends = np.full(len(table), b"\n")
    ends[table.bounds[1:] - 1] = b"\r"
    columns = [_texts(days, ","), *map(_cells, numbers.T.copy(), decimals), _texts(notes, ""), ends]
    padded = np.hstack([column.view(np.uint8).reshape(len(table), -1) for column in columns])
    by_series = padded.tobytes().translate(None, b"\0").split(b"\r")
    leads = (lead.encode() for lead in _leads(table.series, labels))
    return b"".join(
        [lead + rows.replace(b"\n", b"\n" + lead) + b"\n" for lead, rows in zip(leads, by_series, strict=False)]
    )


def _texts(column: NDArray[np.object_], end: str) -> NDArray[np.bytes_]:
    position, distinct = pd.factorize(column)
    return np.array([text + end for text in distinct], bytes)[position]


def _cells(column: Floats, decimals: int) -> NDArray[np.bytes_]:
    """Small numbers are looked up, and only the others are written out."""
    steps = np.rint(column * 10**decimals)
    listed = (np.abs(steps) < _LISTED) & (steps / 10**decimals == column) & (len(column) > _LISTED)
    others = np.array(_rows(column[~listed, None]), bytes)
    if not listed.any():
        return others
    known = _small_numbers(decimals)
    cells = known[np.where(listed, steps + _LISTED, 0).astype(np.intp)].astype(
        np.result_type(known, others), copy=False
    )
    cells[~listed] = others
    return cells


@cache
def _small_numbers(decimals: int) -> NDArray[np.bytes_]:
    return np.array(_rows(np.arange(-_LISTED, _LISTED)[:, None] / 10**decimals), bytes)


def _points(verdicts: Verdicts) -> tuple[NDArray[np.object_], Floats, NDArray[np.object_]]:
    """Each figure's period, numbers and note."""
    table = verdicts.observations
    band = (column.round(1) for column in (verdicts.expected, verdicts.low, verdicts.high))
    numbers = np.column_stack([table.value, *band, *(verdicts.statistics[name].round(3) for name in DETECTORS)])
    marks, mark = np.unique(verdicts.note * len(Status) + table.status, return_inverse=True)
    notes = np.array([_note(*divmod(both, len(Status))) for both in marks.tolist()], object)
    return period_labels(table), numbers + 0.0, notes[mark]


def _rows(numbers: Floats) -> list[str]:
    """Each row's cells, each with its comma. orjson writes numbers ten times as fast as the csv module or pandas."""
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text[2:-1].replace("null", "").replace("]", ",]").replace(".0,", ",").replace(",[", "").split("]")[:-1]


def _note(note: int, status: int) -> str:
    words = [] if status == Status.OK else [Status(status).text]
    return "; ".join([*words, *(text for flag, text in NOTE_TEXT.items() if note & flag)])
