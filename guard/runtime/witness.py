"""From an observed answer to its evidence."""

from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import version
from time import perf_counter

from guard.chat.prompt import Prompt
from guard.chat.text import Text
from guard.engines.generate import Generator
from guard.evidence import Evidence, FinishReason, Provenance
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation, Observer
from guard.signals.monitor import Monitor
from guard.signals.profile import Profile

Observed = tuple[Prompt, Text, FinishReason, Observation]


class Witness:
    """A model with all that is set up to watch it. Without a profile, signals are off."""

    def __init__(
        self, llm: LanguageModel, profile: Profile | None, concepts: Mapping[str, Sequence[str]], prefix_bytes: int
    ) -> None:
        self.llm = llm
        self.monitor = Monitor(llm, profile, concepts) if profile else None
        self._profile_digest = profile.digest if profile else None
        self._version = version("depthguard")
        self.observer = Observer(llm.model, llm.anatomy if profile else None, self.monitor)
        self.generator = Generator(self.observer, llm.chat.context_length, prefix_bytes)

    def evidence(
        self, prompt: Prompt, answer: Text, finish: FinishReason, seen: Observation, untrusted_roles: Collection[str]
    ) -> Evidence:
        return self.evidences([(prompt, answer, finish, seen)], untrusted_roles)[0]

    def evidences(
        self, answers: Sequence[Observed], untrusted_roles: Collection[str], *, calls: bool = True
    ) -> list[Evidence]:
        started, monitor, chat = perf_counter(), self.monitor, self.llm.chat
        rows = [
            (prompt, answer, chat.response(prompt, answer, finish, calls=calls), seen)
            for prompt, answer, finish, seen in answers
        ]
        traced = [(prompt, answer, response, seen.trace) for prompt, answer, response, seen in rows if seen.trace]
        read = iter(monitor.signals(traced, untrusted_roles) if monitor else ())
        spent = perf_counter() - started
        return [
            Evidence(
                request=prompt.request,
                response=response,
                signals=(next(read) if seen.trace else monitor.failed(seen.failure)) if monitor else None,
                provenance=self._provenance(seen, spent / len(rows)),
            )
            for prompt, _, response, seen in rows
        ]

    def _provenance(self, seen: Observation, seconds: float) -> Provenance:
        return Provenance(
            model=self.llm.name,
            dtype=self.llm.dtype,
            profile_digest=self._profile_digest,
            library_version=self._version,
            capture=seen.capture if self.monitor else "off",
            model_seconds=seen.model_seconds,
            guard_seconds=seen.guard_seconds + seconds,
        )
