"""Agreement of the reference match with people, on the test parts of EVOUNA and NQ301.

python evaluations/benchmarks/reference_match.py DATA, where DATA holds the folders evouna, nq301 and nq-open.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from guard.data.agreement import agreement, with_references
from guard.data.reader import read_examples
from guard.data.splits import is_test

RESULTS = Path(__file__).parents[1] / "results" / "reference_match.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sets = {
        "evouna-nq": read_examples(data / "evouna" / "NQ.json"),
        "evouna-triviaqa": read_examples(data / "evouna" / "TQ.json"),
        "nq301": with_references(read_examples(data / "nq301"), read_examples(data / "nq-open")),
    }
    results = {
        name: {
            labeller: asdict(agreement(list(filter(is_test, rows)), labeller)) for labeller in ("reference", "exact")
        }
        for name, rows in sets.items()
    }
    rounded = json.loads(json.dumps(results), parse_float=lambda number: round(float(number), 3))
    RESULTS.write_text(json.dumps(rounded, indent=2) + "\n")
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
