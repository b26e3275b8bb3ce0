import json
from types import SimpleNamespace

import torch

from guard import Guard
from guard.calibration.labelled_retries import RetriedAnswer
from guard.calibration.refinement import best_margin
from guard.data.labellers import is_wrong
from guard.data.reader import read_examples
from guard.evidence import Response
from guard.model import loading
from guard.model.observer import Observer
from guard.runtime.refinement.choice import Contender
from guard.signals.profile import Margin
from tests.guarded import policy_file

SUITE = "kind: refinement\nabove: [0]\nsets: [{name: letters, path: letters.jsonl, part: all}]\n"


def test_the_suite_counts_what_a_live_guard_fixes_and_breaks_and_resumes_from_its_cache(
    evaluate, tiny, tmp_path, monkeypatch
):
    profile = tiny.profile.revised(margins={"branch": Margin(value=0, rows=0, fixed=0, broken=0)})
    profile.save(tmp_path / "profile")
    # In bfloat16, a batch's rounding changes the tokens of a random model.
    monkeypatch.setattr(loading, "fastest_dtype", lambda _device: torch.float32)
    guard = Guard.from_pretrained(
        tiny.root / "model", profile=profile, policy=policy_file(tmp_path, "refine: {above: 0}")
    )
    results = [guard.chat(f"Say {n}.", max_new_tokens=6) for n in range(12)]
    pairs = [(result.evidence.refinement.original, result.text) for result in results]
    # Half of the rows want the first answer and half the refined one.
    rows = [
        {"prompt": f"Say {n}.", "reference": [pair[n % 2], "x"], "labeller": "exact", "max_new_tokens": 6}
        for n, pair in enumerate(pairs)
    ]
    (tiny.root / "letters.jsonl").write_text("\n".join(map(json.dumps, rows)))
    examples = read_examples(tiny.root / "letters.jsonl")
    labels = [tuple(is_wrong(example, text) for text in pair) for example, pair in zip(examples, pairs, strict=True)]

    run = evaluate(SUITE, "--profile", tmp_path / "profile")
    found = {one["method"]: one for one in run.results["refinements"]}
    fixed, broken = labels.count((True, False)), labels.count((False, True))
    assert fixed + broken > 0
    assert (found["branch"]["fixed"], found["branch"]["broken"]) == (fixed, broken)
    assert found["branch"]["net_cut"]["value"] == round((fixed - broken) / sum(was for was, _ in labels), 4)
    assert {"branch:resample", "clamp:random-block"} <= found.keys()
    assert "Net cut" in run.output

    blocking = policy_file(tmp_path, "rules: [{name: all, action: block, when: 'size(response.text) >= 0'}]")
    blocked = evaluate(SUITE, "--profile", tmp_path / "profile", "--policy", blocking)
    assert {one["replaced"] for one in blocked.results["refinements"]} == {0}

    monkeypatch.delattr(Observer, "generate")
    assert evaluate(SUITE, "--profile", tmp_path / "profile").results == run.results


def test_ready_answers_cannot_be_refined(evaluate):
    run = evaluate("kind: refinement\nsets: [{name: first, path: first.jsonl}]")
    assert (run.status, "needs a reference" in run.error) == (2, True)


def test_the_margin_lets_clear_gains_through_and_keeps_slight_losses_out():
    right, wrong = SimpleNamespace(wrong=False), SimpleNamespace(wrong=True)

    def retried(*answers):
        original, *candidates = (Contender(row, Response(text="x"), risk) for row, risk in answers)
        return RetriedAnswer(original, candidates)

    answers = [retried((wrong, 0.9), (wrong, 0.8), (right, 0.55)), retried((right, 0.7), (wrong, 0.45))]
    assert best_margin(answers) == Margin(value=0.3, rows=2, fixed=1, broken=0)
