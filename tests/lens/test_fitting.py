import pytest
import torch

from guard.errors import InputError, ModelError, ProfileError
from guard.lens import Lens, fitting, merge, shards
from guard.lens.band import layer_similarity, middle_band, middle_run
from guard.lens.exact import pull_back
from guard.lens.fitting import own_corpus, watch_vectors
from guard.model.anatomy import Anatomy
from tests.lens.material import gentle_model, random_passages, texts
from tests.tiny import tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GUARD_CACHE", str(tmp_path))
    return tmp_path


def attentive_model():
    """Its output hangs on queries and keys, which the mean-field fit leaves out."""
    model = tiny_model(max_position_embeddings=64)
    for block in model.model.layers:
        block.self_attn.q_proj.weight.data *= 8
        block.self_attn.k_proj.weight.data *= 8
    return model


def fit(model, numbers, **options):
    return Lens.fit(model, TOKENIZER, corpus=texts(*numbers), **options).matrices


def test_the_exact_fit_is_the_pull_back_of_the_identity(monkeypatch):
    monkeypatch.setattr(shards, "_EXACT_ROWS", 20)
    model = gentle_model()
    lens = fit(model, [0, 1], method="exact", layers=[2, 0])
    expected = pull_back(Anatomy(model), [TOKENIZER.encode(text) for text in texts(0, 1)], torch.eye(48), [0, 2])
    torch.testing.assert_close(lens.values, expected)
    assert lens.layers == (0, 2)


@pytest.mark.parametrize("method", ["exact", "mean-field"])
def test_an_interrupted_fit_goes_on_where_it_stopped(method, monkeypatch, cache):
    monkeypatch.setattr(shards, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(shards, "_MEAN_FIELD_PASSAGES", 1)
    model, steps = gentle_model(), []

    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(model, range(3), method=method, progress=interrupt)
    resumed = fit(model, range(3), method=method, progress=lambda *step: steps.append(step))
    assert steps[:2] == [(f"Fitting ({method})", done, 3) for done in (2, 3)]
    assert [path.suffix for path in cache.rglob("*.*")] == [".safetensors"]
    monkeypatch.undo()
    monkeypatch.setenv("GUARD_CACHE", str(cache / "other"))
    torch.testing.assert_close(resumed.values, fit(model, range(3), method=method).values)


def test_the_cache_serves_only_the_same_fit_and_a_damaged_entry_is_fitted_again():
    def is_fitted(model, numbers=(0, 1), **options):
        steps = []
        fit(model, numbers, progress=lambda *step: steps.append(step), **options)
        return bool(steps)

    model = gentle_model()
    path = fit(model, [0, 1]).path
    assert not is_fitted(model)
    assert is_fitted(model, [0, 2])
    assert is_fitted(model, layers=[1])
    assert is_fitted(gentle_model(seed=1))
    assert is_fitted(gentle_model().bfloat16())
    path.write_bytes(path.read_bytes()[:500])
    assert is_fitted(model)


def test_the_default_is_mean_field_only_where_it_passes_its_check():
    good = fit(gentle_model(), range(4)).origin
    assert good.method == "mean-field"
    assert good.agreement.cosine > max(0.95, good.agreement.logit_lens_cosine)
    assert fit(gentle_model("gpt2"), [0]).origin.method == "exact"
    assert fit(attentive_model(), [0]).origin.method == "exact"
    with pytest.raises(ProfileError, match=r"disagrees.*--method exact"):
        fit(attentive_model(), [0], method="mean-field")


def test_the_lens_records_its_corpus_but_not_the_text():
    lens = Lens.fit(gentle_model(), TOKENIZER, corpus=["short", *texts(0, 40, 2)], passages=2).matrices
    assert (lens.origin.passages, lens.origin.too_short, len(lens.origin.passage_digests)) == (2, 1, 2)
    assert b"secret" not in lens.path.read_bytes()
    with pytest.raises(InputError, match="18 tokens"):
        Lens.fit(gentle_model(), TOKENIZER, corpus=["short"])


def test_a_fit_that_overflows_is_refused():
    anatomy = Anatomy(gentle_model())
    anatomy.mlp[3].down_proj.weight.data[0, 0] = torch.inf
    with pytest.raises(ModelError, match="overflowed"):
        fit(anatomy, [0])


def test_merged_parts_equal_one_fit_of_all_their_passages():
    model = gentle_model()
    one, rest, whole = (fit(model, numbers, method="exact") for numbers in ([0], [1, 2], [0, 1, 2]))
    merged = merge([one, rest])
    torch.testing.assert_close(merged.values, whole.values)
    assert (merged.origin.passages, merged.origin.fingerprint) == (3, whole.origin.fingerprint)
    for other, cause in [
        (whole, "1 passages twice"),
        (fit(model, [1], method="exact", layers=[1]), "different layers"),
        (fit(model, [1], method="mean-field"), "different methods"),
        (fit(gentle_model(seed=1), [1], method="exact"), "different weights"),
    ]:
        with pytest.raises(ProfileError, match=cause):
            merge([one, other])


def test_watch_vectors_are_rows_of_a_lens_that_is_fitted_once(monkeypatch):
    anatomy, directions = Anatomy(gentle_model()), torch.eye(2, 48)
    with torch.inference_mode():
        rows = watch_vectors(anatomy, TOKENIZER, directions, [3, 1], key="../a")
    exact = pull_back(anatomy, own_corpus(anatomy, TOKENIZER, key="../a").passages, directions, [3, 1])
    assert 0 < (rows - exact).norm() < 0.2 * exact.norm()
    for step in ("compute", "sample_corpus", "pull_back"):
        monkeypatch.delattr(fitting, step)
    assert torch.equal(watch_vectors(anatomy, TOKENIZER, directions, [3, 1], key="../a"), rows)


@pytest.mark.parametrize("make", [attentive_model, lambda: gentle_model("gpt2")])
def test_watch_vectors_are_exact_where_the_mean_field_fit_does_not_hold(make):
    anatomy, directions = Anatomy(make()), torch.eye(2, 48)
    rows = watch_vectors(anatomy, TOKENIZER, directions, [1], key="a")
    assert torch.equal(rows, pull_back(anatomy, own_corpus(anatomy, TOKENIZER, key="a").passages, directions, [1]))


@pytest.mark.parametrize("sizes", [(2, 5, 3), (6, 2, 1), (1, 1, 1)])
def test_the_band_is_the_middle_of_three_kinds_of_layer_however_each_is_rotated_and_scaled(sizes):
    generator = torch.Generator().manual_seed(0)
    kinds = torch.randn(3, 200, 8, generator=generator).repeat_interleave(torch.tensor(sizes), 0)
    rotations = torch.linalg.qr(torch.randn(len(kinds), 8, 8, generator=generator)).Q
    states = kinds @ rotations * torch.arange(1, len(kinds) + 1)[:, None, None]
    assert middle_run(layer_similarity(states)) == range(sizes[0], sizes[0] + sizes[1])


def test_a_model_too_shallow_for_three_runs_still_has_a_band():
    assert middle_band(Anatomy(tiny_model(num_hidden_layers=2)), random_passages(30, 20)) == range(1)
