"""Tables come back from their bytes to the last bit, whole or within a window."""

import numpy as np
import pytest

from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Series
from forenote.core.scopes import within
from forenote.store import packing

SERIES = [Series("counts", "rate", Frequency.DAY, (("office", name),), measure=Measure.RATE) for name in "ABC"]


def columns(table):
    numbers = table.row, table.period, table.value, table.status, table.base
    described = [(series, series.id, series.description) for series in table.series]
    return described, table.flag.tolist(), [(column.dtype, column.tobytes()) for column in numbers]


@pytest.mark.parametrize("odd", [3, 255, 256, 65_536, 2**24 + 1, 1e10, 0.1, -0.0, np.nan])
@pytest.mark.parametrize("window", [[(-40_000, 40_000)], [(2, 2), (20_000, 20_000)], [(5, 9)], []])
def test_a_window_of_a_table_comes_back_unchanged(odd, window):
    rows, days, values = [0, 0, 0, 1, 2, 2], [-30_000, 2, 3, 1, 2, 20_000], [1, odd, 2, 3, 4, 5]
    flags = ["", "estimated", "provisional", "estimated", "", "provisional"]
    table = Observations.build(SERIES, rows, days, values, flag=flags, base=values[::-1])
    unpacked, details = packing.unpack(packing.pack(table, {"rejects": 2}), window)
    assert columns(unpacked) == columns(table.take(within(table.period, window)))
    assert details == {"rejects": 2}


def test_cells_are_located_wherever_they_have_moved():
    chance = np.random.default_rng(0)
    for _ in range(50):
        first, second = (
            Observations.build(list(chance.permutation(SERIES)), *chance.integers(0, [[3], [9], [5]], (3, size)))
            for size in chance.integers(0, 40, 2)
        )
        places = {cell: at for at, cell in enumerate(first.cells())}
        assert first.locate(second).tolist() == [places.get(cell, -1) for cell in second.cells()]
