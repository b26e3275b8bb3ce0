from types import SimpleNamespace

import pytest
import torch

from guard.calibration.answers import TaskReader
from guard.model import cache_keys
from guard.model.cache_keys import cache_path, digest

SOURCES = {
    "guard/calibration/reader.py": "from guard.signals import steps\nfrom guard.audit.store import Store\n",
    "guard/signals/steps.py": "def read():\n    from guard.flow.features import turn\n",
    "guard/signals/texts/benign.yaml": "a: [b]\n",
    "guard/flow/features.py": '"""Features."""\n\n\ndef turn(x):\n    return 2 * x\n',
    "guard/flow/clamp.py": "LIMIT = 1\n",
    "guard/audit/store.py": "FORMAT = 1\n",
}


@pytest.fixture
def restart():
    """Digests are kept for the life of a process."""

    def forget():
        cache_keys._code_digest.cache_clear()
        cache_keys._read_source.cache_clear()

    yield forget
    forget()


@pytest.mark.parametrize(
    ("file", "old", "new", "stale"),
    [
        ("guard/flow/features.py", "2 * x", "3 * x", True),
        ("guard/signals/texts/benign.yaml", "b", "c", True),
        ("guard/flow/features.py", '"""Features."""', '"""Ten features."""  # Of each token.', False),
        ("guard/flow/clamp.py", "1", "2", False),
        ("guard/audit/store.py", "1", "2", False),
    ],
)
def test_a_key_changes_with_the_code_that_computes_the_result(tmp_path, monkeypatch, restart, file, old, new, stale):
    monkeypatch.setattr(cache_keys, "_PACKAGE_ROOT", tmp_path)
    for name, source in SOURCES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    reader = SimpleNamespace(__module__="guard.calibration.reader")
    before = cache_path("answers", reader, [1, 2])
    (tmp_path / file).write_text(SOURCES[file].replace(old, new))
    restart()
    assert (cache_path("answers", reader, [1, 2]) != before) == stale


def test_cached_readings_depend_on_the_feature_code(monkeypatch, restart):
    before, read = cache_path("answers", TaskReader, 1), cache_keys._read_source
    restart()
    with monkeypatch.context() as patch:
        patch.setattr(cache_keys, "_read_source", lambda file: ("", []) if file.name == "features.py" else read(file))
        assert cache_path("answers", TaskReader, 1) != before


def test_every_value_of_a_tensor_counts():
    zeros, other = torch.zeros(100, 100, dtype=torch.bfloat16), torch.zeros(100, 100, dtype=torch.bfloat16)
    assert digest(zeros) == digest(other)
    other[50, 50] = 1
    assert len({digest(zeros), digest(other), digest(zeros.flatten()), digest(zeros.half())}) == 4
