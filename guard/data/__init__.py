"""Examples to calibrate and evaluate on: readers, splits, labellers and metrics. Nothing here runs a model."""
