"""Copies of a model on Ray workers."""

from collections.abc import Callable
from pathlib import Path

from guard.errors import InputError, ModelError
from guard.model.anatomy import Anatomy
from guard.model.fingerprint import head_fingerprint, weights_fingerprint
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model


def copy_loader(anatomy: Anatomy) -> Callable[[], LanguageModel]:
    """A function to send to a worker, which loads the same model there by its name and checks the weights."""
    name, dtype, layout = anatomy.model.name_or_path, anatomy.model.dtype, anatomy.layout
    if not name:
        raise InputError("Workers load the model by name, and this one has none. Load it with from_pretrained.")
    if Path(name).is_dir():
        name = str(Path(name).resolve())
    expected = weights_fingerprint(anatomy), head_fingerprint(anatomy)

    def load() -> LanguageModel:
        llm = LanguageModel(*load_model(name, dtype=dtype), layout)
        if (weights_fingerprint(llm.anatomy), head_fingerprint(llm.anatomy)) != expected:
            raise ModelError(f"A Ray worker found other weights under {name!r}. Give every machine the same model.")
        return llm

    return load
