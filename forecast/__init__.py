"""Forecasters, drivers and scenarios. Pure: no clock and no I/O."""
