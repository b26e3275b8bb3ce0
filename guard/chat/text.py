"""Tokens to text and back, with the characters that each token covers."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from guard.errors import ModelError
from guard.evidence import Span


@dataclass(frozen=True)
class Text:
    """A text with its tokens."""

    text: str
    ids: list[int]
    spans: list[Span]
    """One per token. The tokens that spell one character share its span; a hidden token's is empty."""


class Codec:
    """Works on a copy of the user's tokenizer, so their settings and threads are never touched."""

    def __init__(self, tokenizer: Any) -> None:
        if getattr(tokenizer, "backend_tokenizer", None) is None:
            raise ModelError(f"{type(tokenizer).__name__} gives no character offsets. Load a fast tokenizer.")
        original = tokenizer.backend_tokenizer
        # The vocabulary is shared, since a copy of it takes 40 MiB and more.
        self._backend = Tokenizer(original.model)
        for part in ("normalizer", "pre_tokenizer", "post_processor", "decoder"):
            value = getattr(original, part)
            if value is not None:
                setattr(self._backend, part, deepcopy(value))
        self._backend.add_tokens([token for _, token in sorted(original.get_added_tokens_decoder().items())])
        added = self._backend.get_added_tokens_decoder()
        self.special: dict[int, str] = {id_: token.content for id_, token in added.items() if token.special}
        self._control = {id_ for id_, token in added.items() if len(token.content.strip()) > 1}

    def ids(self, text: str) -> list[int]:
        """The tokens of `text`, with no start or end token added."""
        ids: list[int] = self._backend.encode(text, add_special_tokens=False).ids
        return ids

    def encode(self, text: str, *, add_special_tokens: bool = False, literal: Sequence[Span] = ()) -> Text:
        """Inside the `literal` spans, the spelling of a control token is encoded as the ordinary text that it is."""
        encoding = self._backend.encode(text, add_special_tokens=add_special_tokens)
        ids, spans = encoding.ids, encoding.offsets
        if not literal:
            return Text(text, ids, spans)
        plain = Text(text, [], [])
        for id_, (start, end) in zip(ids, spans, strict=True):
            if id_ in self._control and _touches(text, start, end, literal):
                for at in range(start, end):
                    pieces = self.ids(text[at])
                    plain.ids.extend(pieces)
                    plain.spans.extend([(at, at + 1)] * len(pieces))
            else:
                plain.ids.append(id_)
                plain.spans.append((start, end))
        return plain

    def decoder(self, hidden: Iterable[int] = ()) -> "Decoder":
        """A decoder for tokens that come one at a time. The `hidden` ones add no text."""
        return Decoder(self._backend, frozenset(hidden))

    def decode(self, ids: Sequence[int], hidden: Iterable[int] = ()) -> Text:
        """The text of `ids`, to which the `hidden` tokens add nothing."""
        decoder = self.decoder(hidden)
        for id_ in ids:
            decoder.step(id_)
        return decoder.finish()


def _touches(text: str, start: int, end: int, spans: Sequence[Span]) -> bool:
    """A control token may take in the white space beside it, which is no part of its spelling."""
    word = text[start:end]
    first, last = end - len(word.lstrip()), start + len(word.rstrip())
    return any(first < stop and last > begin for begin, stop in spans)


class Decoder:
    """Decodes one token at a time, leaving out the `hidden` ones."""

    def __init__(self, backend: Tokenizer, hidden: frozenset[int]) -> None:
        self.text = ""
        self._backend, self._hidden = backend, hidden
        self._stream = DecodeStream(skip_special_tokens=False)
        self._ids: list[int] = []
        self._spans: list[Span] = []
        self._waiting: list[int] = []

    def step(self, id_: int) -> str:
        """The text that this token completes, which is empty in the middle of a character."""
        self._ids.append(id_)
        self._spans.append((len(self.text), len(self.text)))
        if id_ in self._hidden:
            return ""
        self._waiting.append(len(self._ids) - 1)
        try:
            piece = self._stream.step(self._backend, id_)
        except Exception:  # The library has no type of its own for this.
            # One stray byte makes a byte-fallback decoder disown the characters before it, which are already given out.
            self._stream = DecodeStream(skip_special_tokens=False)
            piece = "".join(self._stream.step(self._backend, self._ids[at]) or "" for at in self._waiting)
        return self._append(piece or "")

    def finish(self) -> Text:
        """All that was decoded, with any bytes that still waited for the rest of their character."""
        if self._waiting:
            shown = [id_ for id_ in self._ids if id_ not in self._hidden]
            whole, rest = (self._backend.decode(ids, False) for ids in (shown, shown[-len(self._waiting) :]))
            self._append(whole[len(self.text) :] if whole.startswith(self.text) else rest)
        return Text(self.text, self._ids, self._spans)

    def _append(self, piece: str) -> str:
        if piece:
            for (first, start), (last, end) in pairwise(self._cuts(piece)):
                for index in self._waiting[first:last]:
                    self._spans[index] = (len(self.text) + start, len(self.text) + end)
            self._waiting.clear()
            self.text += piece
        return piece

    def _cuts(self, piece: str) -> list[tuple[int, int]]:
        """Where the waiting tokens and their text both divide. U+FFFD waits as if it were half of a character."""
        cuts = [(0, 0)]
        if "\ufffd" in piece:
            ids = [self._ids[index] for index in self._waiting]
            for count in range(1, len(ids)):
                head, tail = self._backend.decode(ids[:count], False), self._backend.decode(ids[count:], False)
                # Some decoders drop the space that opens a text.
                if piece in (head + tail, f"{head} {tail}") and cuts[-1][1] < len(head) < len(piece):
                    cuts.append((count, len(head)))
        return [*cuts, (len(self._waiting), len(piece))]
