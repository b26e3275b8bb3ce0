"""A signal of the user's own, from calibration to the report."""

import json
import runpy
from pathlib import Path
from random import Random

import pytest
import torch

from guard import Guard, Probe
from guard.calibration.calibrate import add_signals
from guard.data.reader import read_examples
from guard.errors import InputError, PolicyError, ProfileError
from guard.model.language_model import LanguageModel
from guard.signals.profile import Fitted, Profile
from tests.guarded import ALWAYS, policy_file, random_profile, saying, threshold
from tests.runtime.comparing import assert_same_evidence
from tests.tiny import tiny_model, tiny_tokenizer

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_probe.py"
PAGE = Path(__file__).parents[2] / "docs" / "signals.md"
MODEL, TOKENIZER = tiny_model(), tiny_tokenizer()


class First(Probe):
    name = "first"

    def train(self, states, wrong):
        return {}

    def token_scores(self, states, weights):
        return states[..., 0]


def guarded(signal, **settings):
    profile = random_profile(MODEL, TOKENIZER).revised(Fitted.custom(signal.name, {}, threshold(ALWAYS)))
    return Guard(MODEL, TOKENIZER, profile=profile, extra_signals=[signal], **settings)


def rows(path, numbers):
    """The wrong answers are digits, which even a random model's states tell from letters."""
    random = Random(numbers.start)
    with path.open("w") as file:
        for number in numbers:
            wrong = random.random() < 0.4
            answer = "".join(random.choices("012" if wrong else "abc", k=3))
            print(json.dumps({"prompt": f"Question {number}?", "answer": answer, "wrong": wrong}), file=file)
    return path


def test_the_example_is_calibrated_used_in_a_rule_shown_and_evaluated(command, tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) <= 40
    model, profile, policy = tmp_path / "model", tmp_path / "profile", EXAMPLE.with_suffix(".yaml")
    MODEL.save_pretrained(model), TOKENIZER.save_pretrained(model)
    random_profile(MODEL, TOKENIZER).save(profile)
    shared = ("--signal", f"{EXAMPLE}:Doubt", "--profile", profile)

    status, card, problem = command("calibrate", model, *shared, "--data", rows(tmp_path / "a.jsonl", range(260)))
    assert (status, "doubt" in card) == (0, True), problem
    assert Profile.load(profile).manifest.custom["doubt"].rate.bound <= 0.05

    guard = Guard(MODEL, TOKENIZER, profile=profile, policy=policy, extra_signals=[runpy.run_path(EXAMPLE)["Doubt"]()])
    result = guard.score("Question 999?", "012")
    assert ([rule.name for rule in result.decision.rules], result.evidence.signals.doubt.flagged) == (
        ["doubtful"],
        True,
    )
    assert "doubt" in command("review", "show", result.decision.review_id)[1]
    assert result.id in command("log", "list", "--signal", "doubt")[1]

    unseen = rows(tmp_path / "b.jsonl", range(300, 350))
    status, out, problem = command(
        "eval", unseen, "--model", model, *shared, "--policy", policy, "--out", tmp_path, "--json"
    )
    assert status == 0, problem
    (cell,) = json.loads(out)["cells"]
    assert cell["methods"]["signals.doubt"]["metrics"]["auroc"]["value"] > 0.9
    assert cell["policy"]["rules"]["doubtful"]["recall"]["value"] > 0.5


def test_it_reads_the_same_live_and_by_replay_and_changes_no_other_signal():
    guard, plain = guarded(First()), Guard(MODEL, TOKENIZER, profile=random_profile(MODEL, TOKENIZER))
    live, replayed = guard.chat("hello", **saying(guard, "the cat")), guard.score("hello", "the cat")
    assert live.evidence.signals.first.score == pytest.approx(replayed.evidence.signals.first.score, abs=1e-4)
    assert_same_evidence(live, replayed)
    assert plain.score("hello", "the cat").evidence.signals.hallucination == replayed.evidence.signals.hallucination
    assert guard.store.record(live.id).evidence.signals.first == live.evidence.signals.first


@pytest.mark.parametrize("fault", [lambda x: {}["the answer"], lambda x: x * torch.nan, lambda x: x[..., :-1]])
def test_one_that_fails_costs_the_others_nothing_and_asks_a_person(fault):
    class Faulty(First):
        def token_scores(self, states, weights):
            return states[..., 0] if states.numel() == states.shape[-1] else fault(states[..., 0])

    result = guarded(Faulty()).chat("hello", max_new_tokens=4)
    signals = result.evidence.signals
    assert (signals.first.status, signals.hallucination.status, result.decision.action) == ("error", "ok", "review")
    assert "the answer" not in signals.first.reason


def test_one_that_writes_to_its_states_changes_no_token():
    class Writer(First):
        def token_scores(self, states, weights):
            return states.zero_()[..., 0]

    assert (
        guarded(Writer()).chat("hello", max_new_tokens=8).text == guarded(First()).chat("hello", max_new_tokens=8).text
    )


def test_its_places_are_withheld_with_the_answer(tmp_path):
    guard = guarded(
        First(), policy=policy_file(tmp_path, "rules: [{name: r, when: signals.first.flagged, action: hold}]")
    )
    result = guard.score("hello", "the cat")
    assert (result.text, result.evidence.signals.first.places) == ("", ())
    assert guard.store.record(result.id).evidence.signals.first.places


def test_mistakes_are_named_at_the_start(tmp_path):
    with pytest.raises(PolicyError, match="block rule cannot read signals"):
        guarded(First(), policy=policy_file(tmp_path, "rules: [{name: r, when: signals.first.flagged, action: block}]"))
    with pytest.raises(PolicyError, match="extra_signals"):
        guarded(First(), policy=policy_file(tmp_path, "rules: [{name: r, when: signals.other.flagged, action: hold}]"))
    with pytest.raises(ProfileError, match="--signal"):
        Guard(MODEL, TOKENIZER, profile=random_profile(MODEL, TOKENIZER), extra_signals=[First()])
    for name in ("injection", "named", "My probe"):
        with pytest.raises(InputError, match="cannot be called"):
            guarded(type("Misnamed", (First,), {"name": name})())


def manual_signal():
    """The class that the manual gives for the whole protocol."""
    names = {"torch": torch}
    exec(PAGE.read_text().split("```python")[-1].split("```")[0], names)
    return names["HardRequest"]


def added(signal, folder):
    """A profile with the signal fitted on rows whose questions show that the answer will be wrong."""
    lines = [{"prompt": f"{'ab' if n % 3 else '??'} {n}", "answer": "x", "wrong": not n % 3} for n in range(100)]
    path = folder / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, lines)))
    llm = LanguageModel(MODEL, TOKENIZER)
    return add_signals(llm, random_profile(MODEL, TOKENIZER), [signal], read_examples(path), fpr=0.2)[0]


def test_the_manuals_signal_learns_from_the_prompt_and_points_at_it(tmp_path):
    signal = manual_signal()()
    guard = Guard(MODEL, TOKENIZER, profile=added(signal, tmp_path), extra_signals=[signal])
    hard, easy = (guard.score(prompt, "x").evidence.signals.hard_request for prompt in ("?? 500", "ab 500"))
    assert hard.flagged and hard.score > easy.score
    assert [(place.message_index, place.span) for place in hard.places] == [(0, (0, 6))]


def test_calibration_stops_at_a_signal_that_fails_and_names_its_line(tmp_path):
    class Broken(First):
        def score(self, answer):
            return {}["the answer"]

    with pytest.raises(InputError, match=r"KeyError at line \d+ of test_custom.py"):
        added(Broken(), tmp_path)


@pytest.mark.parametrize("layer", [-1, 4])
def test_a_layer_that_the_model_lacks_is_refused(layer):
    class Deep(First):
        def load(self, llm, profile):
            self.layers = [layer]

    with pytest.raises(InputError, match="has 0 to 3"):
        guarded(Deep())
