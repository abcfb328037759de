"""What a request asks for, checked: filters, pages, and the series or episode in its path."""

from collections.abc import Mapping
from typing import Any, TypeVar

from flask import abort, request
from pydantic import Field, ValidationError

from forenote.core.records import Series
from forenote.core.settings import Settings, problems
from forenote.store import series
from forenote.store.listings import episodes, hotspots
from forenote.web.site import site, snapshot

Model = TypeVar("Model", bound=Settings)


class Paging(Settings):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(100, ge=1, le=10_000)

    @property
    def part(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class Grouping(Settings):
    source: str = ""
    indicator: str = ""
    frequency: str = ""
    by: str = ""


def parsed(model: type[Model], given: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        abort(400, f"{problems(error)}.".replace("?.", "?"))


def query(model: type[Model]) -> Model:
    """The model's own keys from the query string. Others are left alone, since mail systems add some to links."""
    own = {field.alias or name for name, field in model.model_fields.items()}
    return parsed(model, {key: value for key, value in request.args.items() if key in own})


def one_series(series_id: str) -> Series:
    return series.by_id(snapshot(), [series_id]).get(series_id) or abort(404, "There is no such series.")


def one_episode(episode_id: str) -> episodes.EpisodeRow:
    found = episodes.by_id(snapshot(), [episode_id], site().clock())
    return found[0] if found else abort(404, "There is no such episode.")


def one_panel(panels: list[hotspots.SummableCounts]) -> tuple[hotspots.SummableCounts, str] | None:
    """The panel and the label column asked for, by default the first of each. None if there are no panels."""
    wanted = query(Grouping)
    given = wanted.model_dump(exclude_defaults=True, exclude={"by"})
    for panel in panels:
        if all(getattr(panel, key) == value for key, value in given.items()) and wanted.by in ("", *panel.labels):
            return panel, wanted.by or panel.labels[0]
    return abort(404, "No source has counts with that label.") if panels else None
