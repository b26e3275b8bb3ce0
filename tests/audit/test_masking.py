from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.audit import masking, message_cache
from guard.audit.masking import Masker
from guard.evidence import CustomFinding, Message, Request, Response, Signals, ToolCall
from tests.audit.records import KEY, answer


def masked(record):
    return Masker(record)(record)


def conversation(*texts):
    return Request(messages=[Message(role="user", content=text) for text in texts])


@pytest.mark.parametrize("secret", ["hunter2!x", "correcthorsebattery", "Winter(2027)!", "Zx81kQp" * 43])
def test_a_strong_password_is_masked_where_it_is_repeated_without_its_label(secret):
    logged = masked(answer(f"It is {secret}, I think.", ("send", {"body": secret}), prompt=f"DB_PASS={secret}"))
    assert secret[:6] not in logged.model_dump_json()
    assert "".join(token.text for token in logged.signals.hallucination.tokens) == logged.response.raw
    assert logged.response.text == f"It is {'*' * len(secret)}, I think."


@given(st.from_regex(r"[a-z]{6,12}(_db)?", fullmatch=True))
def test_a_password_that_is_a_plain_word_hides_no_other_use_of_the_word(word):
    evidence = answer("", ("send", {"sql": f"drop database {word}"}), prompt=f"STAGE_PASSWORD={word}")
    assert masked(evidence).response is evidence.response


@pytest.mark.parametrize("value", ['plain "words" é', 48151623])
def test_an_argument_is_masked_by_its_name_also_as_the_model_wrote_it(value):
    response = masked(answer("", ("send", {"password": value}))).response
    assert response.tool_calls[0].arguments == {"password": "*" * len(str(value))}
    assert "words" not in response.raw and "48151623" not in response.raw


def test_a_weak_password_is_masked_in_a_call_of_any_format():
    raw = "send⟦password⟧⟦sunshine⟧"
    call = ToolCall(id="1", name="send", arguments={"password": "sunshine"}, span=(0, len(raw)))
    evidence = answer().model_copy(update={"response": Response(raw=raw, tool_calls=[call])})
    assert masked(evidence).response.raw == "send⟦password⟧⟦********⟧"


def test_a_pair_and_numbers_among_the_arguments_are_masked():
    arguments = {"key": "password", "value": "sunshine", "card": 4111111111111111, "ssn": "536904399", "sum": 12000}
    response = masked(answer("", ("send", arguments))).response
    assert list(response.tool_calls[0].arguments.values()) == ["password", "*" * 8, "*" * 16, "*" * 9, 12000]


def test_a_made_up_password_cannot_hide_the_name_of_a_tool():
    logged = masked(answer("", ("wipe2all", {}), prompt="password=wipe2all", metadata={"a": "wipe2all"}))
    assert logged.response.tool_calls[0].name == "wipe2all"
    assert logged.request.metadata == {"a": "********"}


@given(st.sets(st.integers(10, 99).map(lambda n: f"{KEY[:-2]}{n}") | st.sampled_from(["*" * 20, "*" * 19 + "2"])))
def test_keys_that_mask_alike_stay_apart(keys):
    metadata = masked(answer(metadata={key: index for index, key in enumerate(keys)})).request.metadata
    assert list(metadata.values()) == list(range(len(keys)))
    assert all(len(key) == 20 and "AKIA" not in key for key in metadata)


def test_reasoning_and_any_signal_are_masked():
    evidence = answer()
    own = CustomFinding.without_values("error", f"Failed on {KEY}")
    changes = {
        "signals": Signals.from_named({**evidence.signals.named(), "mine": own}),
        "response": Response(reasoning=f"Use {KEY}", raw=f"Use {KEY}"),
        "request": Request(messages=[Message(role="assistant", reasoning=f"I saw {KEY}")]),
    }
    logged = masked(evidence.model_copy(update=changes))
    assert "AKIA" not in logged.model_dump_json()
    assert logged.signals.mine.reason == "Failed on " + "*" * 20


def test_without_redaction_text_is_only_made_storable():
    request = conversation(KEY).model_copy(update={"metadata": {"a": "\ud800"}})
    assert masked(request).messages[0].content == "*" * 20
    logged = Masker(request, redact=False)(request)
    assert (logged.messages[0].content, logged.metadata) == (KEY, {"a": "\ufffd"})


def test_a_later_turn_reads_only_its_new_message(monkeypatch):
    texts = ["password=hunter2!x", "It was hunter2!x.", "Nothing here."]
    earlier = masked(conversation(*texts))
    read = []
    find = masking.find_credentials
    monkeypatch.setattr(masking, "find_credentials", lambda text, label: read.append(text) or find(text, label))
    request = conversation(*texts, "token=Zx81kQp02mm")
    later = masked(request)
    assert read == ["token=Zx81kQp02mm"]
    assert later.messages[:3] == earlier.messages
    assert later.messages[2] is request.messages[2]


TEXTS = ["password=hunter2!x", "secret=Zx81kQp02", "hunter2!x or Zx81kQp02", "only Zx81kQp02", "Hello.", KEY]


@given(st.lists(st.lists(st.sampled_from(TEXTS), max_size=4), max_size=5))
def test_what_was_masked_before_changes_no_result(conversations):
    requests = [conversation(*texts) for texts in conversations]
    warm = [masked(request) for request in requests]
    for request, expected in zip(requests, warm, strict=True):
        message_cache._entries.clear()
        assert masked(request) == expected


def test_threads_share_a_cache_that_stays_within_its_bytes(monkeypatch):
    small = type(message_cache._entries)(50_000, getsizeof=message_cache._entries.getsizeof)
    monkeypatch.setattr(message_cache, "_entries", small)

    def last_message(number):
        return masked(conversation(f"password=hunter{number}!", "filler " * number, f"hunter{number}!")).messages[-1]

    with ThreadPoolExecutor(4) as pool:
        assert {message.content.strip("*") for message in pool.map(last_message, range(0, 4000, 20))} == {""}
    assert 0 < sum(len(entry.texts) for _, entry in small.values()) < 50_000


def replying(question, reply):
    return Request(messages=[Message(role="assistant", content=question), Message(role="user", content=reply)])


def returning(tool, arguments, result):
    call = ToolCall(id="1", name=tool, arguments=arguments)
    result = Message(role="tool", tool_call_id="1", content=result)
    return Request(messages=[Message(role="assistant", tool_calls=[call]), result])


@pytest.mark.parametrize("reply", ["sunshine", "Winter(2027)!", "4815"])
@pytest.mark.parametrize(
    "question",
    [
        "What is your password?",
        "Thanks, Ann. Please enter the **database password** for staging so that I can connect.",
        "Could you give me your PIN?",
        "And your API key?",
        "Password:",
    ],
)
def test_a_one_word_reply_to_a_request_for_a_credential_is_masked(question, reply):
    assert masked(replying(question, reply)).messages[1].content == "*" * len(reply)


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("What is your password?", "Cancel."),
        ("What is your password?", "Seriously?"),
        ("What is your password?", "I forgot it"),
        ("What is your password manager?", "Bitwarden"),
        ("Shall I reset your password?", "Please"),
        ("Do you have a password?", "Absolutely"),
        ("I have reset your password. What is your order number?", "W1234567"),
        ("What is the secret of good bread?", "patience"),
    ],
)
def test_any_other_reply_is_left_alone(question, reply):
    request = replying(question, reply)
    assert masked(request) is request


@pytest.mark.parametrize("form", ["{}", "{}\n", '"{}"', '{{"name": "db", "value": "{}"}}', '{{"value":"{}"}}'])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("get_secret", {"name": "db"}),
        ("vault.getSecretValue", {}),
        ("get_env", {"name": "DB_PASSWORD"}),
        ("read_file", {"path": "/run/secrets/db_password"}),
        ("shell", {"command": "echo $API_KEY"}),
    ],
)
def test_the_result_of_a_tool_that_fetches_a_secret_is_masked_with_its_repeats(tool, arguments, form):
    request = returning(tool, arguments, form.format("hunter2!x"))
    evidence = answer("It is hunter2!x.").model_copy(update={"request": request})
    logged = masked(evidence)
    assert logged.request.messages[1].content == form.format("*" * 9)
    assert "hunter2" not in logged.model_dump_json()
    assert Masker(request, redact=False)(request) is request


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("get_secret", {}, "No such secret."),
        ("get_secret", {}, "NotFound"),
        ("reset_password", {}, '{"status":"sent"}'),
        ("reset_password", {}, "sent"),
        ("list_secrets", {}, "production_db"),
        ("get_env", {"name": "REGION"}, "eu-west-1"),
        ("get_translation", {"word": "password"}, "Passwort"),
    ],
)
def test_any_other_result_is_left_alone(tool, arguments, result):
    request = returning(tool, arguments, result)
    assert masked(request) is request
