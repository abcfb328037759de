"""How many slips of a zero the entry form asks about, and how many true figures.

    python benchmarks/entry.py PANEL.csv ... [--cases 600]

Each case is one real figure, entered after all that came before it: as it is, ten times as large, and without its
last digit. `median` is the plain rule to compare with, which asks at ten times or a tenth of the median of the last 12
figures above zero. `rises` are the tenfold slips that would newly meet a trigger.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from forenote.actions.questions import questions
from forenote.core.records import Bools, Floats, Ints, Observations, Status
from forenote.core.verdicts import Direction
from forenote.detectors.rules import Rules, same_rules
from forenote.ingest.tables.loading import load_grids, unpack
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.reader import find_table, read_table
from forenote.streams.engine import examine

_AT_ONCE = 50
_YOUNG = 4


def tried(panel: Observations, cases: Ints, values: Floats, most: int) -> dict[str, Bools]:
    """Each case is a series of its own, with up to `most` figures before the entered one."""
    results = []
    for chunk in np.array_split(np.arange(len(cases)), max(1, len(cases) // _AT_ONCE)):
        spans = [np.arange(max(panel.bounds[panel.row[case]], case - most), case + 1) for case in cases[chunk]]
        lengths, cells = np.array([len(span) for span in spans]), np.concatenate(spans)
        figures, is_last = panel.value[cells], np.isin(np.arange(len(cells)), np.cumsum(lengths) - 1)
        figures[is_last] = values[chunk]
        copies = [replace(panel.series[0], labels=(("case", f"{at:06}"),)) for at in chunk]
        whole = Observations.build(copies, np.repeat(np.arange(len(chunk)), lengths), panel.period[cells], figures)
        entered, assessment = whole.take(is_last), examine(whole, Rules())
        rows, columns = np.nonzero(assessment.grid.periods == entered.period[:, None])
        met = assessment.decisions[Direction.UP].width > 0
        earlier = (panel.value[span[:-1]] for span in spans)
        usual = np.array([np.median(own[own > 0][-12:]) if (own > 0).any() else 0 for own in earlier])
        median = (entered.value >= 10 * np.maximum(usual, 1)) | ((usual >= 20) & (10 * entered.value <= usual))
        asked = list(map(bool, questions(entered, whole, same_rules(Rules()))))
        results.append([asked, median, met[rows, columns] & ~met[rows, columns - 1]])
    return dict(zip(("asked", "median", "rises"), np.hstack(results), strict=True))


def measure(path: Path, size: int, options: TableOptions) -> None:
    grids = load_grids(unpack(path.read_bytes(), path.name), path.name)
    panel = read_table(find_table(grids, path.name, options), options, path.stem).observations
    panel, random = panel.take(panel.status == Status.OK), np.random.default_rng(0)
    later = np.arange(len(panel)) - panel.bounds[panel.row] >= _YOUNG
    true, above_zero, large = (
        random.choice(np.flatnonzero(later & (panel.value >= least)), size) for least in (0, 1, 50)
    )
    for age, most in (("whole history", len(panel)), (f"{_YOUNG} figures", _YOUNG)):
        tenfold = tried(panel, above_zero, 10 * panel.value[above_zero], most)
        shares = {
            "tenfold": tenfold,
            "rises": {name: own[tenfold["rises"]] for name, own in tenfold.items()},
            "digit lost": tried(panel, large, panel.value[large] // 10, most),
            "true": tried(panel, true, panel.value[true], most),
        }
        cells = (
            f"{name} {own['asked'].mean():.1%} (median {own['median'].mean():.1%})"
            for name, own in shares.items()
            if len(own["asked"])
        )
        print(f"{path.name}, {age}: {', '.join(cells)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="+", type=Path)
    parser.add_argument("--cases", type=int, default=600)
    arguments = parser.parse_args()
    for panel_path in arguments.panels:
        measure(panel_path, arguments.cases, TableOptions(absent="missing"))
