"""The Jinja environment of the pages that Forenote writes. It escapes everything, so labels stay text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from forenote.core import periods
from forenote.reports import language, words

FILTERS = {one.__name__: one for one in (words.number, words.signed, words.figure, words.counted, words.percent)}


@cache
def environment() -> Environment:
    env = Environment(
        loader=PackageLoader("forenote.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    language.install(env)
    env.filters |= FILTERS
    env.globals |= {"period_label": periods.label, "period_in_words": periods.in_words}
    return env


def render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)
