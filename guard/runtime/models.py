"""The models that a guard has in its own process: a writer, a reader, one that is both, or neither."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guard.errors import InputError
from guard.locations import DEFAULT_MODEL
from guard.policy import Policy

if TYPE_CHECKING:
    from guard.engines.generate import GenerateEngine
    from guard.model.families import Layout
    from guard.model.language_model import LanguageModel
    from guard.runtime.reader import Reader
    from guard.signals.profile import Profile
    from guard.signals.signal import Signal

PREFIX_CACHE_BYTES = 512 * 2**20

ReaderSource = str | Path | tuple[Any, Any] | None


class Models:
    """Keeps the writer's hooks in step with the reader's signals. Each part imports torch only when it is needed."""

    def __init__(self, model: Any, tokenizer: Any, layout: "Layout | None", prefix_bytes: int) -> None:
        self._layout, self._prefix_bytes = layout, prefix_bytes
        self.writer: LanguageModel | None = None
        self.engine: GenerateEngine | None = None
        self.reader: Reader | None = None
        if isinstance(model, str | Path):
            raise InputError("Guard takes a loaded model. For a name or a folder, use Guard.from_pretrained.")
        if (model is None) != (tokenizer is None):
            raise InputError("Pass a model together with its tokenizer, or neither.")
        if model is not None:
            self._write_with(model, tokenizer)

    def _write_with(self, model: Any, tokenizer: Any) -> None:
        from guard.engines.generate import GenerateEngine
        from guard.model.language_model import LanguageModel

        self.writer = LanguageModel(model, tokenizer, self._layout)
        self.engine = GenerateEngine(self.writer, self._prefix_bytes)

    def load_reader(
        self, source: ReaderSource, profile: "str | Path | Profile | None", extra: "Sequence[Signal]", policy: Policy
    ) -> None:
        """Start reading with `source`. Where that is None, with the writer or else the default model."""
        from guard.model.language_model import LanguageModel
        from guard.model.loading import load_model
        from guard.runtime.reader import Reader
        from guard.signals.profile import Profile

        if source is None and self.writer:
            llm = self.writer
        elif isinstance(source, str | Path | None):
            name = DEFAULT_MODEL if source in (None, "default") else str(source)
            llm = LanguageModel(*load_model(name), self._layout)
        elif isinstance(source, tuple | list) and len(source) == 2:
            llm = LanguageModel(*source, self._layout)
        else:
            raise InputError("reader must be a model's name, a folder, or a loaded (model, tokenizer).")
        self.use(Reader(llm, Profile.find(llm, profile), policy.concepts, extra, self._prefix_bytes), policy)

    def reader_for(self, policy: Policy) -> "Reader | None":
        """A reader that watches the concepts of `policy`: the present one, if it does."""
        return self.reader and self.reader.watching(policy.concepts)

    def use(self, reader: "Reader | None", policy: Policy) -> None:
        """Read with `reader` from now on, live if its model is the writer."""
        self.reader = reader
        if self.engine and reader and reader.llm is self.writer:
            self.engine.generator = reader.generator
            self.engine.keep_cache = policy.refine is not None
