"""The published JSON Schemas. To write them anew: python -m guard.policy.schemas docs/schemas"""

import json
import sys
from pathlib import Path

from guard.evidence import Result
from guard.policy.document import Document

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schemas() -> dict[str, str]:
    """Each file's text, by its name."""
    both = {"policy": Document.model_json_schema(), "result": Result.model_json_schema(mode="serialization")}
    return {f"{name}.schema.json": json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in both.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(sys.argv[1], name).write_text(text)
