"""YAML policies: read and checked once, then applied to evidence as a pure function."""

from guard.policy.builtin import UNLISTED_TOOL, sample_draw
from guard.policy.policy import Policy

__all__ = ["UNLISTED_TOOL", "Policy", "sample_draw"]
