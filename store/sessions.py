"""The sessions of the web page."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from forenote.store import bulk
from forenote.store.tables.sessions import sessions


@dataclass(frozen=True)
class Session:
    id: str
    name: str
    seal: str
    used: datetime


def by_id(connection: Connection, session_id: str) -> Session | None:
    row = connection.execute(select(sessions).where(sessions.c.id == session_id)).first()
    return Session(*row) if row else None


def add(connection: Connection, session: Session, lapsed: datetime) -> None:
    """It also clears away the sessions that were last used before `lapsed`."""
    connection.execute(delete(sessions).where(sessions.c.used < lapsed))
    bulk.insert_absent(connection, sessions, asdict(session))


def touch(connection: Connection, session: Session) -> None:
    """A session that has ended meanwhile stays ended."""
    connection.execute(update(sessions).where(sessions.c.id == session.id).values(used=session.used))


def end(connection: Connection, session_id: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.id == session_id))


def end_all_of(connection: Connection, name: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.name == name))
