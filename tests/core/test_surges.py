import numpy as np
import pandas as pd
import pytest

from forenote.core import surges
from forenote.core.periods import Frequency
from tests.support.judging import UP_TO_MONTHS


def stepping(frequency, before, after):
    """Three years of `before` people a month, of which the last is at `after`."""
    counts = np.full((1, 3 * frequency.per_year), before * frequency.days / 30)
    counts[0, 2 * frequency.per_year :] = after * frequency.days / 30
    return counts


@pytest.mark.parametrize("frequency", UP_TO_MONTHS)
@pytest.mark.parametrize(
    ("before", "after", "step"), [(100, 150, 0), (5, 20, 0), (20, 70, 30), (100, 250, 100), (100, 5000, 3000)]
)
def test_a_lasting_step_counts_once_for_each_step_it_reaches(frequency, before, after, step):
    [weight], [largest] = surges.onsets(stepping(frequency, before, after), frequency)
    assert largest[2 * frequency.per_year] == largest.sum() == step
    assert weight.sum() == pytest.approx(sum((one / 30) ** 0.5 for one in surges.STEPS if one <= step))


def test_a_peak_that_comes_every_summer_is_no_surge():
    year = [50, 50, 50, 50, 50, 400, 400, 400, 50, 50, 50, 50]
    assert not surges.onsets(np.array([year * 4], float), Frequency.MONTH)[0].any()


def test_the_first_year_and_the_last_two_months_cannot_be_decided():
    known = surges.decidable(np.full((1, 24), 10.0), Frequency.MONTH)[0]
    assert not known[:9].any() and known[12:22].all() and not known[22:].any()


@pytest.mark.parametrize(("name", "expected"), [("frontex", 695), ("asylum", 650)])
def test_finds_the_published_number_of_surges_on_the_real_panels(shared, name, expected):
    rows = pd.read_csv(shared / "yardstick" / f"{name}.csv.gz", keep_default_na=False)
    counts = rows.pivot(index=["place", "origin"], columns="period", values="count").to_numpy(float)
    assert np.count_nonzero(surges.onsets(counts, Frequency.MONTH)[0][:, 15:]) == expected
