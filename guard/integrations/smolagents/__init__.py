"""smolagents: a model, and both kinds of agent with a gate in front of their tools."""

from guard.errors import require_extra

require_extra("smolagents", "smolagents")

from guard.integrations.smolagents.agents import GuardedCodeAgent, GuardedToolCallingAgent  # noqa: E402
from guard.integrations.smolagents.model import GuardModel  # noqa: E402

__all__ = ["GuardModel", "GuardedCodeAgent", "GuardedToolCallingAgent"]
