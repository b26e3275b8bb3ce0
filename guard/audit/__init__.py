"""The audit log and the review queue."""
