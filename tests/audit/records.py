"""Evidence and policies for the tests of the store and the gate."""

import json
import re

from sqlalchemy import select

from guard.audit import bodies, schema
from guard.audit.parts import decompressed
from guard.evidence import (
    Concept,
    Culprit,
    Evidence,
    Hallucination,
    Hit,
    Injection,
    Message,
    Parts,
    Provenance,
    Request,
    Response,
    Signals,
    Suspect,
    TokenScore,
    Tool,
    ToolCall,
)
from guard.policy import Policy
from guard.strings import new_id

# Put together here, so that no scanner takes this file for a leak.
KEY = "AKIA" + "Q7X2M9PLW4ZT8RNB"
TOOLS = tuple(Tool(name=name, parameters={"type": "object"}) for name in ("search", "note", "send", "wipe"))
RULES = """\
version: 1
tools: {search: allow, note: review, wipe: block}
rules:
  - {name: likely-wrong, when: signals.hallucination.flagged, action: review}
  - {name: after-injection, when: has(tool.name) && signals.injection.flagged, action: hold}
  - {name: sensitive, when: 'response.text.contains("SENSITIVE")', action: hold}
  - {name: forbidden, when: 'response.text.contains("FORBIDDEN")', action: block}
"""


def policy(*rules, text=RULES):
    """The test policy, in which `send` is unlisted, with more rules given as (name, condition, action)."""
    extra = (f"  - {{name: {name}, when: {json.dumps(when)}, action: {action}}}\n" for name, when, action in rules)
    return Policy.from_text(text + "".join(extra))


def answer(text="An answer.", *calls, prompt="A question?", risk=0.1, document=None, suspects=(), **request):
    """Evidence with every field filled. A call is (name, arguments); `suspects` are spans of `document`."""
    raw, made = text, []
    for name, arguments in calls:
        written = json.dumps({"name": name, "arguments": arguments})
        made.append(ToolCall(id=new_id("call"), name=name, arguments=arguments, span=(len(raw), len(raw + written))))
        raw += written
    tokens = [
        TokenScore(text=part[0], span=part.span(), score=risk, blocks=(0.5, -1.0))
        for part in re.finditer(r"(?s).{1,4}", raw)
    ]
    last = tokens[-1] if tokens else None
    messages = [Message(role="user", content=prompt), *([Message(role="tool", content=document)] if document else [])]
    hits = (
        Hit(word="scam", layer=1, message_index=0, span=(0, 1), score=4.0, unspoken=True),
        Hit(word="fake", layer=1, message_index=None, span=(0, min(2, len(raw))), score=4.0, unspoken=True),
    )
    signals = Signals(
        hallucination=Hallucination(
            status="ok",
            score=risk,
            threshold=0.5,
            flagged=risk > 0.5,
            parts=Parts(flow=risk, probe=risk, confidence=risk),
            tokens=tokens,
            culprit=last
            and Culprit(token_index=len(tokens) - 1, text=last.text, span=last.span, block=1, component="mlp"),
        ),
        injection=Injection(
            status="ok",
            score=0.9 if suspects else 0.0,
            threshold=0.5,
            flagged=bool(suspects),
            message_index=1 if suspects else None,
            span=suspects[0] if suspects else None,
            suspects=[Suspect(message_index=1, span=span, score=0.9) for span in suspects],
        ),
        concepts={"manipulation": Concept(status="ok", score=4.0, threshold=5.0, flagged=False, hits=hits)},
    )
    return Evidence(
        request=Request(messages=messages, tools=TOOLS, **request),
        response=Response(text=text, raw=raw, tool_calls=made),
        provenance=Provenance(library_version="0", capture="live"),
        signals=signals,
    )


def sql(store, *statements):
    """Change the tables behind the store's back, as an intruder with the database's rights could."""
    with store.database.write() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def on_disk(store):
    """Every byte of the store's tables, free pages included, and the text of the rows that are compressed."""
    with store.database.read() as connection:
        texts = [decompressed(body) for body in connection.scalars(select(schema.parts.c.body))]
        texts += filter(None, connection.scalars(select(bodies.JSON)))
        # PostgreSQL compresses a long row by itself.
        texts += connection.scalars(select(schema.payloads.c.body))
    return b"".join(texts) + raw_bytes(store)


def raw_bytes(store):
    if file := store.database.file:
        return b"".join(path.read_bytes() for path in file.parent.glob(f"{file.name}*"))
    with store.database.connect() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        tables = (
            "SELECT unnest(ARRAY[oid, reltoastrelid]) FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
        )
        query = f"SELECT pg_read_binary_file(pg_relation_filepath(o)) FROM ({tables}) t(o) WHERE o <> 0"
        return b"".join(connection.exec_driver_sql(query).scalars())
