"""changes.csv and tuning.html."""

from forenote.core import periods
from forenote.evaluation.history import History
from forenote.evaluation.tuning import words
from forenote.evaluation.tuning.preview import Preview
from forenote.reports.files import csv_bytes
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels

CHANGES, REPORT = "changes.csv", "tuning.html"
MOST_LISTED = 200
_COLUMNS = ("change", "period", "kind", "direction", "level", "window", "observed", "expected", "instead", "reason")


def files(history: History, preview: Preview, lines: str) -> dict[str, str | bytes]:
    labels = Labels(history.final.series, _COLUMNS)
    rows: list[list[object]] = [[*labels.header, *_COLUMNS]]
    for name, changes in (("lost", preview.lost), ("gained", preview.gained)):
        for change in changes:
            event, frequency = change.event, change.event.series.frequency
            what = name, periods.label(frequency, event.period), event.kind, event.direction, event.level
            figures = event.window, event.observed, round(event.expected, 1)
            instead = periods.label(frequency, change.instead.period) if change.instead else ""
            rows.append([*labels.of(event.series), *what, *figures, instead, event.reason])
    page = render(
        "evaluation/tuning.html", history=history, preview=preview, lines=lines, words=words, most=MOST_LISTED
    )
    return {CHANGES: csv_bytes(rows, 3), REPORT: page}
