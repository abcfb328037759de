"""How many messages would the service have sent over UNHCR's daily Ukraine crossings, vintage by vintage?

    python -m benchmarks.ukraine ukraine_daily_crossings_all_vintages.csv.gz

Each vintage overwrites one file on the day it was published, and the service runs every day, as from cron.
"""

import sys
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.rig import Rig
from forenote.store import messages
from forenote.store.messages import Message

_SETTINGS = """
[[source]]
name = "crossings"
kind = "file"
path = "crossings.csv"
credit = "UNHCR"
"""


def play(path: Path, folder: Path, first: date = date.min, last: date = date.max) -> list[Message]:
    """The messages, oldest first."""
    table = pd.read_csv(path, dtype=str)
    by_day: dict[date, list[str]] = {}
    for _, rows in table.groupby(["vintage_date", "commit"], sort=False):
        if first <= (day := date.fromisoformat(rows["vintage_date"].iloc[0])) <= last:
            by_day.setdefault(day, []).append(rows[["date", "individuals"]].to_csv(index=False))
    start = datetime.combine(min(by_day), time(9), UTC)
    with Rig(folder, _SETTINGS, start) as rig:
        for offset in range((max(by_day) - min(by_day)).days + 1):
            rig.now = start + timedelta(days=offset)
            for text in by_day.get(rig.now.date(), [""]):
                if text:
                    rig.save("crossings.csv", text)
                if troubles := rig.service.once():
                    raise RuntimeError(f"{rig.now:%Y-%m-%d}: {troubles}")
                rig.now += timedelta(hours=1)
        with rig.store.read() as connection:
            sent = messages.find(connection)[::-1]
        assert rig.received == len(sent)
    return sent


def main() -> None:
    with TemporaryDirectory() as folder:
        sent = play(Path(sys.argv[1]), Path(folder))
    told = [one for one in sent if one.kind != "digest"]
    for one in told:
        print(f"{one.created_at:%Y-%m-%d}  {one.subject}")
    busiest = max(
        sum(timedelta(0) <= other.created_at - one.created_at < timedelta(weeks=1) for other in told) for one in told
    )
    print(", ".join(f"{kind}: {count}" for kind, count in Counter(one.kind for one in sent).most_common()))
    print(f"{len(told)} messages besides the weekly digests, and at most {busiest} in any seven days")


if __name__ == "__main__":
    main()
