"""Generated tasks with known answers, from which a profile can be fitted with no data from the user."""

from guard.calibration.starter.mixture import MAX_EXAMPLES, starter_examples

__all__ = ["MAX_EXAMPLES", "starter_examples"]
