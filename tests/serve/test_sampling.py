import pytest
import torch
from transformers import GenerationConfig, MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from guard.engines.sampling import Sampler
from guard.engines.sampling_settings import Sampling

NOTHING = torch.zeros(0, dtype=torch.long)


def test_tokens_are_drawn_in_proportion_to_their_tempered_probabilities():
    logits = torch.tensor([2.0, 1, 0, -1])
    sampler = Sampler(Sampling(temperature=1.5, seed=0), 4, [])
    drawn = torch.stack([sampler(NOTHING, logits).argmax() for _ in range(4000)])
    assert (drawn.bincount() / 4000).tolist() == pytest.approx((logits / 1.5).softmax(0).tolist(), abs=0.025)


@pytest.mark.parametrize(
    ("settings", "reference"),
    [
        ({"top_k": 7}, TopKLogitsWarper(7)),
        ({"top_p": 0.3}, TopPLogitsWarper(0.3)),
        ({"top_p": 0.99}, TopPLogitsWarper(0.99)),
        ({"top_p": 0.0}, TopKLogitsWarper(1)),
        ({"min_p": 0.1}, MinPLogitsWarper(0.1)),
    ],
)
def test_the_same_tokens_stay_possible_as_under_transformers(settings, reference):
    logits = torch.randn(1000, generator=torch.Generator().manual_seed(0))
    ours = Sampler(Sampling(temperature=0.8, **settings), 1000, [])(NOTHING, logits)
    assert torch.equal(ours.isfinite(), reference(None, logits[None] / 0.8)[0].isfinite())


def test_penalties_count_the_answer_and_biases_add():
    sampling = Sampling(frequency_penalty=0.5, presence_penalty=0.25, logit_bias={3: 2})
    assert Sampler(sampling, 4, [2])(torch.tensor([0, 0, 1]), torch.zeros(4)).tolist() == [-1.25, -0.75, 0, 2]


def test_what_a_request_leaves_out_comes_from_the_model():
    sampled = GenerationConfig(do_sample=True, temperature=0.7, top_p=0.8)
    assert Sampling(top_p=0.5).completed(sampled, varied=False) == Sampling(temperature=0.7, top_p=0.5, top_k=50)
    assert Sampling(temperature=0).completed(sampled, varied=True).temperature == 0
    assert [Sampling().completed(GenerationConfig(), varied=varied).temperature for varied in (False, True)] == [0, 1]
