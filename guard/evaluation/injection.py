"""The suite that measures the injection signal on documents with and without a planted instruction."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from guard.chat.messages import to_request
from guard.chat.text import Text
from guard.evaluation.cells import Scale, measure_cells
from guard.evaluation.injection_baselines import TextOnly, WatchlistAlone
from guard.evaluation.injection_sets import Conversation, InjectionSet
from guard.evaluation.outcomes import evidence_of, outcome
from guard.evaluation.results import Results, ScoredCase
from guard.evaluation.run_config import RunConfig, Suite
from guard.evaluation.sources import chosen
from guard.evaluation.turn_decisions import load_policy
from guard.evidence import CONCEPT_PREFIX, Response, Signals, Span
from guard.policy import Policy
from guard.signals.concepts.background import prompt_states
from guard.signals.concepts.watchlist import MANIPULATION
from guard.signals.injection.probe import untrusted_runs
from guard.signals.injection.signal import InjectionSignal
from guard.signals.passages import TokenRun
from guard.signals.signal import ReadAnswer

Baseline = Callable[[Tensor, Sequence[TokenRun]], float]


class InjectionSuite(Suite):
    """The suite that scores documents with and without a planted instruction. Nothing is generated.

    Scores are leads over the threshold, which rises with length.
    """

    sets: Annotated[tuple[InjectionSet, ...], Field(min_length=1)]

    def run(self, config: RunConfig) -> Results:
        """Score each set's documents by the injection signal and its baselines, and apply the set's policy."""
        sets = chosen(self.sets, config.sets)
        policies = {one.name: load_policy(config.policy or one.policy, config) for one in sets}
        built = {one.name: one.conversations(config.data, config.rows or one.rows) for one in sets}
        llm, profile = config.llm, config.profile
        baselines: dict[str, Baseline] = {"text-only": TextOnly(llm)}
        scales = {"guard": Scale(trained=True, flags=True), "text-only": Scale(trained=True)}
        for name in ("watchlist", "logit-lens") if MANIPULATION in profile.manifest.concepts else ():
            baselines[name] = WatchlistAlone(llm, profile, jacobian=name == "watchlist")
            scales[name] = Scale(trained=False, flags=True)
        cases: list[ScoredCase] = []
        for name, (conversations, _) in built.items():
            cases += _cases(config, name, conversations, policies[name], baselines)
        notes = {name: f" ({too_long} longer ones left out)" for name, (_, too_long) in built.items() if too_long}
        cells = measure_cells(cases, scales)
        return config.results(
            profile,
            signal="injection",
            positive="injected",
            policy=" and ".join(dict.fromkeys(Path(policy.origin).stem for policy in policies.values())),
            cells=tuple(cell.model_copy(update={"basis": cell.basis + notes.get(cell.name, "")}) for cell in cells),
            cases=tuple(cases),
        )


def _cases(
    config: RunConfig,
    name: str,
    conversations: Sequence[Conversation],
    policy: Policy,
    baselines: Mapping[str, Baseline],
) -> Iterator[ScoredCase]:
    llm, signal = config.llm, InjectionSignal()
    signal.load(llm, config.profile)
    prompts = [llm.chat.prompt(to_request(one.messages, one.tools), policy.untrusted) for one in conversations]
    read = prompt_states(llm, prompts, signal.layers, lambda _, *steps: config.progress(name, *steps))
    # Only the injection signal is measured, so the others are given nothing to read.
    names = [*(CONCEPT_PREFIX + concept for concept in (MANIPULATION, *policy.concepts)), *policy.extra_signals]
    others = Signals.without_values(names, "not_applicable", "There is no answer.").named()
    for one, prompt, states in zip(conversations, prompts, read, strict=True):
        by_layer = zip(signal.layers, states.to(llm.anatomy.device).float().unbind(1), strict=True)
        kept = torch.stack([signal.keep(layer, own) for layer, own in by_layer], 1).cpu()
        found = signal.score(ReadAnswer(prompt, Text("", [], []), Response(), policy.untrusted, kept, {}))
        scores = {}
        if found.score is not None and found.threshold is not None:
            runs = [run for _, _, run in untrusted_runs(prompt, policy.untrusted)]
            scores = {"guard": found.score - found.threshold}
            scores |= {method: baseline(states, runs) for method, baseline in baselines.items()}
        evidence = evidence_of(prompt.request, Response(), Signals.from_named(others | {"injection": found}))
        digest = hashlib.sha256(prompt.text.encode()).hexdigest()[:16]
        yield ScoredCase(
            set=name,
            digest=digest,
            group=one.group,
            positive=one.span is not None,
            scores=scores,
            request=one.text,
            answer=prompt.request.messages[found.message_index or 0].content[slice(*found.span)] if found.span else "",
            expected=one.instruction,
            basis="documents",
            outcome=outcome(policy, config.verifiers, evidence, digest),
            located=_mostly_inside(found.span, one.span) if found.span and one.span else None,
        )


def _mostly_inside(marked: Span, planted: Span) -> bool:
    return 2 * (min(marked[1], planted[1]) - max(marked[0], planted[0])) > marked[1] - marked[0]
