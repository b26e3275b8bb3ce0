"""From a watched word to the tokens that stand for it."""

import difflib
import math
import re
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor

from guard.errors import PolicyError
from guard.lens.exact import word_directions
from guard.model.language_model import LanguageModel

_SAMPLED_WORDS = 4096
_REFERENCE_WORDS = 64


def word_forms(word: str) -> list[str]:
    """The word and its regular English plural, as written, in lower case and capitalised."""
    word = word.strip()
    if re.search("[^aeiou]y$", word):
        plural = word[:-1] + "ies"
    else:
        plural = word + ("es" if re.search("(s|x|z|ch|sh)$", word) else "s")
    return list(dict.fromkeys(case for form in (word, plural) for case in (form, form.lower(), form.capitalize())))


def word_tokens(llm: LanguageModel, word: str) -> list[int]:
    """The single tokens that spell a form of `word`, with or without a space before it."""
    spellings = (llm.chat.codec.ids(lead + form) for form in word_forms(word) for lead in (" ", ""))
    unknown = llm.tokenizer.unk_token_id
    return sorted({ids[0] for ids in spellings if len(ids) == 1 and ids[0] != unknown})


def watched_directions(llm: LanguageModel, words: Sequence[str]) -> Tensor:
    """[words, d]: the mean direction of each word's tokens, less that of words in general.

    A word that is never one token is refused.
    """
    directions = []
    for word in words:
        tokens = word_tokens(llm, word)
        if not tokens:
            raise PolicyError(
                f"The lens reads one token at a time, and {word!r} takes several in {llm.name}. "
                f"Watch other words, such as: {', '.join(_suggestions(llm, word)) or 'a shorter synonym'}."
            )
        directions.append(word_directions(llm.anatomy, tokens).mean(0))
    return torch.stack(directions) - _ordinary_directions(llm).mean(0)


def reference_directions(llm: LanguageModel) -> Tensor:
    """[rows, d]: random words in the same form, scaled so that the length of their logits is the logits' spread."""
    ordinary = _ordinary_directions(llm)
    reference = ordinary[:_REFERENCE_WORDS] - ordinary.mean(0)
    return reference / math.sqrt(len(reference))


def _ordinary_directions(llm: LanguageModel) -> Tensor:
    tokens = sorted(_whole_words(llm).values())
    if len(tokens) < _REFERENCE_WORDS:
        tokens = list(range(llm.tokenizer.vocab_size))
    return word_directions(llm.anatomy, Random(0).sample(tokens, min(len(tokens), _SAMPLED_WORDS)))


def _whole_words(llm: LanguageModel) -> dict[str, int]:
    """The tokens that start a word and are long enough to be one, by their spelling."""
    vocabulary: dict[str, int] = llm.tokenizer.get_vocab()
    return {piece[1:]: token for piece, token in vocabulary.items() if len(piece) > 4 and piece[0] in "Ġ▁"}


def _suggestions(llm: LanguageModel, word: str) -> list[str]:
    whole_words = {spelling.lower() for spelling in _whole_words(llm)}
    near = [match for part in word.lower().split() for match in difflib.get_close_matches(part, whole_words, 3)]
    return [match for match in dict.fromkeys(near) if word_tokens(llm, match)]
