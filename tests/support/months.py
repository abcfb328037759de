"""Feeds a monthly panel to the whole service, one release a month, and gives the messages that it wrote."""

from datetime import UTC, datetime

import pandas as pd

from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import marks, messages
from tests.support.monitor import save

SOURCE = '[[source]]\nname = "frontex"\nkind = "file"\npath = "panel.csv"\ncredit = "Frontex"\ndelay = "14d"\n'


def play(path, folder, first, last, settings, since=""):
    """By month, from `first` to `last`. The months from `since` up to `first` are the first load."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns={"count": "detections"})
    (folder / "forenote.toml").write_text(f'timezone = "UTC"\n{SOURCE}{settings}', "utf-8")
    config, found, seen = load(folder), {}, 0
    with config.open_store() as store:
        for month in pd.period_range(pd.Period(first) - 1, last, freq="M"):
            now = datetime((month + 1).year, (month + 1).month, 12, 9, tzinfo=UTC)
            with Service(config, store, lambda now=now: now) as service:
                save(folder / "panel.csv", table[table.period.between(since, str(month))].to_csv(index=False))
                with store.write() as connection:
                    marks.put(connection, marks.RAN, now)  # As if it had been running all month.
                assert service.once() == []
            with store.read() as connection:
                written = messages.find(connection)[::-1]
                found[str(month)] = [messages.content(connection, one.id) for one in written[seen:]]
            seen = len(written)
    return found
