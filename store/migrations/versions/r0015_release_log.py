"""Holds and the gate's copies of tables become rows of one log of releases. No figure changes.

The releases stored so far stay as they are, as frames, and the fold reads their figures from the observations.
"""

import io
import json
from typing import Any
from uuid import uuid4

import numpy as np
import sqlalchemy as sa
from alembic import op
from cramjam import zstd

from forenote.store.migrations.versions.r0011_report_views import _USABLE, _WATCHED, _others, _with_sums

revision = "0015"
down_revision = "0014"

_PARTIAL_SOURCES = ("entry", "uk-small-boats")
"""The kinds whose releases speak only for their own cells."""
_NOT_RETIRED = """s.id NOT IN (SELECT series_id FROM lives JOIN progress USING (series_id)
                               WHERE period < retired_from)"""
_LATEST = f"(SELECT max(period) FROM verdicts v WHERE {_USABLE} AND period >= a.period)"


def upgrade() -> None:
    releases = _create_tables()
    connection = op.get_bind()
    old = sa.MetaData()
    old.reflect(connection, only=["holds", "passed_tables", "sources"])
    holds, passed, sources = (old.tables[name] for name in ("holds", "passed_tables", "sources"))
    known = {row.name: row for row in connection.execute(sa.select(sources))}
    place = connection.scalar(sa.text("SELECT max(known_at) FROM frames")) or 0

    def add(source: str, name: str, figures: bytes | None, **values: Any) -> None:
        nonlocal place
        place, state = place + 1, known.get(source)
        extent = "cells" if state and state.kind in _PARTIAL_SOURCES else "file" if name else "table"
        rank = (state.memory if state else {}).get("files", {}).get(name, {}).get("rank", 0)
        row = {"source": source, "name": name, "extent": extent, "rank": rank, "place": place, "figures": figures}
        row |= {"scope": {"extent": extent}, "rises": [], "is_delta": False, **_extent_of(figures)}
        connection.execute(sa.insert(releases), row | values)

    # One at a time, since a table can be large.
    for source, name in connection.execute(sa.select(passed.c.source, passed.c.name)).all():
        figures = connection.scalar(sa.select(passed.c.figures).where(passed.c.source == source, passed.c.name == name))
        add(source, name, figures, id=uuid4().hex, state="inherited", received_at=place, findings=[], renames=[])
    for key in connection.scalars(sa.select(holds.c.id).order_by(holds.c.held_at)).all():
        hold = connection.execute(sa.select(holds).where(holds.c.id == key)).one()._asdict()
        add(received_at=hold.pop("held_at"), **hold)
    for name, state in known.items():
        if files := state.memory.get("files"):
            memory = state.memory | {"files": {key: _without_defaults(seen) for key, seen in files.items()}}
            connection.execute(sa.update(sources).where(sources.c.name == name).values(memory=memory))
    if connection.dialect.name == "postgresql":
        _replace_views()
    op.drop_table("holds")
    op.drop_table("passed_tables")


def _without_defaults(seen: dict[str, Any]) -> dict[str, Any]:
    """What is remembered of a file now names only the options that were set, or it would seem to have changed."""
    options, _, role = (before := seen.get("settings", "")).rpartition(" ")
    if not options:
        return seen
    given = {
        key: value for key, value in json.loads(options).items() if value is not None and (value != [] or key == "by")
    }
    after = f"{json.dumps(given, separators=(',', ':'), ensure_ascii=False)} {role}"
    return seen | {key: seen[key].replace(before, after) for key in ("settings", "digest") if key in seen}


def _extent_of(packed: bytes | None) -> dict[str, int]:
    """The third array of a packed table has the steps from each period to the next."""
    days = np.zeros(0, np.int64)
    if packed:
        buffer = io.BytesIO(zstd.decompress(packed))
        days = np.cumsum([np.load(buffer) for _ in range(3)][-1], dtype=np.int64)
    return {"first_period": int(days.min()) if len(days) else 0, "last_period": int(days.max(initial=0))}


def _create_tables() -> sa.Table:
    for column in ("left_out", "lacking"):
        op.add_column("sources", sa.Column(column, sa.Text()))
    op.add_column("sources", sa.Column("declared", sa.JSON(), nullable=False, server_default=json.dumps([])))
    op.create_table(
        "publications",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), nullable=False, index=True),
        sa.Column("known_at", sa.BigInteger(), nullable=False),
        sa.Column("place", sa.BigInteger(), nullable=False),
        sa.Column("release_id", sa.Text()),
        sa.Column("outcome", sa.Text()),
        sa.Column("author", sa.Text()),
        sa.Column("untold", sa.Boolean(), nullable=False, index=True),
        sa.Column("is_waiting", sa.Boolean(), nullable=False, index=True),
        sa.Column("figures", sa.LargeBinary()),
    )
    op.create_table(
        "lives",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), nullable=False, index=True),
        sa.Column("retired_from", sa.Integer()),
        sa.Column("begins", sa.Integer()),
        sa.Column("lacking", sa.Double()),
    )
    # It fills when the new version judges every series anew.
    op.create_table(
        "kept_doubts",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("period", sa.Integer(), primary_key=True),
        sa.Column("event_id", sa.Text(), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
    )
    return op.create_table(
        "releases",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), nullable=False, index=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("extent", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("place", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("first_period", sa.Integer(), nullable=False),
        sa.Column("last_period", sa.Integer(), nullable=False),
        sa.Column("scope", sa.JSON(), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("renames", sa.JSON(), nullable=False),
        sa.Column("rises", sa.JSON(), nullable=False),
        sa.Column("adjustments", sa.JSON(none_as_null=True)),
        sa.Column("decided_at", sa.BigInteger()),
        sa.Column("decided_by", sa.Text()),
        sa.Column("publication", sa.Text()),
        sa.Column("is_delta", sa.Boolean(), nullable=False),
        sa.Column("figures", sa.LargeBinary()),
    )


def _replace_views() -> None:
    """They now show retired series, incomplete sources and kept doubts, and keep their columns and grants.

    The excess of a daily series now counts a partial day that a complete one follows, as its total always did.
    """
    with_sums, others = _with_sums(), _others()
    views = {f"report_all_{name}": with_sums[name] for name in ("series", "figures", "episodes")}
    views |= {f"report_{name}": others[name] for name in ("totals", "sources")}
    changes = {
        _WATCHED: f"{_WATCHED} AND {_NOT_RETIRED}",
        "a.reason,": "coalesce((SELECT max(reason) FROM kept_doubts WHERE event_id = a.id), a.reason) AS reason,",
        "note & 2 > 0": "note & 2 > 0 OR (series_id, period) IN (SELECT series_id, period FROM kept_doubts)",
        f"WHERE {_USABLE} AND v.period >= e.since": "WHERE v.series_id = s.id AND v.period >= e.since",
        f"v.period > (SELECT max(period) - 7 FROM verdicts v WHERE {_USABLE} AND period >= a.period)": (
            f"v.period BETWEEN {_LATEST} - 6 AND {_LATEST}"
        ),
        "FROM holds WHERE": "FROM releases WHERE",
        "THEN 'old'": "THEN 'old' WHEN coalesce(left_out, lacking) IS NOT NULL THEN 'incomplete'",
        "rejected FROM sources": "rejected, left_out, lacking FROM sources",
    }
    for name, query in views.items():
        for before, after in changes.items():
            query = query.replace(before, after)
        op.get_bind().exec_driver_sql(f"CREATE OR REPLACE VIEW {name} AS {query}")
