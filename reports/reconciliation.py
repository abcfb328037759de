"""The tables and the report of `forenote reconcile`."""

from collections.abc import Iterator, Sequence

import numpy as np

from forenote.core import countries
from forenote.core.mirrors import Belief, Side
from forenote.forecasting.reconciliation import BREAK_TIMES, Coverage, Reconciled
from forenote.reports import chart
from forenote.reports.language import N_, _, ngettext
from forenote.reports.pages import render
from forenote.reports.words import number

_LISTED_FLOWS = 25
_BREAKS = {
    Side.SENDING: N_("%(country)s, as the sending country: its factor goes from %(before)s to %(after)s in %(year)s."),
    Side.RECEIVING: N_(
        "%(country)s, as the receiving country: its factor goes from %(before)s to %(after)s in %(year)s."
    ),
}


def table_rows(found: Reconciled, table: str) -> Iterator[list[object]]:
    return {"flows": _flows, "factors": _factors}[table](found)


def _flows(found: Reconciled) -> Iterator[list[object]]:
    reports = found.reports
    yield ["sending", "receiving", "year", "q10", "q50", "q90", "expected_by_sender", "expected_by_receiver"]
    figures = np.column_stack([found.quantiles, found.expected]).round(1).tolist()
    for sender, receiver, year, own in zip(reports.sender, reports.receiver, reports.year, figures, strict=True):
        yield [reports.countries[sender], reports.countries[receiver], reports.years[year], *own]


def _factors(found: Reconciled) -> Iterator[list[object]]:
    yield ["country", "side", "reports", "q10", "q50", "q90", "error", "breaks_in", "before", "after"]
    for coverage in found.coverage:
        broken = [coverage.breaks_in, coverage.before, coverage.after] if coverage.breaks_in else [None] * 3
        yield [
            coverage.country,
            coverage.side.value,
            coverage.reports,
            *coverage.quantiles,
            float(coverage.error),
            *broken,
        ]


def name(label: str) -> str:
    code = countries.resolve(label)
    return countries.name(code) if code else label


def breaks(found: Reconciled) -> list[str]:
    broken = sorted(
        (coverage for coverage in found.coverage if coverage.breaks_in),
        key=lambda coverage: -abs(np.log(coverage.after / coverage.before)),
    )
    return [
        _(_BREAKS[coverage.side])
        % {
            "country": name(coverage.country),
            "before": number(coverage.before, 2),
            "after": number(coverage.after, 2),
            "year": coverage.breaks_in,
        }
        for coverage in broken
    ]


def summary(found: Reconciled, beliefs: Sequence[Belief]) -> str:
    reports, reporting = found.reports, np.isfinite(found.reports.values).sum(axis=1)
    flows, nations, years = len(reporting), len(reports.countries), len(reports.years)
    # Translators: it begins as in "12 flows between 4 countries in 3 years". Each of those three has its own plural.
    extent = _(
        "%(flows)s %(between)s %(within)s: %(both)s reported by both, %(one)s by one and %(none)s by nobody."
    ) % {
        "flows": ngettext("%(count)s flow", "%(count)s flows", flows) % {"count": number(flows)},
        "between": ngettext("within %(count)s country", "between %(count)s countries", nations)
        % {"count": number(nations)},
        "within": ngettext("in %(count)s year", "in %(count)s years", years) % {"count": number(years)},
        "both": number((reporting == 2).sum()),
        "one": number((reporting == 1).sum()),
        "none": number((reporting == 0).sum()),
    }
    scale = (
        _("The scale is fixed by your reference countries and beliefs.")
        if beliefs
        else _("The scale is fixed by taking the average receiving country as right.")
    )
    return f"{extent} {scale}"


def html(found: Reconciled, beliefs: Sequence[Belief], title: str) -> str:
    reports = found.reports
    latest = np.flatnonzero(reports.year == len(reports.years) - 1)
    largest = latest[np.argsort(-found.quantiles[latest, 1])[:_LISTED_FLOWS]].tolist()

    def spark(coverage: Coverage) -> str:
        return chart.spark(np.array(reports.years), coverage.by_year, start=coverage.breaks_in)

    return render(
        "reconciliation.html",
        title=title,
        found=found,
        summary=summary(found, beliefs),
        breaks=breaks(found),
        break_times=BREAK_TIMES,
        largest=largest,
        name=name,
        spark=spark,
    )
