"""The evaluation's report: one offline page."""

from forenote.core import periods
from forenote.evaluation.assessment import drawing, words
from forenote.evaluation.assessment.study import Outcome, Study, Verdict
from forenote.reports.pages import render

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
