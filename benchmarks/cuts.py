"""Does a file that was cut off pass the gate with a wrong figure, and is a good next release held?

    python -m benchmarks.cuts [PANEL ...] [--tables N] [--seed N]

Each table is a stretch of a few series of a panel (place, origin, period, count), or simulated without one. It is
saved in a random layout, loaded, and followed by its next release: cut at random bytes and rows, or whole.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from forenote.core.errors import InputError
from forenote.core.records import Observations, Status
from forenote.core.scopes import Coverage
from forenote.ingest.files import read_bytes
from forenote.ingest.gate.comparison import EarlierTable, SourceProfile, TableChange
from forenote.ingest.gate.judgement import judge
from forenote.ingest.gate.renaming import as_stored
from forenote.ingest.gate.scoping import scoped
from forenote.ingest.sources.readings import SourceTable, TextEnd
from forenote.ingest.tables.options import TableOptions
from forenote.streams.changes import difference

_NAMES = ["Syria", "Iraq", "Mali", "Sudan", "Chad", "Niger", "Nigeria", "Peru", "Cuba", "Haiti"]
HELD, REFUSED, HARMLESS = "cut, held", "cut, refused by the reader", "cut, passed with no wrong figure"
WRONG, WHOLE = "cut, passed with a wrong figure", "cut, passed with a wrong figure, and ends as a whole file does"
PASSED, FALSE = "good, passed", "good, held"


@dataclass(frozen=True)
class Layout:
    order: str
    line_end: str
    ends_last_line: bool
    count_last: bool
    options: TableOptions

    def text(self, counts: pd.DataFrame) -> bytes:
        """From series × periods."""
        rows = counts
        if self.order != "wide":
            rows = counts.stack().rename("n").reset_index()  # type: ignore[call-overload]
            rows = rows[rows["n"] > 0] if self.options.absent else rows
            if self.order != "by series":
                rows = rows.sort_values("date", ascending=self.order == "by date", kind="stable")
            rows = rows[["date", "origin", "n"] if self.count_last else ["date", "n", "origin"]]
        text = rows.to_csv(index=self.order == "wide", lineterminator=self.line_end)
        return (text if self.ends_last_line else text.rstrip()).encode()

    def read(self, data: bytes, earlier: SourceTable | None = None) -> SourceTable:
        reading = read_bytes(data, "counts.csv", self.options, loaded_before=True)
        figures = as_stored(reading.observations, earlier.figures.series if earlier else ())
        return SourceTable.of("", replace(reading, observations=figures), end=TextEnd.of(data))

    def admitted(self, data: bytes, earlier: SourceTable) -> Observations | None:
        """What would change in the store, or None if it is held."""
        before, table = earlier.figures, self.read(data, earlier)
        last = dict(zip((one.id for one in before.series), before.period[before.bounds[1:] - 1].tolist(), strict=True))
        profile = SourceProfile(before.series, last, zeros=bool(self.options.absent), summed=self.options.by == ())
        change = TableChange(table, EarlierTable(before, True, earlier.rejects, earlier.end), profile)
        if (verdict := judge(change)).findings:
            return None
        (given, scope), coverage = scoped(change, verdict), Coverage()
        coverage.add(scope)
        left = before.take(coverage.leaves(before))
        return difference(before, Observations.concat([given, left, given.take(given.status != Status.IMPLIED)]))


def stretch(chance: random.Random, panel: pd.DataFrame | None) -> pd.DataFrame:
    """A few series × some periods, of which the last is the next release's."""
    length, count = chance.choice([31, 61]), chance.choice([1, 3, 10])
    if panel is None:
        step = chance.choice(["D", "W-MON", "MS"])
        dates = pd.date_range("2018-01-01", periods=length, freq=step).strftime("%Y-%m" if step == "MS" else "%Y-%m-%d")
        levels = np.array(chance.choices([1, 30, 400, 20_000], k=count))[:, None]
        counts = pd.DataFrame(
            np.random.default_rng(chance.getrandbits(32)).poisson(levels, (count, length)), None, dates
        )
    else:
        start = chance.randrange(max(panel.shape[1] - length, 1))
        counts = panel.iloc[:, start : start + length].dropna().astype(int)
        counts = counts[(counts > 0).mean(axis=1) > 0.5]
        if not len(counts):
            return stretch(chance, panel)
        counts = counts.sample(min(count, len(counts)), random_state=chance.getrandbits(32))
    return counts.set_axis(chance.sample(_NAMES, len(counts))).rename_axis(index="origin", columns="date")


def good_releases(chance: random.Random, counts: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """As it came, as a rolling window, with the last periods revised, and with a surge, a collapse or a late report."""
    yield counts
    yield counts.iloc[:, chance.choice([1, 12]) :]
    revised = counts.copy()
    revised.iloc[:, -5:] = revised.iloc[:, -5:].map(lambda count: round(count * chance.gauss(1, 0.1)))
    yield revised
    for columns, times in ((slice(-2, None), 50), (slice(-1, None), 0.02), (slice(-2, -1), 3)):
        changed = counts.copy()
        changed.iloc[-1:, columns] = (changed.iloc[-1:, columns] * times).astype(int)
        yield changed


def trial(seed: int, panel: pd.DataFrame | None = None) -> Iterator[tuple[str, Layout, bytes]]:
    """The outcome of each of one table's cut and good releases."""
    chance = random.Random(seed)
    counts = stretch(chance, panel)
    several = len(counts) > 1
    layout = Layout(
        chance.choice(["by date", "by series", "newest on top", "wide"]),
        chance.choice(["\n", "\r\n"]),
        chance.random() < 0.8,
        chance.random() < 0.8,
        TableOptions(absent="zero" if several and chance.random() < 0.4 else None),
    )
    if several and chance.random() < 0.2:
        layout = replace(layout, options=layout.options.model_copy(update={"by": ()}))
    earlier, whole = layout.read(layout.text(counts.iloc[:, :-1])), layout.text(counts)
    truth, lines = layout.read(whole).figures, whole.splitlines(keepends=True)
    cuts = [whole[: chance.randrange(20, len(whole))] for _ in range(4)]
    cuts += [whole[: -chance.randrange(1, 70)] for _ in range(6)]
    cuts += [b"".join(lines[: -chance.randrange(1, min(most, len(lines)))]) for most in (4, len(lines))]
    for cut in cuts:
        try:
            stored = layout.admitted(cut, earlier)
        except InputError:
            yield REFUSED, layout, cut
            continue
        if stored is None:
            yield HELD, layout, cut
            continue
        # A partial figure says that it is too low, and a new blank that it is unknown.
        known = earlier.figures.locate(stored) >= 0
        stored = stored.take(known | ~np.isin(stored.status, (Status.PARTIAL, Status.MISSING)))
        wrong = (np.append(truth.value, np.nan)[truth.locate(stored)] != stored.value).any()
        usual_end = cut.endswith(b"\n") or not layout.ends_last_line
        yield HARMLESS if not wrong else WHOLE if usual_end else WRONG, layout, cut
    for release in map(layout.text, good_releases(chance, counts)):
        yield FALSE if layout.admitted(release, earlier) is None else PASSED, layout, release


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="*", type=Path)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    panels = [
        pd.read_csv(path, keep_default_na=False, na_values={"count": [""]}).pivot_table(
            "count", ["place", "origin"], "period"
        )
        for path in options.panels
    ]
    outcomes: Counter[str] = Counter()
    for seed in range(options.seed, options.seed + options.tables):
        for outcome, layout, text in trial(seed, panels[seed % len(panels)] if panels else None):
            outcomes[outcome] += 1
            if outcome in (WRONG, WHOLE, FALSE):
                said = layout.options.model_dump(exclude_defaults=True)
                print(f"table {seed}, {layout.order}, {said}: {outcome}: {text[-40:]!r}")
    print(*(f"{count:6,}  {outcome}" for outcome, count in sorted(outcomes.items())), sep="\n")


if __name__ == "__main__":
    main()
