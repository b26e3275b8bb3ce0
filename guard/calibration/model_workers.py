"""Running one piece of model work over many shards, here or on Ray workers that load the same model."""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import TypeVar

from guard.calibration.offline_model import speed_up_decoding
from guard.errors import ModelError
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.ray_workers import Workers, map_shards

Shard = TypeVar("Shard")
Outcome = TypeVar("Outcome")


def spread(
    llm: LanguageModel,
    prepare: Callable[[LanguageModel], Callable[[Shard], Outcome]],
    shards: Sequence[Shard],
    workers: Workers | None,
) -> Generator[tuple[int, Outcome], None, None]:
    """Each shard's index and `prepare(model)(shard)`, as they finish. Workers need share no disk with the caller."""
    if workers:
        load = partial(_prepared, llm.name, llm.dtype, llm.identity, prepare)
        yield from map_shards(load, lambda work, shard: work(shard), shards, workers)
    elif shards:
        yield from enumerate(map(prepare(llm), shards))


def _prepared(name: str, dtype: str, identity: str, prepare: Callable[[LanguageModel], Outcome]) -> Outcome:
    llm = LanguageModel(*load_model(name, dtype=dtype))
    speed_up_decoding(llm.model)
    if llm.identity != identity:
        raise ModelError(f"A Ray worker found other weights under {name!r}. Give every machine the same model.")
    return prepare(llm)
