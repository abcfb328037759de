"""The Jinja environment of the pages that Forenote writes. It escapes everything, so labels stay text."""

import math
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from forenote.core import periods


def number(value: float | None) -> str:
    """A count for people to read, or a dash where it is unknown."""
    return "–" if value is None or math.isnan(value) else f"{value:,.0f}"


@cache
def environment() -> Environment:
    env = Environment(
        loader=PackageLoader("forenote.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    env.filters["number"] = number
    env.globals |= {"period_label": periods.label, "period_in_words": periods.in_words}
    return env


def render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)
