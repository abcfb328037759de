"""Wording, charts, routing, delivery and digests."""
