"""A monitor with conflict figures beside its weekly applications. All are simulated."""

import pandas as pd

from tests.support.monitor import SOURCE, Monitor, save

CONFLICT = """
[[source]]
name = "conflict"
kind = "file"
path = "deaths.csv"
role = "event"
credit = "Conflict Institute"
[[watchlist.signal]]
source = "conflict"
kind = "conflict"
"""


class Watching(Monitor):
    """`deaths` holds each country's monthly figures, from January 2021 to February 2024 at first."""

    def __init__(self, folder, settings="", **options):
        self.deaths = {country: [20] * 38 for country in ("Mali", "Iraq", "Syria", "Chad")}
        super().__init__(folder, settings, source=SOURCE + CONFLICT, **options)

    def write(self):
        super().write()
        self.save_monthly("deaths.csv", "country", "deaths", self.deaths)

    def save_monthly(self, name, column, value, rows):
        wide = pd.DataFrame(rows)
        wide["month"] = pd.period_range("2021-01", periods=len(wide), freq="M").astype(str)
        save(self.folder / name, wide.melt("month", var_name=column, value_name=value).to_csv(index=False))

    def month(self, **deaths):
        """Time passes until the next month is over. Its deaths are usual unless given."""
        for country, values in self.deaths.items():
            values.append(deaths.get(country, 20))
        over = (pd.Period("2021-01", "M") + len(self.deaths["Mali"])).start_time.date()
        while self.now.date() <= over:
            self.add_week()
        return self.run()
