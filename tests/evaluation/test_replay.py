"""A large replay takes short cuts, which change no byte of its files. All counts are simulated."""

import numpy as np
import pandas as pd
import pytest

import forenote
from forenote.evaluation import replay
from forenote.reports import replay_tables


@pytest.fixture(scope="module")
def table():
    """Levels from nothing to millions, with surges, fractions, blanks and a label that CSV must quote."""
    chance, months = np.random.default_rng(2), pd.period_range("2015-01", periods=110, freq="M")
    means = np.geomspace(0.2, 3e6, 200)[:, None] * np.exp(np.cumsum(chance.normal(0, 0.2, (200, 110)), axis=1))
    counts = chance.poisson(means) + 0.25 * (np.arange(200) % 50 == 0)[:, None]
    counts[chance.random(counts.shape) < 0.02] = np.nan
    names = ['Türkiye, "north"\nside', *(f"Office {at}" for at in range(199))]
    return pd.DataFrame({"office": np.repeat(names, 110), "month": np.tile(months, 200), "arrivals": counts.ravel()})


def written(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_points_csv_holds_the_numbers_of_the_data_frame(table, tmp_path):
    done = forenote.replay(table, out=tmp_path)
    assert len(done.points) > replay_tables._LISTED
    read = pd.read_csv(tmp_path / "points.csv").fillna({"note": ""})
    pd.testing.assert_frame_equal(read, done.points, check_dtype=False, rtol=1e-12, atol=0)


def test_other_processes_and_smaller_blocks_write_the_same_files(table, tmp_path, monkeypatch):
    forenote.replay(table).write(tmp_path / "alone")
    monkeypatch.setattr(replay, "_BLOCK_FIGURES", 1500)
    monkeypatch.setattr(replay, "_helpers", lambda blocks: 2)
    forenote.replay(table, out=tmp_path / "shared")
    assert written(tmp_path / "shared") == written(tmp_path / "alone")
