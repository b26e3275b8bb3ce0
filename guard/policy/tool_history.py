"""Which tools a conversation has called so far, and which tool each of its results came from."""

from collections.abc import Sequence

from guard.evidence import Message, ToolCall


class ToolHistory:
    """Pairs tool results with their calls: by id, or else by name, or else by position."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.result_names: dict[int, str] = {}
        """The tool behind each result, by the message's index; "" where the conversation does not show it."""
        self._names: list[str] = []
        self._by_id: dict[str, ToolCall] = {}
        self._unanswered: list[ToolCall] = []
        previous_role = None
        for index, message in enumerate(messages):
            if message.role == "tool":
                self.result_names[index] = self._add_result(message)
            elif message.role == "assistant" and previous_role != "assistant":
                # A new turn. A call that got no result, such as a blocked one, must not claim a later result.
                self._unanswered = []
            self._add_calls(message.tool_calls)
            previous_role = message.role

    @property
    def tools_called(self) -> list[str] | None:
        """A name for each call, in order; None when the name of any call is unknown."""
        return self._names if all(self._names) else None

    def _add_calls(self, calls: Sequence[ToolCall]) -> None:
        self._names += [call.name for call in calls]
        self._by_id |= {call.id: call for call in calls if call.id}
        self._unanswered += calls

    def _add_result(self, result: Message) -> str:
        call = self._call_of(result)
        if call is not None:
            return call.name
        # The result is all that shows this call.
        self._names.append(result.name or "")
        return self._names[-1]

    def _call_of(self, result: Message) -> ToolCall | None:
        fitting = [call for call in self._unanswered if result.name in (None, "", call.name)]
        same_id = [call for call in fitting if call.id == result.tool_call_id]
        earlier = self._by_id.get(result.tool_call_id or "")
        if same_id:
            fitting = same_id
        elif earlier is not None and result.name in (None, "", earlier.name):
            return earlier
        elif result.tool_call_id and not result.name:
            # Its id says that it answers none of the calls that have one.
            fitting = [call for call in fitting if not call.id]
        if not fitting:
            return None
        self._unanswered.remove(fitting[0])
        return fitting[0]
