"""How large a table may be. Past a limit it is refused before the work that would exhaust the machine."""

from forenote.core import phrases
from forenote.core.errors import InputError
from forenote.core.phrases import gettext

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
        raise InputError(
            gettext("larger than the limit of %(limit)s MB unpacked. Split it by year.", limit=MAX_BYTES // 10**6), name
        )


def check_cells(count: int, name: str) -> None:
    if count > MAX_CELLS:
        raise InputError(
            gettext(
                "spans more than the limit of %(max_cells)s cells. Delete stray cells far from the table, or "
                "split the file by year.",
                max_cells=phrases.number(MAX_CELLS),
            ),
            name,
        )


def check_shape(rows: int, columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            gettext(
                "has %(columns)s columns, and the limit is %(max_columns)s. Save it with a row for each period "
                "and series.",
                columns=phrases.number(columns),
                max_columns=phrases.number(MAX_COLUMNS),
            ),
            name,
        )
    check_cells(rows * columns, name)


def check_labels(count: int, name: str) -> None:
    if count > MAX_LABELS:
        raise InputError(
            gettext(
                "has %(count)s columns of text, and the limit is %(max_labels)s. Delete those that are no labels.",
                count=phrases.number(count),
                max_labels=MAX_LABELS,
            ),
            name,
        )


def check_series(count: int, name: str, limit: int = MAX_SERIES) -> None:
    if count > limit:
        raise InputError(
            gettext(
                "its labels make %(count)s series, and the limit is %(limit)s. Keep fewer label columns with "
                "--by, or export fewer breakdowns.",
                count=phrases.number(count),
                limit=phrases.number(limit),
            ),
            name,
        )


def check_figures(count: int, name: str) -> None:
    if count > MAX_FIGURES:
        raise InputError(
            gettext(
                "makes %(count)s figures, and the limit is %(max_figures)s. Export fewer breakdowns or years.",
                count=phrases.number(count),
                max_figures=phrases.number(MAX_FIGURES),
            ),
            name,
        )
