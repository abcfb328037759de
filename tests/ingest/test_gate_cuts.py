"""Simulated tables in many layouts, cut off at random."""

from collections import Counter

from benchmarks.cuts import FALSE, HELD, PASSED, WRONG, trial


def test_no_cut_that_leaves_a_sign_passes_with_a_wrong_figure_and_good_releases_pass():
    outcomes = Counter(outcome for seed in range(40) for outcome, _, _ in trial(seed))
    assert (outcomes[WRONG], outcomes[FALSE]) == (0, 0)
    assert min(outcomes[HELD], outcomes[PASSED]) > 200
