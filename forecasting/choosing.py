"""Which series a plan or an effect is about."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods, phrases, rollups
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import ALL, Measure, Observations, Series
from forenote.core.selection import Match
from forenote.forecasting.panel import panels
from forenote.forecasting.settings import PlanOptions
from forenote.ingest.tables.wide import MEASURE


def chosen(series: Sequence[Series], match: Match) -> list[Series]:
    """The series that a match takes. Raises InputError if there is none."""
    if not (found := list(filter(match, series))):
        raise InputError(
            gettext("No series matches %(match)s: %(why_none)s", match=match, why_none=match.why_none(series))
        )
    return found


def whole_of(series: Sequence[Series], match: Match) -> tuple[Series, list[Series]]:
    """What a match takes as one series, and the series that add up to it with nobody counted twice."""
    matching = chosen(series, match)
    own = [candidate for candidate in matching if not candidate.derived]
    if not own:
        own = [candidate for candidate in matching if _all_count(candidate) == max(map(_all_count, matching))]
    if len(own) == 1:
        return own[0], own
    grand = [rollup for rollup in rollups.plan(own) if rollup.is_grand]
    if len(grand) != 1 or len({(part.dataset, part.indicator, part.frequency) for part in own}) > 1:
        examples = "; ".join(f"{part.title} ({part.indicator})" for part in own[:3])
        raise InputError(
            gettext(
                "These %(count)s series do not add up to one count of people, such as %(examples)s. Choose among "
                "them with a match, or with the table option value.",
                count=phrases.number(len(own)),
                examples=examples,
            )
        )
    whole = grand[0].series
    if whole.derived:
        # The sum of a few chosen labels must not pass for the sum of all.
        labels = []
        for name, text in whole.labels:
            taken, known = (
                {dict(part.labels).get(name, "") for part in some if not part.derived and part.dataset == whole.dataset}
                for some in (own, series)
            )
            narrowed = text == ALL and taken != known and (len(taken) == 1 or _names(match, name, own))
            labels.append((name, " + ".join(sorted(taken)) if narrowed else text))
        whole = replace(whole, labels=tuple(labels))
    return whole, list(grand[0].addends or [whole])


def _all_count(series: Series) -> int:
    return sum(text == ALL for _, text in series.labels)


def _names(match: Match, column: str, series: Sequence[Series]) -> bool:
    """The match chooses among this column's labels."""
    keys = {key.casefold() for key in match.root}
    columns = {name.casefold() for name, _ in series[0].labels}
    return column.casefold() in keys or bool(keys & ({"origin", "place", "series"} - columns))


def arrivals_of(series: Sequence[Series], match: Match) -> tuple[Series, list[Series]]:
    """As `whole_of`, among the flows. Only these can fill beds."""
    matching = chosen(series, match)
    if not any(candidate.measure is Measure.FLOW for candidate in matching):
        raise InputError(
            gettext(
                "A plan needs arrivals, and %(title)s is a %(measure)s. For its chance of passing a limit, use "
                "`forenote forecast --capacity`. To start a plan from counted beds, give the arrivals too, and "
                "--occupancy-from.",
                title=matching[0].title,
                measure=matching[0].measure,
            )
        )
    return whole_of([candidate for candidate in series if candidate.measure is Measure.FLOW], match)


def stocks_named(name: str, series: Sequence[Series]) -> list[Series]:
    """The stocks in the column, file or source of that name."""
    stocks = [candidate for candidate in series if candidate.measure is Measure.STOCK]
    names = ((stock.indicator, stock.dataset, dict(stock.labels).get(MEASURE, "")) for stock in stocks)
    return [stock for stock, own in zip(stocks, names, strict=True) if name.casefold() in map(str.casefold, own)]


def with_count(options: PlanOptions, figures: Observations) -> PlanOptions:
    """With the latest figure of the stock that `occupancy_from` names as the count of beds, on its period's last day.

    A stock that has labels must have those of the plan's match.
    """
    if (name := options.occupancy_from) is None:
        return options
    if not (named := stocks_named(name, figures.series)):
        stocks = (stock for stock in figures.series if stock.measure is Measure.STOCK)
        known = sorted({dict(stock.labels).get(MEASURE, stock.indicator) for stock in stocks})
        hint = (
            gettext("The stocks are %(names)s.", names=", ".join(known))
            if known
            else gettext("Give --measure stock for its column.")
        )
        raise InputError(
            gettext('There is no stock "%(name)s" to take the beds in use from. %(hint)s', name=name, hint=hint)
        )
    keys = options.match.root.items() if any(dict(stock.labels).keys() - {MEASURE} for stock in named) else ()
    labels = {key: texts for key, texts in keys if key.casefold() not in ("source", "indicator", "series", MEASURE)}
    whole, addends = whole_of(named, Match.of(labels))
    own = figures.select([series in addends for series in figures.series])
    for panel in panels(own.renamed([replace(series, derived=False) for series in own.series]))[:1]:
        reported, open_now = panel.reported, panel.last >= len(panel.periods) - 1 - panel.awaited
        beds = np.where(reported.suspected, np.nan, reported.complete)[open_now].sum(axis=0)
        if len(counted := np.flatnonzero(np.isfinite(beds))):
            day = periods.after(reported.frequency, int(reported.calendar[counted[-1]])) - 1
            return options.model_copy(
                update={"occupancy": float(beds[counted[-1]]), "occupancy_on": periods.to_date(day)}
            )
    raise InputError(gettext("%(title)s has no complete figure to take the beds in use from.", title=whole.title))
