"""Pure parsers from a publisher's bytes to a Reading, one module a publisher."""

from typing import TYPE_CHECKING

from forenote.ingest.reading import Reading

if TYPE_CHECKING:
    from forenote.ingest.tables.options import TableOptions


def recognise(data: bytes, name: str, options: "TableOptions", dataset: str | None) -> Reading | None:
    """Read a downloaded file that is in a publisher's format. None for an ordinary table."""
    return None
