"""The kinds of source: Forenote's own, and those of other packages in the entry-point group `forenote.sources`."""

import difflib
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import ValidationError

from forenote.core import phrases
from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext
from forenote.core.settings import problems
from forenote.ingest.sources.base import Source

GROUP = "forenote.sources"
_OWN = {
    "file": "file:FileSource",
    "url": "url:UrlSource",
    "sql": "sql:SqlSource",
    "entry": "entry:EntrySource",
    "eurostat": "eurostat:EurostatSource",
    "frontex": "linked:FrontexSource",
    "uk-small-boats": "uk:SmallBoatsSource",
    "unhcr": "unhcr:UnhcrSource",
    "cbp": "linked:CbpSource",
    "ucdp": "ucdp:UcdpSource",
    "gdelt": "gdelt:GdeltSource",
    "trends": "trends:TrendsSource",
    "trends-client": "trends:TrendsClientSource",
    "wikimedia": "wikimedia:WikimediaSource",
}
KINDS = {point.name: point for point in entry_points(group=GROUP)} | {
    kind: EntryPoint(kind, f"{__package__}.{where}", GROUP) for kind, where in _OWN.items()
}
"""A module is imported only when the settings use it. No package can replace one of Forenote's own kinds."""


def source_class(kind: str) -> type[Source]:
    try:
        found = KINDS[kind].load()
    except Exception as error:  # Another package's module can raise anything.
        raise SettingsError(
            gettext(
                'the source kind "%(kind)s" cannot be loaded from %(value)s: %(error)s',
                kind=kind,
                value=KINDS[kind].value,
                error=error,
            )
        ) from error
    if not (isinstance(found, type) and issubclass(found, Source)):
        raise SettingsError(
            gettext(
                'the source kind "%(kind)s" is %(value)s, which is no subclass of Source',
                kind=kind,
                value=KINDS[kind].value,
            )
        )
    return found


def parse_source(table: Mapping[str, Any]) -> Source:
    """The source that a `[[source]]` block describes."""
    where = (
        gettext('source "%(table)s"', table=table["name"])
        if isinstance(table.get("name"), str)
        else gettext("a source")
    )
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        near = difflib.get_close_matches(str(kind).lower(), KINDS, n=1) if kind else []
        hint = (
            gettext('did you mean "%(near)s"?', near=near[0])
            if near
            else gettext("the kinds are %(names)s", names=", ".join(KINDS))
        )
        problem = (
            gettext("unknown kind: %(hint)s", hint=hint) if kind else gettext("kind is missing: %(hint)s", hint=hint)
        )
        raise SettingsError(phrases.about(where, problem))
    try:
        return source_class(kind).model_validate(dict(table))
    except ValidationError as error:
        raise SettingsError(phrases.about(where, problems(error))) from None
