"""An answer that the caller gives, as if an engine had written it."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from guard.chat.assistant_message import response_of
from guard.engines.engine import Answer, Tokens
from guard.evidence import Request

if TYPE_CHECKING:
    from guard.model.language_model import LanguageModel
    from guard.runtime.reader import Reader


def given_answer(
    request: Request,
    answer: Any,
    untrusted_roles: Collection[str],
    writer: "LanguageModel | None",
    reader: "Reader | None",
) -> Answer:
    """From an assistant message, or from a string, whose calls are read in the format of the model at hand."""
    llm = writer or (reader.llm if reader else None)
    if not isinstance(answer, str):
        return Answer(request, response_of(answer))
    if llm is None:
        return Answer(request, response_of({"content": answer}))
    prompt = llm.chat.before_given(llm.prompt_to_read(request, untrusted_roles), answer)
    text = llm.tokens_to_read(answer)
    return Answer(request, llm.chat.response(prompt, text, "stop"), tokens=Tokens(llm, prompt, text))
