"""Tables for the terminal."""

from collections.abc import Collection, Iterable, Sequence

from forenote.reports.words import plain


def aligned(rows: Iterable[Sequence[object]], right: Collection[int] = ()) -> list[str]:
    """Indented lines. Labels lose their control characters, which a terminal would obey."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  "
        + "  ".join(
            cell.rjust(widths[at]) if at in right else cell.ljust(widths[at]) for at, cell in enumerate(row)
        ).rstrip()
        for row in cells
    ]
