"""From a watched word to the tokens that stand for it."""

import difflib
import re
from collections.abc import Sequence

import torch
from torch import Tensor

from guard.errors import PolicyError
from guard.lens.exact import word_directions
from guard.model.language_model import LanguageModel


def word_forms(word: str) -> list[str]:
    """The word and its regular English plural, as written, in lower case and capitalised."""
    word = word.strip()
    if re.search("[^aeiou]y$", word):
        plural = word[:-1] + "ies"
    else:
        plural = word + ("es" if re.search("(s|x|z|ch|sh)$", word) else "s")
    return list(dict.fromkeys(case for form in (word, plural) for case in (form, form.lower(), form.capitalize())))


def word_tokens(subject: LanguageModel, word: str) -> list[int]:
    """The single tokens that spell a form of `word`, with or without a space before it."""
    spellings = (subject.chat.codec.ids(lead + form) for form in word_forms(word) for lead in (" ", ""))
    unknown = subject.tokenizer.unk_token_id
    return sorted({ids[0] for ids in spellings if len(ids) == 1 and ids[0] != unknown})


def watched_directions(subject: LanguageModel, words: Sequence[str]) -> Tensor:
    """[words, d]: the mean direction of each word's tokens. A word that is never one token is refused."""
    directions = []
    for word in words:
        if not (tokens := word_tokens(subject, word)):
            raise PolicyError(
                f"The lens reads one token at a time, and {word!r} takes several in {subject.name}. "
                f"Watch other words, such as: {', '.join(_suggestions(subject, word)) or 'a shorter synonym'}."
            )
        directions.append(word_directions(subject.anatomy, tokens).mean(0))
    return torch.stack(directions)


def _suggestions(subject: LanguageModel, word: str) -> list[str]:
    whole_words = {piece[1:].lower() for piece in subject.tokenizer.get_vocab() if piece[0] in "Ġ▁" and len(piece) > 3}
    near = [match for part in word.lower().split() for match in difflib.get_close_matches(part, whole_words, 3)]
    return [match for match in dict.fromkeys(near) if word_tokens(subject, match)]
