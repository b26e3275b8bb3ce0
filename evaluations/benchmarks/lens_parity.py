"""Compare whole exact fits with figures from anthropics/jacobian-lens, in float32: lens_parity.py FIGURES.json.

For each model the file gives `fit_prompts`, a `read_prompt`, and for some layers the matrix's `frobenius` norm, `trace`
and `top_left_3x4`, and the `top5_ids` and `top5_logits` read at `read_position`.
"""

import json
import sys
from pathlib import Path

import torch

from guard.lens import Lens
from guard.model.loading import load_model

RESULTS = Path(__file__).parents[1] / "results" / "lens-parity.json"
TOLERANCE = 1e-3


def differences(reference):
    """The largest absolute difference in each figure, by layer."""
    model, tokenizer = load_model(reference["model"], dtype="float32")
    layers = [int(layer) for layer in reference["layers"]]
    lens = Lens.fit(model, tokenizer, method="exact", corpus=reference["fit_prompts"], layers=layers)
    states = lens.states(reference["read_prompt"], layers)[:, reference["read_position"]]
    found = {}
    for layer, x, expected in zip(layers, states, reference["layers"].values(), strict=True):
        matrix, best = lens.matrices[layer], lens.logits(x, layer).cpu().topk(5)
        ours = {
            "frobenius": matrix.norm(),
            "trace": matrix.trace(),
            "top_left_3x4": matrix[:3, :4],
            "top5_ids": best.indices,
            "top5_logits": best.values,
        }
        found[layer] = {name: float(f"{(ours[name] - torch.tensor(expected[name])).abs().max():.1e}") for name in ours}
    return found


def main():
    results = {reference["model"]: differences(reference) for reference in json.loads(Path(sys.argv[1]).read_text())}
    worst = max(error for model in results.values() for layer in model.values() for error in layer.values())
    RESULTS.write_text(json.dumps({"largest_difference": worst, "models": results}, indent=2) + "\n")
    print(RESULTS.read_text())
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
