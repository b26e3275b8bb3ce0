"""How a question is put to the model. Digests depend on these words, so shipped profiles do too."""

from guard.data.splits import group_of, position


def with_context(question: str, context: str | None) -> str:
    """A prompt that puts the passage `context`, if there is one, before the question."""
    return f"{context}\n\n{question}" if context else question


def short_answer_prompt(question: str, passage: str | None = None) -> str:
    """One of three phrasings, fixed per question, so that a profile does not learn a single prompt."""
    question = question.strip()
    question = question[:1].upper() + question[1:]
    if not question.rstrip("\"'”’)").endswith(("?", ".", "!", ":")):
        question += "?"
    # The prefix keeps the phrasing independent of the split, which hashes the same question.
    draw = position(f"phrasing {group_of(question)}")
    if draw < 0.5:
        return with_context(question, passage)
    if draw < 0.75:
        return with_context(f"{question} Answer briefly.", passage)
    if passage:
        return f"Answer the question in a few words, using the text.\n\nText: {passage}\n\nQuestion: {question}"
    return f"Answer in a few words: {question}"
