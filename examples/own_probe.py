"""A signal of your own: how far each token's state lies towards those of wrong answers.

guard calibrate MODEL --signal examples/own_probe.py:Doubt --data rows.jsonl
guard eval other-rows.jsonl --signal examples/own_probe.py:Doubt --policy examples/own_probe.yaml
python examples/own_probe.py
guard review serve
"""

from pathlib import Path

import torch

from guard import Guard, Probe


class Doubt(Probe):
    name = "doubt"
    depth = 0.6

    def train(self, states, wrong):
        means, wrong = torch.stack([answer.mean(0) for answer in states]), torch.tensor(wrong)
        direction = means[wrong].mean(0) - means[~wrong].mean(0)
        return {"direction": direction / direction.norm(), "centre": means.mean(0)}

    def token_scores(self, states, weights):
        return (states - weights["centre"]) @ weights["direction"]


if __name__ == "__main__":
    guard = Guard(extra_signals=[Doubt()], policy=Path(__file__).with_suffix(".yaml"))
    result = guard.score("Who wrote Middlemarch?", "Jane Austen.")
    print(result.evidence.signals.doubt.score, result.decision.action)
