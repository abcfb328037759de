"""The CSV files of an evaluation."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from forenote.core import periods
from forenote.core.spreadsheet import as_text
from forenote.evaluation.assessment.study import Study
from forenote.evaluation.assessment.targets import EVENTS, SURGES
from forenote.evaluation.writing import as_csv
from forenote.reports.replay_tables import Labels

Rows = Iterator[Sequence[object]]

_OUTCOMES = ("truth", "name", "start", "weight", "usual", "level", "outcome", "alert_period", "sent", "lead_days")
_ALERTS = ("period", "sent", "kind", "level", "against_surges", "against_events", "retracted", "reason")


def _outcomes(study: Study) -> Rows:
    labels = Labels(study.history.final.series, _OUTCOMES)
    yield [*labels.header, *_OUTCOMES]
    blank = [""] * len(labels.header)
    for part in study.parts:
        panel = part.published.final
        for account in part.accounts:
            for case in account.cases:
                target, alert = case.target, case.alert
                alone = panel.series[target.rows[0]] if len(target.rows) == 1 else None
                series = alert.event.series if alert else alone
                what = account.truth.kind, as_text(target.name), periods.to_date(target.start), target.weight
                when = (
                    (periods.label(panel.frequency, alert.event.period), periods.to_date(alert.day))
                    if alert
                    else ("", "")
                )
                own = labels.of(series) if series else blank
                yield [*own, *what, target.usual, target.level, case.outcome, *when, case.lead]
    for event in study.outside:
        yield [*blank, EVENTS, as_text(event.name), periods.to_date(event.start), 0, "", "", "not scored", "", "", ""]


def _alerts(study: Study) -> Rows:
    labels = Labels(study.history.final.series, _ALERTS)
    yield [*labels.header, *_ALERTS]
    for part in study.parts:
        verdicts = {account.truth.kind: account.verdicts for account in part.accounts}
        for at, one in enumerate(part.sent):
            event = one.event
            when = periods.label(event.series.frequency, event.period), periods.to_date(one.day)
            against = (verdicts[kind][at] if kind in verdicts else "" for kind in (SURGES, EVENTS))
            retracted = "yes" if one.retracted else "no"
            yield [*labels.of(event.series), *when, event.kind, event.level, *against, retracted, event.reason]


def _comparison(study: Study) -> Rows:
    estimates = (f"{name}{end}" for name in ("in_time", "caught", "gap") for end in ("", "_low", "_high"))
    yield ["frequency", "truth", "targets", "method", "alerts", *estimates, "false_alarms", "median_lead_days"]
    for part in study.parts:
        if comparison := part.comparison:
            for truth in comparison.truths:
                for one in comparison.standings(truth):
                    what = part.published.frequency, truth.kind, len(truth.targets), one.method.name, one.alerts
                    shares = (*astuple(one.in_time), *astuple(one.caught), *astuple(one.gap))
                    yield [*what, *shares, one.false if truth.checked.any() else "", one.lead]


def _curves(study: Study) -> Rows:
    yield ["frequency", "truth", "method", "alerts_a_series_year", "in_time", "in_time_low", "in_time_high"]
    for part in study.parts:
        if comparison := part.comparison:
            for truth in comparison.truths:
                for curve in comparison.curves:
                    for rate, share in comparison.points(curve, truth):
                        yield [part.published.frequency, truth.kind, curve.method.name, rate, *astuple(share)]


TABLES = {"outcomes.csv": _outcomes, "sent.csv": _alerts, "comparison.csv": _comparison, "curves.csv": _curves}


def files(study: Study) -> dict[str, str]:
    return {name: as_csv(rows(study)) for name, rows in TABLES.items()}
