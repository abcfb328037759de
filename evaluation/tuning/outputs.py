"""A preview in sentences, as lines for forenote.toml, and as changes.csv and tuning.html."""

import json
import math
from collections import Counter
from collections.abc import Sequence

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.verdicts import Direction, Event
from forenote.evaluation.history import History
from forenote.evaluation.tuning.preview import AlertChange, Preview
from forenote.evaluation.tuning.search import Changes, Fit, Span
from forenote.reports.files import csv_bytes
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels
from forenote.reports.terminal import aligned
from forenote.reports.words import counted

MOST_PRINTED = 8
_CLOSE = 1.25
_HELD = 1.5
"""Within these factors a rate is near what was wanted: where it was fitted, and where it was checked."""


def settings_lines(changes: Changes, sources: Sequence[str] = ()) -> str:
    """For all series, or as a last rule for those of some sources."""
    names = json.dumps(list(sources), ensure_ascii=False)
    head = ["[[rule]]", f"match = {{ source = {names} }}"] if sources else ["[detection]"]
    return "\n".join([*head, *(f"{key} = {value:g}" for key, value in changes.items())])


def where(lines: str) -> str:
    if lines.startswith("[[rule]]"):
        return "add this rule after all others in forenote.toml:"
    return "set these keys in the one [detection] section of forenote.toml:"


def findings(preview: Preview) -> list[str]:
    lost, gained = preview.lost, preview.gained
    moved = sum(change.instead is not None for change in lost)
    near = f" For {moved:,} of the lost, the same series has an alert within three months." if moved else ""
    sentences = _fit(preview, preview.fit) if preview.fit else []
    sentences.append(
        f"Over {preview.series:,} series, {counted(len(lost), 'past alert')} of {len(preview.present):,} would be "
        f"lost and {len(gained):,} gained.{near}"
    )
    if preview.unmoved:
        sentences.append(f"Series that keep a value from their own [[source]] or [[rule]]: {preview.unmoved:,}.")
    return sentences


def _fit(preview: Preview, fit: Fit) -> list[str]:
    fitted, checked = (span.rate(preview.proposed) for span in (fit.fitted, fit.checked))
    wanted = f"Wanted: about {fit.wanted:g} a month."
    if not fit.wanted / _CLOSE <= fitted <= fit.wanted * _CLOSE:
        wanted += f" No setting gives that on {fit.fitted}; the nearest gives {_rate(fitted)}."
    else:
        wanted += f" These settings give {_rate(fitted)} on {fit.fitted}, which they were fitted to."
    held = fit.wanted / _HELD <= checked <= fit.wanted * _HELD
    check = f"On {fit.checked}, which the fit did not see, they give {_rate(checked)}: " + (
        "near what was wanted." if held else f"{'more' if checked > fit.wanted else 'fewer'} than wanted."
    )
    sentences = [f"{wanted} {check}"]
    if fit.sampled:
        sentences.append(f"The search used a random {fit.sampled:,} of the series. The numbers here are for all.")
    return sentences


def table(preview: Preview) -> list[list[str]]:
    both = preview.present, preview.proposed
    spans = {"": preview.span}
    if preview.fit:
        spans = {" (fitted)": preview.fit.fitted, " (checked)": preview.fit.checked}
    rows = [["", "Present", "New"]]
    for note, span in spans.items():
        rows.append([f"Alerts a month, {span}{note}", *(_rate(span.rate(alerts)) for alerts in both)])
    rows.append(["In the busiest month", *(f"{_busiest(alerts, preview.span):,}" for alerts in both)])
    for name, direction in (("rises", Direction.UP), ("falls", Direction.DOWN)):
        numbers = (sum(event.direction is direction for event in alerts) for alerts in both)
        rows.append([f"Alerts about {name}, in all", *(f"{number:,}" for number in numbers)])
    if not math.isnan(preview.surges[0].timeliness):
        rows.append(["Timeliness on surges, from 0 to 1", *(f"{score.timeliness:.2f}" for score in preview.surges)])
        rows.append(["Large surges untold", *(f"{score.untold:,} of {score.large:,}" for score in preview.surges)])
    return rows


def summary(preview: Preview, lines: str) -> str:
    blocks = [
        "\n".join(findings(preview)),
        "\n".join(aligned(table(preview), right=(1, 2))),
        _largest("lost", preview.lost),
        _largest("gained", preview.gained),
        f"Nothing has been changed. To use these settings, {where(lines)}\n\n{lines}",
    ]
    return "\n\n".join(filter(None, blocks))


def _largest(name: str, changes: Sequence[AlertChange]) -> str:
    lines = [f"Alerts {name}:" if len(changes) <= MOST_PRINTED else f"The largest alerts {name} (--out lists all):"]
    for change in changes[:MOST_PRINTED]:
        event, frequency = change.event, change.event.series.frequency
        summed = f" in {event.window} {frequency}s" if event.window > 1 else ""
        other = "told instead in" if name == "lost" else "at present told in"
        instead = f"; {other} {periods.label(frequency, change.instead.period)}" if change.instead else ""
        lines.append(
            f"  {periods.label(frequency, event.period)}  {event.series.title}: {event.direction}, "
            f"{event.observed:,.0f}{summed} against {event.expected:,.0f} expected{instead}"
        )
    return "\n".join(lines) if changes else ""


def _busiest(alerts: Sequence[Event], span: Span) -> int:
    return max(
        Counter(periods.number(Frequency.MONTH, event.period) for event in alerts if span.holds(event.period)).values(),
        default=0,
    )


def _rate(rate: float) -> str:
    return f"{rate:,.2f}" if rate < 1 else f"{rate:,.1f}"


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
        "evaluation/tuning.html",
        history=history,
        preview=preview,
        lines=lines,
        findings=findings,
        table=table,
        most=MOST_LISTED,
    )
    return {CHANGES: csv_bytes(rows, 3), REPORT: page}
