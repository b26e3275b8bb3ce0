import pytest
import torch

from guard.engines.sampling import Sampler
from guard.engines.sampling_settings import Sampling
from tests.tiny import VOCABULARY, tiny_model


@pytest.mark.parametrize(
    ("own", "asked"),
    [
        ({"do_sample": True}, {}),
        ({"do_sample": True, "top_k": 7}, {}),
        ({"do_sample": True, "top_k": 0}, {}),
        ({"do_sample": True}, {"top_k": 0}),
        ({}, {"temperature": 0.7}),
    ],
)
def test_a_server_draws_from_the_tokens_that_generate_does(own, asked):
    model, options = tiny_model(), {"output_scores": True, "output_logits": True, "return_dict_in_generate": True}
    model.generation_config.update(**own)
    output = model.generate(torch.tensor([[5, 6]]), max_new_tokens=1, do_sample=True, **options, **asked)
    sampler = Sampler(Sampling(**asked).completed(model.generation_config, varied=False), VOCABULARY, [])
    scores = sampler(torch.zeros(0, dtype=torch.long), output.logits[0][0])
    assert torch.equal(scores.isfinite(), output.scores[0][0].isfinite())
