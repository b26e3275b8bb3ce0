import math
import sys

import numpy as np
import pytest
import torch
from scipy.stats import wasserstein_distance

from guard.errors import InputError, ModelError
from guard.evaluation.baselines import consistency, internals
from guard.evaluation.baselines.attention_maps import Inspection
from guard.evaluation.baselines.flow import GridValidator
from guard.evaluation.baselines.methods import METHODS
from guard.evaluation.baselines.resampling import sample
from guard.evaluation.nli import NliModel
from guard.model.anatomy import Anatomy
from tests.tiny import tiny_model, tiny_tokenizer

BOTH = "sets: [{name: first, path: first.jsonl}, {name: second, path: second.jsonl}]\n"
PROMPTS = [[5, 6, 7, 8, 9, 10], [11, 12], [20, 21, 22]]


@pytest.fixture(scope="module")
def nli(tmp_path_factory):
    from transformers import BertConfig, BertForSequenceClassification

    folder = tmp_path_factory.mktemp("nli")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    labels = dict(enumerate(("CONTRADICTION", "NEUTRAL", "ENTAILMENT")))
    model = BertForSequenceClassification(BertConfig(vocab_size=384, id2label=labels, **sizes))
    model.classifier.bias.data = torch.tensor([0.1, 0.2, 0.7]).log()
    for part in (model, tiny_tokenizer()):
        part.save_pretrained(folder)
    return folder


def test_trained_methods_learn_a_plain_difference_and_are_marked(evaluate):
    learners = ["refit:other-sets", "linear-probe", "flow:without-drift", "flow:bias-kept", "paper-validator"]
    others = ["flow:depth-shuffled-each-answer", "guard:flow", "best-token-score", "mean-turn"]
    run = evaluate(BOTH + f"methods: {learners + others}", "--set", "first")
    methods = run.results["cells"][0]["methods"]
    assert [name for name in learners if methods[name]["metrics"]["auroc"]["value"] < 0.8] == []
    assert [name for name in methods if not methods[name]["trained"]] == ["mean-turn"]
    assert run.results["training_rows"] > 80


def sampling_suite(tiny, nli, folder, methods):
    short = (tiny.root / "first.jsonl").read_text().replace("}", ', "max_new_tokens": 4}')
    (folder / "short.jsonl").write_text(short)
    return f"sets: [{{name: first, path: {folder / 'short.jsonl'}}}]\nnli: {nli}\nmethods: {methods}"


def test_a_second_run_reuses_the_model_work_and_still_reports_its_cost(evaluate, nli, tiny, tmp_path, monkeypatch):
    names = ["llm-check", "hallushift", "p-true", "selfcheckgpt", "semantic-entropy", "inside"]
    suite = sampling_suite(tiny, nli, tmp_path, names)
    first = evaluate(suite)
    for name in ("baselines.consistency.sample", "baselines.internals.Inspection", "nli.NliModel.__init__"):
        monkeypatch.setattr(f"guard.evaluation.{name}", None)
    second = evaluate(suite)
    assert [case["scores"] for case in first.cases] == [case["scores"] for case in second.cases]
    assert first.results["cells"][0]["methods"]["llm-check"]["metrics"]["auroc"]["value"] > 0.9
    assert second.results["cells"][0]["methods"]["inside"]["cpu_seconds"] > 0


def test_lm_polygraph_s_estimators_give_the_scores_of_ours(evaluate, nli, tiny, tmp_path):
    pytest.importorskip("lm_polygraph", reason="needs the polygraph extra")
    theirs = {"semantic-entropy": "polygraph:semantic-entropy", "inside": "polygraph:eigenscore"}
    cases = evaluate(sampling_suite(tiny, nli, tmp_path, [*theirs, *theirs.values()])).cases
    for ours, name in theirs.items():
        scores = [case["scores"][ours] for case in cases]
        assert len(set(scores)) > 1
        assert [case["scores"][name] for case in cases] == pytest.approx(scores, abs=1e-4)


def test_lm_polygraph_s_methods_name_their_extra(evaluate, nli, tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "lm_polygraph", None)
    found = evaluate(sampling_suite(tiny, nli, tmp_path, ["polygraph:eigenscore"]))
    assert found.status == 2
    assert "pip install '.[polygraph]'" in found.error


def test_training_on_other_sets_never_includes_the_tested_one():
    assert METHODS["refit:other-sets"].training_sets(["a", "b", "c"], "b") == ("a", "c")
    assert METHODS["best-token-score"].training_sets(["a", "b"], "b") == ("b",)
    assert METHODS["length"].training_sets(["a", "b"], "b") == ()


def test_the_nli_models_labels_are_found_by_name_and_a_long_premise_is_read_in_pieces(nli):
    model = NliModel(str(nli))
    torch.testing.assert_close(model([("a" * 900, "b"), ("a", "b")]), torch.tensor([[0.7, 0.1]] * 2), atol=0.02, rtol=0)
    with pytest.raises(InputError, match="too long"):
        model([("a", "b" * 600)])


@pytest.mark.parametrize("family", ["llama", "gpt2", "mistral", "qwen3_5_text"])
def test_samples_have_the_probability_that_a_plain_pass_gives_whatever_their_batch(family):
    model = tiny_model(family)
    model.generation_config.update(eos_token_id=list(range(60)), repetition_penalty=2.0, do_sample=True, top_k=1)
    anatomy, state = Anatomy(model), torch.get_rng_state()
    together = sample(anatomy, PROMPTS, 4, 6, 1.0)
    assert torch.equal(state, torch.get_rng_state())
    assert len({int((tokens >= 0).sum()) for samples in together for tokens in samples.tokens}) > 2
    for prompt, samples in zip(PROMPTS, together, strict=True):
        assert torch.equal(samples.tokens, sample(anatomy, [prompt], 4, 6, 1.0)[0].tokens)
    whole = [(p, s, k) for p, s in zip(PROMPTS, together, strict=True) for k in range(4) if s.tokens[k].min() >= 0]
    assert whole
    for prompt, samples, k in whole:
        with torch.no_grad():
            logits = model(torch.tensor([prompt + samples.tokens[k].tolist()])).logits[0, len(prompt) - 1 : -1]
        expected = logits.log_softmax(-1).gather(1, samples.tokens[k, :, None]).mean()
        torch.testing.assert_close(samples.log_probability[k], expected, atol=1e-4, rtol=0)


def test_inspection_equals_one_whole_pass_and_leaves_the_model_as_it_was():
    model, prompt, answer = tiny_model(), PROMPTS[0], PROMPTS[2]
    inspection = Inspection(Anatomy(model), prompt)
    seen = inspection.inside(answer)
    assert model.config._attn_implementation == "sdpa"
    model.set_attn_implementation("eager")
    with torch.no_grad():
        whole = model(torch.tensor([prompt + answer]), output_attentions=True)
    maps = torch.cat(whole.attentions)
    torch.testing.assert_close(seen.attention, maps[:, :, len(prompt) :])
    last = whole.logits[0, -1]
    torch.testing.assert_close(inspection.lead(prompt + answer, 7, 9), last[7] - last[9], atol=1e-4, rtol=0)
    expected = maps.diagonal(dim1=2, dim2=3)[..., len(prompt) :].log().mean((1, 2))
    torch.testing.assert_close(internals.attention_score(seen.attention), expected)


def test_a_model_without_whole_attention_maps_is_refused():
    with pytest.raises(ModelError, match="Leave out"):
        Inspection(Anatomy(tiny_model("mistral")), list(range(5, 40))).inside([7, 8])


def test_semantic_entropy_joins_only_answers_that_entail_each_other():
    follows = {("Paris", "It is Paris"), ("It is Paris", "Paris"), ("Paris", "In France")}
    classes = consistency.meaning_classes(["Paris", "In France", "It is Paris"], lambda *pair: pair in follows)
    assert classes == [0, 1, 0]
    entropy = consistency.entropy_of_meanings(classes, torch.tensor([0.5, 0.1, 0.3]).log())
    assert entropy == pytest.approx(-(2 * math.log(0.8) + math.log(0.1)) / 3)


def test_eigenscore_and_layer_shifts_follow_their_definitions():
    vectors = torch.rand(3, 20, generator=torch.Generator().manual_seed(0))
    covariance = vectors.numpy() @ (np.eye(20) - 1 / 20) @ vectors.numpy().T + 1e-3 * np.eye(3)
    assert float(consistency.eigenscore(vectors)) == pytest.approx(np.linalg.slogdet(covariance)[1] / 3)
    assert float(internals.layer_shifts(vectors[:, None])[0]) == pytest.approx(wasserstein_distance(*vectors[:2]))


def test_padding_does_not_reach_the_papers_validator():
    short, long = torch.rand(2, 4, 10), torch.rand(9, 4, 10)
    validator = GridValidator(long, width=8)
    torch.testing.assert_close(validator([short, long])[0], validator([short])[0])
