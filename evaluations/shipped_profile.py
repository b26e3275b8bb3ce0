"""Builds the profile that ships for the default model.

Run: python evaluations/shipped_profile.py DATA
It is `guard calibrate --data` with limits on some sets, so that they do not outweigh the others.
"""

import shutil
import sys
from pathlib import Path

from guard.calibration.calibrate import calibrate
from guard.cli.progress_bars import progress_bars
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.reader import read_examples
from guard.data.splits import is_test
from guard.evaluation.labellers import DEFAULT_NLI
from guard.evaluation.sources import by_hash
from guard.model.grouped_attention import offline_model
from guard.model.inference import Inference
from guard.model.messages import to_request
from guard.signals.grounding import Material

ROWS = {"triviaqa": None, "nq-open": None, "squad": None, "halueval-qa": None, "coqa-abg": 280, "bbh": 400}
OPEN_ROWS = {"truthfulqa": None, "halueval-general": 290}
"""Prompts without material, so that the general detector has seen open questions and long right answers."""
FOLDER = Path(__file__).parent.parent / "profiles" / DEFAULT_MODEL.partition("/")[2]


def training(name):
    return by_hash(each for each in read_examples(Path(sys.argv[1]) / name) if not is_test(each))


if __name__ == "__main__":
    examples = [example for name, limit in ROWS.items() for example in training(name)[:limit]]
    for name, limit in OPEN_ROWS.items():
        examples += [each for each in training(name) if not Material(to_request(each.messages)).grounded][:limit]
    subject, inference = offline_model(DEFAULT_MODEL), Inference(DEFAULT_NLI)
    with progress_bars() as progress:
        profile, _ = calibrate(subject, examples, nli=lambda pairs: inference(pairs)[:, 0].tolist(), progress=progress)
    shutil.rmtree(FOLDER, ignore_errors=True)
    profile.save(FOLDER)
    print(profile.manifest.model_dump_json(include={"hallucination", "grounded", "margins"}, indent=1))
