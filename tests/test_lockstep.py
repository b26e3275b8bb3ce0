"""The speed benchmark's bookkeeping, on a clock that only the work moves."""

from functools import partial

import numpy as np
import pytest
import torch

from evaluations.benchmarks.speed import lockstep
from tests.tiny import tiny_model


@pytest.mark.parametrize("plain_leads", [False, True])
@pytest.mark.parametrize("by_block", [False, True])
def test_each_side_is_charged_its_own_time_and_the_lead_alternates(monkeypatch, plain_leads, by_block):
    spent = []
    monkeypatch.setattr(lockstep, "perf_counter", lambda: sum(spent))
    model = tiny_model()
    twin = lockstep.twin_of(model)
    model.lm_head.register_forward_hook(lambda *_: spent.append(11))
    twin.lm_head.register_forward_hook(lambda *_: spent.append(10))

    def work(side, before, after):
        spent.append(before)
        output = side.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=3, min_new_tokens=3)
        spent.append(after)
        return output

    pair = lockstep.Lockstep(model, twin, partial(work, twin, 1, 2), 3, plain_leads=plain_leads, by_block=by_block)
    output, seconds = pair.run(partial(work, model, 3, 5))
    assert output.shape == (1, 6)
    assert seconds.sum(0).tolist() == [1 + 30 + 2, 3 + 33 + 5]
    assert len(seconds) == 3 + 4 * by_block
    first, second = (10, 11) if plain_leads else (11, 10)
    assert [cost for cost in spent if cost >= 10] == [first, second, second, first, first, second]
    assert twin.lm_head.weight is model.lm_head.weight


@pytest.mark.parametrize("count", [1, 2, 6])
def test_the_interval_holds_the_true_overhead_95_times_in_100_on_a_machine_that_drifts(count):
    random, held = np.random.default_rng(0), []
    for _ in range(500):
        slowness = random.uniform(0.8, 1.2, (count, 40, 1))
        share, margin, _ = lockstep.overhead(list(slowness * [1, 1.03] * random.normal(1, 0.05, (count, 40, 2))))
        held.append(abs(share - 0.03) <= margin)
    assert 0.92 < np.mean(held) < 0.98
