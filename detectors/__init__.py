"""The baseline, the detectors, the decision and episodes. Pure: no clock and no I/O."""
