"""Forenote: an early-warning monitor for aggregate asylum and border counts."""
