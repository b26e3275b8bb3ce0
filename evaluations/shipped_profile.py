"""Builds the profile that ships for the default model.

Run: python evaluations/shipped_profile.py DATA
It is `guard calibrate --data` with a limit on two of the sets, so that they do not outweigh the others.
"""

import shutil
import sys
from pathlib import Path

from guard.calibration.calibrate import calibrate
from guard.cli.progress_bars import progress_bars
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.reader import read_examples
from guard.data.splits import is_test
from guard.evaluation.sources import by_hash
from guard.model.grouped_attention import offline_model

ROWS = {"triviaqa": None, "nq-open": None, "squad": None, "halueval-qa": None, "coqa-abg": 280, "bbh": 400}
FOLDER = Path(__file__).parent.parent / "profiles" / DEFAULT_MODEL.partition("/")[2]

if __name__ == "__main__":
    examples = [
        example
        for name, limit in ROWS.items()
        for example in by_hash(each for each in read_examples(Path(sys.argv[1]) / name) if not is_test(each))[:limit]
    ]
    with progress_bars() as progress:
        profile, _ = calibrate(offline_model(DEFAULT_MODEL), examples, progress=progress)
    shutil.rmtree(FOLDER, ignore_errors=True)
    profile.save(FOLDER)
    print(profile.manifest.model_dump_json(include={"hallucination", "grounded", "margins"}, indent=1))
