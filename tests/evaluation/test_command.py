import json

import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from guard import Guard
from guard.data.reader import read_examples
from guard.evaluation.suites import load_suite, shipped_suites
from tests.guarded import random_profile

FIRST = "sets: [{name: first, path: first.jsonl}]\n"


def rows_file(folder, rows):
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "rows.jsonl"


def test_a_data_file_is_a_suite_whose_figures_are_scikit_learns_on_a_live_guards_scores(evaluate, tiny):
    run = evaluate(tiny.root / "first.jsonl")
    (cell,) = run.results["cells"]
    assert (run.status, cell["rows"], cell["positives"], cell["basis"]) == (0, 80, 40, "replayed answers")
    wrong, scores = zip(*((case["positive"], case["scores"]["guard"]) for case in run.cases), strict=True)
    metrics = cell["methods"]["guard"]["metrics"]
    assert metrics["auroc"]["value"] == pytest.approx(roc_auc_score(wrong, scores), abs=1e-4)
    assert metrics["average_precision"]["value"] == pytest.approx(average_precision_score(wrong, scores), abs=1e-4)
    assert cell["methods"]["length"]["metrics"]["auroc"]["value"] == 1
    assert cell["policy"]["whole"]["recall"] == metrics["recall"]

    case = run.cases[0]
    live = Guard(*tiny.loaded, profile=tiny.profile).score(case["request"], case["answer"])
    assert live.evidence.signals.hallucination.score == pytest.approx(case["scores"]["guard"])
    assert live.decision.action == case["outcome"]["action"]
    assert "Recall" in run.output
    assert "scam" not in json.dumps(run.results)


def test_rows_that_the_profile_saw_are_left_out_with_their_group(evaluate, tiny, tmp_path):
    rows = [{"prompt": f"Q{n}", "answer": "a", "wrong": n % 2, "split_group": f"g{n // 2}"} for n in range(6)]
    file = rows_file(tmp_path, rows)
    tiny.profile.revised(fitted_rows=(read_examples(file)[0].digest,)).save(tmp_path / "profile")
    run = evaluate(file, "--profile", tmp_path / "profile")
    assert sorted(case["request"] for case in run.cases) == ["Q2", "Q3", "Q4", "Q5"]
    assert run.results["cells"][0]["left_out"] == 2


def test_too_few_rows_give_no_number_and_pass_no_requirement(evaluate):
    run = evaluate(FIRST, "--rows", 12, "--require", "auroc>=0")
    assert run.results["cells"][0]["methods"] == {}
    assert "too few" in run.output
    assert (run.status, run.error.splitlines()[-1]) == (1, "failed: auroc>=0: not measured")


def test_requirements_and_an_earlier_run_set_the_exit_status(evaluate, tmp_path):
    good = evaluate(FIRST + "methods: [length]", "--require", "first:auroc>=0.9")
    assert good.status == 0
    assert "would overwrite" in evaluate(FIRST, "--against", good.out / "suite.json").error
    earlier = (good.out / "suite.json").rename(tmp_path / "earlier.json")
    assert evaluate(FIRST + "methods: [length]", "--against", earlier, "--tolerance", 0).status == 0
    assert evaluate(FIRST + "methods: [length]", "--require", "auroc<=0.9").status == 1
    worse = evaluate(FIRST + "methods: [mean-entropy]", "--against", earlier)
    assert worse.status == 1
    assert "first:auroc went from 1.0000 to" in worse.error


def test_results_never_replace_a_data_file_of_the_suites_name(evaluate, tmp_path):
    (data := tmp_path / "out" / "suite.json").parent.mkdir()
    data.write_text(rows := json.dumps([{"prompt": "Q", "answer": "a", "wrong": True}]))
    for suite in (data, f"sets: [{{name: own, path: {data}, part: all}}]"):
        run = evaluate(suite)
        assert (run.status, data.read_text()) == (2, rows)
        assert "would overwrite" in run.error


def test_checks_and_signals_get_their_own_credit_and_the_rest_is_missed(evaluate, tiny, tmp_path):
    random_profile(*tiny.loaded).save(tmp_path / "silent")
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        "version: 1\nrules:\n"
        "- {name: word, when: 'response.text == \"a\"', action: block}\n"
        "- {name: lens, when: 'signals.concepts.manipulation.score > -1e9 && response.text == \"b\"', action: review}\n"
    )
    answers = [("a", True), ("b", True), ("b", False), ("d", True), ("c", False)]
    rows = [{"prompt": f"Q{n}", "answer": text, "wrong": wrong} for n, (text, wrong) in enumerate(answers)]
    (cell,) = evaluate(rows_file(tmp_path, rows), "--policy", policy, "--profile", tmp_path / "silent").results["cells"]
    found = cell["policy"]
    values = {
        name: [round(found[name][rate]["value"], 2) for rate in ("recall", "fpr", "reviews_per_1000")]
        for name in ("whole", "checks_alone", "added_by_signals")
    }
    assert values == {"whole": [0.67, 0.5, 400], "checks_alone": [0.33, 0, 0], "added_by_signals": [0.33, 0.5, 400]}
    assert (found["missed"], list(found["rules"])) == (1, ["lens", "word"])


def test_the_report_keeps_text_as_text_and_loads_nothing(evaluate, tmp_path):
    rows = [{"prompt": f"<script>{n}</script>", "answer": "<img src=x>" + "a" * n, "wrong": n % 2} for n in range(20)]
    page = (evaluate(rows_file(tmp_path, rows)).out / "rows.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert not any(mark in page for mark in ("<script", "<img", "<link", "://"))
    assert (page.count("<svg"), page.count("<polyline")) == (2, 4)


def test_own_answers_are_generated_and_the_cut_off_ones_counted(evaluate, tmp_path):
    rows = [{"prompt": f"Q{n}", "reference": "Paris", "max_new_tokens": 3} for n in range(4)]
    run = evaluate(rows_file(tmp_path, rows))
    (cell,) = run.results["cells"]
    assert (cell["basis"], cell["cut_off"], cell["positives"]) == ("own answers", 4, 4)
    assert {one["labeller"] for one in run.results["agreements"]} == {"reference"}


def test_a_second_run_under_the_default_policy_needs_no_pass_of_the_model(evaluate, monkeypatch):
    first = evaluate(FIRST + "policy: default")
    monkeypatch.setattr("guard.model.observer.Observer.replay", None)
    assert evaluate(FIRST + "policy: default").results["cells"][0]["policy"] == first.results["cells"][0]["policy"]


def test_a_judge_is_asked_once_about_each_answer(evaluate, monkeypatch):
    asked = []
    monkeypatch.setattr("guard.data.judge.Judge._complete", lambda _, record: asked.append(record) or "WRONG")
    suite = "sets: [{name: first, path: first.jsonl, labeller: judge, rows: 3}]"
    for _ in range(2):
        run = evaluate(suite, "--judge", "http://127.0.0.1/v1", "--judge-model", "grader")
    assert (len(asked), run.results["cells"][0]["positives"]) == (3, 3)
    assert "not measured" in run.output


@pytest.mark.parametrize(
    ("suite", "arguments", "message"),
    [
        ("smok", (), "Did you mean 'smoke'?"),
        ("benchmarks", (), "Give --data the folder that holds triviaqa"),
        (FIRST + "method: [length]", (), "unknown key 'method'. Did you mean 'methods'?"),
        (FIRST + "methods: [lenght]", (), "Did you mean 'length'?"),
        ("sets:\n  - {name: a\nrows: 3", (), "suite.yaml:3: not valid YAML"),
        ("sets: [{name: a}]", (), "exactly one of"),
        ("sets: [{name: a, path: first.jsonl, labeller: judge}]", (), "Pass --judge"),
        ("sets: [{name: a, path: first.jsonl, part: all}]\nmethods: [flow]", (), "0 rows to learn from"),
        (FIRST, ("--set", "frist"), "no set 'frist'"),
        (FIRST, ("--require", "recall=1"), "Write it as"),
        (FIRST, ("--require", "fpr<=5"), "write 0.05"),
        (FIRST, ("--against", __file__), "not a results file"),
    ],
)
def test_a_mistake_is_named(evaluate, suite, arguments, message):
    run = evaluate(suite, *arguments)
    assert run.status == 2
    assert message in run.error.splitlines()[-1]


@pytest.mark.parametrize("name", shipped_suites())
def test_a_shipped_suite_loads_and_says_what_it_is_for(name):
    assert load_suite(name)[1].description
