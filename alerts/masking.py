"""Moved to reports."""

from forenote.reports.masking import Mask

__all__ = ["Mask"]
