"""The evaluation's report: one offline page."""

from forenote.alerts.pages import render
from forenote.core import periods
from forenote.evaluation.trial import drawing, words
from forenote.evaluation.trial.study import Outcome, Study, Verdict

REPORT = "evaluation.html"
MOST_DRAWN = 150
"""Every miss is listed, and this many of the largest have a small chart."""
MOST_OTHERS = 150
"""Of hits and of false alarms. The CSV files hold them all."""


def html(study: Study, settings: str) -> str:
    return render(
        "evaluation/report.html",
        study=study,
        settings=settings,
        words=words,
        drawing=drawing,
        day=periods.to_date,
        Outcome=Outcome,
        Verdict=Verdict,
        most_drawn=MOST_DRAWN,
        most_others=MOST_OTHERS,
    )
