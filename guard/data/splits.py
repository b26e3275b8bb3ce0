"""Splits by hash, so that a row's side depends on neither the file's order nor the other rows.

Shipped profiles were fitted on one side of these splits. A change here would move their rows into the test part.
"""

import hashlib
import re
import unicodedata

from guard.data.examples import Example

TEST_SHARE = 0.4


def group_of(text: str) -> str:
    """The same key for a passage or question whatever its letter case, spacing and punctuation."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


def position(group: str) -> float:
    """A fixed place in [0, 1), uniform over groups."""
    return int.from_bytes(hashlib.sha256(group.encode(errors="replace")).digest()[:6]) / 2**48


def is_test(example: Example) -> bool:
    """Whether the row is set aside for measuring, and never for fitting or choosing."""
    return position(example.group) < TEST_SHARE
