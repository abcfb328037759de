"""The Python interface. `forenote` exports its names, and the commands call the same functions."""
