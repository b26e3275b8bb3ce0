from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from guard.errors import InputError, ModelError
from guard.lens.corpus import SKIPPED, sample_corpus
from guard.lens.exact import pull_back, word_directions
from guard.model.anatomy import Anatomy
from guard.model.passes import block_outputs, tapped
from tests.lens.material import random_passages
from tests.tiny import FAMILIES, tiny_model, tiny_tokenizer


def directions(count, seed=0):
    return torch.randn(count, 48, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_predict_the_response_to_a_small_shift(family):
    anatomy, passages = Anatomy(tiny_model(family)), random_passages(22, 27)
    asked, shift, step = directions(2), directions(1, seed=1)[0], 2e-4

    def response(passage, size):
        def shifted(states):
            states = states.clone()
            states[:, SKIPPED:-1] += size * shift
            return states

        with tapped({anatomy.blocks[1]: shifted}):
            return block_outputs(anatomy, [passage], [3])[0, 0, SKIPPED:-1].mean(0)

    slope = sum(response(passage, step) - response(passage, -step) for passage in passages) / (4 * step)
    torch.testing.assert_close(pull_back(anatomy, passages, asked, [1])[0] @ shift, asked @ slope, atol=0.05, rtol=0.02)


def test_batching_directions_and_passages_changes_nothing():
    anatomy, passages, asked = Anatomy(tiny_model()), random_passages(20, 31, 24), directions(19)
    together = pull_back(anatomy, passages, asked, [2, 0, 3])
    apart = [pull_back(anatomy, [passage], asked[-1:], [2, 0, 3]) for passage in passages]
    torch.testing.assert_close(together[:, -1:], torch.stack(apart).mean(0), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(together[2], asked)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_the_model_is_left_as_found_in_any_gradient_mode(mode):
    model = tiny_model("gpt2")
    anatomy, passages = Anatomy(model), random_passages(24)
    expected = pull_back(anatomy, passages, directions(2), [1])
    model.train().lm_head.requires_grad_(False)

    def state():
        hooks = [len(module._forward_hooks) for module in model.modules()]
        parameters = [(parameter.requires_grad, parameter.grad) for parameter in model.parameters()]
        return hooks, parameters, model.training, torch.get_rng_state().tolist()

    before = state()
    with mode():
        found = pull_back(anatomy, passages, directions(2), [1])
        sample_corpus(anatomy, tiny_tokenizer(), count=1)
    assert torch.equal(found, expected)
    assert not found.requires_grad
    assert state() == before


def test_another_thread_does_not_feel_a_tap():
    anatomy, passages = Anatomy(tiny_model()), random_passages(20)
    plain = block_outputs(anatomy, passages, [3])
    with tapped({anatomy.blocks[1]: torch.neg}), ThreadPoolExecutor(1) as pool:
        assert torch.equal(pool.submit(block_outputs, anatomy, passages, [3]).result(), plain)
        assert not torch.equal(block_outputs(anatomy, passages, [3]), plain)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma"])
def test_a_word_direction_gives_its_logit_up_to_the_norms_divisor(family):
    anatomy, x = Anatomy(tiny_model(family)), directions(1)[0] + 1
    divisor = (x - x.mean() * anatomy.norms[-1].centred).square().mean().sqrt()
    logits = (anatomy.readout(x) - anatomy.readout(0 * x))[[5, 9]]
    torch.testing.assert_close(word_directions(anatomy, [5, 9]) @ x / divisor, logits, atol=1e-4, rtol=1e-4)


def test_what_cannot_be_pulled_back_is_refused():
    anatomy = Anatomy(tiny_model())
    with pytest.raises(InputError, match="at least 18 tokens"):
        pull_back(anatomy, random_passages(17), directions(1), [1])
    with pytest.raises(InputError, match="0 to 3"):
        pull_back(anatomy, random_passages(20), directions(1), [4])
    with torch.inference_mode(), pytest.raises(ModelError, match="inference_mode"):
        pull_back(Anatomy(tiny_model()), random_passages(20), directions(1), [1])


@pytest.mark.parametrize("family", ["mistral", "qwen3_5_text"])
def test_sampled_passages_are_seeded_varied_and_among_the_models_likely_tokens(family):
    anatomy, tokenizer = Anatomy(tiny_model(family, max_position_embeddings=56)), tiny_tokenizer()
    passages = sample_corpus(anatomy, tokenizer, count=2)
    assert passages == sample_corpus(anatomy, tokenizer, count=2) != sample_corpus(anatomy, tokenizer, 2, seed=1)
    assert tokenizer.decode(passages[1]).startswith("Dear Ms. Okafor")
    ids = torch.tensor(passages)
    assert ids.shape == (2, 56)
    assert ids.min() > max(tokenizer.all_special_ids)
    likely = anatomy.model(ids).logits[:, 40:-1].topk(53).indices
    assert (likely == ids[:, 41:, None]).any(-1).all()


def test_a_sampled_corpus_owes_nothing_to_the_models_generation_config():
    model, tokenizer = tiny_model(max_position_embeddings=64), tiny_tokenizer()
    plain = sample_corpus(Anatomy(model), tokenizer, 3)
    model.generation_config.update(
        do_sample=True, top_k=1, repetition_penalty=3.0, num_beams=2, max_length=5, eos_token_id=list(range(200))
    )
    assert sample_corpus(Anatomy(model), tokenizer, 3) == plain
