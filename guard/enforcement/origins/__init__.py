"""Origins: where each value of an answer or a tool call stands earlier in the conversation."""

from guard.enforcement.origins.finder import find_origins, tool_results
from guard.enforcement.origins.records import NearMiss, Origin, Origins, ToolResult, TracedValue

__all__ = ["NearMiss", "Origin", "Origins", "ToolResult", "TracedValue", "find_origins", "tool_results"]
