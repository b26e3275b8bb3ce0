import json

import pytest

from guard.errors import ModelError
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.model.worker_copies import copy_loader


def test_two_workers_give_the_answers_and_scores_of_one_process(evaluate, tmp_path, monkeypatch):
    rows = [{"prompt": f"Q{n}", "reference": "Paris", "max_new_tokens": 3 + n % 3} for n in range(9)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    suite = f"sets: [{{name: own, path: {tmp_path / 'rows.jsonl'}, part: all}}]"
    monkeypatch.setenv("GUARD_CACHE", str(tmp_path / "alone"))
    alone = evaluate(suite).cases
    monkeypatch.setenv("GUARD_CACHE", str(tmp_path / "spread"))
    monkeypatch.setattr("guard.model.generation.Generator.run", None)
    for ours, theirs in zip(alone, evaluate(suite, "--ray", "local").cases, strict=True):
        assert ours["answer"] == theirs["answer"]
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-3)
    assert len(alone) == 9


def test_a_worker_that_finds_other_weights_is_refused(tiny):
    llm = LanguageModel(*load_model(str(tiny.root / "model")))
    next(llm.anatomy.blocks[0].parameters()).data += 1
    with pytest.raises(ModelError, match="other weights"):
        copy_loader(llm.anatomy)()
