"""Rates: their unit, the counts that they are made of, and putting them together again after those are added up.

While a table is read, a rate's numerator and denominator travel as series of their own, with the label `PART`. So
whatever adds up rows, days or labels treats them as the counts that they are.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from forenote.core.countries import fold
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Floats, Measure, Observations, Series, Status
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.measure_words import HIGHEST_RATE, PERCENT
from forenote.ingest.tables.table import listed

PART = "\x1fpart"
"""No cell can hold this character, so no table has such a label."""
NUMERATOR, DENOMINATOR = "numerator", "denominator"
_MOST_PEERS = 12
_SAMPLE = 60
_HIGHEST_FRACTION = 2


@dataclass(frozen=True)
class Formula:
    """How one rate of a table is read."""

    scale: int
    """100 where its plain numbers are fractions, and 1 where they are percent."""
    numerator: tuple[str, ...] = ()
    denominator: tuple[str, ...] = ()
    """The columns or labels whose counts add up to each."""

    def in_words(self, name: str) -> list[str]:
        notes = [gettext('"%(name)s" holds fractions, so 0.7 is read as 70%% (see --rate-unit).', name=name)] * (
            self.scale > 1
        )
        top, bottom = (" + ".join(f'"{part}"' for part in parts) for parts in (self.numerator, self.denominator))
        if top and bottom:
            notes.append(
                gettext(
                    '"%(name)s" is %(top)s out of %(bottom)s (see --denominator).', name=name, top=top, bottom=bottom
                )
            )
        elif bottom:
            notes.append(
                gettext('"%(name)s" is a share out of %(bottom)s (see --denominator).', name=name, bottom=bottom)
            )
        return notes


def find_formula(written: Floats, scales: Sequence[int], peers: Mapping[str, Floats]) -> Formula | None:
    """The simplest counts among `peers` that give the rate, as far as it is rounded, in nine rows of ten."""
    if len(peers) > _MOST_PEERS:
        return None
    rows = np.flatnonzero(written > 0)
    rows = rows[:: max(1, len(rows) // _SAMPLE)]
    rate, counts = written[rows], {name: values[rows] for name, values in peers.items()}
    decimals = next((places for places in range(6) if np.allclose(rate, rate.round(places), 0, 1e-9)), 6)
    scales = [scale for scale in scales if scale == 1 or (len(rate) and np.median(rate) * scale <= HIGHEST_RATE)]
    for top, bottom in _shapes(list(counts)):
        above, below = (np.sum([counts[name] for name in names], axis=0) for names in (top, bottom))
        known = (below > 0) & ~np.isnan(above)
        # The more sums are tried, the more rows it takes to rule out chance.
        if known.sum() < max(2 if len(top + bottom) == 2 else 4, len(rate) / 2):
            continue
        for scale in scales:
            error = np.abs(100 * above[known] / below[known] / scale - rate[known])
            if (error <= 0.51 * 10.0**-decimals).mean() >= 0.9:
                return Formula(scale, top, bottom)
    return None


def _shapes(names: Sequence[str]) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    for above, below in ((1, 1), (1, 2), (2, 1), (1, 3), (2, 3))[: 5 if len(names) <= 6 else 3]:
        for top in combinations(names, above):
            # A sum below holds the one above, as granted and refused do.
            bottoms = (bottom for bottom in combinations(names, below) if below == 1 or {*top} < {*bottom})
            yield from ((top, bottom) for bottom in bottoms if below > 1 or bottom[0] not in top)


def scale_of(plain: Floats, name: str, table: str, ask: bool) -> int:
    """Of a rate's numbers that have no percent sign. Where they could be either, it asks or goes by the header."""
    known = plain[plain > 0]
    said = "%" in name or PERCENT.within(name)
    if not len(known) or np.median(known) > _HIGHEST_FRACTION or (said and known.max() > _HIGHEST_FRACTION):
        return 1
    if ask and (said or known.min() > 1 or known.max() > _HIGHEST_FRACTION):
        example = float(np.median(known))
        small, large = f"{example:.3g}", f"{100 * example:.3g}"
        raise InputError(
            gettext(
                'under "%(name)s", %(small)s could be %(large)s%% or %(small)s%%.', name=name, small=small, large=large
            ),
            table,
            gettext("Give --rate-unit fraction for the first, or --rate-unit percent for the second."),
            [{"rate_unit": "fraction"}, {"rate_unit": "percent"}],
        )
    return 1 if said else 100


def named_peers(names: Sequence[str], peers: Sequence[str], option: str, table: str) -> tuple[str, ...]:
    spelt = {fold(peer): peer for peer in peers}
    if whole := spelt.get(fold(", ".join(names))) if names else None:
        return (whole,)
    if unknown := [name for name in names if fold(name) not in spelt]:
        others = listed(peers) or gettext("none")
        raise InputError(
            gettext(
                '%(option)s names "%(unknown)s", and there are no such counts beside the rate. There are %(others)s.',
                option=option,
                unknown=unknown[0],
                others=others,
            ),
            table,
        )
    return tuple(spelt[fold(name)] for name in names)


def cannot_be_added(table: str, name: str) -> InputError:
    return InputError(
        gettext(
            '"%(name)s" is a rate, and rates cannot be added up. Keep its labels and periods as they are, or name '
            "the counts that it is made of with --numerator and --denominator.",
            name=name,
        ),
        table,
    )


def part_of(rate: Series, part: str, measure: Measure) -> Series:
    return replace(rate, labels=(*rate.labels, (PART, part)), measure=measure)


def part_name(series: Series) -> str:
    return series.labels[-1][1] if series.labels and series.labels[-1][0] == PART else ""


def without_part(table: Observations) -> Observations:
    return replace(table, series=tuple(replace(series, labels=series.labels[:-1]) for series in table.series))


def assembled(published: Observations, numerators: Observations, denominators: Observations) -> Observations:
    """Each published rate with its base, and where the parts were added up or none is published, their quotient."""
    published = replace(published, base=_values_at(denominators, published))
    worked_out = denominators.select([key not in published.ids for key in denominators.ids])
    # Nobody out of nobody is no rate, and it is not even a row where the zero was only implied.
    worked_out = worked_out.take((worked_out.status != Status.IMPLIED) & (worked_out.status != REJECTED))
    at = numerators.locate(worked_out)
    above, base = _values_at(numerators, worked_out), worked_out.value
    value = np.divide(100 * above, base, out=np.full(len(base), np.nan), where=base > 0).round(6)
    statuses = np.stack([worked_out.status, np.append(numerators.status, np.int8(Status.MISSING))[at]])
    withheld, partial = ((statuses == status).any(axis=0) for status in (Status.WITHHELD, Status.PARTIAL))
    status = np.select(
        [withheld, np.isnan(value), partial], [Status.WITHHELD, Status.MISSING, Status.PARTIAL], Status.OK
    )
    series = tuple(replace(own, measure=Measure.RATE) for own in worked_out.series)
    worked_out = replace(worked_out, series=series, value=value, status=status.astype(np.int8), base=base)
    return Observations.concat([published, worked_out])


def _values_at(table: Observations, figures: Observations) -> Floats:
    values: Floats = np.append(table.value, np.nan)[table.locate(figures)]
    return values
