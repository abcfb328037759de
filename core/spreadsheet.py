"""CSV that is safe to open in a spreadsheet."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
