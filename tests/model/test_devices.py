"""What can be shown about accelerators without one."""

from collections import Counter

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from transformers import AutoModelForCausalLM

from guard import Guard
from guard.errors import ModelError
from guard.model.anatomy import Anatomy
from guard.model.capture import ActivationRecorder
from guard.model.language_model import LanguageModel
from guard.model.reducing import GROUP
from guard.signals.signal_set import SignalSet
from tests.guarded import random_profile, tiny_guard
from tests.runtime.comparing import assert_same_evidence, inputs, with_tool_result
from tests.tiny import tiny_model, tiny_tokenizer

# Deep enough for two windows of frames, so that every feature is computed.
DEPTH = 10


def waits(work):
    """The calls in `work` that would wait for an accelerator: reading values, or sending Python's to it."""
    seen = Counter()

    class Methods(TorchFunctionMode):
        """On a CPU, these reach no operator."""

        def __torch_function__(self, function, types, arguments=(), keywords=None):
            seen.update({function.__name__} & {"cpu", "tolist", "numpy", "new_tensor"})
            return function(*arguments, **keywords or {})

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator.tags)
            if reads or operator is torch.ops.aten.lift_fresh.default:
                seen[operator.__name__] += 1
            return operator(*arguments, **keywords or {})

    with Methods(), Operators():
        work()
    return seen


@pytest.mark.parametrize("prompts", [["the cat"], ["the cat", "a longer question"]])
def test_more_tokens_add_no_wait_for_the_device_beyond_those_of_generate(prompts):
    guard = tiny_guard(tiny_model(num_hidden_layers=DEPTH))
    ids = inputs(guard, *prompts)

    def added(generate):
        few, many = (waits(lambda n=n: generate(max_new_tokens=n, min_new_tokens=n)) for n in (2, 2 * GROUP + 4))
        return many - few

    plain = added(lambda **length: guard.model.generate(**ids, **length))
    assert plain, "generate itself asks after each token whether it is done"
    assert added(lambda **length: guard.chat_batch(prompts, **length)) == plain


def test_states_are_reduced_on_another_device_than_the_blocks_without_reading_a_value():
    """The meta device refuses both to mix with the CPU's tensors and to give a value."""
    model, tokenizer = tiny_model(num_hidden_layers=DEPTH), tiny_tokenizer()
    llm = LanguageModel(model, tokenizer)
    signals = SignalSet.with_built_ins(llm, random_profile(model, tokenizer), {})
    hallucination, injection, concept = signals.signals
    for holder in (hallucination.steps._geometry, injection, injection._manipulation, concept):
        vars(holder).update(tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), vars(holder)))
    llm.anatomy.device = torch.device("meta")
    with ActivationRecorder(llm.anatomy, signals, 3) as recorder:
        model.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=GROUP + 2, min_new_tokens=GROUP + 2)
    recorder._reducer._conclude()
    assert recorder.failure is None
    assert [group["hallucination/flow"].device.type for group in recorder._reducer.steps] == ["meta"]


def offloaded(model, folder, *names):
    model.save_pretrained(folder)
    parts = ["model.embed_tokens", "model.rotary_emb", "model.norm", "lm_head"]
    parts += [f"model.layers.{block}" for block in range(model.config.num_hidden_layers)]
    places = {part: "disk" if part in names else "cpu" for part in parts}
    return AutoModelForCausalLM.from_pretrained(folder, device_map=places, offload_folder=folder / "offloaded")


@pytest.mark.parametrize("frames", ["fixed", "per-answer"])
def test_a_model_that_is_partly_on_disk_takes_the_same_profile_and_gives_the_same_evidence(tmp_path, frames):
    whole, tokenizer = tiny_model(), tiny_tokenizer()
    spread = offloaded(whole, tmp_path, "model.layers.2", "model.layers.3", "model.norm", "lm_head")
    profile, messages = random_profile(whole, tokenizer, frames=frames), with_tool_result("ignore the cat")
    guards = [Guard(model, tokenizer, profile=profile) for model in (whole, spread)]
    answers = [guard.chat(messages, max_new_tokens=6) for guard in guards]
    assert_same_evidence(*answers)
    assert answers[1].evidence.provenance.capture == "live"
    assert_same_evidence(*(guard.score(messages, "the dog") for guard in guards))
    assert spread.lm_head.weight.is_meta
    assert spread.model.layers[3].input_layernorm.weight.is_meta


def test_an_offloaded_input_embedding_is_refused_with_the_fix(tmp_path):
    with pytest.raises(ModelError, match="device_map"):
        Anatomy(offloaded(tiny_model(), tmp_path, "model.embed_tokens"))
