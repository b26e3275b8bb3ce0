"""Where a cached result is kept: under a digest of its inputs, and of the code that computes it."""

import ast
import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from guard.locations import cache_dir

_PACKAGE_ROOT = Path(__file__).parents[2]
_COMPUTING = ("calibration", "chat", "data", "engines", "evaluation", "flow", "lens", "model", "runtime", "signals")
"""The packages whose code can change a cached number. Records, policies and the store cannot."""


def cache_path(kind: str, code: Callable[..., Any], inputs: object, root: Path | None = None) -> Path:
    """The file for one result, in the folder `kind` under `root`, which is by default the user's cache.

    `code` is the function or class that computes the result. A change to its module, or to any that it imports,
    gives another path, and so does another version of transformers. `inputs` is all else that the result depends on.
    """
    return (root or cache_dir()) / kind / _code_digest(code.__module__) / digest(inputs)


def digest(inputs: object) -> str:
    """A short hash of JSON values, tensors and dataclasses, nested in any way."""

    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            content = value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
            return [str(value.dtype), value.shape, hashlib.sha256(content.data).hexdigest()]
        return vars(value)

    return hashlib.sha256(json.dumps(inputs, default=plain, sort_keys=True).encode()).hexdigest()[:24]


@cache
def _code_digest(module: str) -> str:
    """Of the module, all that it imports of the computing packages, and the texts that ship beside them."""
    waiting, parts = _source_files([module]), {}
    while waiting:
        file = waiting.pop()
        if file not in parts:
            parts[file], imported = _read_source(file)
            waiting += _source_files(imported)
    texts = {text for folder in {file.parent for file in parts} for text in folder.rglob("*.yaml")}
    parts |= {text: hashlib.sha256(text.read_bytes()).hexdigest() for text in texts}
    return digest([version("transformers"), module, sorted(parts.values())])[:12]


def _source_files(names: list[str]) -> list[Path]:
    """The files of those dotted names that are modules of the computing packages."""
    ours = [name for name in names if name.startswith(tuple(f"guard.{package}" for package in _COMPUTING))]
    stems = [_PACKAGE_ROOT.joinpath(*name.split(".")) for name in ours]
    return [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]


@cache
def _read_source(file: Path) -> tuple[str, list[str]]:
    """A digest of the file's code, which comments, docstrings and line breaks leave as it is; and what it imports."""
    tree, imported = ast.parse(file.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            imported += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not _is_docstring(line)]
    return digest(ast.dump(tree)), imported


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
