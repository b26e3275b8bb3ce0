"""Examples as one model answers them, with their labels: what signals are fitted and measured on."""

from dataclasses import dataclass
from functools import cached_property

from guard.chat.messages import to_request
from guard.chat.prompt import Prompt
from guard.chat.text import Text
from guard.data.entailment import Entailment
from guard.data.examples import Example
from guard.data.labellers import AskJudge, label_response, without_reasoning
from guard.errors import InputError
from guard.evidence import Hallucination, Response
from guard.model.language_model import LanguageModel
from guard.signals.hallucination.detector import Detectors, Read
from guard.signals.hallucination.steps import Reading
from guard.signals.hallucination.summaries import AnswerTokens, Kind
from guard.signals.profile import Profile


@dataclass(frozen=True)
class Question:
    """An example in one model's tokens."""

    example: Example
    prompt: Prompt
    ready: Text | None
    """The example's own answer, which is replayed."""

    @classmethod
    def of(cls, llm: LanguageModel, example: Example) -> "Question":
        """Lay the example out. One that this model cannot read is refused, with its file and line."""
        try:
            prompt, answer = llm.chat.prompt(to_request(example.messages, example.tools)), example.answer
            if example.answer_message:
                answer = llm.chat.write_answer(prompt, to_request([example.answer_message]).messages[0])
            if answer is None:
                return cls(example, prompt, None)
            prompt = llm.chat.before_given(prompt, answer)
            return cls(example, prompt, llm.given(prompt, answer))
        except InputError as error:
            raise InputError(f"{example.origin}: {error}") from None

    @property
    def key(self) -> object:
        """Names it in a cache."""
        return self.prompt.ids, self.ready and self.ready.ids, self.example.max_new_tokens


@dataclass(frozen=True)
class ExampleAnswer(Question):
    """A model's answer to an example, with what was read of its states."""

    written: Text
    response: Response
    reading: Reading


@dataclass(frozen=True, eq=False)
class Labelled:
    """An answer, and whether it is wrong."""

    answer: ExampleAnswer
    wrong: bool

    @classmethod
    def of(cls, answer: ExampleAnswer, nli: Entailment | None = None, judge: AskJudge | None = None) -> "Labelled":
        """Label an answer by its example's labeller, which may need `nli` or `judge`."""
        return cls(answer, label_response(answer.example, answer.response, nli=nli, judge=judge))

    @property
    def group(self) -> str:
        """Its passage or question. Answers that share one stay on the same side of every split."""
        return self.answer.example.group

    @property
    def empty(self) -> bool:
        """Whether it has neither text nor a call to score. Reasoning alone is no answer."""
        return not without_reasoning(self.answer.response).strip()

    @cached_property
    def read(self) -> Read:
        """The answer as the hallucination detectors take it."""
        answer = self.answer
        return Read.of(answer.reading, answer.prompt, answer.written, answer.response)

    @property
    def tokens(self) -> AnswerTokens:
        """What the detectors read of each of its tokens."""
        return self.read.tokens

    @property
    def kind(self) -> Kind:
        """Which of a profile's detectors is meant for it."""
        return self.tokens.kind

    def score(self, detectors: Detectors) -> float:
        """The probability that it is wrong, by these detectors."""
        return detectors.score(self.read)

    def signal(self, profile: Profile) -> Hallucination:
        """Its hallucination finding under `profile`, as a live guard gives it."""
        return Detectors.of(profile).findings([self.read], profile.manifest)[0]
