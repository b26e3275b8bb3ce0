"""JSON Schemas as grammars, which llguidance turns into the tokens that may come next."""

import json
from collections.abc import Mapping
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from torch import Tensor

from guard.errors import InputError, ModelError
from guard.model.language_model import LanguageModel

ANY_OBJECT = {"type": "object"}

# With free white space, a model that is kept from what it wants to write can fill its whole answer with it.
_ONE_LINE = {"whitespace_flexible": False, "item_separator": ",[ ]?", "key_separator": ":[ ]?"}

_ADD_KEYS = {"$ref", "anyOf", "oneOf", "patternProperties", "minProperties"}
"""Beside `properties`, each of these can call for keys that are not listed there."""

_vocabularies: WeakKeyDictionary[LanguageModel, LLTokenizer] = WeakKeyDictionary()
_loading = Lock()


class JsonGrammar:
    """One JSON value that fits a schema, as it is written token by token. Raises `InputError` if that cannot be had.

    Args:
        llm: The model that writes.
        schema: A JSON Schema.
        exact: Refuse a keyword that no grammar can express, such as `uniqueItems`. Otherwise it is ignored.
        inside_text: Other text follows the value, and one token may hold the end of the value and the start of that.
    """

    def __init__(self, llm: LanguageModel, schema: Mapping[str, Any], *, exact: bool, inside_text: bool) -> None:
        options = _ONE_LINE | {"lenient": not exact, "coerce_one_of": not exact}
        value = json.dumps({**_closed(schema), "x-guidance": options})
        start = "/[ \\n]/? value /(?s:.+)/?" if inside_text else "value"
        self._vocabulary = _vocabulary(llm)
        self._matcher = LLMatcher(self._vocabulary, f"start: {start}\nvalue: %json {value}", log_level=0)
        if self._matcher.is_error():
            cause = self._matcher.get_error().strip().splitlines()[0]
            raise InputError(f"Decoding cannot be held to this schema: {cause:.300}. Simplify the schema.")

    @property
    def is_complete(self) -> bool:
        """Whether the value may end here."""
        return self._matcher.is_accepting()

    def allowed(self) -> Tensor:
        """[vocabulary], true for each token that can go on with the value. End tokens are left to the caller."""
        biases = bytearray(self._matcher.compute_logit_bias())
        if self._matcher.is_error():
            # The library's message would quote the answer.
            raise ModelError("The schema is too complex to follow through this answer. Simplify it.")
        mask = torch.frombuffer(biases, dtype=torch.uint8) > 0
        mask[self._vocabulary.eos_tokens] = False
        return mask

    def take(self, token: int) -> bool:
        """Move past a token, if it fits."""
        return self._matcher.try_consume_tokens([token]) == 1

    def take_text(self, text: str) -> bool:
        """Move past text that is already written, if it fits."""
        return all(self.take(token) for token in self._vocabulary.greedy_tokenize(text))


def _closed(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """The schema with no keys but the listed ones, wherever it lists some and says nothing of others.

    JSON Schema allows more by default, and a model that may add keys of its own often never stops.
    """
    if '"allOf"' in json.dumps(schema):
        return schema
    closed: Mapping[str, Any] = _closed_part(schema)
    return closed


def _closed_part(part: Any) -> Any:
    if isinstance(part, list):
        return [_closed_part(each) for each in part]
    if not isinstance(part, dict) or ("properties" in part and part.keys() & _ADD_KEYS):
        return part
    closed = dict(part)
    for keyword in part.keys() & {"items", "prefixItems", "anyOf", "oneOf", "additionalProperties"}:
        closed[keyword] = _closed_part(part[keyword])
    for keyword in part.keys() & {"properties", "$defs", "definitions"}:
        if isinstance(part[keyword], dict):
            closed[keyword] = {name: _closed_part(each) for name, each in part[keyword].items()}
    listed, required = part.get("properties"), part.get("required", [])
    if (
        listed
        and isinstance(listed, dict)
        and isinstance(required, list)
        and all(str(key) in listed for key in required)
    ):
        closed.setdefault("additionalProperties", False)
    return closed


def _vocabulary(llm: LanguageModel) -> LLTokenizer:
    """It takes about a second to build, so that is done once, for the first answer that needs it."""
    with _loading:
        if llm not in _vocabularies:
            size = max(len(llm.tokenizer), llm.model.config.get_text_config().vocab_size)
            _vocabularies[llm] = from_tokenizer(llm.tokenizer, size, llm.end_token)
        return _vocabularies[llm]
