import shutil
import subprocess

import numpy as np
import pytest
from scipy.stats import norm

from forenote.core.periods import Frequency
from forenote.evaluation import simulation
from forenote.evaluation.peers import PEERS, farrington, simple
from forenote.evaluation.peers.base import Alerter, quiet_months, quieten
from tests.support.evaluation import steady
from tests.support.judging import UP_TO_MONTHS
from tests.support.needs import unavailable

JUDGED = 24
R_SCRIPT = """
if (!suppressMessages(require(surveillance))) quit(status = 3)
for (case in strsplit(commandArgs(TRUE), "-")) {
  counts <- sts(t(as.matrix(read.csv(paste0(case[1], ".csv"), header = FALSE))), frequency = as.numeric(case[1]))
  judged <- (nrow(counts) - 23):nrow(counts)
  found <- suppressWarnings(farringtonFlexible(counts, list(range = judged, b = as.numeric(case[2]))))
  limit <- upperbound(earsC(counts, list(range = judged, method = "C2", alpha = 0.001, minSigma = 1)))
  cells <- cbind(c(found@control$pvalue), c(alarms(found)), c(found@control$trend), c(limit))
  write.table(cells, paste(case, collapse = "-"), row.names = FALSE, col.names = FALSE, na = "nan")
}
"""
CASES = [(Frequency.MONTH, 3), (Frequency.MONTH, 2), (Frequency.WEEK, 3)]


def varied(frequency):
    """Simulated: sparse, seasonal, growing, shrinking, with past outbreaks, and with gaps."""
    random, year = np.random.default_rng(1), frequency.per_year
    days = simulation.calendar(frequency, 3 * year + 4 + JUDGED)
    means = simulation.seasonal(frequency, days, [1.5, 40, 300, 5000, 80, 200], 0.4, 0.3)
    means[2:4] *= np.exp(np.outer([0.3, -0.4], np.arange(len(days)) / year))
    counts = simulation.draw(random, means, [3, 10, 30, 20, 50, 8])
    counts[4, :: year // 2 + 1] *= 6
    counts[5, [5, year + 6, 2 * year]] = np.nan
    return counts


@pytest.fixture(scope="module")
def from_r(tmp_path_factory):
    if not shutil.which("Rscript"):
        unavailable("R is not installed: apt install r-cran-surveillance")
    folder = tmp_path_factory.mktemp("r")
    for frequency, _ in CASES:
        np.savetxt(folder / f"{frequency.per_year}.csv", varied(frequency), "%.0f", ",")
    (folder / "peers.R").write_text(R_SCRIPT, "utf-8")
    names = [f"{frequency.per_year}-{years}" for frequency, years in CASES]
    done = subprocess.run(["Rscript", "peers.R", *names], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode == 3:
        unavailable("R's surveillance package is not installed: apt install r-cran-surveillance")
    assert done.returncode == 0, done.stderr
    return {case: np.loadtxt(folder / name).T.reshape(4, -1, JUDGED) for case, name in zip(CASES, names, strict=True)}


@pytest.mark.parametrize(("frequency", "years"), CASES)
def test_farrington_gives_the_p_values_and_alarms_of_r(from_r, frequency, years):
    p_values, alarms, trends, _ = from_r[frequency, years]
    z = farrington.statistic(varied(frequency), frequency, years)[:, -JUDGED:]
    judged = np.isfinite(z)
    assert judged.mean() > 0.85
    assert alarms.any()
    assert trends.any() == (years == 3)
    np.testing.assert_allclose(norm.sf(z[judged]), p_values[judged], atol=1e-4)
    np.testing.assert_array_equal(z > norm.isf(0.05), alarms == 1)


def test_ears_c2_reaches_its_threshold_at_the_limit_of_r(from_r):
    counts, limits = varied(Frequency.WEEK), from_r[Frequency.WEEK, 3][3]
    counts[:, -1] = limits[:, -1]
    np.testing.assert_allclose(simple.ears(counts, Frequency.WEEK)[:, -1], norm.isf(0.001))


@pytest.mark.parametrize("frequency", UP_TO_MONTHS)
@pytest.mark.parametrize("peer", PEERS, ids=lambda peer: peer.name)
def test_a_peer_sees_a_large_step_and_never_looks_ahead(peer, frequency):
    year = frequency.per_year
    onset, counts = 2 * year + 3, steady(3 * year, [300, 2, 0], size=5000)
    counts[:2, onset:] *= 10
    counts[0, year + 2] = np.nan
    alerts = Alerter(peer, counts, frequency).alerts(peer.threshold, [100 * 30 / frequency.days, 10_000, 0])
    assert alerts[0, onset : onset + year // 4].sum() == 1
    assert not alerts[0, :onset].any()
    assert not alerts[1:].any()
    keen = peer.threshold / 10
    whole, cut = (Alerter(peer, part, frequency).alerts(keen, 0) for part in (counts, counts[:, : onset + 1]))
    np.testing.assert_array_equal(whole[:, : onset + 1], cut)


def test_the_quiet_time_runs_from_the_last_alert_that_went_out():
    assert np.flatnonzero(quieten(np.ones((1, 9), bool), 3)).tolist() == [0, 4, 8]


def test_the_quiet_time_leaves_room_for_the_number_of_alerts():
    assert [quiet_months(rate) for rate in (0, 0.25, 1, 1.6, 12)] == [3, 3, 3, 1, 1]
