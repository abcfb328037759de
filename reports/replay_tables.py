"""alerts.csv and points.csv."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import orjson

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Series, Status
from forenote.core.spreadsheet import as_text
from forenote.core.verdicts import NOTE_TEXT, Event, Verdicts
from forenote.detectors.rules import DETECTORS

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


class Labels:
    """The columns that name a series in an output file: the input's own, and whatever else tells series apart."""

    def __init__(self, series: Sequence[Series], taken: Iterable[str]) -> None:
        self._names = list(dict.fromkeys(name for one in series for name, _ in one.labels))
        self._fields: list[str] = []
        for name in ("dataset", "indicator", "frequency"):
            if (
                len({tuple(self.of(one)) for one in series}) < len(series)
                and len({getattr(one, name) for one in series}) > 1
            ):
                self._fields.append(name)
        used = {*taken, *self._fields}
        self.header = [*self._fields, *(as_text(f"{name} (label)" if name in used else name) for name in self._names)]

    def of(self, series: Series) -> list[str]:
        labels = dict(series.labels)
        cells = [
            *(str(getattr(series, name)) for name in self._fields),
            *(labels.get(name, "") for name in self._names),
        ]
        return [as_text(cell) for cell in cells]


def write_alerts(path: Path, events: Iterable[Event], labels: Labels) -> None:
    """By period, and within it in the order given."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*labels.header, *ALERT_COLUMNS])
        for event in sorted(events, key=lambda event: event.period):
            figures = (_plain(value) for value in (event.observed, event.expected, event.low, event.high))
            what = (periods.label(event.series.frequency, event.period), event.kind, event.direction, event.level)
            writer.writerow(
                [*labels.of(event.series), *what, event.window, *figures, " ".join(event.detectors), event.reason]
            )


class Points:
    """Writes points.csv a block at a time."""

    def __init__(self, file: TextIO, labels: Labels) -> None:
        self._file, self._labels = file, labels
        file.write(_line([*labels.header, *POINT_COLUMNS]) + "\n")

    def write(self, verdicts: Verdicts) -> None:
        table = verdicts.observations
        starts = np.array([_line([*self._labels.of(one), "-"])[:-1] for one in table.series], object)[table.row]
        monthly = np.array([one.frequency is Frequency.MONTH for one in table.series])[table.row]
        keys, key = np.unique(2 * table.period + monthly, return_inverse=True)
        days = [periods.label(Frequency.MONTH if one % 2 else Frequency.DAY, one // 2) for one in keys.tolist()]
        band = (column.round(1) for column in (verdicts.expected, verdicts.low, verdicts.high))
        numbers = np.column_stack([table.value, *band, *(verdicts.statistics[name].round(3) for name in DETECTORS)])
        marks, mark = np.unique(verdicts.note * len(Status) + table.status, return_inverse=True)
        notes = [_note(*divmod(one, len(Status))) for one in marks.tolist()]
        rows = zip(starts.tolist(), key.tolist(), _rows(numbers), mark.tolist(), strict=True)
        self._file.write("".join([f"{start}{days[day]},{cells},{notes[note]}\n" for start, day, cells, note in rows]))


def _rows(numbers: Floats) -> list[str]:
    """Each row's cells, joined. orjson writes numbers ten times as fast as the csv module or pandas."""
    text = orjson.dumps(np.ascontiguousarray(numbers + 0.0), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text.replace("null", "").replace(".0,", ",").replace(".0]", "]")[2:-2].split("],[")


def _note(note: int, status: int) -> str:
    words = [] if status == Status.OK else [Status(status).text]
    return "; ".join([*words, *(text for flag, text in NOTE_TEXT.items() if note & flag)])


def _plain(value: float) -> str:
    return "" if value != value else f"{value:.1f}".removesuffix(".0")


def _line(cells: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")
