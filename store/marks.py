"""When the service last did something."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select

from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.service import marks

RAN = "ran"
"""A running service renews this at least once a minute."""
DIGEST = "digest"
REPORT = "report"

_BEFORE, _JUDGING = "before ", "judging "
_RUNNING = timedelta(minutes=2)
_AHEAD = timedelta(days=1)
"""A smaller step of the clock is waited out, so that no digest goes twice."""


def get(connection: Connection, name: str) -> datetime | None:
    found: datetime | None = connection.scalar(select(marks.c.at).where(marks.c.name == name))
    return found


def put(connection: Connection, name: str, at: datetime) -> None:
    before = get(connection, name)
    rows = {name: at} | ({_BEFORE + name: before} if before and name in (DIGEST, REPORT) else {})
    bulk.upsert(connection, marks, [(key, microseconds(value)) for key, value in rows.items()])


def put_judging(connection: Connection, key: str, at: datetime) -> None:
    """The service has put in force the settings for judging that have this key."""
    connection.execute(delete(marks).where(marks.c.name.startswith(_JUDGING)))
    put(connection, _JUDGING + key, at)


def judges_otherwise(connection: Connection, key: str, now: datetime) -> bool:
    """A service is running, and has not put those settings in force."""
    ran = get(connection, RAN)
    return ran is not None and abs(now - ran) < _RUNNING and get(connection, _JUDGING + key) is None


def pull_back(connection: Connection, now: datetime) -> None:
    """A mark that a clock ahead left would stop its job until that day came."""
    for name in (RAN, DIGEST, REPORT):
        if (at := get(connection, name)) and at > now + _AHEAD:
            bulk.upsert(connection, marks, [(name, microseconds(min(get(connection, _BEFORE + name) or now, now)))])
