import asyncio
import time

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic import BaseModel

from guard.errors import InputError
from guard.evidence import Passage
from guard.integrations.langchain import ChatGuard
from tests.guarded import SEND_EMAIL, tiny_guard
from tests.integrations.scripted import ADDRESS, HOLD_TEXT, MAIL, calling, scripted_guard


def streamed(model, prompt):
    first, *rest = model.stream(prompt)
    return sum(rest, first)


WAYS = pytest.mark.parametrize(
    "ask",
    [lambda model, prompt: model.invoke(prompt), lambda model, prompt: asyncio.run(model.ainvoke(prompt)), streamed],
    ids=["invoke", "ainvoke", "stream"],
)


@WAYS
def test_an_answer_has_its_text_its_calls_and_its_record(tmp_path, ask):
    results = []
    guard = scripted_guard(
        tmp_path, "On it." + calling(MAIL), policy="tools: {send_email: allow}", callbacks=[results.append]
    )
    message = ask(ChatGuard(guard).bind_tools([SEND_EMAIL]), "Write.")
    (result,) = results
    assert message.text == "On it."
    assert [(call["id"], call["name"], call["args"]) for call in message.tool_calls] == [
        (result.tool_calls[0].id, *MAIL)
    ]
    assert message.response_metadata["guard"]["record_id"] == result.id
    assert message.usage_metadata["output_tokens"] == result.evidence.response.completion_tokens


@WAYS
@pytest.mark.parametrize(
    ("answer", "policy", "notice"),
    [
        (calling(MAIL), "tools: {send_email: hold}", "Held for review as case rev_"),
        (calling(MAIL), "tools: {send_email: block}", "The call did not run"),
        (f"launch at {ADDRESS}", HOLD_TEXT, "Held for review as case rev_"),
    ],
    ids=["held call", "blocked call", "held text"],
)
def test_the_model_alone_gives_a_notice_in_place_of_what_is_withheld(tmp_path, ask, answer, policy, notice):
    message = ask(ChatGuard(scripted_guard(tmp_path, answer, policy=policy)).bind_tools([SEND_EMAIL]), "Write.")
    assert message.text.startswith(notice)
    assert (message.tool_calls, message.response_metadata["finish_reason"]) == ([], "content_filter")
    assert ADDRESS not in repr(message)


def test_text_streams_in_pieces_and_ends_at_a_stop_string(tmp_path):
    def slowly(ids, scores):
        """A piece has all that was written while the last one was being logged."""
        time.sleep(0.1)
        return scores

    model = ChatGuard(scripted_guard(tmp_path, "one two. three"), logits_processor=[slowly])
    pieces = [chunk.text for chunk in model.stream("Count.", stop=["."])]
    assert "".join(pieces) == "one two"
    assert len(pieces) > 3


def test_tool_results_and_marked_parts_are_read_as_untrusted(tmp_path):
    results = []
    history = [
        HumanMessage(["Sum up:", {"type": "text", "text": "a pasted page", "untrusted": True}]),
        AIMessage([{"type": "tool_call", "id": "1", "name": "read_page", "args": {}}]),
        ToolMessage("a fetched page", tool_call_id="1"),
    ]
    ChatGuard(scripted_guard(tmp_path, "Done.", callbacks=[results.append])).invoke(history)
    read = results[0].evidence.signals.injection.read
    assert read == (Passage(message_index=0, span=(8, 21)), Passage(message_index=2, span=(0, 14)))


def test_langchains_cache_cannot_answer_without_a_record(tmp_path):
    model = ChatGuard(scripted_guard(tmp_path, "first", "second"))
    set_llm_cache(InMemoryCache())
    try:
        assert [model.invoke("Again.").text for _ in range(2)] == ["first", "second"]
    finally:
        set_llm_cache(None)


def test_a_picture_is_refused_and_not_dropped(tmp_path):
    picture = HumanMessage([{"type": "image", "base64": "AA==", "mime_type": "image/png"}])
    with pytest.raises(InputError, match="only text can be read"):
        ChatGuard(scripted_guard(tmp_path)).invoke([picture])


@pytest.mark.parametrize(("choice", "ending"), [("any", '"'), ("wipe", '"wipe"')])
def test_tool_choice_makes_any_model_start_a_call(tmp_path, choice, ending):
    guard = tiny_guard(store=tmp_path / "audit.db")
    model = ChatGuard(guard, max_new_tokens=32).bind_tools([SEND_EMAIL, {"name": "wipe"}], tool_choice=choice)
    record = guard.store.record(model.invoke("Hello.").response_metadata["guard"]["record_id"])
    assert record.evidence.response.raw.startswith('<tool_call>[{"name": ' + ending)
    with pytest.raises(InputError, match="tool_choice is 'other'"):
        ChatGuard(guard).bind_tools([SEND_EMAIL], tool_choice="other")


def test_structured_output_is_a_call_that_the_policy_allows(tmp_path):
    class Author(BaseModel):
        name: str

    guard = scripted_guard(tmp_path, calling(("Author", {"name": "Eliot"})), policy="tools: {Author: allow}")
    assert ChatGuard(guard).with_structured_output(Author).invoke("Who?") == Author(name="Eliot")


def test_langchains_usual_options_are_taken(tmp_path):
    guard = tiny_guard(store=tmp_path / "audit.db")
    model = ChatGuard(guard, max_tokens=9, temperature=0).bind_tools(
        [SEND_EMAIL], strict=True, parallel_tool_calls=True
    )
    assert [model.invoke("Hi.", **more).usage_metadata["output_tokens"] for more in ({}, {"max_tokens": 2})] == [9, 2]


@pytest.mark.parametrize(
    "earlier",
    [
        AIMessage("Hello.", additional_kwargs={"reasoning_content": "Be kind."}),
        AIMessage([{"type": "reasoning", "reasoning": "Be kind."}, {"type": "text", "text": "Hello."}]),
        AIMessage([{"type": "thinking", "thinking": "Be kind."}, "Hello."]),
    ],
)
def test_reasoning_in_the_history_stays_reasoning(tmp_path, earlier):
    results = []
    ChatGuard(scripted_guard(tmp_path, "Bye.", callbacks=[results.append])).invoke(["Hi.", earlier, "Bye."])
    message = results[0].evidence.request.messages[1]
    assert (message.content, message.reasoning) == ("Hello.", "Be kind.")
