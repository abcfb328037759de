"""The kinds of source. Adding one is a module in this folder and a line here."""

import difflib
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from forenote.core.errors import SettingsError
from forenote.core.settings import problems
from forenote.ingest.sources.base import Source

KINDS = {
    "file": "file.FileSource",
    "url": "url.UrlSource",
    "sql": "sql.SqlSource",
    "eurostat": "eurostat.EurostatSource",
    "frontex": "linked.FrontexSource",
    "uk-small-boats": "uk.SmallBoatsSource",
    "unhcr": "unhcr.UnhcrSource",
    "cbp": "linked.CbpSource",
    "gdelt": "gdelt.GdeltSource",
    "trends": "trends.TrendsSource",
    "trends-client": "trends.TrendsClientSource",
    "wikimedia": "wikimedia.WikimediaSource",
}
"""Each kind's module and class. A module is imported only when the settings use it."""


def source_class(kind: str) -> type[Source]:
    module, name = KINDS[kind].split(".")
    found: type[Source] = getattr(import_module(f"{__package__}.{module}"), name)
    return found


def parse_source(table: Mapping[str, Any]) -> Source:
    """The source that a `[[source]]` block describes."""
    where = f'source "{table["name"]}"' if isinstance(table.get("name"), str) else "a source"
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        near = difflib.get_close_matches(str(kind).lower(), KINDS, n=1) if kind else []
        hint = f'did you mean "{near[0]}"?' if near else f"the kinds are {', '.join(KINDS)}"
        raise SettingsError(f"{where}: {'unknown kind' if kind else 'kind is missing'}: {hint}")
    try:
        return source_class(kind).model_validate(dict(table))
    except ValidationError as error:
        raise SettingsError(f"{where}: {problems(error)}") from None
