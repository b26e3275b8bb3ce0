"""What each lens reads, and what swapping does: lens_quality.py DATA, the `data` folder of anthropics/jacobian-lens.

pass@10 is the share of an item's hidden words that are among the top ten tokens at some layer, at one position: the
end of a poem's first line, and otherwise the last token. Only words that are one token count.
"""

import json
import sys
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest

from guard.errors import InputError
from guard.lens import Lens
from guard.lens.interventions import editing, swapping
from guard.model.loading import load_model

RESULTS = Path(__file__).parents[1] / "results" / "lens-quality.json"
READ_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SWAP_MODELS = (READ_MODEL, "HuggingFaceTB/SmolLM2-360M-Instruct")
LAYERS = range(10, 29)


def single_tokens(tokenizer, word):
    forms = {space + cased for space in ("", " ") for cased in (word, word.lower(), word.capitalize())}
    return {ids[0] for form in forms if len(ids := tokenizer.encode(form, add_special_tokens=False)) == 1}


def hidden_words(lens, path):
    """The states [layers, items, d] of a set, and each item's words as sets of tokens."""
    states, words = [], []
    for item in json.loads(path.read_text("utf-8"))["items"]:
        if forms := [ids for word in item["intermediates"] if (ids := single_tokens(lens.tokenizer, word))]:
            # A trailing space belongs to the next token.
            prompt = item["prompt"].rstrip(" ")
            prompt = prompt[: prompt.rindex("\n") + 1] if "poetry" in path.name else prompt
            states.append(lens.states(prompt, LAYERS)[:, -1])
            words.append(forms)
    return torch.stack(states, 1), words


def passes(top, words):
    """Each item's pass@10, from the top tokens [layers, items, 10]."""
    seen = [set(tokens.flatten().tolist()) for tokens in top.unbind(1)]
    return np.array([np.mean([bool(ids & read) for ids in item]) for item, read in zip(words, seen, strict=True)])


@torch.no_grad()
def reading(data):
    model, tokenizer = load_model(READ_MODEL)
    quick = Lens.fit(model, tokenizer, method="mean-field")
    exact = Lens.fit(model, tokenizer, method="exact", passages=8, layers=LAYERS)
    readers = {"logit": lambda x, layer: quick.anatomy.readout(x), "exact": exact.logits, "mean-field": quick.logits}
    scopes = {f"layers {layers[0]}-{layers[-1]}": layers for layers in (LAYERS, exact.band)}
    scores = {scope: {name: {} for name in readers} for scope in scopes}
    for path in sorted((data / "evaluations").glob("lens-eval-*.json")):
        states, words = hidden_words(quick, path)
        for name, read in readers.items():
            top = {layer: read(x, layer).topk(10).indices for layer, x in zip(LAYERS, states, strict=True)}
            for scope, layers in scopes.items():
                found = passes(torch.stack([top[layer] for layer in layers]), words)
                scores[scope][name][path.stem.removeprefix("lens-eval-")] = found
    return {"model": READ_MODEL, **{scope: compared(by_lens) for scope, by_lens in scores.items()}}


def compared(scores):
    table = {"items": {name: len(items) for name, items in scores["exact"].items()}}
    for lens, sets in scores.items():
        means = {name: items.mean() for name, items in sets.items()}
        table[lens] = {name: round(mean, 3) for name, mean in (means | {"mean": np.mean([*means.values()])}).items()}
    gaps = [scores["mean-field"][name] - items for name, items in scores["exact"].items()]
    random = np.random.default_rng(0)
    resampled = np.mean([random.choice(gap, (2000, len(gap))).mean(1) for gap in gaps], 0)
    table["mean-field minus exact"] = round(np.mean([gap.mean() for gap in gaps]), 3)
    table["95% interval"] = np.quantile(resampled, [0.025, 0.975]).round(3).tolist()
    return table


def conditions(lens, item, generator):
    """The default swap and one that goes on to the last layer, each also towards a random direction of equal length."""
    source, target = item["intermediate"], item["swap_to"]
    found = {"plain": nullcontext()}
    for layers in (lens.band, lens.matrices.layers[lens.band[0] :]):
        noise = torch.randn(lens.anatomy.width, generator=generator).to(lens.anatomy.device)
        edits = {
            layer: swapping(vector, noise * other.norm() / noise.norm(), mutual=False)
            for layer, (vector, other) in zip(layers, lens.vectors([source, target], layers), strict=True)
        }
        found[f"swap, layers {layers[0]}-{layers[-1]}"] = lens.swap(source, target, layers)
        found[f"random, layers {layers[0]}-{layers[-1]}"] = editing(lens.anatomy, edits)
    return found


def rate(successes, among):
    test = binomtest(int((successes & among).sum()), int(among.sum()))
    return {"successes": test.k, "of": test.n, "95% interval": [round(bound, 2) for bound in test.proportion_ci()]}


@torch.no_grad()
def swaps(data, name):
    """How often the next token turns from the answer to the other answer, and how often their order does."""
    lens, generator = Lens.fit(*load_model(name)), torch.Generator().manual_seed(0)
    items = json.loads((data / "experiments" / "probe-swap.json").read_text("utf-8"))["items"]
    outcomes = defaultdict(list)
    for item in items:
        # Answers are told apart by their first token. The space before a digit is a token of its own.
        before, after = (" ", "") if item["answer"][0].isdigit() else ("", " ")
        prompt = item["prompt"].rstrip(" ") + before
        old, new = (lens.tokenizer.encode(after + item[key])[0] for key in ("answer", "swap_answer"))
        try:
            edits = conditions(lens, item, generator) if old != new else {}
        except InputError:  # A word of several tokens has no lens vector.
            continue
        for condition, edit in edits.items():
            with edit:
                logits = lens.anatomy.readout(lens.states(prompt, [lens.anatomy.depth - 1])[0, -1])
            best = int(logits.argmax())
            outcomes[condition].append((best == old, best == new, float(logits[new] - logits[old])))
    right, _, plain_odds = np.array(outcomes.pop("plain")).T
    result = {"items": len(items), "usable": len(right)}
    for condition, rows in outcomes.items():
        _, turned, odds = np.array(rows).T
        result[condition] = {
            "next_token_turned": rate(turned > 0, right > 0),
            "order_turned": rate(odds > 0, plain_odds < 0),
            "mean_log_odds_shift": round((odds - plain_odds).mean(), 2),
        }
    return result


def main():
    data = Path(sys.argv[1])
    results = {"pass@10": reading(data), "swap": {name: swaps(data, name) for name in SWAP_MODELS}}
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
