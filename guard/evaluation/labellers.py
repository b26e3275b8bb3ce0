"""Labelling with cached models, and the suite that measures labellers against people."""

from collections.abc import Collection
from functools import partial
from typing import Annotated

import torch
from pydantic import Field

from guard.data.agreement import agreement, with_references
from guard.data.examples import Example
from guard.data.judge import Judge
from guard.data.reader import read_examples
from guard.evaluation.cache import CachedNli, TimedCache
from guard.evaluation.results import LabellerFigures, Results
from guard.evaluation.run_config import RunConfig, Suite
from guard.evaluation.sources import Source, chosen, limited, located
from guard.locations import shipped

DEFAULT_NLI = "cross-encoder/nli-deberta-v3-xsmall"


class Graders:
    """The models behind the labellers `entailment` and `judge`, as `is_wrong` takes them."""

    def __init__(self, nli: str, judge: Judge | None, cache: TimedCache) -> None:
        self.nli = CachedNli(nli, cache)
        self.judge = partial(_judged, judge, cache) if judge else None
        self.models = {"entailment": nli, "judge": judge.model if judge else None}

    def measured(self, labellers: Collection[str]) -> tuple[LabellerFigures, ...]:
        """The agreement that ships for these labellers, where it was measured with the same model."""
        known = Results.load(shipped("evaluations") / "results" / "labellers.json").agreements
        return tuple(one for one in known if one.labeller in labellers and one.model == self.models.get(one.labeller))


def _judged(judge: Judge, cache: TimedCache, example: Example, text: str) -> bool:
    inputs = (judge.url, judge.model, example.messages, example.references, text)
    return bool(cache.one(Judge, inputs, lambda: {"wrong": torch.tensor(judge(example, text))})["wrong"])


class JudgedSource(Source):
    """Rows with a ready answer and people's label."""

    labellers: tuple[str, ...]
    """Those to measure. A judge is added when the command names one."""
    references: str | None = None
    """A set with the same questions, for rows that have no references of their own."""


class LabellerSuite(Suite):
    """The suite that labels ready answers again, and compares the labels with people's."""

    sets: Annotated[tuple[JudgedSource, ...], Field(min_length=1)]
    nli: str = DEFAULT_NLI

    def run(self, config: RunConfig) -> Results:
        """Measure each labeller's agreement on each set."""
        graders, found = Graders(self.nli, config.judge, TimedCache(config)), []
        for source in chosen(self.sets, config.sets):
            examples = source.read(config.data)
            if source.references:
                examples = with_references(examples, read_examples(located(config.data, source.references)))
            examples = limited(source.tested(examples), config.rows or source.rows or "all")
            for labeller in dict.fromkeys((*source.labellers, *(["judge"] if graders.judge else []))):
                stage = f"{source.name}: {labeller}"
                config.progress(stage, 0, 1)
                figures = agreement(examples, labeller, nli=graders.nli.entailment, judge=graders.judge)
                model = graders.models.get(labeller)
                found.append(LabellerFigures(labeller=labeller, set=source.name, model=model, agreement=figures))
                config.progress(stage, 1, 1)
        return Results(suite=config.name, agreements=tuple(found))
