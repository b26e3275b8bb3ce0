import pytest
import torch

from guard.errors import InputError
from guard.model.anatomy import Anatomy
from guard.model.passes import block_outputs, context_length, tapped
from tests.tiny import FAMILIES, tiny_model

START = list(range(10, 30))
PASSAGES = [[*START, 40, 41, 42, 43], [*START, 50], [*START, 40, 60]]


@pytest.mark.parametrize("family", FAMILIES)
def test_passages_that_start_alike_are_read_as_each_is_alone(family):
    anatomy = Anatomy(tiny_model(family))
    together = block_outputs(anatomy, PASSAGES, [0, 2])
    for row, passage in enumerate(PASSAGES):
        alone = block_outputs(anatomy, [passage], [0, 2])[:, 0]
        torch.testing.assert_close(together[:, row, : len(passage)], alone, atol=1e-4, rtol=1e-4)


def test_a_common_start_is_read_once():
    anatomy, shapes = Anatomy(tiny_model()), []
    with tapped({anatomy.blocks[0]: lambda states: shapes.append(tuple(states.shape[:2]))}):
        block_outputs(anatomy, PASSAGES, [1])
    assert shapes == [(1, 20), (3, 4)]


def test_a_common_start_counts_towards_the_context():
    anatomy = Anatomy(tiny_model())
    start = [10] * (context_length(anatomy) - 1)
    with pytest.raises(InputError, match=f"has {len(start) + 2} tokens"):
        block_outputs(anatomy, [[*start, 20, 21], [*start, 30]], [0])
