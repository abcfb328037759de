"""How large a table may be. Past a limit it is refused before the work that would exhaust the machine."""

from forenote.core.errors import InputError

MAX_BYTES = 300_000_000
"""Of a file, and of what it unpacks to."""
MAX_CELLS = 30_000_000
MAX_COLUMNS = 16_384
"""As in Excel."""
MAX_LABELS = 40
MAX_SERIES = 50_000
MAX_FIGURES = 10_000_000
"""Implied zeros included."""


def check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES // 10**6} MB unpacked. Split it by year.")


def check_cells(count: int, name: str) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{name}: spans more than the limit of {MAX_CELLS:,} cells. "
            "Delete stray cells far from the table, or split the file by year."
        )


def check_shape(rows: int, columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name}: has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save it with a row for each period and series."
        )
    check_cells(rows * columns, name)


def check_labels(count: int, name: str) -> None:
    if count > MAX_LABELS:
        raise InputError(
            f"{name}: has {count:,} columns of text, and the limit is {MAX_LABELS}. Delete those that are no labels."
        )


def check_series(count: int, name: str, limit: int = MAX_SERIES) -> None:
    if count > limit:
        raise InputError(
            f"{name}: its labels make {count:,} series, and the limit is {limit:,}. "
            "Keep fewer label columns with --by, or export fewer breakdowns."
        )


def check_figures(count: int, name: str) -> None:
    if count > MAX_FIGURES:
        raise InputError(
            f"{name}: makes {count:,} figures, and the limit is {MAX_FIGURES:,}. Export fewer breakdowns or years."
        )
