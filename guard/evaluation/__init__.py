"""Measuring offline how much a signal or a policy catches, and at what cost in false alarms."""
