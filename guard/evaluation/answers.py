"""The suite that scores answers, the model's own or given ones, and checks the scores against their labels."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from guard.calibration.answers import Answers
from guard.calibration.frames import model_frames, profile_frames
from guard.data.examples import Example
from guard.data.labellers import is_wrong
from guard.data.splits import is_test
from guard.errors import InputError
from guard.evaluation.baselines.methods import METHODS
from guard.evaluation.cache import Cache
from guard.evaluation.cells import Scale, measure_cells
from guard.evaluation.labellers import DEFAULT_NLI, Graders
from guard.evaluation.outcomes import Decider, load_policy
from guard.evaluation.results import Case, Results
from guard.evaluation.run_config import RunConfig, Suite, naming
from guard.evaluation.scoring_context import Row, Scorer, ScoringContext
from guard.evaluation.sources import Limit, Source, by_hash, chosen, limited, unseen
from guard.policy import Policy


class AnswerSuite(Suite):
    sets: Annotated[tuple[Source, ...], Field(min_length=1)]
    rows: Limit = "all"
    """Test rows of each set."""
    methods: Annotated[tuple[str, ...], Field(min_length=1), naming(METHODS)] = (
        "guard",
        "length",
        "mean-surprise",
        "mean-entropy",
    )
    """The others are compared with the first."""
    train_on: tuple[str, ...] | None = None
    """The sets whose rows outside the test part the trained methods learn from. By default all."""
    training_rows: Limit = "all"
    """Of each of those sets."""
    nli: str = DEFAULT_NLI

    def run(self, setting: RunConfig) -> Results:
        policy = load_policy(str(setting.policy)) if setting.policy else None
        methods = {name: METHODS[name] for name in self.methods}
        tested = chosen(self.sets, setting.sets)
        learns = any(method.needs_training for method in methods.values())
        taught = chosen(self.sets, self.train_on or ()) if learns else []
        read = {source: source.read(setting.data) for source in dict.fromkeys((*tested, *taught))}
        candidates = {source: source.tested(read[source]) for source in tested}
        cache = Cache(setting)
        graders = Graders(self.nli, setting.judge, cache)
        graders.require_for([example for examples in read.values() for example in examples])

        uses_profile = policy or any(method.learns_from == "profile" for method in methods.values())
        profile = setting.profile if uses_profile else None
        tests, left_out = {}, {}
        for source, examples in unseen(tested, read, profile).items():
            tests[source.name] = limited(examples, setting.rows or source.rows or self.rows)
            left_out[source.name] = len(candidates[source]) - len(examples)

        held = {example.group for examples in tests.values() for example in examples}
        training = {
            source.name: limited(
                by_hash(e for e in read[source] if not is_test(e) and e.group not in held),
                source.training_rows or self.training_rows,
            )
            for source in taught
        }
        frames = profile_frames(profile) if profile else model_frames(setting.llm)
        run = _Run(ScoringContext(setting, frames, cache, graders.nli), graders, training, policy)
        cases = [case for name, examples in tests.items() for case in run.cases(name, examples, self.methods)]

        scales = {
            name: Scale(method.learns_from != "nothing", name == "guard", method.probability)
            for name, method in methods.items()
        }
        return Results(
            suite=setting.name,
            model=setting.llm.name,
            dtype=setting.llm.dtype,
            profile_digest=profile.digest if profile else None,
            policy=Path(policy.origin).stem if policy else None,
            training_rows=len(run.training),
            cells=measure_cells(cases, scales, left_out),
            agreements=graders.measured({case.labeller for case in cases}),
            cases=tuple(cases),
        )


class _Run:
    """Takes one set at a time, so that only its readings and the training rows' are in memory."""

    def __init__(
        self, bench: ScoringContext, graders: Graders, training: Mapping[str, Sequence[Example]], policy: Policy | None
    ) -> None:
        self._bench, self._graders = bench, graders
        self._answers = Answers(bench.setting.llm, bench.frames, workers=bench.setting.workers)
        self._decide = Decider(bench, policy) if policy else None
        self._scorers: dict[tuple[str, tuple[str, ...]], Scorer] = {}
        self._training_sets = list(training)
        self.training = [row for name, own in training.items() for row in self._rows(name, own) if not row.empty]

    def cases(self, name: str, examples: Sequence[Example], methods: Sequence[str]) -> list[Case]:
        rows, clock = self._rows(name, examples), self._bench.cache.clock
        scored = [row for row in rows if not row.empty]
        scores: dict[Row, dict[str, float]] = {row: {} for row in rows}
        seconds = {}
        for done, method in enumerate(methods if scored else ()):
            self._bench.setting.progress(f"{name}: Scoring", done, len(methods))
            scorer, started = self._scorer(method, name), clock()
            for row, score in zip(scored, np.asarray(scorer(scored), dtype=float).tolist(), strict=True):
                scores[row][method] = score
            if METHODS[method].timed:
                seconds[method] = (clock() - started) / len(scored)
        self._bench.setting.progress(f"{name}: Scoring", len(methods), len(methods))
        cases = [self._case(row, scores[row], seconds) for row in rows]
        self._bench.forget()
        return cases

    def _rows(self, name: str, examples: Sequence[Example]) -> list[Row]:
        progress = self._bench.setting.progress
        label = partial(is_wrong, nli=self._graders.nli.entailment, judge=self._graders.judge)
        rows: list[Row] = []
        for answer in self._answers.collect(examples, lambda stage, *steps: progress(f"{name}: {stage}", *steps)):
            example, response = answer.example, answer.response
            # A given label belongs to the whole answer, tool calls included.
            text = response.text if example.labeller not in ("given", "judge") else example.answer or response.raw
            rows.append(Row(answer, label(example, text, response.tool_calls), name))
            if example.labeller in self._graders.models:
                progress(f"{name}: Labelling", len(rows), len(examples))
        return rows

    def _scorer(self, method: str, tested: str) -> Scorer:
        sets = METHODS[method].training_sets(self._training_sets, tested)
        if (method, sets) not in self._scorers:
            training = [row for row in self.training if row.set in sets]
            if METHODS[method].needs_training and len({row.wrong for row in training}) < 2:
                raise InputError(
                    f"{method} has {len(training)} rows to learn from for {tested}, and needs right and wrong answers. "
                    "Name more sets under `train_on`, or test only their test part."
                )
            self._scorers[method, sets] = METHODS[method].build(self._bench, training)
        return self._scorers[method, sets]

    def _case(self, row: Row, scores: dict[str, float], seconds: dict[str, float]) -> Case:
        example, response = row.answer.example, row.answer.response
        return Case(
            set=row.set,
            digest=example.digest,
            group=example.group,
            positive=row.wrong,
            scores=scores,
            request=row.answer.prompt.request.messages[-1].content,
            answer=response.raw,
            expected=json.dumps(example.calls) if example.calls else " | ".join(example.references),
            origin=example.origin,
            labeller=example.labeller,
            basis="own answers" if example.answer is None else "replayed answers",
            cut_off=response.finish_reason == "length",
            cpu_seconds=seconds,
            threshold=self._bench.setting.profile.manifest.threshold(row.kind).value if "guard" in scores else 0,
            outcome=self._decide(row) if self._decide else None,
        )
