"""When the service last did something."""

from datetime import datetime

from sqlalchemy import Connection, select

from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.service import marks

RAN = "ran"
"""A running service renews this at least once a minute."""
DIGEST = "digest"


def get(connection: Connection, name: str) -> datetime | None:
    found: datetime | None = connection.scalar(select(marks.c.at).where(marks.c.name == name))
    return found


def put(connection: Connection, name: str, at: datetime) -> None:
    bulk.upsert(connection, marks, [(name, microseconds(at))])
