"""Keeping a conversation's attention cache, and what was read of it, for its next turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix
from threading import Lock
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

from guard.evidence import Request


@dataclass(frozen=True, eq=False)
class Prefix:
    """The start of a sequence, with its attention cache and what was read of it."""

    ids: list[int]
    layers: list[tuple[Tensor, Tensor]]
    """Keys and values, each [heads, T, head width]."""
    positions: Tensor | None
    """[T, c], as in a `Trace`."""

    def first(self, count: int) -> "Prefix":
        """Its first `count` tokens."""
        layers = [(keys[:, :count], values[:, :count]) for keys, values in self.layers]
        return Prefix(self.ids[:count], layers, None if self.positions is None else self.positions[:count])

    @cached_property
    def size(self) -> int:
        """The bytes of its tensors."""
        read = 0 if self.positions is None else self.positions.nbytes
        return read + sum(keys.nbytes + values.nbytes for keys, values in self.layers)


class Prefixes:
    """The latest turns of recent conversations, within `limit` bytes, and at most one beside them that is larger."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._lock = Lock()
        self._kept: list[tuple[list[int], Prefix]] = []
        self._oversized: list[tuple[list[int], Prefix]] = []

    def find(self, prompt: list[int]) -> Prefix | None:
        """The cached start of a prompt that continues an earlier prompt.

        A prompt that only shares an opening with another is not served: how fast it ran would tell one caller what
        another had asked, and its rounding would depend on unrelated traffic.
        """
        with self._lock:
            pairs = [*self._kept, *self._oversized]
        earlier = [kept for asked, kept in pairs if len(asked) < len(prompt) and _starts(prompt, asked)]
        shared = [(len(commonprefix([prefix.ids, prompt[:-1]])), prefix) for prefix in earlier]  # noqa: RUF071
        count, prefix = max(shared, key=lambda pair: pair[0], default=(0, None))
        return prefix.first(count) if prefix else None

    def known_length(self, prompt: list[int]) -> int:
        """The number of tokens that `find` gives."""
        start = self.find(prompt)
        return len(start.ids) if start else 0

    def keep(self, prompt: list[int], prefix: Prefix, *, any_size: bool = False) -> None:
        """Keep `prefix` for the prompts that continue `prompt`, in place of its conversation's earlier turn.

        With `any_size`, one that is over the limit is kept too, until the next such one comes.
        """
        if prefix.size > self.limit and not any_size:
            return
        with self._lock:
            self._kept = [pair for pair in self._kept if not _starts(prompt, pair[0])]
            if prefix.size > self.limit:
                self._oversized = [(prompt, prefix)]
                return
            self._kept.append((prompt, prefix))
            while sum(kept.size for _, kept in self._kept) > self.limit:
                del self._kept[0]


def is_conversation(request: Request) -> bool:
    """Whether a next turn is likely, so that this one's cache is worth keeping."""
    turns = sum(message.role != "system" for message in request.messages)
    return bool(request.conversation_id or request.tools or turns > 1)


def _starts(ids: list[int], start: list[int]) -> bool:
    return ids[: len(start)] == start


def rescales(config: Any) -> bool:
    """Whether the rotary embedding changes with the sequence's length, which outdates cached keys."""
    rope = getattr(config.get_text_config(), "rope_parameters", "")
    return any(kind in str(rope) for kind in ("dynamic", "longrope"))


def steady_length(config: Any) -> int | None:
    """The length up to which a rotary embedding that rescales stays as it is. None for any other."""
    if not rescales(config):
        return None
    config = config.get_text_config()
    # Some families have one set of parameters for each type of layer.
    places = [vars(config), config.rope_parameters, *config.rope_parameters.values()]
    trained = [place.get("original_max_position_embeddings") for place in places if isinstance(place, dict)]
    return int(min(filter(None, [*trained, config.max_position_embeddings])))


def can_reuse(config: Any) -> bool:
    """Whether a model's cache can be cut and continued. Sliding and recurrent caches forget."""
    return not rescales(config) and all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)


def batch_cache(config: Any, prefixes: Sequence[Prefix | None], columns: int) -> Any:
    """A cache of `columns` columns, in which each row's prefix ends at the last column and padding comes before."""
    cache = DynamicCache(config=config)
    example = next((prefix for prefix in prefixes if prefix), None)
    for index, pair in enumerate(example.layers if example and columns else ()):
        stacked = []
        for side, like in enumerate(pair):
            rows = [prefix.layers[index][side] if prefix else like[:, :0] for prefix in prefixes]
            stacked.append(_padded(rows, columns))
        cache.update(*stacked, index)
    return cache


def _padded(rows: Sequence[Tensor], columns: int) -> Tensor:
    """[rows, heads, columns, head width]. One row that needs no padding is not copied, since the cache copies it."""
    if len(rows) == 1 and rows[0].shape[1] == columns:
        return rows[0][None]
    return torch.stack([torch.nn.functional.pad(row, (0, 0, columns - row.shape[1], 0)) for row in rows])


def row_layers(cache: Any, row: int, columns: slice) -> list[tuple[Tensor, Tensor]]:
    """One row of a cache. Out of a batch it is copied, since a view would keep the whole batch in memory."""
    return [
        (layer.keys[row, :, columns], layer.values[row, :, columns])
        if len(layer.keys) == 1
        else (layer.keys[row, :, columns].clone(), layer.values[row, :, columns].clone())
        for layer in cache.layers
    ]
