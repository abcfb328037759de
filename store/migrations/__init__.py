"""Alembic migrations. Opening a store applies them."""
