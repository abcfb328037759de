"""What the functions of the Python interface share: tables and options in, and a page for notebooks out."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import ValidationError

from forenote.core.errors import InputError, SettingsError
from forenote.core.records import Observations
from forenote.core.rollups import RollupSettings
from forenote.core.settings import Settings, problems
from forenote.detectors.rules import Rules
from forenote.ingest.combining import combine
from forenote.ingest.files import TableLike as TableLike
from forenote.ingest.files import read_file
from forenote.ingest.reading import Reading
from forenote.ingest.sources.readings import running_as_partial
from forenote.ingest.tables.options import TableOptions

Tables = TableLike | Sequence[TableLike]

Model = TypeVar("Model", bound=Settings)


def settings(model: type[Model], given: Mapping[str, Any]) -> Model:
    """Keyword options as settings. One that is None keeps its default."""
    try:
        return model.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        raise SettingsError(problems(error)) from None


@dataclass(frozen=True)
class Input:
    """One or more tables, as they were understood."""

    title: str
    readings: Sequence[Reading]

    @cached_property
    def observations(self) -> Observations:
        """All the tables as one."""
        found = combine(self.readings)
        if not len(found):
            raise InputError(f"{self.title}: there are no figures.")
        return found


def load(tables: Tables, options: TableOptions) -> Input:
    """Read a path or a DataFrame, or several."""
    given = several(tables)
    return Input(title_of(given), [_as_of_now(read_file(table, options)) for table in given])


def _as_of_now(reading: Reading) -> Reading:
    """A quarter or a year is long in the tables before it is over, and would pass for a fall all that time."""
    is_long = any(series.frequency.months > 1 for series in reading.observations.series)
    return running_as_partial(reading, datetime.now(UTC), begun_only=True) if is_long else reading


def several(tables: Tables) -> list[TableLike]:
    return [tables] if isinstance(tables, str | PathLike | pd.DataFrame) else list(tables)


def title_of(tables: Sequence[TableLike]) -> str:
    names = ["a DataFrame" if isinstance(table, pd.DataFrame) else Path(table).name for table in tables]
    return ", ".join(names) if len(names) <= 3 else f"{len(names)} files"


def split_options(options: Mapping[str, Any]) -> tuple[TableOptions, Rules]:
    """One set of keywords as the table options and the rules."""
    given = settings(_Options, options)
    return given.table_options(), Rules(**{key: getattr(given, key) for key in Rules.model_fields})


class _Options(TableOptions, Rules):
    """Together, so that a mistyped keyword gets the nearest of either kind."""


def rollup_settings(given: bool | Mapping[str, Any]) -> RollupSettings:
    """Whether to derive sums, or the keys of the `[rollups]` section."""
    return settings(RollupSettings, {"enabled": given} if isinstance(given, bool) else given)


def framed(page: str, height: int = 700) -> str:
    """An offline page for `_repr_html_`, in a frame of its own so that its styles leave the notebook alone."""
    return f'<iframe sandbox style="width:100%;height:{height}px;border:0" srcdoc="{html.escape(page)}"></iframe>'
