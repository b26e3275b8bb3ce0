"""The passages that a lens is averaged over, and the positions in them that count."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from guard.errors import InputError
from guard.model.anatomy import Anatomy
from guard.model.interception import unwatched
from guard.model.passes import context_length, neutral_options
from guard.strings import storable

Passages = Sequence[Sequence[int]]

PASSAGE_TOKENS = 128
SKIPPED = 16
"""Leading positions that are left out: they act as attention sinks, and are unlike the rest."""
SHORTEST = SKIPPED + 2
_TOP_K = 50
_LONGEST_TOKEN = 1024
"""In characters. A corpus may be a whole book on one line, of which only the start is worth tokenizing."""

# Left alone, a small model writes one kind of text. Neighbours differ in kind, so that any prefix is a fair mix.
_OPENINGS = (
    "The river has shaped the history of",
    "Dear Ms. Okafor,\n\nThank you for",
    "In a living cell, the",
    "She had not expected anyone at the door",
    "Officials said on Tuesday that",
    "To install the program, first",
    "Question: Why does",
    "The company reported that its",
    "def parse_records(path):\n",
    "Preheat the oven and",
    "The court held that",
    "I bought this last month and",
    "Let x be a number such that",
    "Born in 1874, he",
    "Patients who take this medicine",
    '"Where were you last night?"',
    "La ville est connue pour",
    "With ten minutes left in the match,",
    "Philosophers have long argued",
    "Hi everyone, I need some advice about",
    "The album was recorded in",
    "Visitors to the island can",
    "The planet's orbit",
    "Children learn best when",
    "El gobierno anunció que",
    "Our results suggest that",
    "This species is found in",
    "Minutes of the meeting:\n",
    "During the war, the",
    "When interest rates rise,",
    "The old man looked at the",
    "A computer network is",
)


@dataclass(frozen=True)
class Corpus:
    """Passages as token ids, with a name for where they came from."""

    name: str
    passages: Passages
    too_short: int = 0
    """How many texts were left out for having no valid position."""


def passage_digest(passage: Sequence[int]) -> str:
    """A short hash by which a lens records a passage without its text."""
    return hashlib.sha256(str(list(passage)).encode()).hexdigest()[:16]


def position_weights(passages: Passages) -> Tensor:
    """[passages, tokens]: zero outside the valid positions, and summing to one over each passage."""
    if not passages or min(map(len, passages)) < SHORTEST:
        raise InputError(f"A lens needs passages of at least {SHORTEST} tokens each. Give longer ones.")
    lengths = torch.tensor([len(passage) for passage in passages])[:, None]
    positions = torch.arange(int(lengths.max()))
    return ((positions >= SKIPPED) & (positions < lengths - 1)) / (lengths - 1 - SKIPPED)


def passage_length(anatomy: Anatomy) -> int:
    """The tokens of a whole passage for this model."""
    return min(PASSAGE_TOKENS, context_length(anatomy) or PASSAGE_TOKENS)


def text_corpus(anatomy: Anatomy, tokenizer: Any, texts: Iterable[str], name: str, count: int | None = None) -> Corpus:
    """The first `count` texts that are long enough (all, by default), each cut to the passage length."""
    passages: list[list[int]] = []
    too_short, length = 0, passage_length(anatomy)
    for text in texts:
        if len(passages) == count:
            break
        ids = tokenizer.encode(storable(text[: length * _LONGEST_TOKEN]), verbose=False)[:length]
        if len(ids) < SHORTEST:
            too_short += 1
        else:
            passages.append(ids)
    if not passages:
        raise InputError(f"No passage in {name} has the {SHORTEST} tokens that a lens needs. Give longer ones.")
    return Corpus(storable(name), passages, too_short)


def sample_corpus(anatomy: Anatomy, tokenizer: Any, count: int, seed: int = 0) -> list[list[int]]:
    """Passages that the model writes itself, from openings in many styles. The global random state is not used."""
    generator = torch.Generator().manual_seed(seed)
    openings = [tokenizer.encode(_OPENINGS[n % len(_OPENINGS)]) for n in range(count)]
    special = sorted({*tokenizer.all_special_ids, *(n for n, t in tokenizer.added_tokens_decoder.items() if t.special)})
    known = len(tokenizer)

    def continued(rows: list[list[int]]) -> list[list[int]]:
        def choose(ids: Tensor, logits: Tensor) -> Tensor:
            position = ids.shape[1]
            logits[:, special] = -torch.inf
            best = logits[:, :known].topk(min(_TOP_K, known))
            picks = torch.multinomial(best.values.softmax(-1).cpu(), 1, generator=generator)
            drawn = best.indices.cpu().gather(1, picks)[:, 0].tolist()
            # A row whose opening is longer than the others' goes on with it, so that no row needs padding.
            tokens = [row[position] if position < len(row) else drawn[n] for n, row in enumerate(rows)]
            return torch.nn.functional.one_hot(ids.new_tensor(tokens), logits.shape[1]).to(logits)

        model, shared = anatomy.model, min(map(len, rows))
        start = torch.tensor([row[:shared] for row in rows], device=model.device)
        options = neutral_options(model) | {"max_new_tokens": passage_length(anatomy) - shared, "eos_token_id": None}
        with anatomy.inspecting(), unwatched(model):
            passages = model.generate(
                start, attention_mask=torch.ones_like(start), logits_processor=[choose], **options
            )
        return list(passages.tolist())

    batch = len(_OPENINGS)
    return [passage for start in range(0, count, batch) for passage in continued(openings[start : start + batch])]
