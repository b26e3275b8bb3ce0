"""Enforcement for calls that reach a tool server through a proxy, with no id and no conversation."""
