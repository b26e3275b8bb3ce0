import json

import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text as it is, or a list of rows as JSON Lines."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else "".join(json.dumps(row) + "\n" for row in content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save
