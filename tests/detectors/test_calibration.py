"""False alarms and power on simulated series."""

import numpy as np
import pytest

from forenote.core.periods import Frequency
from forenote.evaluation import simulation
from forenote.evaluation.panel import ScoringPanel

LEVELS = [2, 20, 200, 2000, 20_000]


@pytest.mark.parametrize(("frequency", "each"), [(Frequency.DAY, 25), (Frequency.WEEK, 80), (Frequency.MONTH, 150)])
def test_stable_series_raise_few_alarms_and_mostly_stay_in_range(frequency, each):
    random = np.random.default_rng(11)
    days, means, sizes = simulation.stable(random, frequency, 5, np.repeat(LEVELS, each))
    panel = ScoringPanel.of(simulation.table(frequency, days, simulation.draw(random, means, sizes)))
    learned, point = slice(frequency.per_year, None), panel.assessment.baseline.point
    per_year = panel.rises()[:, learned].sum(axis=1).reshape(len(LEVELS), each).mean(axis=1) / 4
    assert per_year.max() <= 0.35
    held = ((panel.counts >= point.low) & (panel.counts <= point.high))[each:, learned].mean()
    assert 0.78 <= held <= 0.88


def test_most_weekly_doublings_are_reported_within_four_weeks():
    random = np.random.default_rng(12)
    days, means, sizes = simulation.stable(random, Frequency.WEEK, 3, np.geomspace(50, 20_000, 400))
    means[:, -4:] *= 2
    panel = ScoringPanel.of(simulation.table(Frequency.WEEK, days, simulation.draw(random, means, sizes)))
    assert panel.rises()[:, -4:].any(axis=1).mean() >= 0.8
