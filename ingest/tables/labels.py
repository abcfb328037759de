"""Labels to series: one spelling for each, which are totals, and which name a country."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from forenote.core.countries import resolve
from forenote.core.records import Series
from forenote.ingest.tables import words
from forenote.ingest.tables.counts import as_text
from forenote.ingest.tables.table import Column


def spelling_key(label: str, countries: bool) -> str:
    """The same for two spellings of one label. Signs count, since `<18` is not `>18`."""
    return (countries and resolve(label)) or label.casefold().rstrip(".")


def holds_countries(column: Column) -> bool:
    return column.mostly_such(lambda cell: resolve(as_text(cell)))


def names_countries(header: str, labels: Iterable[str]) -> bool:
    """Only in such a column may `Turkey` stand for `TR`: elsewhere, `FRA` and `FR` can be two offices."""
    distinct = set(labels)
    said = (words.ORIGIN | words.PLACE).within(header)
    return said or 2 * sum(resolve(label) is not None for label in distinct) > len(distinct)


def country_columns(series: Iterable[Series]) -> set[str]:
    return {column for column, labels in _by_column(series).items() if names_countries(column, labels)}


def merge_spellings(column: Column) -> tuple[Column, list[str]]:
    """Give each label its commonest spelling, and say which were joined."""
    countries = names_countries(column.name, column.texts)
    usual: dict[str, str] = {}
    for _, text in sorted(zip((-column.uses).tolist(), column.texts, strict=True)):
        usual.setdefault(spelling_key(text, countries), text)
    chosen = [usual[spelling_key(text, countries)] for text in column.texts]
    joined = sorted(f'"{text}" as "{one}"' for text, one in zip(column.texts, chosen, strict=True) if text != one)
    more = f", and {len(joined) - 10} more" if len(joined) > 10 else ""
    notes = [f'Under "{column.name}", read {", ".join(joined[:10])}{more}.'] if joined else []
    return Column.from_cells(column.name, chosen, column.codes), notes


def totals_among(series: Sequence[Series]) -> set[tuple[str, str]]:
    """The labels that sum others of their column. `Total` throughout a column sums nothing that is here."""
    return {
        (column, label)
        for column, labels in _by_column(series).items()
        for label in labels
        if len(labels) > 1 and (words.is_total(label) or (label == "T" and {"M", "F"} <= labels))
    }


def describe(series: Sequence[Series]) -> list[Series]:
    """Mark totals, and set the countries of origin and of reporting where a column's name says which it holds."""
    totals = totals_among(series)
    columns = list(dict.fromkeys(column for one in series for column, _ in one.labels))
    origins = [column for column in columns if words.ORIGIN.within(column)]
    places = [column for column in columns if words.PLACE.within(column) and column not in origins]

    def country(labels: dict[str, str], among: Sequence[str]) -> str | None:
        return next(filter(None, (resolve(labels.get(column, "")) for column in among)), None)

    return [
        replace(
            one,
            origin=country(dict(one.labels), origins),
            place=country(dict(one.labels), places),
            total=not totals.isdisjoint(one.labels),
        )
        for one in series
    ]


def _by_column(series: Iterable[Series]) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}
    for column, label in {pair for one in series for pair in one.labels}:
        columns.setdefault(column, set()).add(label)
    return columns
