"""Delphi rounds: what was asked and the group's results, and the answers while rounds go on."""

from sqlalchemy import Column, Table, Text

from forenote.store.tables import metadata

delphis = Table(
    "delphis",
    metadata,
    Column("id", Text, primary_key=True),
    Column("content", Text, nullable=False),  # JSON, in which no answer has a name
)

# Each expert's latest answer, until the rounds end. No view, export or listing may read this table.
delphi_answers = Table(
    "delphi_answers",
    metadata,
    Column("delphi_id", Text, primary_key=True),
    Column("expert", Text, primary_key=True),
    Column("content", Text, nullable=False),
)
