"""The Jacobian lens."""
