from contextlib import ExitStack

import pytest
import torch

from guard.errors import ModelError
from guard.lens.exact import pull_back
from guard.lens.mean_field import chain, responses, supported_blocks
from guard.model.anatomy import Anatomy
from guard.model.passes import tapped
from tests.lens.material import random_passages
from tests.tiny import FAMILIES, tiny_model

DENSE = ["llama", "qwen2", "qwen3", "mistral", "phi3", "gemma", "granite", "granitemoehybrid"]
PASSAGES = random_passages(40, 25, 33)


def mean_field(anatomy, layers):
    return chain(responses(anatomy, PASSAGES, min(layers)) / len(PASSAGES), layers)


def attention_held_still(anatomy):
    """Cuts the gradient through queries and keys, which the mean-field fit leaves out."""
    attention = anatomy.attention[-1]
    if hasattr(attention, "qkv_proj"):
        return tapped({attention.qkv_proj: lambda qkv: torch.cat([qkv[..., :-24].detach(), qkv[..., -24:]], -1)})
    return tapped({attention.q_proj: torch.detach, attention.k_proj: torch.detach})


@pytest.mark.parametrize("sublayer", ["attention", "mlp"])
@pytest.mark.parametrize("family", DENSE)
def test_the_response_of_one_sublayer_is_exact(family, sublayer):
    biases = {"attention_bias": True, "mlp_bias": True} if family == "llama" else {}
    anatomy = Anatomy(tiny_model(family, **biases))
    block = supported_blocks(anatomy)[-1]
    (block.mlp if sublayer == "attention" else block.attention).exit.weight.data.zero_()
    with attention_held_still(anatomy):
        exact = pull_back(anatomy, PASSAGES, torch.eye(48), [2])
    assert (exact - torch.eye(48)).abs().max() > 0.01
    torch.testing.assert_close(mean_field(anatomy, [2]), exact, atol=1e-5, rtol=1e-4)


def test_the_chain_is_exact_where_every_position_is_alike():
    """With one repeated token a shift does stay constant, but for what attention pays to unshifted positions."""
    anatomy, passages = Anatomy(tiny_model()), [[7] * 30]
    for attention in anatomy.attention:
        attention.o_proj.weight.data.zero_()
    found = chain(responses(anatomy, passages, 0), [2, 0, 3])
    torch.testing.assert_close(found, pull_back(anatomy, passages, torch.eye(48), [2, 0, 3]), atol=1e-4, rtol=1e-3)


def test_attention_comes_before_the_mlp_in_the_chain():
    attention, mlp = means = torch.randn(2, 5, 5, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(chain(means[None], [4])[0], (torch.eye(5) + mlp) @ (torch.eye(5) + attention))


@pytest.mark.parametrize("change", ["eager", "frozen", "inference_mode", "bfloat16", "float16"])
def test_the_fit_does_not_depend_on_how_the_model_is_run(change):
    model = tiny_model()
    expected = mean_field(Anatomy(model), [0, 1])
    model.set_attn_implementation("eager" if change == "eager" else "sdpa")
    anatomy = Anatomy(
        model.requires_grad_(change != "frozen").to(getattr(torch, change if "16" in change else "float"))
    )
    with ExitStack() as mode:
        if change == "inference_mode":
            mode.enter_context(torch.inference_mode())
        found = mean_field(anatomy, [0, 1])
    assert (found - expected).norm() / expected.norm() < (0.03 if "16" in change else 1e-5)
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - set(DENSE)))
def test_other_structures_are_refused(family):
    with pytest.raises(ModelError, match="--method exact"):
        mean_field(Anatomy(tiny_model(family)), [1])
