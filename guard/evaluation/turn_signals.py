"""The signals of past turns, read here or on Ray workers, and kept on disk so that a run resumes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import torch

from guard.calibration.offline_model import Work, map_with_model
from guard.engines.engine import Answer
from guard.evaluation.logs.turns import PastTurn
from guard.evaluation.run_config import RunConfig
from guard.evidence import Request, Response, Signals
from guard.model.cache_keys import cache_path, digest
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import Tensors, read_cached, write_cached
from guard.policy import Policy
from guard.runtime.models import PREFIX_CACHE_BYTES
from guard.runtime.reader import Reader
from guard.signals.signal import Signal, check_custom

_TURNS_IN_A_SHARD = 16


def read_signals(config: RunConfig, policy: Policy, turns: Sequence[PastTurn]) -> Iterator[Signals]:
    """Each turn's signals, as a live guard with this reader and policy finds them for a given answer."""
    check_custom(config.extra_signals)
    new_reader = partial(Reader, profile=config.profile, concepts=policy.concepts, extra_signals=config.extra_signals)
    own_signals = [_identity(signal) for signal in config.extra_signals]
    scope = digest([config.llm.identity, config.profile.digest, policy.concepts, sorted(policy.untrusted), own_signals])
    paths = [cache_path("turns", _reading, (scope, turn.digest)) for turn in turns]
    distinct = dict(zip(paths, turns, strict=True))
    missing = {path: turn for path, turn in distinct.items() if read_cached(path) is None}

    # A failure may pass, as when memory ran out, so the next run tries again.
    failed: dict[Path, Tensors] = {}
    done = len(distinct) - len(missing)
    config.progress("turns read", done, len(distinct))
    inputs = {path: (turn.request, turn.response) for path, turn in missing.items()}
    shards = list(_shards(missing, _TURNS_IN_A_SHARD if config.workers else 1))
    prepare = partial(_reading, new_reader, policy.untrusted)
    with closing(map_with_model(config.llm, prepare, inputs, shards, config.workers)) as finished:
        for shard in finished:
            for path, packed in shard:
                if any(finding.status == "error" for finding in _unpacked(packed).named().values()):
                    failed[path] = packed
                else:
                    write_cached(path, packed)
                done += 1
            config.progress("turns read", done, len(distinct))

    for path, turn in zip(paths, turns, strict=True):
        yield _quoting(_unpacked(read_cached(path) or failed[path]), turn.response.raw)


def _reading(new_reader: "partial[Reader]", untrusted_roles: Collection[str], llm: LanguageModel) -> Work:
    reader = new_reader(llm, prefix_bytes=PREFIX_CACHE_BYTES)

    def read(shard: Sequence[tuple[Request, Response]]) -> list[Tensors]:
        readings = [reader.read([Answer(*turn)], untrusted_roles)[0] for turn in shard]
        return [_packed(reading.signals) for reading in readings]

    return read


def _shards(turns: dict[Path, PastTurn], size: int) -> Iterator[list[Path]]:
    """A conversation's turns stay together, so that the reader takes in their history once."""
    conversations: dict[object, list[Path]] = {}
    for path, turn in turns.items():
        conversations.setdefault(turn.conversation.conversation_id, []).append(path)
    for paths in conversations.values():
        yield from (paths[start : start + size] for start in range(0, len(paths), size))


def _packed(signals: Signals) -> Tensors:
    """Without the answer's words, which may hold a credential."""
    return {"json": torch.frombuffer(bytearray(_quoting(signals, "").model_dump_json().encode()), dtype=torch.uint8)}


def _unpacked(packed: Tensors) -> Signals:
    return Signals.model_validate_json(packed["json"].numpy().tobytes())


def _quoting(signals: Signals, raw: str) -> Signals:
    return Signals.from_named({name: finding.requoted(raw) for name, finding in signals.named().items()})


def _identity(signal: Signal) -> list[str]:
    """What a user's signal depends on besides the profile: its attributes, and the files that define its methods."""
    members = (member for kind in type(signal).__mro__ for member in vars(kind).values())
    files = sorted({Path(member.__code__.co_filename) for member in members if hasattr(member, "__code__")})
    return [signal.name, repr(vars(signal)), *(file.read_bytes().hex() for file in files if file.is_file())]
