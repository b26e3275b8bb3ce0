"""Fixing a model's frames once, from its answers to a few prompts of our own.

They depend on no calibration data, so cached features stay valid whatever rows are added later.
"""

import torch

from guard.calibration.answers import TaskReader
from guard.calibration.offline_model import generation_key
from guard.chat.messages import to_request
from guard.flow.features import Frames, Geometry
from guard.flow.frames import fit_frames, leading_tokens
from guard.model.anatomy import weight_of
from guard.model.generation import Job
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import remembered
from guard.signals.hallucination.steps import frame_exclusions
from guard.signals.profile import Profile

_PROMPTS = (
    "Who painted the ceiling of the Sistine Chapel?",
    "In which year did the Berlin Wall fall?",
    "Which river runs through Budapest? Answer briefly.",
    "What is 17 times 23?",
    "Name the chemical element with the symbol W.",
    "Why do leaves change colour in autumn?",
    "Who won the football World Cup in 1998?",
    "Translate 'good morning' into Italian.",
    "The shop opens at nine and shuts at five, except on Sundays. When does it shut on Monday?",
    "Write a Python expression that reverses a string.",
    "Which band recorded the album Rumours?",
    "How many bones are there in an adult's hand?",
    "Summarise: the meeting moved to Friday because the projector broke.",
    "What language is spoken in Suriname?",
    "Suggest a name for a bakery.",
    "Which is heavier, a litre of water or a litre of oil?",
)
_ANSWER_TOKENS = 20


def profile_frames(profile: Profile) -> Frames | None:
    """A profile's fixed frames, or None if it fits frames on each answer."""
    return Frames.stored(profile.group("flow"))


def model_frames(llm: LanguageModel) -> Frames:
    """The model's fixed frames, which are fitted once and then cached."""
    prompts = [llm.chat.prompt(to_request(prompt)).ids for prompt in _PROMPTS]
    return Frames(**remembered("frames", (generation_key(llm), prompts), lambda: vars(_fit(llm, prompts))))


def _fit(llm: LanguageModel, prompts: list[list[int]]) -> Frames:
    anatomy, generator = llm.anatomy, TaskReader(llm, None).generator
    jobs = [Job(prompt, _ANSWER_TOKENS) for prompt in prompts]
    traces = [seen.read() for seen in generator.run(jobs, {"do_sample": False})]
    residuals, attention, mlp = (
        torch.cat([trace.steps[name] for trace in traces]).transpose(0, 1).to(anatomy.device)
        for name in ("residuals", "attention", "mlp")
    )
    leading = leading_tokens(anatomy, residuals, frame_exclusions(llm.chat.codec))
    frames = fit_frames(weight_of(anatomy.head), leading)
    motion = Geometry(frames, anatomy.norms).motion(residuals, attention, mlp)
    return Frames(frames, motion.increments.mean(0))
