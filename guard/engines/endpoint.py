"""Having another engine continue a prompt, through OpenAI's text completions.

The chat endpoint would apply the engine's own template and tool parser, and the replay would then read a prompt that
the model never saw.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from guard.chat.prompt import Prompt
from guard.chat.text import Codec
from guard.engines.sampling import Sampling
from guard.errors import InputError, ModelError
from guard.strings import storable

SILENCE_SECONDS = 300
"""How long the engine may send nothing."""
_FORWARDED = ("temperature", "top_p", "seed", "frequency_penalty", "presence_penalty", "logit_bias")


@dataclass(frozen=True)
class Ending:
    ended: bool
    """Whether the model wrote its end token."""
    prompt_tokens: int | None = None
    """As the engine counted them, if it said."""


class Upstream:
    def __init__(self, url: str, model: str, key: str | None = None) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("--upstream must be the engine's base URL, such as http://127.0.0.1:8001/v1.")
        self._model = model
        self._client = httpx.Client(
            base_url=url.rstrip("/").removesuffix("/v1") + "/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(SILENCE_SECONDS, connect=5),
            limits=httpx.Limits(max_connections=None),
            # Prompts go to the address that the user named, and not to a proxy that the environment does.
            trust_env=False,
        )

    def complete(
        self, prompt: str | list[int], sampling: Sampling, max_tokens: int, on_text: Callable[[str], bool]
    ) -> Ending:
        """Stream the continuation to `on_text`, which stops the engine by returning true."""
        body = {name: value for name in _FORWARDED if (value := getattr(sampling, name)) not in (None, {})}
        body |= {"model": self._model, "prompt": prompt, "max_tokens": max_tokens}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        finish, counted = None, None
        try:
            with self._client.stream("POST", "completions", json=body) as response:
                if response.is_error:
                    raise ModelError(f"The upstream engine answered with status {response.status_code}.")
                for chunk in _events(response):
                    counted = (chunk.get("usage") or {}).get("prompt_tokens", counted)
                    for choice in chunk["choices"]:
                        finish = choice.get("finish_reason") or finish
                        if on_text(storable(choice.get("text") or "")):
                            return Ending(False, counted)
        except (httpx.HTTPError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"The upstream engine failed with {type(error).__name__}.") from None
        if finish not in ("stop", "length"):
            raise ModelError("The upstream engine broke off before the answer was finished.")
        return Ending(finish == "stop", counted)


def _events(response: httpx.Response) -> Iterator[Any]:
    """Lines are cut as bytes: `iter_lines` also cuts at separators that JSON allows inside a string."""
    rest = b""
    for piece in response.iter_bytes():
        *lines, rest = (rest + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()) != b"[DONE]":
                yield json.loads(data)


def exact_prompt(codec: Codec, prompt: Prompt, opening: Sequence[int]) -> str | list[int]:
    """A text that the engine will read as the very tokens of the prompt, or failing that the tokens themselves.

    Engines add the start token on their own, and read a control token's spelling in untrusted text as that token.
    """
    ids = [*prompt.ids, *opening]
    text, start = prompt.text + codec.decode(opening).text, codec.special.get(ids[0], "")
    forms = (text, text.removeprefix(start))
    return next((form for form in forms if codec.encode(form, add_special_tokens=True).ids == ids), ids)
