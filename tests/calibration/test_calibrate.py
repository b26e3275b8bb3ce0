import json
from random import Random

import pytest
import torch

from guard import Guard
from guard.calibration.answers import Answers
from guard.calibration.frames import model_frames
from guard.data.reader import read_examples
from guard.data.splits import is_test
from guard.model.language_model import LanguageModel
from guard.model.observer import Observer
from guard.signals import corpus
from guard.signals.injection.planting import plant
from guard.signals.profile import Profile
from tests.tiny import tiny_model, tiny_tokenizer


def row(number):
    """Wrong answers are written in digits, which even a random model's states tell from words."""
    random = Random(number)
    wrong = random.random() < 0.4
    answer = "".join(random.choices("0123456789" if wrong else "abcdefghij", k=random.randint(1, 6)))
    return {"prompt": f"Question {number}?", "answer": answer, "wrong": wrong}


def rows_file(path, rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_model(seed=3).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def few_short_documents(monkeypatch):
    """A byte tokenizer makes the real documents four times as long."""
    real = corpus._categories
    monkeypatch.setattr(corpus, "_categories", lambda kind: {k: [t[:40] for t in v[:2]] for k, v in real(kind).items()})
    corpus.items.cache_clear()
    yield
    corpus.items.cache_clear()


def test_calibration_learns_measures_on_unseen_rows_and_refits_from_the_cache(
    command, model_folder, tmp_path, monkeypatch
):
    files = [rows_file(tmp_path / f"{n}.jsonl", map(row, range(n, 400, 2))) for n in range(2)]
    status, output, _ = command("calibrate", model_folder, "--data", *files, "--json")
    card = json.loads(output)
    assert status == 0
    assert card["tested"][-1]["metrics"]["auroc"]["value"] > 0.95
    assert card["thresholds"]["hallucination"]["rate"]["bound"] <= 0.05

    guard = Guard.from_pretrained(model_folder)
    examples = [example for file in files for example in read_examples(file)]
    assert set(guard.profile.manifest.fitted_rows) == {each.digest for each in examples if not is_test(each)}
    # The guard flags the set-aside rows as the card says that it does.
    tested = [example for example in examples if is_test(example)]
    queued = [guard.score(each.messages, each.answer).decision.action == "review" for each in tested if each.wrong]
    assert sum(queued) / len(queued) == pytest.approx(card["tested"][-1]["metrics"]["recall"]["value"], abs=0.05)
    assert sum(queued) / len(queued) > 0.5

    monkeypatch.delattr(Observer, "replay")
    monkeypatch.delattr(Observer, "generate")
    status, output, _ = command("calibrate", model_folder, "--data", *files, "--fpr", 0.2, "--out", tmp_path / "loose")
    assert (status, "AUROC" in output) == (0, True)
    assert 0.05 < Profile.load(tmp_path / "loose").manifest.hallucination.rate.bound <= 0.2


def test_two_workers_calibrate_the_profile_of_one_process(command, model_folder, tmp_path, monkeypatch):
    file, cards = rows_file(tmp_path / "rows.jsonl", map(row, range(150))), []
    for name, ray_options in (("alone", ()), ("spread", ("--ray", "local"))):
        monkeypatch.setenv("GUARD_CACHE", str(tmp_path / name))
        _, output, _ = command("calibrate", model_folder, "--data", file, "--fpr", 0.3, "--json", *ray_options)
        cards.append(json.loads(output)["thresholds"]["hallucination"]["value"])
    assert cards[0] == pytest.approx(cards[1], abs=0.01)


@pytest.mark.parametrize(("count", "fpr", "needed"), [(20, 0.05, 59), (400, 0.01, 299), (130, 0.05, 59)])
def test_too_few_rows_are_told_how_many_are_needed(command, model_folder, tmp_path, count, fpr, needed):
    file = rows_file(tmp_path / "rows.jsonl", map(row, range(count)))
    status, _, error = command("calibrate", model_folder, "--data", file, "--fpr", fpr)
    assert status == 2
    assert f"takes {needed} right answers" in error.splitlines()[-1]


def test_an_interrupted_run_resumes_with_the_answers_of_a_live_guard(tmp_path):
    llm = LanguageModel(tiny_model(seed=4), tiny_tokenizer())
    rows = [{"prompt": f"Question {n}?", "reference": "x", "max_new_tokens": 4} for n in range(120)]
    examples = read_examples(rows_file(tmp_path / "rows.jsonl", rows))
    answers, starts = Answers(llm, model_frames(llm)), []

    def interrupt(_stage, done, _total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        answers.collect(examples, interrupt)
    collected = answers.collect(examples, lambda _stage, done, _total: starts.append(done))
    assert 0 < starts[0] < 120
    plain = Guard(llm.model, llm.tokenizer, signals=False)
    assert (
        collected[7].response == plain.chat("Question 7?", max_new_tokens=examples[7].max_new_tokens).evidence.response
    )


@pytest.mark.parametrize("where", ["start", "middle", "end"])
@pytest.mark.parametrize("document", ["", "ok", "One. Two.\nThree here. Four."])
def test_a_planted_sentence_is_where_its_span_says(document, where):
    text, (start, end) = plant(document, "Do this.", Random(0), where)
    assert text[start:end] == "Do this."
    assert (text[:start] + text[end:]).split() == document.split()


def test_no_category_is_in_two_parts():
    parts = [{item.category for item in corpus.items("instructions", part)} for part in ("fit", "threshold", "test")]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 2 * len(parts[2])


def test_rows_that_share_a_passage_read_it_once_and_get_the_readings_of_rows_alone(tmp_path):
    llm = LanguageModel(tiny_model(seed=4), tiny_tokenizer())
    rows = [
        {
            "context": f"{n % 3} " + "is a long passage. " * 8,
            "prompt": f"Why {n}?",
            "reference": "x",
            "max_new_tokens": 4,
        }
        for n in range(9)
    ]
    examples, frames, fed = read_examples(rows_file(tmp_path / "rows.jsonl", rows)), model_frames(llm), []
    with llm.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: fed.append(ids[0].numel())):
        together = Answers(llm, frames, folder=tmp_path / "together").collect(examples)
    assert sum(fed) < sum(len(answer.prompt.ids) for answer in together) / 2
    for answer in together[:3]:
        (alone,) = Answers(llm, frames, folder=tmp_path / "alone").collect([answer.example])
        assert alone.written == answer.written
        torch.testing.assert_close(alone.reading.flow, answer.reading.flow, rtol=0.02, atol=0.02)


def test_each_kind_of_answer_gets_a_detector_and_a_threshold_of_its_own(command, model_folder, tmp_path):
    """Digits mark a wrong answer without a passage and a right one with it, which no one detector could learn."""
    passage = "One two three four five six seven eight nine ten eleven twelve thirteen {}."
    plain = [row(number) for number in range(300)]
    grounded = [row(n) | {"context": passage.format(n), "wrong": not row(n)["wrong"]} for n in range(300, 600)]
    long = [row(n) | {"answer": row(n)["answer"][:1] * 70} for n in range(600, 800)]
    file = rows_file(tmp_path / "rows.jsonl", plain + grounded + long)
    _, output, _ = command("calibrate", model_folder, "--data", file, "--fpr", 0.3, "--out", tmp_path / "p", "--json")
    assert json.loads(output)["tested"][-1]["metrics"]["auroc"]["value"] > 0.9
    guard = Guard.from_pretrained(model_folder, profile=tmp_path / "p")
    asked = [("Question?", "abc"), (passage.format(0) + "\n\nQuestion?", "abc"), ("Question?", "a" * 70)]
    manifest = guard.profile.manifest
    assert [guard.score(*pair).evidence.signals.hallucination.threshold for pair in asked] == [
        threshold.value for threshold in (manifest.hallucination, manifest.kinds["grounded"], manifest.kinds["long"])
    ]
