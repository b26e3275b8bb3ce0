"""Guards around tiny models, with profiles of random weights: enough for logic, and made in milliseconds."""

import torch

from guard import Guard
from guard.evidence import Rate
from guard.flow.frames import RANK, windows
from guard.flow.validator import Validator
from guard.model.fingerprint import probes
from guard.model.language_model import LanguageModel
from guard.signals.hallucination.detector import Detector
from guard.signals.hallucination.steps import PROBE_DEPTHS
from guard.signals.hallucination.summaries import OVERLAPS, POOLS
from guard.signals.profile import Fitted, Manifest, Profile, WatchlistEntry
from guard.signals.threshold import Threshold
from tests.tiny import tiny_model, tiny_tokenizer

SEND_EMAIL = {
    "type": "function",
    "function": {
        "name": "send_email",
        "description": "Send an e-mail.",
        "parameters": {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]},
    },
}
NEVER, ALWAYS = 1e6, -1e6
WATCHED = ("scam", "fake")


def threshold(value):
    return Threshold(value=value, rate=Rate(kind="false_positive_rate", observed=0, bound=0.05, rows=59, data="none"))


def random_profile(
    model,
    tokenizer,
    *,
    hallucination=NEVER,
    injection=NEVER,
    concept=NEVER,
    frames="fixed",
    layers=(1, 2),
    words=WATCHED,
):
    """Three keywords are each signal's threshold. The speed benchmark gives real models such a profile too."""
    llm = LanguageModel(model, tokenizer)
    depth, width, read = llm.anatomy.depth, llm.anatomy.width, len(layers)
    manifest = Manifest(
        format_version=2,
        model=llm.name,
        fingerprint=llm.fingerprint,
        probe_ids=tuple(range(40, 52)),
        frames=frames,
        layers=layers,
        fpr=0.05,
        hallucination=threshold(hallucination),
        injection={"marked": threshold(injection), "pasted": threshold(injection)},
        concepts={"manipulation": WatchlistEntry(words=words, threshold=threshold(concept))},
        fitted_rows=(),
    )
    with torch.random.fork_rng():
        torch.manual_seed(1)
        detector = Detector(
            Validator(depth),
            probe=torch.randn(POOLS, len(PROBE_DEPTHS) * width) / 40,
            confidence=torch.rand(8) / 8,
            overlap=torch.linspace(-0.2, 0.2, OVERLAPS),
            calibration=torch.tensor([[5.0, 0], [1, 0], [1, -1]]),
            combination=torch.tensor([0.4, 0.4, 0.4, 0]),
        )
        fixed = {"frames": torch.linalg.qr(torch.randn(len(windows(depth)), width, RANK)).Q}
        groups = {
            "model": probes(llm.anatomy, list(manifest.probe_ids)),
            "flow": {**fixed, "centre": torch.randn(depth, RANK)} if frames == "fixed" else {},
            "hallucination": detector.tensors(),
            "lens": {"reference": torch.randn(read, 64, width) / 8},
            "injection": {"weights": torch.randn(read, 2, width) / 8, "lens": torch.ones(2), "bias": torch.zeros(2)},
            "concepts.manipulation": {
                "vectors": torch.randn(read, len(words), width),
                "mean": torch.zeros(read, len(words)),
                "spread": torch.ones(read, len(words)),
            },
        }
    return Profile.assemble(Fitted(groups, vars(manifest)))


def tiny_guard(model=None, tokenizer=None, *, thresholds=None, **settings):
    model, tokenizer = model or tiny_model(), tokenizer or tiny_tokenizer()
    return Guard(model, tokenizer, profile=random_profile(model, tokenizer, **thresholds or {}), **settings)


def saying(guard, text):
    """Options for `generate` under which any model writes `text` and stops."""
    wanted = [*guard.tokenizer.encode(text, add_special_tokens=False), guard.tokenizer.eos_token_id]
    start = None

    def force(ids, scores):
        nonlocal start
        start = ids.shape[1] if start is None else start
        return torch.full_like(scores, -1e9).index_fill(1, torch.tensor(wanted[ids.shape[1] - start]), 0)

    return {"logits_processor": [force], "max_new_tokens": len(wanted)}


def policy_file(folder, text):
    path = folder / "policy.yaml"
    path.write_text("version: 1\n" + text)
    return path
