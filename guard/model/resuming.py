"""Passes that go on from the cached start of a sequence. Without a cache, they read it all again."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from guard.model.anatomy import Anatomy
from guard.model.capture import ActivationRecorder, Trace, replay
from guard.model.passes import tapped
from guard.model.prefixes import Prefix, batch_cache
from guard.model.reducing import Extractor


@torch.no_grad()
def read_answers(
    anatomy: Anatomy, extractor: Extractor, prompt: list[int], answers: Sequence[list[int]], prefix: Prefix | None
) -> list[Trace]:
    """What `replay` gives for each answer to one prompt, from one pass over the answers alone."""
    if prefix is None or prefix.positions is None or len(prompt) == 1 or not answers:
        return [replay(anatomy, extractor, prompt, answer)[0] for answer in answers]
    known, longest = len(prompt) - 1, max(map(len, answers))
    # No real token can see padding on its right.
    rows = [[prompt[-1], *answer, *[0] * (longest - len(answer))] for answer in answers]
    sequences = torch.tensor(rows, device=anatomy.model.device)
    cache = batch_cache(anatomy.model.config, [prefix.first(known)] * len(rows), known)
    with anatomy.inspecting(), ActivationRecorder(anatomy, extractor, 1) as recorder:
        anatomy.model(input_ids=sequences[:, :-1], cache=cache, use_cache=True)
    positions, steps = recorder.finish(sequences)
    return [
        Trace(
            torch.cat([prefix.positions[:known], positions[row, : len(answer)]]),
            {name: values[row, : len(answer)] for name, values in steps.items()},
        )
        for row, answer in enumerate(answers)
    ]


@torch.no_grad()
def around_blocks(
    anatomy: Anatomy, ids: list[int], last: int, blocks: Sequence[int], prefix: Prefix | None
) -> dict[int, tuple[Tensor, Tensor]]:
    """Each block's input and output [n, d] at the `last` positions of `ids`."""
    known = max(0, len(ids) - last) if prefix else 0
    cache = batch_cache(anatomy.model.config, [prefix.first(known)], known) if prefix else None
    inputs: dict[int, Tensor] = {}
    outputs: dict[int, Tensor] = {}
    taps = ({anatomy.blocks[b]: partial(seen.__setitem__, b) for b in blocks} for seen in (outputs, inputs))
    with anatomy.inspecting(), tapped(*taps):
        fed = torch.tensor([ids[known:]], device=anatomy.model.device)
        anatomy.decoder(input_ids=fed, cache=cache, use_cache=cache is not None)
    return {block: (inputs[block][0, -last:], outputs[block][0, -last:]) for block in blocks}
