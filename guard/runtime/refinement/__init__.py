"""Trying other answers in the place of a risky one."""
