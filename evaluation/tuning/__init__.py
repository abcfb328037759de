"""`forenote tune`: from a wanted number of alerts to settings, and what those would have changed."""
