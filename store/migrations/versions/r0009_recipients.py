"""Recipients that outlast a channel's name, and what tells that a held message is out of date."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_OWN = "(SELECT episode FROM told WHERE message_id = messages.id)"
_CHANGES = "SELECT coalesce(sum(p.serial), 0) FROM progress p JOIN series s ON s.id = p.series_id WHERE NOT s.derived"
_SOURCES = f"(SELECT o.dataset FROM series o JOIN events e ON e.series_id = o.id WHERE e.episode IN {_OWN})"
_MARKS = "SELECT count(*) FROM actions WHERE verb = 'marked as a false alarm'"
_CHANGED = (
    f"SELECT 1 FROM frames WHERE added + revised > 0 AND stored_at > messages.created_at AND source IN {_SOURCES}"
)
_LATER = f"SELECT 1 FROM events WHERE episode IN {_OWN} AND (NOT notified OR known_at > messages.created_at)"


def upgrade() -> None:
    recipients = op.create_table(
        "recipients",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("present", sa.Boolean(), nullable=False),
    )
    op.add_column("outbox", sa.Column("recipient", sa.Text()))
    op.execute("UPDATE outbox SET recipient = target")
    known = op.get_bind().execute(sa.text("SELECT target, max(channel) FROM outbox GROUP BY target")).all()
    addresses = (re.sub(r"^[^<]*<?|>$", "", target).casefold() for target, _ in known)
    op.bulk_insert(
        recipients,
        [
            {"id": target, "name": target, "channel": channel, "address": address, "present": False}
            for (target, channel), address in zip(known, addresses, strict=True)
        ],
    )
    # A held alert stays good unless something has happened since. The others get no basis, and are written anew.
    op.add_column("messages", sa.Column("basis", sa.BigInteger()))
    op.execute(
        f"UPDATE messages SET basis = ({_CHANGES} AND s.dataset IN {_SOURCES})"
        f" + (SELECT count(*) FROM events WHERE episode IN {_OWN})"
        f" WHERE state = 'held' AND kind IN ('alert', 'summary') AND ({_MARKS} AND subject IN {_OWN}) = 0"
        f" AND NOT EXISTS ({_CHANGED}) AND NOT EXISTS ({_LATER})"
    )
