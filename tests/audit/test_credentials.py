import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.audit.credentials import find_credentials, mask
from guard.audit.masking import Masker
from tests.audit.records import KEY, answer

BODY = "q7X2m9PLw4ZT8rNB5kV3c6HJd1FGy0SAe8Uo"
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----"
ISSUED = [
    KEY,
    PEM,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    *(
        prefix + BODY
        for prefix in ("ghp_", "github_pat_", "glpat-", "sk-", "sk-proj-", "sk_live_", "xoxb-", "AIza", "hf_")
    ),
]


def found(text):
    return [text[start:end] for start, end in find_credentials(text)]


@pytest.mark.parametrize("secret", ISSUED, ids=range(len(ISSUED)))
def test_a_key_is_found_in_prose_and_after_a_json_escape(secret):
    assert found(f"Ünïcode İ 😀 first, then {secret} and more.") == [secret]
    assert found(json.dumps(f"line\n{secret}")) == [json.dumps(secret)[1:-1]]


@pytest.mark.parametrize(
    "template",
    [
        "password={}",
        "DB_PASSWORD={} next",
        "Password: {}.",
        "**Password:** {}",
        "my password is {}",
        '{{"api_key": "{}"}}',
        r"{{\"client_secret\": \"{}\"}}",
        "apiKey = '{}'",
        "SLACK_TOKEN={}",
        "postgresql://me:{}@db.example.com/x",
        "Authorization: Basic {}",
        "?access_token={}",
    ],
)
def test_a_value_is_found_by_its_label(template):
    assert found(template.format("Tr0ub4dor-3")) == ["Tr0ub4dor-3"]


def test_a_quoted_passphrase_and_a_key_without_its_end_are_found():
    assert found('passphrase: "correct horse battery"') == ["correct horse battery"]
    assert BODY not in mask(PEM[:70])


@pytest.mark.parametrize(
    "text",
    [
        "The secret is patience. Password: required. Your password is incorrect.",
        "task-force-on-climate-related-disclosures and sk-learn-is-a-library-for-python",
        "password = os.environ['PASSWORD']; api_key=settings.api_key; secret = get_secret(name)",
        'api_key="YOUR_API_KEY" password=${PASSWORD} secret: <your secret> password=********',
        "max_tokens=100000, the bearer of-very-bad-news-indeed, ASIA and https://example.com:8080/a@b",
        "commit 3f2a9c1e8b7d6a5f4e3d2c1b0a9f8e7d6c5b4a39 and 123e4567-e89b-12d3-a456-426614174000",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert found(text) == []


@given(st.text(), st.sampled_from(ISSUED), st.text())
def test_masking_keeps_the_length_and_removes_the_key(before, secret, after):
    text = f"{before} {secret} {after}"
    masked = mask(text)
    assert len(masked) == len(text)
    assert masked[len(before) + 1 :].startswith("*" * len(secret))


def test_a_password_is_masked_where_it_is_repeated_without_its_label():
    evidence = answer("It is hunter2!x, I think.", ("send", {"body": "hunter2!x"}), prompt="password: hunter2!x")
    masked = Masker(evidence)(evidence)
    assert "hunter2" not in masked.model_dump_json()
    assert "".join(token.text for token in masked.signals.hallucination.tokens) == masked.response.raw
    assert masked.response.text == "It is *********, I think."


@pytest.mark.parametrize("value", ['plain "words" é', 48151623])
def test_an_argument_is_masked_by_its_name_also_as_the_model_wrote_it(value):
    evidence = answer("", ("send", {"password": value}))
    response = Masker(evidence)(evidence).response
    assert response.tool_calls[0].arguments == {"password": "*" * len(str(value))}
    assert "words" not in response.raw and "48151623" not in response.raw


def test_a_made_up_password_cannot_hide_the_structure_of_a_record():
    evidence = answer("", ("search", {}), prompt="password=search and password=hallucination", metadata={"a": "search"})
    masked = Masker(evidence)(evidence)
    assert masked.response.tool_calls[0].name == "search"
    assert masked.request.metadata == {"a": "******"}
