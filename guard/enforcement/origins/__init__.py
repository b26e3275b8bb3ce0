"""Origins: where each value of an answer or a tool call stands earlier in the conversation."""

from guard.enforcement.origins.finder import find_origins, tool_results

__all__ = ["find_origins", "tool_results"]
