"""Who is logged in to the web page."""

from sqlalchemy import Column, Table, Text

from forenote.store.tables import Instant, metadata

# Only the browser holds a session's key. Without it, a row lets nobody in and says nothing about a password.
sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),  # a hash of the key
    Column("name", Text, nullable=False),
    Column("seal", Text, nullable=False),  # the login's role and password, signed with the key
    Column("used", Instant, nullable=False),
)
