"""Tables for the terminal."""

from collections.abc import Collection, Iterable, Sequence

from tabulate import tabulate

from forenote.reports.words import plain


def aligned(rows: Iterable[Sequence[object]], right: Collection[int] = ()) -> list[str]:
    """Indented lines. Labels lose their control characters, which a terminal would obey."""
    cells = [[plain(cell) for cell in row] for row in rows]
    sides = ["right" if at in right else "left" for at in range(len(cells[0]) if cells else 0)]
    table = tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True)
    return [f"  {line}" for line in table.splitlines()]
