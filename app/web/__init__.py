"""The web page, its JSON API, and the metrics and health of the service."""
