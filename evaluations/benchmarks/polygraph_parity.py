"""Our Semantic Entropy and EigenScore against LM-Polygraph's estimators, on the same random statistics.

It needs `pip install lm-polygraph`, which depthguard does not depend on.
"""

import json
from importlib.metadata import version
from pathlib import Path

import torch
from lm_polygraph.estimators import EigenScore, SemanticEntropy

from guard.evaluation.baselines.consistency import SAMPLES, eigenscore, entropy_of_meanings

RESULTS = Path(__file__).parents[1] / "results" / "polygraph_parity.json"
TRIALS = 200


def differences() -> tuple[float, float]:
    vectors, log_probability = torch.randn(SAMPLES, 960).double(), -3 * torch.rand(SAMPLES).double()
    classes = torch.randint(SAMPLES, (SAMPLES,)).unique(return_inverse=True)[1].tolist()
    members = [[index for index, own in enumerate(classes) if own == name] for name in range(max(classes) + 1)]
    statistics = {
        "sample_embeddings": [vectors.numpy()],
        "sample_log_probs": [log_probability.tolist()],
        "sample_texts": [list(map(str, range(SAMPLES)))],
        "semantic_classes_entail": {"class_to_sample": {0: members}, "sample_to_class": {0: dict(enumerate(classes))}},
    }
    return (
        abs(EigenScore()(statistics)[0] - float(eigenscore(vectors))),
        abs(SemanticEntropy()(statistics)[0] - entropy_of_meanings(classes, log_probability)),
    )


def main() -> None:
    torch.manual_seed(0)
    largest = torch.tensor([differences() for _ in range(TRIALS)]).amax(0).tolist()
    found = dict(zip(("eigenscore", "semantic_entropy"), largest, strict=True))
    results = {"lm_polygraph": version("lm-polygraph"), "trials": TRIALS, "largest_difference": found}
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
