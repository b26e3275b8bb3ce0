"""Finding a reader's tokens in an answer that another model wrote in its own format."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

import numpy as np

from guard.chat.text import Text

_WORD = re.compile(r"\w+|\W")


def aligned(written: Text, raw: str) -> Text:
    """The tokens of `written`, with spans in `raw`, which says the same in another model's format.

    A token of markup that `raw` does not have covers what stands in its place there, which may be nothing.
    """
    if written.text == raw:
        return written
    ours, theirs = _WORD.findall(written.text), _WORD.findall(raw)
    our_starts, their_starts = ([*accumulate(map(len, words), initial=0)] for words in (ours, theirs))
    # Between two places that are known to match, characters are spread evenly.
    here, there = [0], [0]
    for our, their, size in SequenceMatcher(None, ours, theirs).get_matching_blocks():
        here += [our_starts[our], our_starts[our + size]]
        there += [their_starts[their], their_starts[their + size]]
    spans = np.array(written.spans, dtype=float).reshape(-1, 2)
    # Where `raw` has something more, a token that ends there and one that starts there must both leave it out.
    moved = np.interp(spans + np.array([1e-3, -1e-3]), here, there).round().astype(int).tolist()
    return Text(raw, written.ids, [(min(start, end), end) for start, end in moved])
