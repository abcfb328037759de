"""`forenote.reconcile`: one estimate from what the sending and the receiving country report."""

from collections.abc import Sequence
from functools import partial

from forenote.api.common import TableLike, Tables, several, title_of
from forenote.api.outputs import Outputs, output_table
from forenote.forecasting import reconciliation
from forenote.ingest.side_tables import read_beliefs, read_mirror_reports, references
from forenote.reports import reconciliation as report


class Reconciliation(Outputs):
    """The tables of `forenote reconcile`, each a DataFrame under its file's name, and its report."""

    REPORT = "reconcile.html"

    flows = output_table("flows", "Each true flow with its range, and what each side would report of it.")
    factors = output_table("factors", "Each country's coverage factor and error on each side, and where it breaks.")


def reconcile(
    table: Tables, *, reference: str | Sequence[str] = (), beliefs: TableLike | None = None
) -> Reconciliation:
    """Estimate the true flows behind a table of sending, receiving, year, reported_by_sender and reported_by_receiver.

    Of several tables, a later one updates the earlier ones. `reference` names countries that count their immigrants
    rightly, and `beliefs` is a table of experts' ranges for countries' coverage.

    >>> import pandas as pd
    >>> pairs = [(here, there, year) for here in "ABCD" for there in "ABCD" if here != there for year in (2018, 2019)]
    >>> table = pd.DataFrame(pairs, columns=["sending", "receiving", "year"])
    >>> found = reconcile(table.assign(reported_by_sender=500, reported_by_receiver=1000))
    >>> found.factors.groupby("side")["q50"].mean().round(1).to_dict()
    {'receiving': 1.0, 'sending': 0.5}
    """
    tables = several(table)
    reports = read_mirror_reports(tables)
    stated = references([reference] if isinstance(reference, str) else reference, reports)
    stated += [] if beliefs is None else read_beliefs(beliefs, reports)
    found = reconciliation.reconcile(reports, stated)
    text = "\n  ".join([report.summary(found, stated), *report.breaks(found)])
    return Reconciliation(
        partial(report.table_rows, found), partial(report.html, found, stated, title_of(tables)), text
    )
