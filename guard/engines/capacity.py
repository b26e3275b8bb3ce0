"""What a server takes on. This module imports no torch, so that the command can show the defaults at once."""

from dataclasses import dataclass

ANSWER_TOKENS = 1024
"""When neither the request nor the model's generation settings give a limit."""


@dataclass(frozen=True)
class Capacity:
    """The most that a server accepts, and how long it takes to stop."""

    body_bytes: int = 2 * 2**20
    prompt_tokens: int = 16_384
    answer_tokens: int = 4096
    batch: int = 16
    """The answers that are written at once."""
    queue: int = 64
    """The answers that may wait for a place in the batch."""
    drain_seconds: int = 25
    """How long accepted requests may go on after a signal to stop. Orchestrators commonly kill after 30."""
