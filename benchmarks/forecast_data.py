"""The real panels and drivers of the forecast benchmark, read in place from the shared folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from forenote.core import countries, periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Role, Series
from forenote.ingest.files import read_file
from forenote.ingest.publishers.cameo import classify
from forenote.ingest.tables.options import TableOptions


def _monthly(rows: pd.DataFrame, dataset: str, keys: Sequence[str], role: Role = Role.COUNT) -> Observations:
    """From the columns `keys`, `month` (2024-03) and `value`. A key named `country` holds the ISO code."""
    row, labels = pd.MultiIndex.from_frame(rows[list(keys)]).factorize()
    pairs = [tuple(zip(keys, label, strict=True)) for label in labels]
    series = [Series(dataset, dataset, Frequency.MONTH, pair, role, dict(pair).get("country")) for pair in pairs]
    return Observations.build(series, row, rows["month"].map(periods.parse), rows["value"])


def yardstick(shared: Path, name: str) -> Observations:
    return read_file(shared / "yardstick" / f"{name}.csv.gz", TableOptions()).observations


def eurostat(shared: Path) -> Observations:
    """All asylum applicants by reporting country, 2008 to 2020."""
    wide = pd.read_csv(shared / "data/eurostat/tsv_migr_asyappctzm_2020-10-06.tsv", sep="\t", index_col=0, dtype=str)
    wide = wide[wide.index.str.fullmatch(r"M,PER,TOTAL,T,TOTAL,ASY_APP,\w\w")]
    cells = wide.rename_axis("geo").reset_index().melt("geo", var_name="month")
    cells = cells.assign(month=cells["month"].str.strip(), value=cells["value"].str.extract(r"(\d+)")[0].astype(float))
    return _monthly(cells.assign(geo=cells["geo"].str[-2:]), "eurostat", ["geo"])


def cbp(shared: Path) -> Observations:
    """Encounters at the US southwest border by component, demographic and citizenship, 2021 to 2025."""
    rows = pd.read_csv(shared / "data/us_cbp/sbo-encounters-fy22-fy25-aug.csv", dtype={"Fiscal Year": str})
    number = pd.to_datetime(rows["Month (abbv)"], format="%b").dt.month
    year = rows["Fiscal Year"].str[:4].astype(int) - (number >= 10)
    keys = ["Component", "Demographic", "Citizenship Grouping"]
    rows = rows.assign(month=year.astype(str) + number.map("-{:02}".format))
    wide = rows.pivot_table("Encounter Count", keys, "month", "sum", fill_value=0)
    return _monthly(wide.reset_index().melt(keys), "cbp", keys)


def uk(shared: Path) -> Observations:
    options = TableOptions(sheet="SB_01", value=("Migrants arrived",))
    return read_file(shared / "data/uk/small_boats_time_series_2026-08-21.ods", options).observations


def italy(shared: Path) -> Observations:
    return read_file(shared / "data/unhcr/italy_daily_sea_arrivals.csv", TableOptions(absent="zero")).observations


def gdelt(shared: Path) -> Observations:
    """Forenote's five event indices for 40 origins, 2008 to 2021, per 100,000 of all events."""
    folder = shared / "data/gdelt/aggregates"
    rows = pd.read_csv(
        folder / "origins_month_basecode_2008-2021.csv.gz", dtype={"event_base_code": str}, na_filter=False
    )
    world = (
        pd.read_csv(folder / "country_month_rootcode_2008-2021.csv.gz").groupby("month")["total_163_countries"].first()
    )
    kinds = {code: kind for code in rows["event_base_code"].unique() if (kind := classify(code))}
    rows = rows[rows["event_base_code"].isin(list(kinds))]
    groups, severities = zip(*rows["event_base_code"].map(kinds), strict=True)
    weighted = 1e5 * rows["events"] * np.array(severities) / rows["month"].map(world)
    rows = rows.assign(country=rows["fips"].map(countries.from_fips), group=list(groups), value=weighted)
    summed = rows.groupby(["country", "group", "month"])[["value"]].sum().reset_index()
    return _monthly(summed, "gdelt", ["country", "group"], Role.EVENT)


def trends(shared: Path) -> Observations:
    """Searches for 19 topics in 195 countries, 2008 to 2023."""
    path = shared / "data/trends/long/topics_by_origin_monthly_2008-2023.csv.gz"
    wide = pd.read_csv(path, index_col=0, keep_default_na=False, na_values=[""])
    cells = wide.assign(date=wide["date"].str[:7]).melt(["country", "date"], var_name="topic").dropna()
    return _monthly(cells.rename(columns={"date": "month"}), "trends", ["country", "topic"], Role.SEARCH)
