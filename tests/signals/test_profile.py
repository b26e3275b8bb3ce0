import copy
import json

import pytest
import torch

from guard import Guard
from guard.errors import ProfileError
from guard.model.language_model import LanguageModel
from guard.signals.profile import Profile, user_profile_folder
from tests.guarded import random_profile
from tests.tiny import tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()


@pytest.fixture
def model():
    return tiny_model(seed=11)


@pytest.fixture
def folder(model, tmp_path):
    random_profile(model, TOKENIZER).save(tmp_path)
    return tmp_path


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_saved_profile_serves_its_model_in_any_dtype(model, folder, dtype):
    expected = Guard(model, TOKENIZER, profile=random_profile(model, TOKENIZER)).score("a", "the cat").evidence
    found = Guard(model.to(dtype), TOKENIZER, profile=folder).score("a", "the cat").evidence
    assert found.provenance.profile_digest == expected.provenance.profile_digest
    assert found.signals.hallucination.score == pytest.approx(expected.signals.hallucination.score, abs=0.02)


def test_the_user_s_profile_is_found_by_the_weights(model, monkeypatch, tmp_path):
    monkeypatch.setenv("GUARD_CACHE", str(tmp_path))
    with pytest.raises(ProfileError, match=r"no profile for LlamaForCausalLM\. Make one with: guard calibrate"):
        Guard(model, TOKENIZER)
    profile = random_profile(model, TOKENIZER)
    profile.save(user_profile_folder(LanguageModel(model, TOKENIZER)))
    assert Guard(copy.deepcopy(model), TOKENIZER).profile.digest == profile.digest


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("settings", [{"seed": 12}, {"hidden_size": 32}])
def test_a_profile_for_other_weights_is_refused(folder, settings, dtype):
    with pytest.raises(ProfileError, match="guard calibrate"):
        Guard(tiny_model(**settings).to(dtype), TOKENIZER, profile=folder)


def test_a_change_that_leaves_the_weights_alone_is_noticed(model, folder):
    model.model.layers[1].mlp.down_proj.register_forward_hook(lambda _, __, output: output * 1.5)
    with pytest.raises(ProfileError, match="states moved by"):
        Guard(model, TOKENIZER, profile=folder)


def rewrite(folder, change):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "manifest.json").unlink(), "has no manifest.json"),
        (lambda folder: (folder / "manifest.json").write_text('{"model'), "is damaged"),
        (lambda folder: (folder / "manifest.json").write_text("[]"), "is damaged"),
        (lambda folder: rewrite(folder, {"layers": "all"}), "layers"),
        (lambda folder: rewrite(folder, {"layers": [1]}), "was edited"),
        (lambda folder: rewrite(folder, {"format_version": 3}), "Upgrade depthguard"),
        (lambda folder: next(folder.glob("*.safetensors")).write_bytes(b"version 1"), "missing or damaged"),
    ],
)
def test_a_damaged_profile_names_the_cause(model, folder, damage, cause):
    damage(folder)
    with pytest.raises(ProfileError, match=cause):
        Guard(model, TOKENIZER, profile=folder)


def test_a_manifest_saved_by_another_editor_is_the_same_profile(folder):
    digest, manifest = Profile.load(folder).digest, folder / "manifest.json"
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()), indent=4, sort_keys=True), "utf-8-sig", newline="\r\n"
    )
    assert Profile.load(folder).digest == digest


def test_saving_keeps_the_previous_profile_and_other_files(model, folder):
    earlier = Profile.load(folder)
    (folder / "model.safetensors").write_text("mine")
    random_profile(model, TOKENIZER, frames="per-answer").save(folder)
    assert Profile.load(folder / "previous").digest == earlier.digest != Profile.load(folder).digest
    assert len(list(folder.glob("*.safetensors"))) == 2
