"""An evaluation's CSV files, and its report, which is one offline page."""

from collections.abc import Iterator
from dataclasses import astuple

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.evaluation.backtest import drawing, words
from forenote.evaluation.backtest.comparison import Comparison
from forenote.evaluation.backtest.results import AlertFit, Evaluation, Timing
from forenote.evaluation.backtest.targets import EVENTS, SURGES, Truth
from forenote.reports.files import Rows, csv_bytes
from forenote.reports.pages import render
from forenote.reports.replay_tables import Labels

_OUTCOMES = ("truth", "name", "start", "weight", "usual", "level", "outcome", "alert_period", "sent", "lead_days")
_ALERTS = ("period", "sent", "kind", "level", "against_surges", "against_events", "retracted", "reason")


def _outcomes(evaluation: Evaluation) -> Rows:
    labels = Labels(evaluation.history.final.series, _OUTCOMES)
    yield [*labels.header, *_OUTCOMES]
    blank = [""] * len(labels.header)
    for part in evaluation.parts:
        panel = part.published.final
        for account in part.accounts:
            for case in account.cases:
                target, alert = case.target, case.alert
                alone = panel.series[target.rows[0]] if len(target.rows) == 1 else None
                series = alert.event.series if alert else alone
                what = account.truth.kind, target.name, periods.to_date(target.start), target.weight
                when = (
                    (periods.label(panel.frequency, alert.event.period), periods.to_date(alert.day))
                    if alert
                    else ("", "")
                )
                own = labels.of(series) if series else blank
                yield [*own, *what, target.usual, target.level, case.outcome, *when, case.lead]
    for event in evaluation.outside:
        yield [*blank, EVENTS, event.name, periods.to_date(event.start), 0, "", "", "not scored", "", "", ""]


def _alerts(evaluation: Evaluation) -> Rows:
    labels = Labels(evaluation.history.final.series, _ALERTS)
    yield [*labels.header, *_ALERTS]
    for part in evaluation.parts:
        verdicts = {account.truth.kind: account.verdicts for account in part.accounts}
        for at, sent in enumerate(part.sent):
            event = sent.event
            when = periods.label(event.series.frequency, event.period), periods.to_date(sent.day)
            against = (verdicts[kind][at] if kind in verdicts else "" for kind in (SURGES, EVENTS))
            retracted = "yes" if sent.retracted else "no"
            yield [*labels.of(event.series), *when, event.kind, event.level, *against, retracted, event.reason]


def _compared(evaluation: Evaluation) -> Iterator[tuple[Frequency, Comparison, Truth]]:
    for part in evaluation.parts:
        if comparison := part.comparison:
            yield from ((part.published.frequency, comparison, truth) for truth in comparison.truths)


def _estimates(*names: str) -> list[str]:
    return [f"{name}{end}" for name in names for end in ("", "_low", "_high")]


def _comparison(evaluation: Evaluation) -> Rows:
    warned = *_estimates("in_time", "caught", "gap"), "false_alarms"
    timing = "median_lead_days", *_estimates("timeliness"), "timeliness_gap", "untold_large"
    yield ["frequency", "truth", "targets", "method", "alerts", *warned, *timing]
    for frequency, comparison, truth in _compared(evaluation):
        for result in comparison.standings(truth):
            what = frequency, truth.kind, len(truth.targets), result.method.name, result.alerts
            shares = *astuple(result.in_time), *astuple(result.caught), *astuple(result.gap)
            false = result.false if truth.checked.any() else ""
            timely = *astuple(result.timeliness), result.timeliness_gap.value
            yield [*what, *shares, false, result.lead, *timely, result.untold]


def _curves(evaluation: Evaluation) -> Rows:
    yield ["frequency", "truth", "method", "alerts_a_series_year", *_estimates("in_time", "timeliness")]
    for frequency, comparison, truth in _compared(evaluation):
        for curve in comparison.curves:
            points = comparison.points(curve, truth, "in_time"), comparison.points(curve, truth)
            for (rate, share), (_, timely) in zip(*points, strict=True):
                yield [frequency, truth.kind, curve.method.name, rate, *astuple(share), *astuple(timely)]


TABLES = {"outcomes.csv": _outcomes, "sent.csv": _alerts, "comparison.csv": _comparison, "curves.csv": _curves}


def files(evaluation: Evaluation) -> dict[str, str | bytes]:
    return {name: csv_bytes(rows(evaluation), 3) for name, rows in TABLES.items()}


REPORT = "evaluation.html"
MOST_DRAWN = 150
"""Every miss is listed, and this many of the largest have a small chart."""
MOST_OTHERS = 150
"""Of hits and of false alarms. The CSV files hold them all."""


def html(evaluation: Evaluation, settings: str) -> str:
    return render(
        "evaluation/report.html",
        evaluation=evaluation,
        settings=settings,
        words=words,
        drawing=drawing,
        day=periods.to_date,
        Timing=Timing,
        AlertFit=AlertFit,
        most_drawn=MOST_DRAWN,
        most_others=MOST_OTHERS,
    )
