"""Each series' latest figure beside its range, the period before and the year before."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from sqlalchemy import Connection, select

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.reports.masking import Mask
from forenote.reports.titles import name_of, what_of
from forenote.store import bulk, releases
from forenote.store.tables.monitor import verdicts


@dataclass(frozen=True)
class Glance:
    HEADS: ClassVar[Sequence[str]] = (
        *("source", "series", "indicator", "frequency", "period", "value", "status", "expected", "low", "high"),
        *("week or month before", "year before", "series id"),
    )

    series: Series
    period: int
    status: Status
    figures: dict[str, float | None]
    """value, expected, low, high, before and year_before."""
    mask: Mask

    @property
    def name(self) -> str:
        return name_of(self.series)

    @property
    def what(self) -> str:
        return what_of(self.series)

    @property
    def day(self) -> date:
        return periods.to_date(self.period)

    @property
    def size(self) -> float:
        return max(self.figures["value"] or 0, self.figures["expected"] or 0) / self.series.frequency.days

    @property
    def shown(self) -> dict[str, str]:
        texts = {name: self.mask.show(value) for name, value in self.figures.items()}
        return texts | {"value": "withheld"} if self.status is Status.WITHHELD else texts

    @property
    def partial(self) -> bool:
        return self.status is Status.PARTIAL

    def row(self) -> list[object]:
        value, *rest = map(self.mask.cell, self.figures.values())
        series = self.series
        return [
            series.dataset,
            self.name,
            self.what,
            series.frequency,
            self.day,
            value,
            self.status.text,
            *rest,
            series.id,
        ]


def glances(connection: Connection, chosen: Sequence[Series], mask: Mask) -> dict[str, Glance]:
    """By series id. A day is compared with the same weekday."""
    latest, found = releases.latest_periods(connection, (one.id for one in chosen)), {}
    alike: dict[tuple[Frequency, int], dict[str, Series]] = defaultdict(dict)
    for one in chosen:
        alike[one.frequency, latest[one.id]][one.id] = one
    for (frequency, period), members in alike.items():
        before = periods.after(frequency, period, -7 if frequency is Frequency.DAY else -1)
        year_before = periods.after(frequency, period, -frequency.per_year)
        query = select(verdicts).where(verdicts.c.period.in_([period, before, year_before]))
        for chunk in bulk.chunks(members):
            rows = {(row[0], row[1]): row for row in connection.execute(query.where(verdicts.c.series_id.in_(chunk)))}
            for key in chunk:
                if row := rows.get((key, period)):
                    figures = {name: getattr(row, name) for name in ("value", "expected", "low", "high")}
                    for name, day in (("before", before), ("year_before", year_before)):
                        figures[name] = rows[key, day].value if (key, day) in rows else None
                    found[key] = Glance(members[key], period, Status(row.status), figures, mask.of(members[key]))
    return found
