"""The sources that the service polls, one module a kind."""
