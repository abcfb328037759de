"""A source for each kind of series besides a long flow. Each ends in a rise, and all are simulated."""

import pandas as pd

from tests.support.monitor import save, usual

LAST_DAY = "2024-03-04"
KINDS = ("young", "stock", "rate", "quarter", "year")


def _calm(level, count):
    return [usual(level, at) for at in range(count)]


def _table(step, last, **columns):
    length = len(next(iter(columns.values())))
    dates = pd.period_range(end=last, periods=length, freq=step).astype(str).str.replace("Q", "-Q")
    return pd.DataFrame({"date": dates, **columns})


def tables():
    """By the name of their source. `unjudged` is too short to have a usual level."""
    decisions = _calm(200, 120)
    granted = [round(count * share) for count, share in zip(decisions, [0.7] * 113 + [0.95] * 7, strict=True)]
    rate = [round(100 * part / whole, 1) for part, whole in zip(granted, decisions, strict=True)]
    north, south = [*_calm(3100, 120), 3900, 4400, 5000], _calm(1500, 123)
    return {
        "young": _table("D", LAST_DAY, arrivals=[*_calm(20, 19), 600, 640]),
        "stock": pd.concat(
            _table("D", LAST_DAY, Occupancy=levels).assign(centre=centre)
            for centre, levels in (("North", north), ("South", south))
        ),
        "rate": _table("D", LAST_DAY, Decisions=decisions, Granted=granted, **{"Recognition rate": rate}),
        "quarter": _table("Q", "2023Q4", applications=[*_calm(900, 30), 2700]),
        "year": _table("Y", "2023", applications=[*_calm(4000, 15), 12000]),
        "unjudged": _table("D", LAST_DAY, arrivals=_calm(20, 4)),
    }


def write(folder, names=(*KINDS, "unjudged"), more=""):
    """The files and the settings, which leave each frequency and measure to the reader."""
    for name, table in tables().items():
        save(folder / f"{name}.csv", table.to_csv(index=False))
    sources = (f'[[source]]\nname = "{name}"\nkind = "file"\npath = "{name}.csv"\n' for name in names)
    (folder / "forenote.toml").write_text("".join(sources) + more, "utf-8")
