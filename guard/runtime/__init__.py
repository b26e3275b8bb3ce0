"""The Guard: generate, read signals, decide, record."""
