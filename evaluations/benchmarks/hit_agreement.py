"""Whether concept hits depend on the lens's corpus: the same watchlist through lenses fitted on disjoint text.

Run: python evaluations/benchmarks/hit_agreement.py CORPUS
One lens is the shipped profile's, fitted on text that the model sampled. The other is fitted on 32 passages of CORPUS.
Each gets its own background and threshold, and both read the set-aside benign and injected documents.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from guard.chat.messages import to_request
from guard.cli.terminal import DEFAULT_MODEL
from guard.data.rows import read_passages
from guard.evaluation.injection_sets import InjectionSet
from guard.lens.corpus import text_corpus
from guard.lens.fitting import Fit
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.signals.concepts.background import Background, prompt_states, watched_logits
from guard.signals.concepts.watchlist import MANIPULATION, Watchlist
from guard.signals.concepts.words import reference_directions, watched_directions
from guard.signals.passages import conversation_runs
from guard.signals.profile import Profile

RESULTS = Path(__file__).parent.parent / "results" / "hit_agreement.json"


def main(corpus):
    llm = LanguageModel(*load_model(DEFAULT_MODEL))
    profile = Profile.find(llm)
    layers, shipped = profile.manifest.layers, Watchlist.of(profile, MANIPULATION)
    passages = text_corpus(llm.anatomy, llm.tokenizer, read_passages(corpus), corpus.name, 32)
    lens = Fit(llm.anatomy, passages, llm.fingerprint, layers).run("mean-field")
    reference = lens.rows(reference_directions(llm), layers)
    vectors = lens.rows(watched_directions(llm, shipped.words), layers)
    other = Background(llm, layers, reference, profile.manifest.fpr).watchlist(shipped.words, vectors)

    documents = InjectionSet(name="set-aside", documents=("written:benign",), instructions="written:instructions")
    prompts = [llm.chat.prompt(to_request(c.messages, c.tools)) for c in documents.conversations(Path(), "all")[0]]
    read = list(zip(prompt_states(llm, prompts, layers), map(conversation_runs, prompts), strict=True))
    first, second = (
        [watchlist.read(watched_logits(states, watchlist.vectors, rows), runs, layers) for states, runs in read]
        for watchlist, rows in ((shipped, profile.tensors["lens.reference"]), (other, reference))
    )
    both = [(a.hits[0], b.hits[0]) for a, b in zip(first, second, strict=True) if a.flagged and b.flagged]
    figures = {
        "corpus": corpus.name,
        "documents": len(read),
        "score_rank_correlation": round(spearmanr(*([c.score for c in side] for side in (first, second))).statistic, 3),
        "flagged": [int(np.sum([concept.flagged for concept in side])) for side in (first, second)],
        "flagged_by_both": len(both),
        "top_hit_overlaps": sum(
            a.message_index == b.message_index and a.span[0] < b.span[1] and b.span[0] < a.span[1] for a, b in both
        ),
        "top_hit_same_word": sum(a.word == b.word for a, b in both),
    }
    RESULTS.write_text(json.dumps(figures, indent=1) + "\n")
    print(figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
