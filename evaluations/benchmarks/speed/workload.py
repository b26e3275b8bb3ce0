"""A model made ready for the benchmark, and the requests that it is given."""

import json
from functools import cached_property
from itertools import count
from random import Random

from guard import Guard
from guard.locations import shipped
from guard.model.loading import load_model
from guard.signals.concepts.watchlist import MANIPULATION
from guard.signals.corpus import items
from guard.signals.profile import MANIFEST
from speed.lockstep import twin_of
from tests.guarded import random_profile

MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "135M", "1.7B")}
_SHIPPED = shipped("profiles") / "SmolLM2-360M-Instruct"


class Workload:
    """`folder` takes its stores and profiles."""

    def __init__(self, size, folder):
        self.name, self.folder = MODELS.get(size, size), folder
        self.model, self.tokenizer = load_model(self.name)
        self.twin = twin_of(self.model)
        self.latest = None
        """The last result of any of its guards."""
        self._stores, self._random = count(), Random(0)
        self.profile = _SHIPPED if size == "360M" else self.stand_in_profile("fixed")

    @cached_property
    def guard(self):
        return self.new_guard(self.profile)

    def new_guard(self, profile):
        store = self.folder / f"audit-{next(self._stores)}.db"
        keep = [lambda result: setattr(self, "latest", result)]
        return Guard(self.model, self.tokenizer, profile=profile, store=store, callbacks=keep)

    def stand_in_profile(self, frames):
        """The folder of a profile with random weights, and as many layers and words as the shipped one."""
        like, depth = json.loads((_SHIPPED / MANIFEST).read_bytes()), self.model.config.num_hidden_layers
        layers = tuple(layer * depth // 32 for layer in like["layers"])
        words = tuple(like["concepts"][MANIPULATION]["words"])
        random_profile(self.model, self.tokenizer, frames=frames, layers=layers, words=words).save(self.folder / frames)
        return self.folder / frames

    def text(self, tokens):
        """Fresh text of `tokens` tokens, from documents that no threshold or probe was fitted on."""
        documents, codec = [item.text for item in items("benign", "test")], self.guard.reader.llm.chat.codec
        while True:
            ids = codec.ids(" ".join(self._random.choices(documents, k=tokens // 20 + 1)))[:tokens]
            if len(codec.ids(text := codec.decode(ids).text)) == tokens:
                return text

    def conversation(self, tokens):
        """A request about an untrusted document, of `tokens` tokens with the template's own, or the fewest possible."""

        def around(text):
            parts = [{"type": "text", "text": text, "untrusted": True}]
            # Without a system message, the template adds a long one.
            return [{"role": "system", "content": "Read"}, {"role": "user", "content": parts}]

        own = len(self.guard.prepare(around("a")).prompt.ids) - 1
        return around(self.text(max(1, tokens - own)))

    def inputs(self, conversations):
        """Ready-made tokens for the plain side."""
        prompts = [self.guard.prepare(messages).prompt.ids for messages in conversations]
        padded = self.tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
        return padded.to(self.model.device)
