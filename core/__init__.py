"""Records, periods, countries, secrets and the surge rule."""

SETTINGS_FILE = "forenote.toml"
"""Named here, where the command line can import it without loading anything."""
