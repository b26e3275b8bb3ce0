"""Generated tasks with known answers, from which a profile can be fitted with no data from the user."""

from guard.data.starter.mixture import MAX_EXAMPLES, calibration_examples, starter_examples

__all__ = ["MAX_EXAMPLES", "calibration_examples", "starter_examples"]
