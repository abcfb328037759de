"""The small tables beside the counts: experts' ranges, lengths of stay, regions, positions and mirror flows."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np

from forenote.core import countries, phrases, vocabulary
from forenote.core.errors import InputError
from forenote.core.forecasts import Opinion, Region
from forenote.core.mirrors import Belief, MirrorReports, Side
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Floats
from forenote.ingest.files import TableLike, first_grid
from forenote.ingest.tables import counts, dates
from forenote.ingest.tables.counts import Cell, as_text

NEEDED = ("expert", "low", "high")
OPTIONAL = ("weight", "round", "from", "note")
MOST_ROWS = 2000
LONGEST_STAY = 7300
"""In days."""
REPORTS = ("reported_by_sender", "reported_by_receiver")
MOST_FLOWS = 40_000
_YEARS = range(1900, 2200)


Rows = dict[int, dict[str, Cell]]
"""By the row's number in a spreadsheet, its cells under their columns' names in lower case."""


def named_rows(
    table: TableLike, needed: Sequence[str], most: int, complaint: str, having: Callable[[Iterable[bool]], bool] = all
) -> tuple[str, Rows]:
    """The table's name, and the rows under the first one that holds `all` or `any` of the `needed` names."""
    name, grid = first_grid(table)
    rows = grid.rows()
    names = ([as_text(cell).casefold() for cell in row] for row in rows)
    top, header = next(
        ((at, row) for at, row in enumerate(names) if having(column in row for column in needed)), (0, [])
    )
    body = {number: dict(zip(header, row, strict=False)) for number, row in enumerate(rows[top + 1 :], start=top + 2)}
    body = {number: row for number, row in body.items() if any(cell != "" for cell in row.values())}
    if not 0 < len(body) <= most:
        raise InputError(complaint, name)
    return name, body


@contextmanager
def faults_at(where: str) -> Iterator[None]:
    """A ValueError becomes a refusal that names the row."""
    try:
        yield
    except ValueError as error:
        raise InputError(phrases.sentence(phrases.text_of(error)), where) from None


def period_in(cell: Cell, column: str) -> tuple[int, Frequency]:
    """A date that stands alone must mean the same whether the day or the month comes first."""
    readings = {found for order in ("dmy", "mdy") if (found := dates.parse_period(cell, order))}
    if len(readings) != 1:
        raise ValueError(
            gettext(
                'write %(cell)s under "%(column)s" as 2024-03 or 2024-03-04', cell=counts.quoted(cell), column=column
            )
        )
    return readings.pop()


def read_opinions(table: TableLike) -> list[Opinion]:
    """Any column that is not NEEDED or OPTIONAL is a label of the series that the row is about."""
    complaint = gettext(
        "experts' ranges need 1 to %(most_rows)s rows under the columns %(names)s. Optional are "
        "%(other_names)s and the series' label columns.",
        most_rows=phrases.number(MOST_ROWS),
        names=", ".join(NEEDED),
        other_names=", ".join(OPTIONAL),
    )
    file, body = named_rows(table, NEEDED, MOST_ROWS, complaint)
    mark = counts.thousands_mark((row[name] for row in body.values() for name in ("low", "high")), file)
    opinions: dict[tuple[object, ...], Opinion] = {}
    for number, row in body.items():
        with faults_at(where := gettext("%(file)s, row %(number)s", file=file, number=number)):
            opinion = _opinion(row, mark, where)
        if opinions.setdefault((opinion.expert.casefold(), opinion.round, opinion.labels), opinion) is not opinion:
            raise InputError(
                gettext(
                    "a second range from %(expert)s for this series. Give it a later round.", expert=opinion.expert
                ),
                where,
            )
    return list(opinions.values())


def _opinion(row: Mapping[str, Cell], mark: counts.Thousands, where: str) -> Opinion:
    low, high = (counts.parse_count(row[name], mark).value for name in ("low", "high"))
    weight, number = (1.0 if row.get(name, "") == "" else counts.parse_count(row[name]).value for name in OPTIONAL[:2])
    if row["expert"] == "":
        raise ValueError(gettext("the expert has no name"))
    if not low <= high:
        raise ValueError(gettext("low and high must both be numbers, with low no more than high"))
    if not weight > 0 or math.isnan(number) or number % 1:
        raise ValueError(gettext("a weight must be above zero, and a round a whole number"))
    labels = tuple(
        (name, as_text(cell)) for name, cell in row.items() if name and cell != "" and name not in NEEDED + OPTIONAL
    )
    start = None if row.get("from", "") == "" else period_in(row["from"], "from")[0]
    return Opinion(as_text(row["expert"]), low, high, weight, int(number), start, labels, where)


def read_stays(table: TableLike) -> Floats:
    """Rows × a length of stay in days, the people who left after that long, and those still there after that long."""
    complaint = gettext(
        "a table of stays needs 1 to %(longest_stay)s rows under the columns days and left (the people who "
        "left after that many days). Optional is staying (those who are still there after that many days).",
        longest_stay=phrases.number(LONGEST_STAY),
    )
    file, body = named_rows(table, ("days", "left"), LONGEST_STAY, complaint)
    stays = numbers(file, body, {"days": None, "left": 0.0, "staying": 0.0})
    if stays[:, 0].max() > LONGEST_STAY:
        raise InputError(
            gettext(
                "a stay of %(max)s days is more than %(longest_stay)s.",
                max=phrases.number(stays[:, 0].max()),
                longest_stay=phrases.number(LONGEST_STAY),
            ),
            file,
        )
    if not (stays[:, 1].any() and stays[:, 0] @ stays[:, 1:].sum(axis=1)):
        raise InputError(
            gettext("nobody has both stayed and left, so the table does not say how long stays last."), file
        )
    return stays


def read_regions(table: TableLike) -> list[Region]:
    """Shares may be in any unit, such as per cent or inhabitants."""
    complaint = gettext(
        "a key needs 1 to %(most_rows)s rows under the columns region and share. Optional is beds.",
        most_rows=phrases.number(MOST_ROWS),
    )
    file, body = named_rows(table, ("region", "share"), MOST_ROWS, complaint)
    body = {number: row for number, row in body.items() if not vocabulary.is_total(as_text(row["region"]))}
    for row in body.values():
        row["share"] = row["share"].removesuffix("%").strip() if isinstance(row["share"], str) else row["share"]
    names = [as_text(row["region"]) for row in body.values()]
    shares, beds = numbers(file, body, {"share": None, "beds": math.nan}).reshape(-1, 2).T
    if "" in names or len(set(names)) < len(names) or not shares.sum():
        raise InputError(gettext("each region needs a name of its own, and some share must be above zero."), file)
    rows = zip(names, (shares / shares.sum()).tolist(), beds.tolist(), strict=True)
    return [Region(name, share, None if math.isnan(own) else own) for name, share, own in rows]


def read_positions(table: TableLike) -> dict[str, tuple[float, float]]:
    """By place: its latitude and longitude, in degrees."""
    complaint = gettext(
        "positions need 1 to %(most_rows)s rows under the columns place, latitude and longitude.",
        most_rows=phrases.number(MOST_ROWS),
    )
    file, body = named_rows(table, ("place", "latitude", "longitude"), MOST_ROWS, complaint)
    found = {}
    for number, row in body.items():
        texts = (as_text(row.get(name, "")).replace(",", ".").replace("−", "-") for name in ("latitude", "longitude"))
        try:
            north, east = map(float, texts)
        except ValueError:
            north = east = math.nan
        if not (abs(north) <= 90 and abs(east) <= 180):
            raise InputError(
                gettext(
                    "%(file)s, row %(number)s: give the latitude and longitude in degrees, such as 35.5 and -5.3.",
                    file=file,
                    number=number,
                )
            )
        found[as_text(row.get("place", ""))] = north, east
    return found


def numbers(file: str, body: Rows, blanks: Mapping[str, float | None]) -> Floats:
    """Rows × these columns. Each has what a blank cell means, or None if it must not be blank."""
    marks = {name: counts.thousands_mark((row.get(name, "") for row in body.values()), file) for name in blanks}
    found = np.empty((len(body), len(blanks)))
    for at, (number, row) in enumerate(body.items()):
        for column, (name, blank) in enumerate(blanks.items()):
            cell = row.get(name, "")
            with faults_at(gettext("%(file)s, row %(number)s, under %(name)s", file=file, number=number, name=name)):
                found[at, column] = blank if cell == "" and blank is not None else _number(cell, marks[name], blank)
    return found


def _number(cell: Cell, mark: counts.Thousands, blank: float | None) -> float:
    """Where a blank means unknown, so does a mark such as `:`."""
    if math.isnan(value := counts.parse_count(cell, mark).value) and (blank is None or not math.isnan(blank)):
        raise ValueError(gettext("a number is needed"))
    return value


def read_mirror_reports(tables: Sequence[TableLike]) -> MirrorReports:
    """A report in a later table replaces the same one in an earlier table. A blank replaces nothing."""
    complaint = gettext(
        "it needs 1 to %(most_flows)s rows under the columns %(names)s.",
        most_flows=phrases.number(MOST_FLOWS),
        names=", ".join([*Side, "year", *REPORTS]),
    )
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
                raise InputError(
                    gettext(
                        "%(file)s, row %(number)s: it needs two countries, and a year such as 2019.",
                        file=file,
                        number=number,
                    )
                )
            if (key := (sender, receiver, int(year))) in seen:
                raise InputError(
                    gettext(
                        "%(file)s, row %(number)s: a second row for %(sender)s to %(receiver)s in %(key)s.",
                        file=file,
                        number=number,
                        sender=sender,
                        receiver=receiver,
                        key=key[2],
                    )
                )
            seen.add(key)
            if sender != receiver:
                before = found.get(key, values)
                found[key] = [old if math.isnan(new) else new for old, new in zip(before, values, strict=True)]
    return _completed(found)


def _key(name: str) -> str:
    return countries.resolve(name) or name.casefold()


def _completed(found: dict[tuple[str, str, int], list[float]]) -> MirrorReports:
    if not any(math.isfinite(sum(values)) for values in found.values()):
        raise InputError(gettext("No flow is reported by both of its countries, so there is nothing to reconcile."))
    senders, receivers, years = (sorted(set(part)) for part in zip(*found, strict=True))
    if len(senders) * len(receivers) * len(years) > MOST_FLOWS:
        raise InputError(
            gettext(
                "These countries and years make over %(most_flows)s flows. Reconcile fewer at a time.",
                most_flows=phrases.number(MOST_FLOWS),
            )
        )
    names = sorted({*senders, *receivers})
    flows = [key for key in product(senders, receivers, years) if key[0] != key[1]]
    positions = np.array([(*map(names.index, pair), years.index(year)) for *pair, year in flows])
    values = np.array([found.get(key, [math.nan] * 2) for key in flows])
    return MirrorReports(names, years, positions[:, 0], positions[:, 1], positions[:, 2], values)


def read_beliefs(table: TableLike, reports: MirrorReports) -> list[Belief]:
    complaint = gettext("beliefs need rows under the columns country, side (sending or receiving), low and high.")
    file, body = named_rows(table, ("country", "side", "low", "high"), MOST_FLOWS, complaint)
    beliefs = []
    for (number, row), (low, high) in zip(
        body.items(), numbers(file, body, {"low": None, "high": None}).tolist(), strict=True
    ):
        side = as_text(row["side"]).casefold()
        if side not in list(Side) or not 0 < low <= high <= 10:
            raise InputError(
                gettext(
                    "%(file)s, row %(number)s: the side is sending or receiving, and low and high are multiples "
                    "of the true flow, such as 0.5 and 0.8.",
                    file=file,
                    number=number,
                )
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
    if not (found := [country for country in known if _key(country) == _key(name)]):
        raise InputError(
            gettext(
                '"%(name)s" reports no flows as the %(side)s country. Those that do are %(names)s.',
                name=name,
                side=side,
                names=", ".join(known),
            )
        )
    return found[0]
