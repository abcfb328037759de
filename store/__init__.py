"""The store: one SQLAlchemy Core schema on SQLite or PostgreSQL.

`database.Store` opens it and hands out transactions. The other modules are functions of a connection, one
module a subject. To add a table, define it in a module of `tables/` and add a revision under
`migrations/versions/`; a test checks that the two agree.
"""

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, OperationalError

from forenote.store.tables import instant, microseconds

__all__ = ["Connection", "DBAPIError", "OperationalError", "instant", "microseconds"]
