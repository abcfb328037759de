"""A Delphi round's result, which gives no answer away, and its score once the figures are in.

The group's range is the median of the lows to the median of the highs. A mean would not do: it lets one expert work out
the sum of the others' answers, and at 0% or 100% it tells what each of them said.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from forenote.core import periods
from forenote.core.country_labels import titled
from forenote.core.errors import InputError
from forenote.core.forecasts import Opinion
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Floats, Measure, Role, Series
from forenote.forecasting.panel import Panel, panels
from forenote.forecasting.settings import ForecastSettings
from forenote.store import Connection, figures, forecasts, series
from forenote.store import delphi as stored
from forenote.store.delphi import Bounds, Delphi, DelphiQuestion, ExpertAnswer, GroupRange, RoundResult

FEWEST_ANSWERS = 3
"""Of two, each could work out the other's answer."""
FEWEST_FOR_SPREAD = 5
"""With fewer, the quartiles and the median give the lowest and the highest answer away."""
_MISS_WEIGHT = 10
"""The penalty in the interval score of Gneiting and Raftery (2007), for an 80% range."""


@dataclass(frozen=True)
class QuestionFigures:
    """The complete figures of a question's series, as they stand today."""

    question: DelphiQuestion
    counts: dict[int, float]
    """By period, in order."""

    @property
    def seen(self) -> list[float]:
        """Of the periods that were asked about."""
        return [count for period, count in self.counts.items() if self.question.start <= period <= self.question.last]

    @property
    def truth(self) -> float | None:
        return sum(self.seen) / self.question.length if len(self.seen) == self.question.length else None

    def score(self, group: GroupRange, bounds: Bounds | None) -> float | None:
        """The range's width, plus ten times any miss. A round that closed when all was known has no score."""
        if (truth := self.truth) is None or bounds is None or group.unseen > self.question.last:
            return None
        low, high = bounds
        return high - low + _MISS_WEIGHT * max(low - truth, truth - high, 0)


def question_on(
    connection: Connection, subject: Series, length: int | None, settings: ForecastSettings
) -> DelphiQuestion:
    """About the periods that follow its last complete one, as the forecast is."""
    if subject.role is not Role.COUNT or not (panel := _panel(connection, subject)):
        raise InputError(
            gettext(
                "%(series)s has no count for a whole week or month, so nothing can be asked about it.",
                series=titled(subject),
            )
        )
    length = settings.horizon(panel.frequency, length)
    start = periods.after(panel.frequency, int(panel.periods[-1]))
    title = f"{subject.title} ({subject.dataset})"
    return DelphiQuestion(subject.id, subject.dataset, title, panel.frequency, start, length, measure=subject.measure)


def figures_for(connection: Connection, question: DelphiQuestion) -> QuestionFigures:
    subject = series.by_id(connection, [question.series_id]).get(question.series_id)
    panel = subject and _panel(connection, subject)
    pairs = []
    if panel:
        # The weeks of a daily stock move with its newest day, and those of a question do not.
        moved = (int(panel.periods[0]) - question.start) % 7 if panel.frequency is Frequency.WEEK else 0
        pairs = [(period, panel.outcome(0, period)) for period in (panel.periods - moved).tolist()]
    return QuestionFigures(question, {period: count for period, count in pairs if not math.isnan(count)})


def pool(connection: Connection, delphi: Delphi, answers: Sequence[ExpertAnswer], now: datetime) -> RoundResult:
    if len(answers) < FEWEST_ANSWERS:
        raise InputError(
            gettext(
                "A round needs %(count)s answers to close, or its result would give them away.", count=FEWEST_ANSWERS
            )
        )
    large, ranges = len(answers) >= FEWEST_FOR_SPREAD, []
    for at, question in enumerate(delphi.questions):
        given, known = np.array([answer.ranges[at] for answer in answers]), figures_for(connection, question)
        low, high = np.median(given, axis=0).tolist()
        spread = _rounded(*_quartiles(given.mean(axis=1))) if large else None
        unseen = max([question.start, *(periods.after(question.frequency, period) for period in known.counts)])
        ranges.append(GroupRange(_rounded(low, high), spread, unseen, _statistical(connection, known, unseen)))
    chances = np.array([answer.chances for answer in answers], float) / 100
    medians = np.median(chances, axis=0)
    medians = medians if medians.any() else np.ones(len(medians))  # Each expert was sure of another scenario.
    return RoundResult(
        now,
        len(answers),
        tuple(ranges),
        tuple((medians / medians.sum()).tolist()),
        tuple(map(_quartiles, chances.T)) if large else (),
        tuple(sorted({answer.reasons for answer in answers} - {""}, key=lambda text: (text.casefold(), text))),
    )


def brier(chances: Sequence[float], came_true: int) -> float:
    """From 0, for being sure and right, to 2."""
    return sum((chance - (at == came_true)) ** 2 for at, chance in enumerate(chances))


def opinions(connection: Connection) -> dict[str, list[Opinion]]:
    """By series, each group's latest range for the experts' prior, until its periods have passed."""
    found: dict[str, list[Opinion]] = {}
    for delphi in (listed for listed in stored.listing(connection) if listed.results):
        result = delphi.results[-1]
        name = f"Delphi {delphi.id[:4]}: {delphi.title} ({result.answers} experts)"
        for question, group in zip(delphi.questions, result.ranges, strict=True):
            if max(figures_for(connection, question).counts, default=question.last) < question.last:
                own = Opinion(name, *group.bounds, round=len(delphi.results), start=group.unseen)
                found.setdefault(question.series_id, []).append(own)
    return found


def _panel(connection: Connection, subject: Series) -> Panel | None:
    """Alone in its panel, a derived sum stands as a series of its own."""
    known = figures.as_of(connection, [subject])
    return next(iter(panels(known.renamed([replace(each, derived=False) for each in known.series]))), None)


def _statistical(connection: Connection, known: QuestionFigures, unseen: int) -> Bounds | None:
    """The figures that are in, plus the forecast's running total for the rest."""
    question = known.question
    forecast = forecasts.latest(connection, [question.series_id]).get(question.series_id)
    if forecast is None or periods.after(question.frequency, forecast.made_at) != unseen:
        return None
    for ahead, step in enumerate(forecast.steps, 1):
        if step.period == question.last and len(known.seen) + ahead == question.length:
            totals = step.total_q10, step.total_q90
            if forecast.measure is not Measure.FLOW:
                # Levels run on from one period to the next, so the ends of their ranges go together.
                totals = tuple(np.sum([(own.q10, own.q90) for own in forecast.steps[:ahead]], axis=0))
            low, high = (round((sum(known.seen) + total) / question.length) for total in totals)
            return low, high
    return None


def _quartiles(values: Floats) -> Bounds:
    low, high = np.quantile(values, [0.25, 0.75]).tolist()
    return low, high


def _rounded(low: float, high: float) -> Bounds:
    """Outwards to two digits, since a median can be one expert's own figure, and 1,337 can be recognised."""
    down, up = (10 ** max(len(str(int(value))) - 2, 0) for value in (low, high))
    return math.floor(low / down) * down, math.ceil(high / up) * up
