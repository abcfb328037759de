"""What a request asks for, checked: filters, pages, and the series or episode in its path."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from flask import abort, request
from pydantic import Field, ValidationError

from forenote.core import phrases
from forenote.core.records import Series
from forenote.core.settings import Settings, problems
from forenote.reports.language import _
from forenote.reports.phrases import said
from forenote.store import series
from forenote.store.listings import episodes
from forenote.web.site import site, snapshot

Model = TypeVar("Model", bound=Settings)


class Paging(Settings):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(100, ge=1, le=10_000)

    @property
    def part(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


def parsed(model: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        abort(400, said(phrases.sentence(problems(error))))


def query(model: type[Model], without: Collection[str] = (), **defaults: str) -> Model:
    """The model's own keys from the query string. Others are left alone, since mail systems add some to links."""
    own = {field.alias or name for name, field in model.model_fields.items()} - {*without}
    return parsed(model, defaults | {key: value for key, value in request.args.items() if key in own})


def one_series(series_id: str) -> Series:
    return series.by_id(snapshot(), [series_id]).get(series_id) or abort(404, _("There is no such series."))


def one_episode(episode_id: str) -> episodes.EpisodeRow:
    found = episodes.by_id(snapshot(), [episode_id], site().clock())
    return found[0] if found else abort(404, _("There is no such episode."))
