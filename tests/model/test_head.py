"""The output head is no part of the decoder, and so of the fingerprint."""

import pytest
import torch

from guard.errors import ProfileError
from guard.model.language_model import LanguageModel
from guard.signals.profile import Profile
from tests.guarded import random_profile
from tests.tiny import tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()


def with_another_head(**settings):
    model = tiny_model(**settings)
    model.lm_head.weight = tiny_model(seed=3).lm_head.weight
    return LanguageModel(model, TOKENIZER)


@pytest.mark.parametrize("tied", [False, True])
def test_another_head_has_no_share_in_a_model_s_profile_or_caches(tied):
    own, other = (
        LanguageModel(tiny_model(tie_word_embeddings=tied), TOKENIZER),
        with_another_head(tie_word_embeddings=tied),
    )
    assert own.fingerprint == other.fingerprint
    assert own.identity != other.identity
    with pytest.raises(ProfileError, match=r"another output head.*guard calibrate"):
        Profile.find(other, random_profile(own.model, TOKENIZER))


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "granite"])
@pytest.mark.parametrize("dtypes", [(torch.float32, torch.bfloat16), (torch.bfloat16, torch.float32)])
def test_the_same_head_is_recognised_in_another_dtype(family, dtypes):
    first, second = (LanguageModel(tiny_model(family).to(dtype), TOKENIZER) for dtype in dtypes)
    profile = random_profile(first.model, TOKENIZER)
    assert Profile.find(second, profile) is profile
    assert first.identity.removesuffix(first.dtype) == second.identity.removesuffix(second.dtype)


@pytest.mark.parametrize("copied", [False, True])
def test_a_tied_head_adds_nothing_to_the_identity(copied):
    model = tiny_model(tie_word_embeddings=True)
    if copied:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    llm = LanguageModel(model, TOKENIZER)
    assert llm.identity == f"{llm.fingerprint[:24]}-float32"
