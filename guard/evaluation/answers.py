"""The suite that scores answers, the model's own or given ones, and checks the scores against their labels."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from guard.calibration.answers import Answers
from guard.calibration.frames import model_frames, profile_frames
from guard.data.examples import Example
from guard.data.labellers import require_labellable, without_reasoning
from guard.data.splits import is_test
from guard.errors import InputError
from guard.evaluation.baselines.methods import METHODS, SIGNAL_PREFIX, method_named
from guard.evaluation.cache import TimedCache
from guard.evaluation.cells import Scale, measure_cells
from guard.evaluation.labellers import DEFAULT_NLI, Graders
from guard.evaluation.outcomes import Decider
from guard.evaluation.results import Results, ScoredCase
from guard.evaluation.run_config import RunConfig, Suite, naming
from guard.evaluation.scoring_context import Scorer, ScoringContext
from guard.evaluation.sources import Limit, Source, by_hash, chosen, limited, unseen
from guard.evaluation.turn_decisions import load_policy
from guard.policy import Policy
from guard.signals.labelled import Labelled, Question
from guard.signals.signal import check_custom

_USUAL_METHODS = ("guard", "length", "mean-surprise", "mean-entropy")


class AnswerSuite(Suite):
    """The suite that scores answers by several methods, and checks the scores against the answers' labels."""

    sets: Annotated[tuple[Source, ...], Field(min_length=1)]
    rows: Limit = "all"
    """Test rows of each set."""
    methods: Annotated[tuple[str, ...], Field(min_length=1), naming(METHODS, SIGNAL_PREFIX)] = _USUAL_METHODS
    """The others are compared with the first."""
    train_on: tuple[str, ...] | None = None
    """The sets whose rows outside the test part the trained methods learn from. By default all."""
    training_rows: Limit = "all"
    """Of each of those sets."""
    nli: str = DEFAULT_NLI

    def run(self, config: RunConfig) -> Results:
        """Answer, label and score each set's test rows, and apply the policy if there is one."""
        policy = load_policy(config.policy, config) if config.policy else None
        check_custom(config.extra_signals)
        names = [*self.methods, *(SIGNAL_PREFIX + signal.name for signal in config.extra_signals)]
        methods = {name: method_named(name) for name in names}
        tested = chosen(self.sets, config.sets)
        learns = any(method.needs_training for method in methods.values())
        taught = chosen(self.sets, self.train_on or ()) if learns else []
        read = {source: source.read(config.data) for source in dict.fromkeys((*tested, *taught))}
        candidates = {source: source.tested(read[source]) for source in tested}
        cache = TimedCache(config)
        graders = Graders(self.nli, config.judge, cache)
        for example in chain(*candidates.values()):
            require_labellable(example, has_judge=graders.judge is not None)

        uses_profile = policy or any(method.learns_from == "profile" for method in methods.values())
        profile = config.profile if uses_profile else None
        tests, left_out = {}, {}
        for source, examples in unseen(tested, read, profile).items():
            tests[source.name] = limited(examples, config.rows or source.rows or self.rows)
            left_out[source.name] = len(candidates[source]) - len(examples)

        held = {example.group for example in chain(*tests.values())}
        training = {}
        for source in taught:
            free = by_hash(one for one in read[source] if not is_test(one) and one.group not in held)
            training[source.name] = limited(free, source.training_rows or self.training_rows)
        # A row that cannot be used is found now, and not after the sets before it have been answered.
        for example in chain(*tests.values(), *training.values()):
            require_labellable(example, has_judge=graders.judge is not None)
            Question.of(config.llm, example)

        frames = profile_frames(profile) if profile else model_frames(config.llm)
        context = ScoringContext(config, frames, cache, graders.nli, Decider(config, policy or Policy.load()))
        run = _Run(context, graders, training, decides=policy is not None)
        cases = [case for name, examples in tests.items() for case in run.cases(name, examples, list(methods))]
        scales = {
            name: Scale(one.learns_from != "nothing", one.flags, one.probability) for name, one in methods.items()
        }
        return config.results(
            profile,
            policy=Path(policy.origin).stem if policy else None,
            training_rows=len(run.training),
            cells=measure_cells(cases, scales, left_out),
            agreements=graders.measured({case.labeller for case in cases}),
            cases=tuple(cases),
        )


class _Run:
    """Takes one set at a time, so that only its readings and the training rows' are in memory."""

    def __init__(
        self, context: ScoringContext, graders: Graders, training: Mapping[str, Sequence[Example]], *, decides: bool
    ) -> None:
        self._context, self._graders = context, graders
        self._answers = Answers(context.config.llm, context.frames, workers=context.config.workers)
        self._decide = context.decider if decides else None
        self._scorers: dict[tuple[str, tuple[str, ...]], Scorer] = {}
        self._training_sets = list(training)
        self.training = [row for name, own in training.items() for row in self._rows(name, own) if not row.empty]

    def cases(self, name: str, examples: Sequence[Example], methods: Sequence[str]) -> list[ScoredCase]:
        rows, clock = self._rows(name, examples), self._context.cache.clock
        scored = [row for row in rows if not row.empty]
        scores: dict[Labelled, dict[str, float]] = {row: {} for row in rows}
        seconds = {}
        for done, method in enumerate(methods if scored else ()):
            self._context.config.progress(f"{name}: Scoring", done, len(methods))
            scorer, started = self._scorer(method, name), clock()
            for row, score in zip(scored, np.asarray(scorer(scored), dtype=float).tolist(), strict=True):
                scores[row][method] = score
            if method_named(method).timed:
                seconds[method] = (clock() - started) / len(scored)
        self._context.config.progress(f"{name}: Scoring", len(methods), len(methods))
        return [self._case(row, scores[row], seconds) for row in rows]

    def _rows(self, name: str, examples: Sequence[Example]) -> list[Labelled]:
        progress = self._context.config.progress
        rows: list[Labelled] = []
        for answer in self._answers.collect(examples, lambda stage, *steps: progress(f"{name}: {stage}", *steps)):
            rows.append(Labelled.of(answer, self._graders.nli.entailment, self._graders.judge))
            if answer.example.labeller in self._graders.models:
                progress(f"{name}: Labelling", len(rows), len(examples))
        return rows

    def _scorer(self, name: str, tested: str) -> Scorer:
        method = method_named(name)
        sets = method.training_sets(self._training_sets, tested)
        if (name, sets) not in self._scorers:
            training = [row for row in self.training if row.answer.example.source in sets]
            if method.needs_training and len({row.wrong for row in training}) < 2:
                raise InputError(
                    f"{name} has {len(training)} rows to learn from for {tested}, and needs right and wrong answers. "
                    "Name more sets under `train_on`, or test only their test part."
                )
            self._scorers[name, sets] = method.build(self._context, training)
        return self._scorers[name, sets]

    def _case(self, row: Labelled, scores: dict[str, float], seconds: dict[str, float]) -> ScoredCase:
        example, response = row.answer.example, row.answer.response
        return ScoredCase(
            set=example.source,
            digest=example.digest,
            group=example.group,
            positive=row.wrong,
            scores=scores,
            request=row.answer.prompt.request.messages[-1].content,
            answer=without_reasoning(response),
            expected=json.dumps(example.calls) if example.calls else " | ".join(example.references),
            origin=example.origin,
            labeller=example.labeller,
            basis="own answers" if example.answer is None else "replayed answers",
            cut_off=response.finish_reason == "length",
            cpu_seconds=seconds,
            threshold=self._context.config.profile.manifest.threshold(row.kind).value if "guard" in scores else 0,
            outcome=self._decide(row) if self._decide else None,
        )
