"""What the lens tests share."""

import torch

from tests.tiny import VOCABULARY


def random_passages(*lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randint(3, VOCABULARY, (length,), generator=generator).tolist() for length in lengths]
