import os
import socket
import subprocess
import sys

import peft
import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, BertConfig, BertForSequenceClassification

from guard import Guard
from guard.errors import ModelError
from guard.model import loading
from guard.model.loading import load_model
from tests.guarded import tiny_guard
from tests.lens.material import saved
from tests.tiny import randomise, tiny_config, tiny_model, tiny_tokenizer

PROMPT_TUNING = {
    "prompt": peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
    "prefix": peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
    "activated": peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj"], alora_invocation_tokens=[5]),
}


def test_cached_models_load_without_a_word_to_the_hub(tmp_path):
    labels = dict(enumerate(("contradiction", "neutral", "entailment")))
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    nli = BertForSequenceClassification(BertConfig(vocab_size=384, id2label=labels, **sizes))
    for name, model in {"writer": tiny_model(), "nli": nli}.items():
        repository = tmp_path / f"models--tests--{name}"
        saved(model, repository / "snapshots" / ("0" * 40))
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text("0" * 40)
    program = (
        "from guard.evaluation.nli import NliModel; from guard.model.loading import load_model;"
        "model, tokenizer = load_model('tests/writer'); NliModel('tests/nli');"
        "assert tokenizer.chat_template and model.name_or_path == 'tests/writer'"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        address = f"http://127.0.0.1:{silent_hub.getsockname()[1]}"
        hub = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
        subprocess.run([sys.executable, "-c", program], env=os.environ | hub, check=True, timeout=240)
        silent_hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent_hub.accept()


def test_a_mistral_3_checkpoint_loads_and_is_read(tmp_path):
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = tiny_config("mistral").to_dict()
    config = AutoConfig.for_model("mistral3", text_config=text, vision_config=vision, image_token_index=383)
    folder = saved(randomise(AutoModelForImageTextToText.from_config(config)), tmp_path)
    evidence = tiny_guard(*load_model(str(folder))).chat("the cat", max_new_tokens=4).evidence
    assert (evidence.provenance.capture, evidence.signals.hallucination.status) == ("live", "ok")


@pytest.mark.parametrize(
    ("family", "scale", "dtype"),
    [("llama", 1, torch.float16), ("gemma3_text", 1, torch.bfloat16), ("llama", 1e5, torch.bfloat16)],
)
def test_float16_is_chosen_only_for_models_that_stay_in_its_range(tmp_path, monkeypatch, family, scale, dtype):
    monkeypatch.setattr(loading, "fastest_dtype", lambda _device: torch.float16)
    model = tiny_model(family)
    model.model.layers[1].mlp.down_proj.weight.data *= scale
    folder = str(saved(model, tmp_path))
    assert load_model(folder)[0].dtype == dtype
    assert load_model(folder, dtype="float16")[0].dtype == torch.float16


@pytest.mark.parametrize("method", PROMPT_TUNING)
def test_an_adapter_that_would_be_bypassed_is_refused(tmp_path, method):
    tuned = peft.get_peft_model(load_model(str(saved(tiny_model(), tmp_path / "base")))[0], PROMPT_TUNING[method])
    with pytest.raises(ModelError, match="answer without it"):
        Guard(tuned, tiny_tokenizer(), signals=False)
    with pytest.raises(ModelError):
        Guard.from_pretrained(saved(tuned, tmp_path / "tuned"), signals=False)


def test_a_lora_adapter_is_loaded_with_peft_and_refused_without(tmp_path, monkeypatch):
    folder, ids = saved(tiny_model(), tmp_path), torch.tensor([[5, 6, 7]])
    lora = peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False)
    tuned = peft.get_peft_model(load_model(str(folder), dtype="float32")[0], lora)
    tuned.save_pretrained(folder)
    torch.testing.assert_close(load_model(str(folder), dtype="float32")[0](ids).logits, tuned(ids).logits)
    monkeypatch.setattr(loading, "is_peft_available", lambda: False)
    with pytest.raises(ModelError, match="pip install peft"):
        load_model(str(folder))
