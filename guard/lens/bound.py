"""A lens together with its model: the way in from Python."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from guard.chat.text import Codec
from guard.data.rows import read_passages
from guard.errors import InputError, ProfileError
from guard.lens.checking import check_identity, checked
from guard.lens.corpus import text_corpus
from guard.lens.exact import check_layers, word_directions
from guard.lens.files import read_lens, write_lens
from guard.lens.fitting import SAMPLED_PASSAGES, Fit, own_corpus
from guard.lens.interventions import Edit, ablation, editing, steering, swapping
from guard.lens.jspace import Decomposition, Term, explained, explained_by_chance, pursue
from guard.lens.matrices import FitMethod, Matrices
from guard.lens.mean_field import supported_blocks
from guard.lens.readout import LayerGuesses, Readout, guesses
from guard.model.anatomy import Anatomy
from guard.model.fingerprint import weights_fingerprint
from guard.model.passes import block_outputs
from guard.progress import Progress, silent
from guard.ray_workers import Workers
from guard.strings import storable

PromptOrIds = str | Sequence[int]
Word = str | int
"""A word that is one token, or a token id."""

READOUT_TOKENS = 512
"""Every cell of a readout costs two products with the whole vocabulary."""


class Lens:
    """The Jacobian lens of one model. Layer l is the output of block l. Make one with `fit` or `load`."""

    def __init__(self, anatomy: Anatomy, tokenizer: Any, matrices: Matrices) -> None:
        self.anatomy, self.tokenizer, self.matrices = anatomy, tokenizer, matrices

    @classmethod
    def fit(
        cls,
        model: nn.Module | Anatomy,
        tokenizer: Any,
        *,
        method: FitMethod | None = None,
        corpus: str | Path | Iterable[str] | None = None,
        passages: int | None = None,
        layers: Sequence[int] | None = None,
        workers: Workers | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Fit a lens, or take it from the cache. With no `method`: mean-field where it holds, and exact otherwise.

        `corpus` is a file or the texts themselves, and `passages` how many to use. Without a corpus the model samples
        its own.
        """
        anatomy = _anatomy(model)
        if method not in (None, "exact", "mean-field"):
            raise InputError(f"Unknown method {method!r}. Use exact or mean-field.")
        if passages is not None and passages < 1:
            raise InputError(f"Cannot fit on {passages} passages. Ask for at least one.")
        if layers is not None:
            check_layers(anatomy, layers)
        if method == "mean-field":
            supported_blocks(anatomy)
        key = weights_fingerprint(anatomy)
        if corpus is None:
            text = own_corpus(anatomy, tokenizer, key=key, count=passages or SAMPLED_PASSAGES, progress=progress)
        elif isinstance(corpus, str | Path):
            text = text_corpus(anatomy, tokenizer, read_passages(Path(corpus)), Path(corpus).name, passages)
        else:
            text = text_corpus(anatomy, tokenizer, corpus, "the given texts", passages)
        fit = Fit(anatomy, text, key, layers, workers, progress)
        matrices = fit.run(method) if method else fit.quick() or fit.run("exact")
        _require_agreement(matrices, "The mean-field fit", "Use --method exact.")
        return cls(anatomy, tokenizer, matrices)

    @classmethod
    def load(
        cls,
        model: nn.Module | Anatomy,
        tokenizer: Any,
        source: str | Path | None = None,
        *,
        trust: bool = False,
        progress: Progress = silent,
    ) -> Self:
        """A lens from a file or `hf://OWNER/REPOSITORY[/FILE]`, or else the default one, unless it needs an exact fit.

        A file that names no weights is checked against backward passes. With `trust`, it is used even if it fails.
        """
        anatomy = _anatomy(model)
        key = weights_fingerprint(anatomy)
        if source is None:
            fit = Fit(anatomy, own_corpus(anatomy, tokenizer, key=key, progress=progress), key, progress=progress)
            default = fit.cached("exact") or fit.quick()
            if default is None:
                raise ProfileError("This model needs an exact lens. Run `guard lens fit MODEL`, or give one as --lens.")
            return cls(anatomy, tokenizer, default)
        matrices = read_lens(source)
        check_identity(matrices, anatomy)
        if matrices.origin.fingerprint is None:
            matrices = checked(matrices, anatomy, own_corpus(anatomy, tokenizer, key=key, progress=progress).passages)
        if not trust:
            remedy = "It is for another model or from too little text. Fit another, or pass --trust."
            _require_agreement(matrices, f"The lens {source}", remedy)
        return cls(anatomy, tokenizer, matrices)

    def save(self, path: str | Path) -> None:
        """Write the lens as `.safetensors`, or as the reference's `.pt`, which has no room for its model or corpus."""
        write_lens(self.matrices, Path(path).expanduser())

    @property
    def band(self) -> list[int]:
        """This lens's layers in the model's middle band, or all of them if it has none there."""
        return [n for n in self.matrices.layers if n in self.matrices.origin.band] or list(self.matrices.layers)

    def token_id(self, word: Word) -> int:
        """The token of a word as it stands inside a sentence, after a space; failing that, as given."""
        if not isinstance(word, str):
            if not 0 <= word < len(self.anatomy.head.weight):
                raise InputError(f"{word} is not a token id of this model. Give one of its ids, or a word.")
            return word
        for form in (word,) if word[:1].isspace() or not word else (f" {word}", word):
            ids = self.tokenizer.encode(form, add_special_tokens=False)
            if len(ids) == 1:
                return int(ids[0])
        pieces = [self.tokenizer.decode([id_]) for id_ in ids]
        raise InputError(f"{word!r} is the tokens {pieces}, and a lens vector stands for one. Choose another word.")

    def vectors(self, words: Word | Sequence[Word], layers: Sequence[int] | None = None) -> Tensor:
        """The lens vectors [layers, words, d], by default in the band, less the vocabulary's mean vector.

        That mean moves all logits alike, so it says nothing about a word, yet it can be most of a vector's length.
        """
        ids = [self.token_id(word) for word in ([words] if isinstance(words, str | int) else words)]
        return self.matrices.rows(word_directions(self.anatomy, ids) - self._mean_word, self._chosen(layers, self.band))

    def states(self, prompt: PromptOrIds, layers: Sequence[int]) -> Tensor:
        """The residuals [layers, positions, d] of a prompt, in float32."""
        check_layers(self.anatomy, layers)
        return block_outputs(self.anatomy, [self._ids(prompt)], layers)[:, 0].float()

    @torch.no_grad()
    def logits(self, states: Tensor, layer: int) -> Tensor:
        """The lens logits [..., vocabulary] of states [..., d] at a layer."""
        return self.anatomy.readout(states.float() @ self.matrices[layer].to(states.device).T)

    @torch.no_grad()
    def read(self, prompt: PromptOrIds, layers: Sequence[int] | None = None, top: int = 5) -> Readout:
        """The `top` tokens at every layer and position, by this lens and by the logit lens."""
        ids, layers = self._ids(prompt), self._chosen(layers, self.matrices.layers)
        if len(ids) > READOUT_TOKENS:
            raise InputError(f"The prompt has {len(ids)} tokens, and a readout takes {READOUT_TOKENS}. Shorten it.")
        *states, last = self.states(ids, [*layers, self.anatomy.depth - 1])
        cells = {}
        for layer, x in zip(layers, states, strict=True):
            jacobian = guesses(self.logits(x, layer), self.tokenizer, top)
            logit = guesses(self.anatomy.readout(x), self.tokenizer, top)
            cells[layer] = list(map(LayerGuesses, jacobian, logit))
        output = guesses(self.anatomy.readout(last), self.tokenizer, top)
        spelled = Codec(self.tokenizer).decode(ids)
        tokens = [spelled.text[start:stop] for start, stop in spelled.spans]
        return Readout(spelled.text, tokens, cells, output, self.matrices.origin)

    def decompose(self, prompt: PromptOrIds, layer: int, position: int = -1, terms: int = 25) -> Decomposition:
        """One state as a non-negative sum of at most `terms` lens vectors, and a remainder."""
        states = self.states(prompt, [layer])[0]
        if not -len(states) <= position < len(states):
            raise InputError(f"The prompt has {len(states)} tokens and no position {position}. Choose one within it.")
        x, atoms = states[position], self.vectors(self._vocabulary, [layer])[0]
        chosen, coefficients = pursue(x, atoms, terms)
        found = [
            Term(self.tokenizer.decode([id_]), id_, coefficient, coefficient * float(atoms[id_].norm()))
            for id_, coefficient in zip(chosen.tolist(), coefficients.tolist(), strict=True)
        ]
        found.sort(key=lambda term: -term.length)
        part = coefficients @ atoms[chosen]
        return Decomposition(found, x - part, explained(x, part), explained_by_chance(x, atoms, terms))

    def steer(
        self, word: Word, strength: float = 0.01, layers: Sequence[int] | None = None
    ) -> AbstractContextManager[None]:
        """Add the word's vector at each layer, `strength` times as long as the state there."""
        return self._editing([word], layers, lambda vectors: steering(vectors[0], strength))

    def ablate(self, words: Word | Sequence[Word], layers: Sequence[int] | None = None) -> AbstractContextManager[None]:
        """Remove the projection on the words' vectors at each layer."""
        return self._editing(words, layers, ablation)

    def swap(
        self, source: Word, target: Word, layers: Sequence[int] | None = None, *, mutual: bool = False
    ) -> AbstractContextManager[None]:
        """Exchange the two words' coordinates wherever the source's is the larger, or everywhere if `mutual`.

        A mutual exchange is for a single layer: at the next, it would turn its own work back.
        """
        return self._editing([source, target], layers, lambda pair: swapping(pair[0], pair[1], mutual=mutual))

    @property
    def _vocabulary(self) -> range:
        """Without the rows that only pad the output embedding."""
        return range(min(len(self.tokenizer), len(self.anatomy.head.weight)))

    @cached_property
    def _mean_word(self) -> Tensor:
        chunks = torch.as_tensor(self._vocabulary).split(8192)
        return torch.stack([word_directions(self.anatomy, ids).sum(0) for ids in chunks]).sum(0) / len(self._vocabulary)

    def _editing(
        self, words: Word | Sequence[Word], layers: Sequence[int] | None, make: Callable[[Tensor], Edit]
    ) -> AbstractContextManager[None]:
        layers = self._chosen(layers, self.band)
        return editing(self.anatomy, dict(zip(layers, map(make, self.vectors(words, layers)), strict=True)))

    def _chosen(self, layers: Sequence[int] | None, default: Sequence[int]) -> Sequence[int]:
        layers = default if layers is None else layers
        check_layers(self.anatomy, layers)
        return layers

    def _ids(self, prompt: PromptOrIds) -> list[int]:
        if isinstance(prompt, str) and storable(prompt) != prompt:
            raise InputError("The prompt is not valid Unicode. Give it as UTF-8.")
        ids = self.tokenizer.encode(prompt, verbose=False) if isinstance(prompt, str) else map(int, prompt)
        known = [self.token_id(id_) for id_ in ids]
        if not known:
            raise InputError("The prompt is empty. Give some text to read.")
        return known


def _anatomy(model: nn.Module | Anatomy) -> Anatomy:
    return model if isinstance(model, Anatomy) else Anatomy(model)


def _require_agreement(matrices: Matrices, what: str, remedy: str) -> None:
    agreement = matrices.origin.agreement
    if agreement and not agreement.passed:
        raise ProfileError(f"{what} disagrees with exact backward passes: {agreement}. {remedy}")
