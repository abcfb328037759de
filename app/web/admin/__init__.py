"""The administrator's pages: setting Forenote up, and changing its settings."""
