"""Fits the curves of `detectors.lasting`, and prints them as JSON.

    python -m forenote.evaluation.fit_decision MONTHLY_PANEL... > lasting.json

Each panel is also summed, thinned and scaled up, so that the curves do not depend on its volumes, and noisy simulated
series without a break are added, so that plain noise is not taken for a surge.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.core.verdicts import Direction
from forenote.core.windows import lag
from forenote.detectors.decision import clearest_window
from forenote.detectors.lasting import Curves
from forenote.detectors.rules import Rules
from forenote.evaluation import simulation
from forenote.evaluation.panel import Panel
from forenote.ingest.files import read_file
from forenote.ingest.tables.options import TableOptions

SCALES = (0.25, 0.45, 0.7, 1, 1.4, 2, 3)
KNOTS = (0.02, 0.25, 0.5, 0.75, 0.98)
_CANDIDATES = Rules(min_excess=20)
_NOISY_PER_PANEL = 30
_NOISY_SIZES = (3, 8)


def fit(panels: Sequence[Panel]) -> Curves:
    """A penalised logit on the periods that lie outside their range, weighted by how many sizes of surge begin."""
    cases = [_cases(panel) for panel in _variants(panels, np.random.default_rng(0))]
    signs = {name: np.concatenate([found[name] for found, _ in cases]) for name in cases[0][0]}
    surges = np.concatenate([coming for _, coming in cases])
    knots = {name: np.unique(np.quantile(sign, KNOTS).round(2)) for name, sign in signs.items()}
    tents = [np.interp(signs[name], at, unit) for name, at in knots.items() for unit in np.eye(len(at))]
    model = LogisticRegression(C=0.05, solver="newton-cholesky")
    model.fit(np.column_stack(tents), surges > 0, sample_weight=np.maximum(surges, 1))
    weights = iter(model.coef_[0].round(3).tolist())
    points = {name: (at.tolist(), [next(weights) for _ in at]) for name, at in knots.items()}
    return Curves(round(float(model.intercept_[0]), 3), points)


def _variants(panels: Sequence[Panel], random: np.random.Generator) -> Iterator[Panel]:
    for panel in (one for given in panels for one in (given, *_sums(given))):
        whole = np.nan_to_num(panel.counts).astype(np.int64)
        for scale in SCALES:
            counts = random.binomial(whole, scale) if scale < 1 else whole * scale
            yield replace(panel, counts=counts + 0 * panel.counts)
    count = _NOISY_PER_PANEL * len(panels)
    days, means, _ = simulation.stable(random, Frequency.MONTH, 10, np.geomspace(10, 20_000, count))
    yield Panel.of(
        simulation.table(Frequency.MONTH, days, simulation.draw(random, means, random.uniform(*_NOISY_SIZES, count)))
    )


def _sums(panel: Panel) -> Iterator[Panel]:
    """The panel summed by each of its labels. Such totals are larger and calmer than their parts."""
    labels = pd.DataFrame([dict(series.labels) for series in panel.series])
    for name in labels.columns if len(labels.columns) > 1 else ():
        counts = pd.DataFrame(panel.counts).groupby(labels[name]).sum(min_count=1).to_numpy(np.float64)
        yield Panel.of(simulation.table(Frequency.MONTH, panel.periods, counts))


def _cases(panel: Panel) -> tuple[dict[str, Floats], Floats]:
    assessment = panel.assessment
    assert assessment.signs is not None, "only monthly counts are fitted"
    coming = sum((lag(panel.onsets.astype(np.float64), -ahead) for ahead in range(4)), np.zeros(panel.counts.shape))
    width, _ = clearest_window(assessment, Direction.UP, _CANDIDATES)
    usable = (width > 0) & ~assessment.baseline.learning & ~np.isnan(coming)
    return {name: sign[usable] for name, sign in assessment.signs.items()}, coming[usable]


def main(paths: Sequence[str]) -> None:
    curves = asdict(fit([Panel.of(read_file(Path(path), TableOptions()).observations) for path in paths]))
    lines = ",\n".join(f"    {json.dumps(name)}: {json.dumps(curve)}" for name, curve in curves["points"].items())
    print(f'{{\n  "intercept": {curves["intercept"]},\n  "points": {{\n{lines}\n  }}\n}}')


if __name__ == "__main__":
    main(sys.argv[1:])
