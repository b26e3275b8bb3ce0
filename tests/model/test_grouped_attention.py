import pytest
import torch

from guard.calibration.offline_model import speed_up_decoding
from tests.tiny import tiny_model


@pytest.mark.parametrize("family", ["llama", "mistral", "gemma2", "granite", "gpt2"])
def test_it_gives_the_model_s_own_logits_in_a_padded_batch(family):
    model, ids = tiny_model(family), torch.arange(40).view(2, 20) + 5
    mask = (ids > 8).long()

    def logits():
        options = {"max_new_tokens": 4, "output_logits": True, "return_dict_in_generate": True}
        return torch.stack(model.generate(ids, attention_mask=mask, **options).logits)

    own = logits()
    speed_up_decoding(model)
    assert model.config._attn_implementation != "sdpa"
    torch.testing.assert_close(logits(), own, atol=1e-4, rtol=1e-4)
