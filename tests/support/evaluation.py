"""Small simulated histories for the tests of `evaluate` and `tune`."""

import csv
from datetime import date

import numpy as np
from click.testing import CliRunner

from forenote.cli import main
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.evaluation import simulation

START = date(2018, 1, 1)


def steady(length, levels, seed=0, size=200):
    """Counts with little noise and no season."""
    means = np.outer(levels, np.ones(length))
    return simulation.draw(np.random.default_rng(seed), means, [size] * len(levels))


def labels(frequency, length):
    return periods.labels(frequency, simulation.calendar(frequency, length, START)).tolist()


def save(path, counts, frequency=Frequency.MONTH, names=None):
    names = names or [f"Office {at}" for at in range(len(counts))]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["office", "period", "count"])
        for name, row in zip(names, counts, strict=True):
            writer.writerows((name, *cell) for cell in zip(labels(frequency, len(row)), map(int, row), strict=True))
    return path


def run(*arguments, succeeds=True):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
