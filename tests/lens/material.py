"""What the lens tests share."""

import torch

from tests.tiny import VOCABULARY, tiny_model, tiny_tokenizer


def random_passages(*lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randint(3, VOCABULARY, (length,), generator=generator).tolist() for length in lengths]


def gentle_model(family="llama", seed=0):
    """Its blocks change the residual only a little, as trained ones do, so that a lens of it passes its check."""
    model = tiny_model(family, seed, max_position_embeddings=64)
    model.get_input_embeddings().weight.data *= 16
    return model


def saved(model, folder):
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


def texts(*numbers):
    return [f"{n}: the cat and the dog keep a secret {'very ' * n}well indeed." for n in numbers]
