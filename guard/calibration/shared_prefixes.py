"""Reading once what the prompts of an offline batch have in common: a system prompt, tools or a passage.

Live traffic is never served so; see `Prefixes.find`.
"""

from collections.abc import Sequence
from os.path import commonprefix

from guard.model.generation import Generator
from guard.model.prefixes import Prefix

LONG = 96
"""Tokens from which a pass over one row is as efficient as a pass over a batch."""


def shared_starts(generator: Generator, prompts: Sequence[list[int]], *, whole: bool = False) -> list[Prefix | None]:
    """A cached start for each prompt: what it pays to read apart from the batch, or the `whole` but its last token."""
    base = generator.prefill(_common(prompts)) if len(prompts) > 1 else None
    if whole:
        return [generator.prefill(prompt[:-1], base) for prompt in prompts]
    if base is None or max(map(len, prompts)) - len(base.ids) < LONG:
        return [base] * len(prompts)
    # A batch skips only the columns that all its rows can, so a prompt that is like no other gets its cache too.
    keys = [tuple(prompt[: len(base.ids) + LONG // 2]) for prompt in prompts]
    alike: dict[tuple[int, ...], list[list[int]]] = {}
    for key, prompt in zip(keys, prompts, strict=True):
        alike.setdefault(key, []).append(prompt)
    starts = {key: generator.prefill(_common(own), base) for key, own in alike.items()}
    return [starts[key] for key in keys]


def _common(prompts: Sequence[list[int]]) -> list[int]:
    """A prompt's last token must be fed with the batch, to predict its answer's first."""
    return list(commonprefix([prompt[:-1] for prompt in prompts]))  # noqa: RUF071
