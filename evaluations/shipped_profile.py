"""Builds the profile that ships for the default model.

Run: python evaluations/shipped_profile.py DATA
It is `guard calibrate --data` with limits on some sets, so that they do not outweigh the others.
"""

import shutil
import sys
from pathlib import Path

from guard.calibration.calibrate import calibrate
from guard.calibration.offline_model import offline_model
from guard.chat.messages import to_request
from guard.cli.progress_bars import progress_bars
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.reader import read_examples
from guard.data.splits import is_test
from guard.evaluation.labellers import DEFAULT_NLI
from guard.evaluation.nli import NliModel
from guard.evaluation.sources import by_hash
from guard.signals.hallucination.grounding import Material
from guard.signals.hallucination.summaries import LONG_ANSWER

ROWS = {
    "triviaqa": None,
    "nq-open": None,
    "squad": None,
    "halueval-qa": None,
    "coqa-abg": 280,
    "bbh": 400,
    "truthfulqa": None,
}
LONG_ROWS = 290
FOLDER = Path(__file__).parent.parent / "profiles" / DEFAULT_MODEL.partition("/")[2]


def training(name):
    return by_hash(each for each in read_examples(Path(sys.argv[1]) / name) if not is_test(each))


def is_long(example):
    """The set's short answers, nearly all right, would teach that whatever the model did not write itself is right."""
    return len(example.answer.split()) > LONG_ANSWER and not Material(to_request(example.messages)).grounded


if __name__ == "__main__":
    examples = [example for name, limit in ROWS.items() for example in training(name)[:limit]]
    examples += list(filter(is_long, training("halueval-general")))[:LONG_ROWS]
    llm, nli_model = offline_model(DEFAULT_MODEL), NliModel(DEFAULT_NLI)
    with progress_bars() as progress:
        profile, _ = calibrate(llm, examples, nli=lambda pairs: nli_model(pairs)[:, 0].tolist(), progress=progress)
    shutil.rmtree(FOLDER, ignore_errors=True)
    profile.save(FOLDER)
    print(profile.manifest.model_dump_json(include={"hallucination", "kinds", "margins"}, indent=1))
