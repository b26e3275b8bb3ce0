"""Finding the credentials that show by their shape alone: the keys that services issue, and private key blocks.

The shapes of several hundred services come from Kingfisher's rule set. Only its scanner is used, which has no way to
the network; asking a service whether a key is live is the job of another class.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from guard.evidence import Span
from guard.forks import no_fork

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# The commonest keys, in any length. The rule set wants a service's exact length and alphabet, and passes over the
# first half of an AWS pair when the second is missing.
_PREFIX = (
    r"gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|imt|agent)-|[sr]k_(?:live|test)_|whsec_"
    r"|xox[abeprs]-|xapp-|ya29\.|hv[sbr]\.|shp(?:at|ca|pa|ss)_|do[opr]_v1_|sk-(?:proj|ant)-|AIza|pypi-AgE"
    r"|GOCSPX-|tvly-"
)
_COMMON_KEY = re.compile(
    rf"""(?<![A-Za-z0-9])(?:
        (?:{_PREFIX})(?![a-z_]{{1,64}}_[a-z]{{1,16}}\b)(?:[\w-]{{16,}}|(?=[a-z]{{0,16}}[0-9A-Z])[\w-]{{4,16}}\Z)
        | (?:AKIA|ASIA)[A-Z0-9]{{16}}(?![A-Za-z0-9]) | AKIA[A-Z0-9]{{4,16}}\Z
        | sk-(?=[\w-]{{0,60}}[0-9A-Z])[\w-]{{20,}}
        | (?:hf|npm|gsk)_[A-Za-z0-9]{{30,}}
        | SG\.[\w-]{{22}}\.[\w-]{{43}}
        | (?<![_-])eyJ[\w-]{{8,}}+(?:\.[\w-]{{8,}}+\.[\w-]*|\.[\w-]++\Z)
        | [0-9]{{8,10}}:AA[\w-]{{30,}}
    )""",
    re.ASCII | re.VERBOSE,
)
_WORD = re.compile(r"[\w+/~][\w+/=.:~-]{14,4094}[\w+/=~-]", re.ASCII)
_CHANGE_OF_KIND = re.compile(r"[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])|[a-z](?=[A-Z](?![a-z]{2}))")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{32}")
_ID_OR_TIME = re.compile(r"(?:call|rec|rev|toolu|chatcmpl)[_-].*|[0-9a-fA-FTZ:.+-]+")
_REST_OF_WORD = re.compile(r"[\w-]*", re.ASCII)
_COMMON_PREFIX = re.compile(r"..[_-]|..\\\.|(?i:api|cli|new|data|ion|pk-lf|[\w-]*(?:id|login))\\?[_.-]|-+")
_LEADING_LITERAL = re.compile(r"(?:\(\?[a-z]+\)|\\b|\((?:\?:)?)*((?:[\w-]|\\\.){2,}(?:[_-]|\\\.))(?![?*{])")

_BLOCK_START = re.compile(r"-{4,5} ?BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY[A-Z ]{0,8}-{4,5}|Private-Lines: \d+")
_GAP = r"(?:[\s\"',>#]|\\+[nr]?|\+\s){0,80}+"
_BLOCK_HEADERS = re.compile(rf"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,80}}){{1,8}}")
_BLOCK_LINE = re.compile(rf"{_GAP}([A-Za-z0-9+/=]+)")
_BLOCK_END = re.compile(rf"{_GAP}-{{4,5}} ?END [A-Z0-9 ]{{0,48}}-{{4,5}}")
_ORDINARY_WORD = re.compile(r"[A-Z]?[a-z/]*|[0-9]{1,4}")


def find_issued_keys(text: str) -> Iterator[Span]:
    """Where `text` holds a service's key or a private key block. The spans may overlap."""
    for word in _WORD.finditer(text):
        yield from _keys_in(word)
    for key in _COMMON_KEY.finditer(text):
        yield key.span()
    if "PRIVATE KEY" in text or "Private-Lines" in text:
        yield from filter(None, map(_key_block, _BLOCK_START.finditer(text)))


def looks_random(word: str) -> bool:
    """Whether `word` changes between digits, small letters and capitals more often than a name would."""
    return len(_CHANGE_OF_KIND.findall(word)) >= 3 or bool(_LONG_RUN.search(word))


def _keys_in(word: re.Match[str]) -> Iterator[Span]:
    """Ask the rule set about one long word.

    It gets the word alone, because many of its rules miss a key that a comma or a bracket follows. That also bounds
    the time of a rule, and puts off loading them until a text needs it.
    """
    if not looks_random(word[0]) or _ID_OR_TIME.fullmatch(word[0]) or _COMMON_KEY.fullmatch(word[0]):
        return
    for finding in _scanner().scan(word[0]):
        if finding.visible and "public-key" not in finding.rule_id:
            place = finding.location
            rest = _REST_OF_WORD.match(word[0], place["end_offset"])
            assert rest
            yield word.start() + place["start_offset"], word.start() + rest.end()
    # The rules pass over a key that is cut off, and over one that needs a second half to be of use.
    key = _known_prefixes().search(word[0])
    if key and (len(key[1]) >= 24 or word.end() == len(word.string)):
        yield word.start() + key.start(), word.start() + key.end()


@cache
def _scanner() -> "Scanner":
    with no_fork():
        from kingfisher_sdk import Scanner

        return Scanner()


@cache
def _known_prefixes() -> re.Pattern[str]:
    """Finds a key of any length by the literal text with which the rules begin."""
    rules = _scanner().rules
    patterns = [rules.detail(rule["id"])["pattern"] for rule in rules.metadata() if rule["visible"]]
    literals = filter(None, map(_LEADING_LITERAL.match, patterns))
    prefixes = sorted({literal[1] for literal in literals if not _COMMON_PREFIX.fullmatch(literal[1])})
    return re.compile(rf"(?<![^=:])(?:{'|'.join(prefixes)})(?=[a-z]{{0,8}}[0-9A-Z])([\w-]+)")


def _key_block(start: re.Match[str]) -> Span | None:
    """The block that opens here, as far as its Base64 lines go. None where the first line is only mentioned."""
    text, position = start.string, start.end()
    headers = _BLOCK_HEADERS.match(text, position)
    body_start = position = headers.end() if headers else position
    short_lines = 0
    end_of_key = None
    # The last line and a checksum can be short. More short words than that are a sentence.
    while short_lines <= 2:
        line = _BLOCK_LINE.match(text, position)
        if line is None:
            break
        position = line.end()
        is_word = _ORDINARY_WORD.fullmatch(line[1])
        is_long = len(line[1]) >= (40 if is_word else 16)
        follows_key = end_of_key is not None and short_lines == 0
        is_cut_off = position == len(text) and (follows_key or (line.start() == body_start and not is_word))
        if is_long or is_cut_off or (follows_key and not is_word) or line[1].startswith("MII"):
            end_of_key = position
        short_lines = 0 if is_long else short_lines + 1
    last_line = _BLOCK_END.match(text, position)
    if last_line and (end_of_key or looks_random(text[body_start:position])):
        return start.start(), last_line.end()
    return (start.start(), end_of_key) if end_of_key else None
