"""Wikimedia's pageviews. They are counted by language, not by country."""

import json
import re
import statistics

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Role, Series
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import format_of
from forenote.ingest.reading import Reading
from forenote.ingest.tables.options import TableOptions

CREDIT = "Wikimedia Foundation, pageviews"
FEW_VIEWS = 10
"""A day without views has no row, but nor has a day that was lost. Only a page this quiet can really have none."""


def matches(data: bytes) -> bool:
    head = data[:2000].lstrip()
    items = re.match(rb'\{\s*"items"', head) and b'"views"' in head and b'"granularity"' in head
    return bool(items or (head.startswith(b"{") and b"/metrics/pageviews/" in head))


@format_of("Wikimedia")
def parse(data: bytes, dataset: str, options: TableOptions) -> Reading:
    reply = json.loads(data)
    if "items" not in reply:
        raise InputError(
            gettext("Wikimedia has no views for this request (404): the title is wrong, or no day is loaded yet")
        )
    items = reply["items"]
    frequencies = {"daily": Frequency.DAY, "monthly": Frequency.MONTH}
    granularity = {item["granularity"] for item in items} or {"daily"}
    if len(granularity) > 1 or not granularity <= frequencies.keys():
        raise InputError(gettext("ask Wikimedia for either daily or monthly pageviews"))
    template = Series(dataset, "views", frequencies[granularity.pop()], role=Role.SEARCH)
    figures = Figures(template, CREDIT, ("project", "article"))
    for number, item in enumerate(items, 1):
        key = (str(item["project"]), str(item.get("article", "all articles")))
        figures.add_cell(
            gettext("item %(number)s", number=number), key, periods.parse(item["timestamp"][:8]), item["views"]
        )
    if template.frequency is Frequency.MONTH and (last := figures.last_period()) is not None:
        figures.mark_partial(since=last)
    quiet = figures.has_numbers() and statistics.median(item["views"] for item in items) < FEW_VIEWS
    return figures.reading(options, absent="zero" if quiet else "missing")
