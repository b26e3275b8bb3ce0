"""Mapping a function over shards on Ray, with the model loaded once in each worker."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar
from unittest.mock import patch

from guard.errors import GuardError, InputError, require_extra

Loaded = TypeVar("Loaded")
Shard = TypeVar("Shard")
Finished = TypeVar("Finished")

_PATCHED_INTERNALS = {
    # Ray's switch for one machine. Without it, Ray finds its address by the route to a public server.
    "ray._private.ray_constants.ENABLE_RAY_CLUSTER": False,
    # Even with the dashboard and statistics off, the process that this starts asks three clouds' metadata services
    # where it runs. Ray has no option against that.
    "ray._private.node.Node.start_api_server": lambda *arguments, **options: None,
}


@dataclass(frozen=True)
class Workers:
    """How many Ray workers to use, and where."""

    count: int
    address: str | None = None
    """A running Ray cluster. Without one: the caller's own connection, or a private cluster on loopback."""

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(f"Cannot run on {self.count} workers. Ask for at least one.")


def map_shards(
    load: Callable[[], Loaded], work: Callable[[Loaded, Shard], Finished], shards: Sequence[Shard], workers: Workers
) -> Generator[tuple[int, Finished], None, None]:
    """Each shard's index and `work(load(), shard)`, as they finish. `load` runs once in each worker."""
    if not shards:
        return
    with _connected(workers) as ray, ExitStack() as cleanup:
        count = min(workers.count, len(shards))
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        remote = ray.remote(**_resources_of_each(nodes, count))(_Worker)
        actors = [remote.remote(load, work) for _ in range(count)]
        for actor in actors:
            cleanup.callback(ray.kill, actor)
        try:
            pool = ray.util.ActorPool(actors)
            yield from pool.map_unordered(lambda actor, item: actor.run.remote(*item), list(enumerate(shards)))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise GuardError(
                f"A Ray worker stopped ({type(error).__name__}). Check that each has depthguard and enough memory."
            ) from error


class _Worker:
    def __init__(self, load: Callable[[], Any], work: Callable[[Any, Any], Any]) -> None:
        # Loading waits for the first shard: Ray would report an error raised here only as a dead worker.
        self.load, self.work = cache(load), work

    def run(self, index: int, shard: Any) -> tuple[int, Any]:
        return index, self.work(self.load(), shard)


def _resources_of_each(nodes: Sequence[dict[str, float]], count: int) -> dict[str, int]:
    """What each of `count` workers asks for: a GPU where there are any, or else the most cores that all can get."""
    gpus = sum(int(node.get("GPU", 0)) for node in nodes)
    if gpus:
        if count > gpus:
            raise InputError(f"The cluster has {gpus} GPUs, and each worker needs one. Ask for at most {gpus}.")
        return {"num_gpus": 1, "num_cpus": 0}
    cores = [int(node.get("CPU", 0)) for node in nodes]
    if count > sum(cores):
        raise InputError(f"The cluster has {sum(cores)} cores, and each worker needs one. Ask for no more workers.")
    return {"num_cpus": max(n for n in range(1, max(cores) + 1) if sum(own // n for own in cores) >= count)}


@contextmanager
def _connected(workers: Workers) -> Iterator[Any]:
    require_extra("ray", "ray")
    import ray

    if ray.is_initialized():
        yield ray
        return
    # Ray asks a cloud's metadata service about any TPU that it is not told to ignore.
    private = {} if workers.address else {"resources": {"TPU": 0}, "include_dashboard": False}
    with _kept_private(), ExitStack() as cleanup:
        cleanup.callback(ray.shutdown)
        try:
            ray.init(workers.address or "local", log_to_driver=False, logging_level="ERROR", **private)
        except Exception as error:  # A start that times out raises a bare Exception.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"Cannot use Ray at {workers.address or 'this machine'}. {cause}") from error
        yield ray


@contextmanager
def _kept_private() -> Iterator[None]:
    """Keep Ray from listening on, or calling, anything but loopback and the cluster that the user named."""
    # The second is the switch for one machine again, for the processes that Ray starts.
    environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with patch.dict(os.environ, environment), ExitStack() as patches:
        for name, replacement in _PATCHED_INTERNALS.items():
            try:
                patches.enter_context(patch(name, replacement))
            except (AttributeError, ImportError):
                raise GuardError(
                    f"Ray was not started: this version has no {name}, which depthguard changes to keep Ray from "
                    "calling outside this machine. Run: pip install 'ray==2.61.*'"
                ) from None
        yield
