"""The Jinja environment of the pages that Forenote writes. It escapes everything, so labels stay text."""

from functools import cache
from typing import TYPE_CHECKING

from forenote.core import periods
from forenote.reports import captions, phrases, words

if TYPE_CHECKING:
    from jinja2 import Environment

FILTERS = {function.__name__: function for function in (words.number, words.signed, words.figure, words.percent)}


@cache
def environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    env = Environment(
        loader=PackageLoader("forenote.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    phrases.install(env)
    env.filters |= FILTERS
    env.globals |= {"captions": captions, "period_label": periods.label, "period_in_words": words.period}
    return env


def render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)
