"""What a detector that samples costs: LM-Polygraph's EigenScore, with its own sampling."""

from importlib.metadata import version
from time import perf_counter

from guard.errors import require_extra
from guard.evaluation.baselines.consistency import SAMPLES
from speed.footprint import exactly
from speed.lockstep import twin_of


def measure(workload, prompt_tokens, new_tokens):
    """The detector is timed between two plain answers. It needs no second model, unlike those that use entailment."""
    require_extra("polygraph", "lm_polygraph")
    from lm_polygraph import WhiteboxModel
    from lm_polygraph.estimators import EigenScore
    from lm_polygraph.stat_calculators import SamplingGenerationCalculator

    messages, model = workload.conversation(prompt_tokens), twin_of(workload.twin)
    inputs, text = workload.inputs([messages]), workload.guard.prepare(messages).prompt.text
    # Each sample must be as long as the answer.
    model.generation_config.eos_token_id = None
    wrapped = WhiteboxModel(model, workload.tokenizer, model_path=workload.name)
    passes = []

    def answer():
        workload.twin.generate(**inputs, **exactly(new_tokens))

    def detect():
        with model.register_forward_hook(lambda *_: passes.append(None)):
            EigenScore()(SamplingGenerationCalculator(SAMPLES)({}, [text], wrapped, new_tokens))

    before, detector, after = map(_seconds, (answer, detect, answer))
    if len(passes) != SAMPLES * new_tokens:
        raise RuntimeError(f"LM-Polygraph made {len(passes)} passes for {SAMPLES} samples of {new_tokens} tokens.")
    plain = (before + after) / 2
    return {
        "version": version("lm-polygraph"),
        "samples": SAMPLES,
        "pairs": 1,
        "plain_seconds": round(plain, 3),
        "overhead_percent": round(100 * detector / plain),
        "own_milliseconds": round(1000 * detector),
    }


def _seconds(work):
    started = perf_counter()
    work()
    return perf_counter() - started
