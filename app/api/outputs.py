"""What `forecast`, `plan`, `effect` and `reconcile` give back: tables, a report and a few sentences."""

from collections.abc import Callable, Iterable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import ClassVar

import pandas as pd

from forenote.api.common import framed
from forenote.reports.files import Rows, draft_folder, refuse_overwriting, write_csv


def output_table(name: str, about: str) -> "cached_property[pd.DataFrame]":
    def frame(self: Outputs) -> pd.DataFrame:
        header, *rows = self._rows(name)
        return pd.DataFrame(rows, columns=[str(name) for name in header])

    frame.__doc__ = about
    return cached_property(frame)


class Outputs:
    """Tables and a report. Each `output_table` of a subclass is a DataFrame here, and a file of the same name."""

    REPORT: ClassVar[str]

    def __init__(self, rows: Callable[[str], Rows], report: Callable[[], str], text: str) -> None:
        """`rows` gives a table by its name, with the header first."""
        self._rows, self._report, self._text = rows, report, text

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def report(self) -> str:
        """One HTML page that opens offline."""
        return self._report()

    def _repr_html_(self) -> str:
        return framed(self.report)

    @classmethod
    def _names(cls) -> list[str]:
        return [name for name, member in vars(cls).items() if isinstance(member, cached_property)]

    @classmethod
    def make_room(cls, out: Path, inputs: Iterable[Path | None]) -> None:
        """Fails before the work begins if the folder cannot be made, or an input would be overwritten."""
        refuse_overwriting(out, [cls.REPORT, *(f"{name}.csv" for name in cls._names())], inputs)
        out.mkdir(parents=True, exist_ok=True)

    def write(self, out: str | PathLike[str]) -> None:
        """Every file is written, with a header alone if need be, so that none is left over from an earlier run."""
        with draft_folder(Path(out)) as draft:
            for name in self._names():
                write_csv(draft / f"{name}.csv", self._rows(name), decimals=4)
            (draft / self.REPORT).write_text(self.report, "utf-8")
