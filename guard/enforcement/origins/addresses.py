"""Finding e-mail addresses and links. Each is taken whole, so none is found inside a longer one."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from guard.enforcement.origins.letters import lower_case
from guard.enforcement.origins.value import Value

_LOCAL = r"[\w.+%'!#$&*~^=/?-]"
_LABELS = r"[\w-]++(?:\.\x01[\w\x01-]*+|\.[\w-]++)"
_TAIL = r"""(?:(?!\]\()[^\s\0<>"`|“”，。、；（）])"""
_ADDRESS = re.compile(
    rf"""(?<![\w+.-])(?P<scheme>[a-z][a-z0-9+]{{1,15}}+)://{_TAIL}++
    | (?<!{_LOCAL})(?!{_LABELS}++/)(?P<local>(?:(?!//){_LOCAL})++)(?:@{_LABELS}*+)++
    | (?<![\w@/-])(?<!\w\.)(?P<host>{_LABELS}++)(?::[0-9]++)?+(?:[/?\#]{_TAIL}*+)?""",
    re.VERBOSE,
)
# What stands before an address in prose, though an address may hold such characters: quotes, emphasis, `to=`.
_BEFORE_LOCAL = re.compile(r"(?:.*(?:(?:mail|address|to|from|cc|user|recipient|sender|contact)=|='))?(?:['*]|\.\.+)*")
_COMMON_DOMAINS = re.compile(r"www\..*|.*\.(?:com|org|net|edu|gov|io|ai|app|dev|info|co|eu|uk|de|fr|ch|ly|example)")
# These mean something else in a link when they are not escaped.
_RESERVED = re.compile(r"%(?=2[356bf]|3[bdf]|5c)", re.IGNORECASE)


def addresses(text: str, shape: str) -> Iterator[Value]:
    """The e-mail addresses, links and dotted names in `text`, whose outline is `shape`."""
    for match in _ADDRESS.finditer(shape):
        start, end = match.span()
        if match["local"]:
            prefix = _BEFORE_LOCAL.match(match["local"])
            start += prefix.end() if prefix else 0
            if shape[start] == "_" and shape[end - 1] == "_":
                start, end = start + 1, end - 1
            if shape[start] != "@" and not shape[end - 1].isdigit():
                yield Value("email", start, end, lower_case(text[start:end]))
            continue
        end = _without_punctuation(shape, start, end)
        if match["scheme"]:
            yield Value("link", start, end, _link_key(text[match.end("scheme") + 3 : end]), match["scheme"])
            continue
        last_label = match["host"].rpartition(".")[2]
        if len(last_label) > 1 and not last_label[0].isdigit():
            is_link = end > match.end("host") or _COMMON_DOMAINS.fullmatch(match["host"])
            yield Value("link" if is_link else "identifier", start, end, _link_key(text[start:end]))


def _without_punctuation(shape: str, start: int, end: int) -> int:
    """Where a link ends, less the sentence's punctuation and the brackets that it did not open."""
    link = shape[start:end]
    unopened = {closer: link.count(closer) - link.count(opener) for opener, closer in ("()", "[]", "{}")}
    while shape[end - 1] in ".,;:!?'*" or unopened.get(shape[end - 1], 0) > 0:
        if shape[end - 1] in unopened:
            unopened[shape[end - 1]] -= 1
        end -= 1
    return end


def _link_key(link: str) -> str:
    """Only the host ignores letter case: on a link shortener, `/aB` and `/Ab` lead to different sites."""
    host = re.split(r"[/?#]", link, maxsplit=1)[0]
    rest = link[len(host) :].replace("&amp;", "&")
    rest = unquote(_RESERVED.sub("%25", rest), errors="surrogateescape")
    # Without the slashes, `https://bob@example.com` and `https://12` would have an address's and a number's key.
    slashes = "//" if "@" in host or not any(map(str.isalpha, host)) else ""
    return slashes + lower_case(host) + (rest if "?" in rest or "#" in rest else rest.removesuffix("/"))
