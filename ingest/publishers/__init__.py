"""Pure parsers from a publisher's bytes to a Reading, one module a publisher."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath

from forenote.core.errors import InputError
from forenote.ingest.publishers import cbp, eurostat, formats, frontex, gdelt, trends, ucdp, uk, unhcr, wikimedia
from forenote.ingest.reading import Reading
from forenote.ingest.tables import loading
from forenote.ingest.tables.options import TableOptions

Parser = Callable[[bytes, str, TableOptions], Reading]

_BY_CONTENT = (gdelt, ucdp, trends, eurostat, cbp, wikimedia, unhcr, uk)
"""Each has `matches`, which looks at little more than a file's start, and `parse`."""
_BY_SHEET: dict[str, Parser] = {frontex.SHEET: frontex.parse_book, uk.DAILY: uk.parse_book}


def recognise(data: bytes, name: str, options: TableOptions, dataset: str | None) -> Reading | None:
    """Read a downloaded file that is in a publisher's format. None for an ordinary table."""
    if (parse := _parser_for(data)) is None:
        return None
    try:
        return parse(data, dataset or PurePath(name.removesuffix(".gz")).stem, options)
    except InputError as error:
        raise (error.at(name) if error.where in ("", formats.UNNAMED) else InputError(str(error), name)) from error


def knows(data: bytes) -> bool:
    """A file that starts so is in a publisher's format."""
    return _parser_for(data) is not None


def _parser_for(data: bytes) -> Parser | None:
    if loading.is_workbook(data) and not (gdelt.matches(data) or ucdp.matches(data)):
        with suppress(InputError):  # the table reader says what is wrong with it
            return next(
                (_BY_SHEET[name] for name in loading.sheet_names(data, formats.UNNAMED) if name in _BY_SHEET), None
            )
        return None
    return next((publisher.parse for publisher in _BY_CONTENT if publisher.matches(data)), None)
