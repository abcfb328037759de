"""Replay, scoring, simulation and tuning."""
