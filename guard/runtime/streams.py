"""Releasing an answer piece by piece, each only once it is in the log."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

from guard.audit.streams import StreamLog
from guard.enforcement.enforcer import Enforcer
from guard.engines.engine import Listener
from guard.errors import StoreError, StreamCut
from guard.evidence import Request, Result


@dataclass(frozen=True)
class StreamPiece:
    """What a stream adds to an answer. Either part may be empty."""

    reasoning: str = ""
    text: str = ""


class AnswerStream(Listener):
    """The engine calls `hear`, and the caller, when `wake` tells it to, calls `take`.

    The caller's thread writes to the log, so the model never waits for the disk. A slow disk makes the pieces longer.
    """

    wants_text = True

    def __init__(self, enforcer: Enforcer, wake: Callable[[], object], *, with_reasoning: bool = False) -> None:
        super().__init__()
        self._enforcer, self._wake, self._with_reasoning = enforcer, wake, with_reasoning
        self._certain = self._released = StreamPiece()
        self._taking = Lock()
        self._begun = self._closed = False

    def open(self, request: Request) -> None:
        """Record the stream's start."""
        self._log = StreamLog(self._enforcer.store, request)
        self.record_id = self._log.record_id
        # Reasoning is withheld with any call that is, so where there may be calls it waits for the decision.
        self._with_reasoning &= not request.tools

    def hear(self, reasoning: str, text: str) -> None:
        """Note what may be released now. The caller is also woken the first time, to know that the answer has begun."""
        certain = StreamPiece(reasoning if self._with_reasoning else "", text)
        # The policy is asked each time, since it may be replaced while the stream runs.
        if certain != self._certain and not self._enforcer.policy.buffered_by:
            self._certain = certain
            self._wake()
        elif not self._begun:
            self._wake()
        self._begun = True

    def take(self) -> StreamPiece:
        """Record and give what has been written since the last piece. If the store fails, the answer is cancelled."""
        with self._taking:
            certain = self._certain
            if self._closed or certain == self._released:
                return StreamPiece()
            piece = self._after_released(certain)
            text_begins = piece.text and certain.reasoning and not self._released.text
            try:
                self._log.append(piece.reasoning + ("\n\n" if text_begins else "") + piece.text)
            except StoreError as error:
                self._closed = True
                self.cancel()
                raise self.explained(error) from None
            self._released = certain
            return piece

    def close(self) -> bool:
        """Release nothing more until the decision. Says whether any of the answer was released."""
        with self._taking:
            self._closed = True
            return self._released != StreamPiece()

    def remainder(self, result: Result, text: str) -> StreamPiece:
        """What the stream still owes once the decision is made, for the pieces to add up to `text`."""
        return self._after_released(StreamPiece(result.reasoning, text))

    def explained(self, error: StoreError) -> StoreError:
        """A failure of the store, saying truly what was released before it."""
        count = len(self._released.reasoning) + len(self._released.text)
        if not count:
            return error
        released = f"The first {count:,} characters were released, and are in the log as stream {self.record_id}."
        return StreamCut(str(error), f"{released} Nothing after them was.")

    def _after_released(self, whole: StreamPiece) -> StreamPiece:
        released = self._released
        return StreamPiece(whole.reasoning.removeprefix(released.reasoning), whole.text.removeprefix(released.text))
