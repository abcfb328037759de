"""One module a forecaster. Each has a FORECASTER, and is found by itself under its name with hyphens."""
