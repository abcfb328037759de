"""What-if scenarios that are kept. They hold assumptions, and no result."""

from sqlalchemy import Column, Table, Text

from forenote.store.tables import metadata

scenarios = Table(
    "scenarios",
    metadata,
    Column("name", Text, primary_key=True),
    Column("content", Text, nullable=False),  # JSON
)
