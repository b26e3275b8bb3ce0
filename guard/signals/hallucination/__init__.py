"""The hallucination signal: how likely the answer is wrong, and where."""
