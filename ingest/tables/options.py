"""What a user can say about a table that does not speak for itself."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Measure
from forenote.core.settings import Settings


def _as_names(given: object) -> object:
    if isinstance(given, str):
        return tuple(name.strip() for name in given.split(",") if name.strip())
    return given


Columns = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
"""A list of column names, or one text with commas between them."""


def _as_measures(given: object) -> object:
    """`stock`, or `Occupancy=stock,Share=rate`. A name may hold commas."""
    if isinstance(given, str) and "=" in given:
        pairs = re.findall(r"[\s,]*([^=]+?)\s*=\s*([^,=]*?)\s*(?:,|$)", given)
        given = dict(pairs) if len(pairs) == given.count("=") and "=" in given.rpartition(",")[2] else None
    said = list(given.values()) if isinstance(given, Mapping) else [given]
    if not all(isinstance(own, str) and own.lower() in tuple(Measure) for own in said):
        raise ValueError(
            gettext('write flow, stock or rate, or give one for each column, as in "Occupancy=stock,Arrivals=flow"')
        )
    return {name: own.lower() for name, own in given.items()} if isinstance(given, Mapping) else str(given).lower()


Measures = Annotated[Measure | dict[str, Measure], BeforeValidator(_as_measures)]


class TableOptions(Settings):
    """Each is a command-line option and a key of a source. None is needed unless a file is ambiguous."""

    sheet: str | None = None
    date: Columns = ()
    """The column with the period, or the columns with its parts, such as year and month."""
    value: Columns = ()
    """The columns with counts."""
    measure: Measures | None = None
    """What the figures are: one measure for the table, or one for each column or label that is named."""
    numerator: Columns = ()
    denominator: Columns = ()
    """The counts that a rate is made of. Several are added up."""
    rate_unit: Literal["percent", "fraction"] | None = None
    """Whether a rate of 0.7 is 0.7% or 70%."""
    by: Columns | None = None
    """The label columns to keep. The others are summed over, so an empty list gives one series."""
    absent: Literal["zero", "missing"] | None = None
    """What it means when a series has no row for a period."""
    blank: Literal["zero", "missing"] | None = None
    """What an empty cell or a dash means."""
    repeats: Literal["sum"] | None = None
    """Rows with the same period and labels are added up."""
    count_rows: bool = False
    """Each row is one case. Rows are counted by `date` and `by`, and no other column is read."""
    year: int | None = Field(None, ge=1950, le=2099)
    """Of periods that are written without one."""
    cumulative: bool | None = None
    """The figures are running totals, and each period's count is the difference."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    thousands: Literal[",", ".", "none"] | None = None
    """The mark between thousands, for a file in which `1.234` could be either."""
    frequency: Frequency | None = None
    week_dates: Literal["start", "end"] | None = None
    """Whether a week's date is its first or its last day, where the header does not say."""
    week_start: Literal["monday", "sunday"] | None = None
    """The first day of weeks that are given by their number, or added up from days."""
    time_zone: str | None = None
    """The zone whose days are meant, where dates have a time of day."""
    published: Columns = ()
    """In a file that stacks several reports: the column with each report's date, then any that tell reports
    of one day apart."""
    encoding: str | None = None
    """Of a text file that is not UTF-8."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(gettext("not a known encoding, such as cp1250, cp1253 or utf-16")) from None
        return name

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            ZoneInfo(name or "UTC")
        except (LookupError, ValueError, OSError):
            raise ValueError(gettext("not a known time zone, such as Europe/Rome or UTC")) from None
        return name

    @model_validator(mode="after")
    def _cases_are_named(self) -> Self:
        if self.count_rows and (not self.date or self.by is None):
            raise ValueError(
                gettext(
                    "--count-rows reads only the columns that you name. Give the date with --date, and the labels "
                    'with --by, or --by "" for none'
                )
            )
        if self.count_rows and (self.value or self.cumulative or self.published):
            raise ValueError(
                gettext("--count-rows counts each row as one, so leave out --value, --cumulative and --published")
            )
        return self

    @model_validator(mode="after")
    def _measures_fit(self) -> Self:
        if self.numerator and not self.denominator:
            raise ValueError(gettext("--numerator needs --denominator"))
        if self.cumulative and self.measure in (Measure.STOCK, Measure.RATE):
            raise ValueError(
                gettext(
                    "a %(measure)s is no running total, so leave out --cumulative or --measure", measure=self.measure
                )
            )
        if self.count_rows and (self.denominator or Measure.RATE in (self.measure, *self.named_measures.values())):
            raise ValueError(gettext("--count-rows gives counts, so leave out --measure rate and --denominator"))
        return self

    @property
    def named_measures(self) -> dict[str, Measure]:
        return self.measure if isinstance(self.measure, dict) else {}

    @property
    def quotient(self) -> str:
        """The name of a rate that has no column, and is worked out from the two that are named."""
        return f"{' + '.join(self.numerator)} as % of {' + '.join(self.denominator)}"

    @property
    def adds_rows(self) -> bool:
        """A figure is then a sum of rows, and a row that is lost shows only as a lower figure."""
        return self.by is not None or self.repeats is not None

    def table_options(self) -> "TableOptions":
        """The table options alone, out of settings that extend them."""
        return TableOptions(**{key: getattr(self, key) for key in TableOptions.model_fields})
