"""The alerts and points of a replay, as CSV files and as DataFrames."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from forenote.core import periods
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
        self.header = [*self._fields, *(f"{name} (label)" if name in used else name for name in self._names)]

    def of(self, series: Series) -> list[str]:
        labels = dict(series.labels)
        return [
            *(str(getattr(series, name)) for name in self._fields),
            *(labels.get(name, "") for name in self._names),
        ]


def labels_of(series: Sequence[Series]) -> Labels:
    return Labels(series, {*ALERT_COLUMNS, *POINT_COLUMNS})


def alerts_frame(events: Iterable[Event], labels: Labels) -> pd.DataFrame:
    """By period. Within a period the events keep their order."""
    ordered, names = _by_period(events), [*labels.header, *ALERT_COLUMNS]
    rows = [
        [*labels.of(one.series), *_what(one), *figures, " ".join(one.detectors), one.reason]
        for one, figures in zip(ordered, _figures(ordered).tolist(), strict=True)
    ]
    numbers = {"window": "int64"} | dict.fromkeys(("observed", "expected", "low", "high"), "float64")
    return pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names, "str") | numbers)


def alert_lines(events: Iterable[Event], labels: Labels) -> str:
    """The same as CSV, with its header. A reason is Forenote's own words, and holds no quotation mark."""
    ordered = _by_period(events)
    series = list({one.series.id: one.series for one in ordered}.values())
    leads = dict(zip((one.id for one in series), _leads(series, labels), strict=True))
    lines = [
        f'{leads[one.series.id]}{",".join(_what(one))},{figures},{" ".join(one.detectors)},"{one.reason}"\n'
        for one, figures in zip(ordered, _rows(_figures(ordered)), strict=False)
    ]
    return "".join([*csv_lines([[*labels.header, *ALERT_COLUMNS]]), "\n", *lines])


def _by_period(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=attrgetter("period"))


def _what(event: Event) -> list[str]:
    period = periods.label(event.series.frequency, event.period)
    return [period, str(event.kind), str(event.direction), str(event.level), str(event.window)]


def _figures(events: Sequence[Event]) -> Floats:
    return np.array([(one.observed, one.expected, one.low, one.high) for one in events], float).reshape(-1, 4).round(1)


def _leads(series: Sequence[Series], labels: Labels) -> list[str]:
    """Each series' cells, with the comma after them."""
    return [line[:-1] for line in csv_lines([*labels.of(one), "x"] for one in series)]


def points_frame(blocks: Iterable[Verdicts], labels: Labels) -> pd.DataFrame:
    names, frames = [*labels.header, *POINT_COLUMNS], []
    for verdicts in blocks:
        table = verdicts.observations
        cells = np.array([labels.of(one) for one in table.series], object)[table.row]
        days, numbers, notes = _points(verdicts)
        frames.append(pd.DataFrame(dict(zip(names, [*cells.T, days, *numbers.T, notes], strict=True))))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=names)


def point_lines(verdicts: Verdicts, labels: Labels) -> str:
    """The same rows as CSV, several times faster than cell by cell."""
    table = verdicts.observations
    leads = _leads(table.series, labels)
    days, numbers, notes = _points(verdicts)
    rows = zip(np.array(leads, object)[table.row].tolist(), days.tolist(), _rows(numbers), notes.tolist(), strict=True)
    return "".join([f"{lead}{day},{cells},{note}\n" for lead, day, cells, note in rows])


def _points(verdicts: Verdicts) -> tuple[NDArray[np.object_], Floats, NDArray[np.object_]]:
    """Each figure's period, numbers and note."""
    table = verdicts.observations
    band = (column.round(1) for column in (verdicts.expected, verdicts.low, verdicts.high))
    numbers = np.column_stack([table.value, *band, *(verdicts.statistics[name].round(3) for name in DETECTORS)])
    marks, mark = np.unique(verdicts.note * len(Status) + table.status, return_inverse=True)
    notes = np.array([_note(*divmod(one, len(Status))) for one in marks.tolist()], object)
    return period_labels(table), numbers + 0.0, notes[mark]


def _rows(numbers: Floats) -> list[str]:
    """Each row's cells, joined. orjson writes numbers ten times as fast as the csv module or pandas."""
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text.replace("null", "").replace(".0,", ",").replace(".0]", "]")[2:-2].split("],[")


def _note(note: int, status: int) -> str:
    words = [] if status == Status.OK else [Status(status).text]
    return "; ".join([*words, *(text for flag, text in NOTE_TEXT.items() if note & flag)])
