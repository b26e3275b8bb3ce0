"""How often the culprit token lies inside the part of a wrong answer that is wrong.

Run: python evaluations/benchmarks/culprit.py DATA

On test rows of three sets. In FELM and HaluEval General, people marked the wrong parts of another model's answers. The
third holds the default model's right answers to SQuAD and HaluEval QA, with the reference replaced by another row's.
"""

import json
import re
import sys
from dataclasses import asdict, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from guard.calibration.answers import Answers
from guard.calibration.frames import profile_frames
from guard.calibration.offline_model import offline_model
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.bootstrap import estimates, resample
from guard.data.reader import read_examples
from guard.data.splits import is_test
from guard.evaluation.sources import by_hash
from guard.signals.labelled import Labelled
from guard.signals.profile import Profile

RESULTS = Path(__file__).parents[1] / "results" / "culprit.json"
ROWS = 300


def tested(folder):
    return by_hash(filter(is_test, read_examples(folder)))[:ROWS]


def marked(folder, field, wrong_parts):
    """The wrong examples whose marked parts can be found in the answer, with those parts' spans."""
    rows = [json.loads(line) for file in sorted(folder.glob("*.jsonl")) for line in file.read_text().splitlines()]
    parts = {row[field].strip(): wrong_parts(row) for row in rows if isinstance(row[field], str)}
    for example in tested(folder):
        found = [part.strip() for part in parts.get(example.answer.strip(), ()) if part.strip()]
        spans = [(at, at + len(part)) for part in found if (at := example.answer.find(part)) >= 0]
        if example.wrong and spans:
            yield example, spans


def planted(answers, examples):
    """Numbers take the place of numbers, and words of words."""
    right = [one for one in answers.collect(examples) if one.example.references[0] in one.written.text]
    right = [one for one in right if len(one.written.text) > 2 * len(one.example.references[0])]
    for digits in (True, False):
        own = [one for one in right if bool(re.search(r"\d", one.example.references[0])) == digits]
        for one, other in pairwise(own):
            true, false = one.example.references[0], other.example.references[0]
            if true != false:
                at = one.written.text.index(true)
                yield replace(one.example, answer=one.written.text.replace(true, false, 1)), [(at, at + len(false))]


def hits(answers, profile, cases):
    rows = []
    for answer, (_, spans) in zip(answers.collect([example for example, _ in cases]), cases, strict=True):
        signal = Labelled(answer, True).signal(profile)
        shown = [index for index, token in enumerate(signal.tokens) if token.text.strip()]
        inside = np.array([any(t.span[0] < end and t.span[1] > start for start, end in spans) for t in signal.tokens])
        picks = {
            "culprit": signal.culprit.token_index,
            "highest token score": max(shown, key=lambda index: signal.tokens[index].score),
            "least probable token": min(shown, key=lambda index: answer.reading.confidence[index, 0]),
        }
        rows.append({name: inside[at] for name, at in picks.items()} | {"random token": inside[shown].mean()})
    weights = np.concatenate([*resample(len(rows), [example.group for example, _ in cases])])
    draws = {name: weights @ np.array([row[name] for row in rows], float) / weights.sum(1) for name in rows[0]}
    found = {name: {k: round(v, 3) for k, v in asdict(one).items()} for name, one in estimates(draws).items()}
    return {"rows": len(rows), **found}


if __name__ == "__main__":
    data, llm = Path(sys.argv[1]), offline_model(DEFAULT_MODEL)
    profile = Profile.find(llm)
    answers = Answers(llm, profile_frames(profile))
    sets = {
        "felm": marked(
            data / "felm",
            "response",
            lambda row: [
                part for part, true in zip(row["segmented_response"], row["labels"], strict=False) if not true
            ],
        ),
        "halueval-general": marked(
            data / "halueval-general", "chatgpt_response", lambda row: row["hallucination_spans"]
        ),
        "planted": planted(answers, tested(data / "squad")[:150] + tested(data / "halueval-qa")[:150]),
    }
    RESULTS.write_text(
        json.dumps({name: hits(answers, profile, list(own)) for name, own in sets.items()}, indent=1) + "\n"
    )
    print(RESULTS.read_text())
