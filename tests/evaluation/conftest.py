import json
from types import SimpleNamespace

import pytest

from guard.model.loading import load_model
from tests.guarded import random_profile
from tests.tiny import tiny_model, tiny_tokenizer


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A saved model, a profile of random weights, and rows whose wrong answers are the long ones."""
    root = tmp_path_factory.mktemp("evaluation")
    for part in (tiny_model(), tiny_tokenizer()):
        part.save_pretrained(root / "model")
    loaded = load_model(str(root / "model"))
    profile = random_profile(*loaded, hallucination=0.5)
    profile.save(root / "profile")
    for name in ("first", "second"):
        rows = [
            {"prompt": f"{name} {n}?", "answer": f"{n % 7} scam spam fake" if n % 2 else f"{n % 7} cat", "wrong": n % 2}
            for n in range(80)
        ]
        (root / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = ("--model", root / "model", "--profile", root / "profile")
    return SimpleNamespace(root=root, loaded=loaded, profile=profile, options=options)


@pytest.fixture
def evaluate(command, tiny, tmp_path):
    """Run `guard eval` on a suite's text or on a path; `results` and `cases` are what it wrote."""

    def run(suite, *arguments):
        if isinstance(suite, str) and ":" in suite:
            (tmp_path / "suite.yaml").write_text(suite)
            suite, arguments = tmp_path / "suite.yaml", ("--data", tiny.root, *arguments)
        out = tmp_path / "out"
        status, output, error = command("eval", suite, *tiny.options, "--out", out, *arguments)
        found = SimpleNamespace(status=status, output=output, error=error, out=out)
        if status != 2:
            found.results = json.loads(next(out.glob("*.json")).read_text())
            found.cases = [json.loads(line) for file in out.glob("*.jsonl") for line in file.read_text().splitlines()]
        return found

    return run
