import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoModelForSeq2SeqLM

from guard.errors import ModelError
from guard.model.anatomy import Anatomy
from guard.model.capture import ActivationRecorder, replay
from guard.model.families import Layout
from guard.model.loading import load_model
from tests.guarded import tiny_guard
from tests.tiny import FAMILIES, GRANITE_4_HYBRIDS, randomise, tiny_config, tiny_model

PROMPT, ANSWER = [10, 20, 30, 40, 50], [60, 70, 80]


class Everything:
    layers = (0, 2)

    def positions(self, layer, states):
        return states.to(torch.float32, copy=True)

    def steps(self, steps):
        return {"residuals": steps.residuals.transpose(0, 1).clone(), "logits": steps.logits}

    def conclude(self, kept):
        return kept


def assert_reads_the_model_s_own_states(model):
    anatomy = Anatomy(model)
    trace, _ = replay(anatomy, Everything(), PROMPT, ANSWER)
    with torch.no_grad():
        theirs = model(torch.tensor([PROMPT + ANSWER[:-1]]), output_hidden_states=True)
    hidden, close = torch.cat(theirs.hidden_states), {"rtol": 1e-3, "atol": 2e-3}
    torch.testing.assert_close(trace.steps["residuals"][:, :-1], hidden[:-1, -3:].transpose(0, 1), **close)
    torch.testing.assert_close(trace.positions, hidden[[1, 3]].transpose(0, 1).flatten(1), **close)
    torch.testing.assert_close(anatomy.readout(trace.steps["residuals"][:, -1]), theirs.logits[0, -3:], **close)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_read_as_it_computes(family):
    assert_reads_the_model_s_own_states(tiny_model(family))
    Anatomy(tiny_model(family).bfloat16())


@pytest.mark.parametrize("variant", GRANITE_4_HYBRIDS)
def test_hybrid_granites_are_read_as_they_compute_live_and_by_replay(variant):
    model = tiny_model("granitemoehybrid", **GRANITE_4_HYBRIDS[variant])
    assert_reads_the_model_s_own_states(model)
    evidence = tiny_guard(model).chat("the cat", max_new_tokens=5).evidence
    assert (evidence.provenance.capture, evidence.signals.hallucination.status) == ("live", "ok")
    assert not any(module._forward_hooks for module in model.model.layers[0].shared_mlp.modules())


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-4.0-350m"]
)
def test_real_models_are_read_as_they_compute(name):
    assert_reads_the_model_s_own_states(load_model(name, device="cpu", dtype="float32")[0])


def test_the_decoder_is_found_inside_a_multimodal_model():
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        "gemma3",
        text_config=tiny_config("gemma3_text").to_dict(),
        vision_config={**vision, "image_size": 16, "patch_size": 8},
        mm_tokens_per_image=4,
    )
    assert_reads_the_model_s_own_states(randomise(AutoModelForImageTextToText.from_config(config)))


@pytest.mark.parametrize(
    ("family", "layout", "difference"),
    [
        ("gemma2", Layout(gain_offset=1), r"input \+ attention \+ MLP is not the output of block 0 \(relative error"),
        ("granite", Layout(residual_scale="residual_multiplier"), "readout does not give the model's logits"),
        ("gemma", Layout(), "norm at boundary 0"),
        ("gpt2", Layout(), "expected model in GPT2LMHeadModel, found transformer, lm_head"),
    ],
)
def test_a_wrong_description_is_told_what_differs(family, layout, difference):
    with pytest.raises(ModelError, match=difference):
        Anatomy(tiny_model(family), layout)


def test_a_layout_describes_an_unknown_family():
    model = tiny_model("gpt_neo", attention_types=[[["global"], 4]])
    with pytest.raises(ModelError, match="Layout"):
        Anatomy(model)
    layout = Layout(decoder="transformer", blocks="h", final_norm="ln_f", attention=("attn",), input_norm="ln_1")
    assert Anatomy(model, layout).depth == 4


def test_an_encoder_decoder_is_refused():
    config = AutoConfig.for_model("t5", d_model=8, d_ff=8, d_kv=4, num_layers=1, num_heads=2, vocab_size=16)
    with pytest.raises(ModelError, match="decoder-only"):
        Anatomy(AutoModelForSeq2SeqLM.from_config(config))


def test_what_is_kept_of_a_prompt_does_not_grow_with_its_length_at_every_layer():
    class Little(Everything):
        def positions(self, slot, states):
            return states.sum(-1, keepdim=True)

    def bytes_held(length):
        anatomy = Anatomy(tiny_model())
        with torch.no_grad(), ActivationRecorder(anatomy, Little(), length) as recorder:
            anatomy.model(input_ids=torch.full((1, length), 7))
        return sum(
            tensor.untyped_storage().nbytes() for tensor in (*recorder._reducer.parts, *recorder._reducer.logits)
        )

    assert bytes_held(1000) == bytes_held(10)
