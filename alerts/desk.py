"""Moved to settings."""

from forenote.alerts.settings import Audience
from forenote.alerts.settings import Messaging as Desk

__all__ = ["Audience", "Desk"]
