"""LangChain and LangGraph: a chat model, and middleware that turns a hold into an interrupt and gates the tools."""

from guard.errors import require_extra

require_extra("langchain", "langchain", "langgraph")

from guard.integrations.langchain.chat import ChatGuard  # noqa: E402
from guard.integrations.langchain.middleware import GuardMiddleware  # noqa: E402

__all__ = ["ChatGuard", "GuardMiddleware"]
