"""Tables of flows that two countries report, and of beliefs about their coverage."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from forenote.core import countries
from forenote.core.errors import InputError
from forenote.core.mirrors import Belief, MirrorReports, Side
from forenote.ingest.files import TableLike
from forenote.ingest.side_tables import named_rows, numbers
from forenote.ingest.tables.counts import as_text

REPORTS = ("reported_by_sender", "reported_by_receiver")
MOST_FLOWS = 40_000
_YEARS = range(1900, 2200)


def read_mirror_reports(tables: Sequence[TableLike]) -> MirrorReports:
    """A report in a later table replaces the same one in an earlier table. A blank replaces nothing."""
    complaint = f"it needs 1 to {MOST_FLOWS:,} rows under the columns {', '.join([*Side, 'year', *REPORTS])}."
    spellings: dict[str, str] = {}
    found: dict[tuple[str, str, int], list[float]] = {}
    for table in tables:
        file, body = named_rows(table, (*Side, "year", *REPORTS), MOST_FLOWS, complaint)
        seen = set()
        cells = numbers(file, body, {"year": None} | dict.fromkeys(REPORTS, math.nan)).tolist()
        for (number, row), (year, *values) in zip(body.items(), cells, strict=True):
            sender, receiver = (
                spellings.setdefault(_key(name), name) for name in (as_text(row[side]) for side in Side)
            )
            if not sender or not receiver or year not in _YEARS:
                raise InputError(f"{file}, row {number}: it needs two countries, and a year such as 2019.")
            if (key := (sender, receiver, int(year))) in seen:
                raise InputError(f"{file}, row {number}: a second row for {sender} to {receiver} in {key[2]}.")
            seen.add(key)
            if sender != receiver:
                before = found.get(key, values)
                found[key] = [old if math.isnan(new) else new for old, new in zip(before, values, strict=True)]
    return _completed(found)


def _key(name: str) -> str:
    return countries.resolve(name) or name.casefold()


def _completed(found: dict[tuple[str, str, int], list[float]]) -> MirrorReports:
    if not any(math.isfinite(sum(values)) for values in found.values()):
        raise InputError("No flow is reported by both of its countries, so there is nothing to reconcile.")
    senders, receivers, years = (sorted(set(part)) for part in zip(*found, strict=True))
    if len(senders) * len(receivers) * len(years) > MOST_FLOWS:
        raise InputError(f"These countries and years make over {MOST_FLOWS:,} flows. Reconcile fewer at a time.")
    names = sorted({*senders, *receivers})
    flows = [key for key in product(senders, receivers, years) if key[0] != key[1]]
    positions = np.array([(names.index(one), names.index(other), years.index(year)) for one, other, year in flows])
    values = np.array([found.get(key, [math.nan] * 2) for key in flows])
    return MirrorReports(names, years, positions[:, 0], positions[:, 1], positions[:, 2], values)


def read_beliefs(table: TableLike, reports: MirrorReports) -> list[Belief]:
    complaint = "beliefs need rows under the columns country, side (sending or receiving), low and high."
    file, body = named_rows(table, ("country", "side", "low", "high"), MOST_FLOWS, complaint)
    beliefs = []
    for (number, row), (low, high) in zip(
        body.items(), numbers(file, body, {"low": None, "high": None}).tolist(), strict=True
    ):
        side = as_text(row["side"]).casefold()
        if side not in list(Side) or not 0 < low <= high <= 10:
            raise InputError(
                f"{file}, row {number}: the side is sending or receiving, and low and high are multiples of the true "
                "flow, such as 0.5 and 0.8."
            )
        beliefs.append(Belief(_reporting(as_text(row["country"]), Side(side), reports), Side(side), low, high))
    return beliefs


def references(names: Iterable[str], reports: MirrorReports) -> list[Belief]:
    """Countries that are taken to count their immigrants rightly."""
    return [Belief(_reporting(name, Side.RECEIVING, reports), Side.RECEIVING, 1, 1) for name in names]


def _reporting(name: str, side: Side, reports: MirrorReports) -> str:
    """The table's own spelling of a country that reports on this side."""
    own, column = (reports.sender, 0) if side is Side.SENDING else (reports.receiver, 1)
    known: list[str] = [reports.countries[at] for at in np.unique(own[np.isfinite(reports.values[:, column])]).tolist()]
    if not (found := [one for one in known if _key(one) == _key(name)]):
        raise InputError(f'"{name}" reports no flows as the {side} country. Those that do are {", ".join(known)}.')
    return found[0]
