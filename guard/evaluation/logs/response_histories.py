"""Requests and responses of OpenAI's Responses API, which may leave their history on the server."""

from guard.chat.response_items import item_messages
from guard.errors import InputError
from guard.evaluation.logs.transcript import Fields


class UnknownHistory(InputError):
    """A request continues a response that has not been read."""


class ResponseHistories:
    """Rebuilds each request's whole conversation from the earlier responses in the logs."""

    def __init__(self) -> None:
        self._after: dict[str, list[Fields]] = {}
        """The messages so far, by the id of a response or of a stored conversation."""

    def messages(self, request: Fields, response: Fields) -> list[Fields]:
        """The conversation that the model was given, and then its answer."""
        previous = request.get("previous_response_id")
        if previous and previous not in self._after:
            raise UnknownHistory("It continues a response that is not in the logs. Add the file that holds it.")
        conversation = stored_conversation(request)
        earlier = self._after.get(previous or conversation or "", [])
        answer = item_messages(response["output"])
        if not answer:
            raise InputError("The request failed, so there is no answer.")
        messages: list[Fields] = [*earlier, *item_messages(request.get("input") or ()), *answer]
        for name in filter(None, (response.get("id"), conversation)):
            self._after[name] = messages
        # Instructions are not carried over to the next response.
        instructions = request.get("instructions")
        return [{"role": "system", "content": instructions}, *messages] if instructions else messages


def stored_conversation(request: Fields) -> str | None:
    """The id of the conversation on the server that a request adds to."""
    given = request.get("conversation")
    name: str | None = given["id"] if isinstance(given, dict) else given
    return name
