"""Moved to `forenote.reports.picture`."""

from forenote.reports.picture import png

__all__ = ["png"]
