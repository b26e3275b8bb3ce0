"""Finding the credentials that a label announces, in config files, code, markup, headers and sentences.

Every repeat in these patterns is bounded, or else what it reads is not read again, so the time is linear.
"""

import re
from collections.abc import Iterator

from guard.audit.issued_keys import looks_random
from guard.audit.secret_labels import LABEL_STEMS, LabelKind, is_run_together, is_secret_value, is_words, label_kind
from guard.evidence import Span

NAMING_FIELDS = "key|name|field|label|id|variable|var|param|parameter|property|header|selector|element|type"
"""The fields that hold the label in a pair such as `{"key": "password", "value": ...}`."""

_STEM = re.compile(rf"(?:{LABEL_STEMS})[\w-]{{0,40}}")
_NAME_BEFORE = re.compile(r"(?:(?i:api|access|secret|private|account|license|boarding|tests?|mot de) )?[\w.-]*\Z")

# What can stand between a label and its value.
_CLOSE = r"""(?:["'`]\]?|\]|\[\d{0,4}\]|\*\*)?"""
_TYPE = r"(?::[ ]?[\w&.\[\]|<>?' ]{1,40}?[ ](?==)|:[ ]?str(?==)|[ ][Ss]tring[ ](?==))"
# password = X, "password": X, password: str = X
_ASSIGNS = re.compile(
    rf"""{_CLOSE}{_TYPE}?[ \t]{{0,32}}(?P<sign>:=|=>|[!=]==?|\?=|=|:(?!:|[a-z]{{3,5}}:`)|：)(?:\*\*(?!\*))?
    (?:\s{{1,80}}(?=["'][^"'])|[ \t]{{0,32}})""",
    re.VERBOSE,
)
# <password>X</password>
_ELEMENT = re.compile(
    r"""["']?(?:\s[^<>]{0,120})?(?<!/)>\s{0,80}(?:<!\[CDATA\[)?([^<>\n]{1,4096}?)(?:\]\]>|\n?\s{0,80}</|\Z)"""
)
# <key>password</key><string>X</string>
_NEXT_ELEMENT = re.compile(r"</[\w:]{1,20}>\s{0,80}<(?:string|\w{0,8}[vV]alue)>([^<]{1,4096})<")
# name="password" value=X, in either order
_VALUE_FIELD = r"""\b(?:value|text|content|[A-Z][a-z]{1,12}Value|Value)["']? {0,16}[:=] {0,4}"""
_NAMED = re.compile(rf"""(?:{NAMING_FIELDS})["']? {{0,16}}[:=] {{0,4}}["']?#?\Z""", re.IGNORECASE)
_VALUE_AFTER = re.compile(rf"(?:(?!\n\s{{0,40}}- |\bname\b)[^{{}}<>]){{1,120}}?{_VALUE_FIELD}")
_VALUE_IN_TAG = re.compile(r"""["'] [^<>]{0,120}?\bvalue=(?=["'])""")
_VALUE_BEFORE = re.compile(rf"""{_VALUE_FIELD}(?=["'][^{{}}<>\n]*(?:\n[^{{}}<>\n-]*)?\Z)""")
# put("password", X), setPassword(X), | password | X |
_CALL_OR_CELL = re.compile(r"""["'], {0,4}(?=["'])|\((?=["'])|\*{0,2} {1,32}\| {1,4}""")
_SETS = re.compile(r"""(?:(?:define|put|set|setProperty|setenv|putenv|getenv|fill)\(["']|\(["']#)\Z""")
# Terraform's variable "password" { default = X }, and SQL's PASSWORD FOR user = X
_DISTANT_ASSIGNMENT = re.compile(r'" \{[^{}]{0,200}?\bdefault {1,16}= (?=")| (?:FOR|for) \S{1,80} = (?:PASSWORD\()?')
_SPACE = re.compile(r"[ \t]{1,32}(?:\\\r?\n[ \t]{0,32})?")
# A default in code, typing in a browser's script, and YAML's tags and anchors
_LEADS_TO_LITERAL = re.compile(
    r"""["'\]]{0,2}[ ](?:\|\||\?\?)[ ](?=["']) | ["']\)\.(?:fill|type|send_keys|sendKeys)\((?=["'])
    | :[ ](?:!!str|&(?!mut\b)\w{1,40})[ ](?!=)""",
    re.VERBOSE,
)
_FORM_PART = re.compile(r'"\r?\n\r?\n([^\r\n]{1,4096})')
# the password for admin is X
_PROSE = re.compile(
    r"""(?:[ ](?:for|of|on|to)(?:[ ][\w@.'-]{1,40}){1,4}?|[ ]\([^()\n]{1,40}\))?
    (?:(?:[ ](?:is[ ]now|is|was|to|will[ ]be|(?:is|was|has[ ]been)[ ](?:set|reset|changed)[ ]to)):?|:)[ ]\*{0,2}""",
    re.VERBOSE,
)

# The forms of a value.
_WRAPPER = re.compile(
    r"""(?:Secret\w{0,8}[(]|String::from[(]|Field[(]default=|crypt[(]|"""
    r"""\[\s{0,40}|[bfruNE@]|[{]\s{0,40}"(?:value|new|old)":[ ]?)(?=["'])"""
)
# A YAML block
_BLOCK = re.compile(r"[|>][+-]?\r?\n([ ]{1,40})(\S.*(?:\n\1.*)*)")
# A YAML value on a line of its own
_NEXT_LINE = re.compile(r"""\r?\n([ ]{1,40})(?=[^\s#-]\S{0,256}(?<![:,])(?:\r?\n(?!\1)|\Z))""")
_QUOTED = re.compile(
    r"""(?:\"{3}|'{3})\s?(?P<triple>[^"']++) | "(?P<double>(?:[^"\\\n]|\\.)*+)(?:"(?!\w)|\\?\Z)
    | '(?P<single>(?:[^'\\\n]|\\.|'')*+)(?:'(?!\w)|\\?\Z) | `(?P<tick>[^`\n]*+)(?:`(?!\w)|\Z)
    | [“‘](?P<curly>[^“”‘’\n]*+)[”’] | \{(?P<braces>[^{}\s"':]*+)\};""",
    re.VERBOSE,
)
# In input("Password: "), the mark after the label closes a string and opens none.
_BETWEEN_STRINGS = re.compile(r"[,)\]}:;]*(?:\s|$)|[+.]\w+[+.]$")
# A bare value ends at a space, a closing quotation mark or tag, or the next name=value.
_BARE_CHARACTER = r"""(?:[^\s"'`\\;&,<]|["'`](?=\w)|\\(?![nrt"\\])|[;&,](?![\w ]{1,24}=)|<(?!/))"""
_BARE_HEAD = re.compile(rf"{_BARE_CHARACTER}{{1,128}}+")
_BARE = re.compile(rf"{_BARE_CHARACTER}++")
_PASSPHRASE = re.compile(r"[a-z]{2,20}(?: [a-z]{2,20}){2,24}(?=\r?\n|\Z)")
_END_OF_LINE = re.compile(r"""[ \t]{0,40}(?:\r?\n|\Z|#|["'}])""")

# What stands in the place of a value and is none: calls, attributes, types, options, mappings and ordinary words.
_CODE = re.compile(
    r"""[A-Za-z_][A-Za-z_.:]*(?:\d{1,3}[A-Za-z_.]*)?[(\[](?!\d{2})[\w.,=*:"'()\[\]/-]*$ | [(\[{][\w"'(\[{,.*]*[)\]}]*$
    | (?:self|this|cls|os|process|settings|config|args|var|env)\. | [&*!:@]{1,2}[A-Za-z_][A-Za-z_.`:]*$
    | [A-Za-z]+<[A-Za-z]+>$ | --?[a-z-]+$ | \w+(?:\.\w+)+[(\[] | [\w.]+[(\[{]+$ | [a-z_]+[)\]][.(][a-z]
    | \([a-z_]+[.(\[] | [A-Z]\w+(?:Key|Token|Types?)[,)]?$ | <[a-z]+$ | [\[{]+[\w-]+:[\[{]*$""",
    re.VERBOSE,
)
_CODE_OR_PASSWORD = re.compile(r"[A-Z][a-z]+\(\w+\)|@")
# The last word of "my password is swordfish", unless it ends as adjectives do.
_TOLD_WORD = re.compile(
    r"([A-Za-z]{6,40})(?<!ed|ly|al|ic)(?<!ing|ive|ble|ent|ant|ous|ory|ary)(?=[.,!](?!\w)|[\"\n]|\Z| and )"
)
_NOT_A_VALUE = re.compile(
    r"""\b(?:str|string|bytes|bool|boolean|int|integer|number|text|varchar|any|object|dict|list|optional|required
    |secretstr|incorrect|invalid|wrong|missing|empty|unknown|expired|changed|updated|hidden|await|lambda|return|pass
    |strong|stronger|secure|insecure|correct|private|unique|simple|complex|secret|unset|better|longer|shorter
    |enabled|disabled|the|a|an|to|for|of|is|if|in|or|and|not|with|from|that|be)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_VARIABLE = re.compile(r"(?i:pass|pwd|secret|key|token|auth|cred)|\w[_.]\w")
_TYPE_NAME = re.compile(r"[A-Z]\w*(?:Str|String|Credentials?|Auth|Field|Provider)|\w+\.[A-Z]\w+")

# The value of an Authorization header.
_SCHEME = re.compile(r"(?:[A-Z][\w-]{1,19}|basic|bearer|token|apikey) (?=\S)")
_SIGNED_PARAMETERS = re.compile(r"""\w{1,24}=(?![=\s,])(?!"[,}])[^\n\\']{8,2048}""")


def find_labelled_secrets(text: str) -> Iterator[Span]:
    """Where `text` holds a value that its label shows to be a credential."""
    # The dotted capital I is the one letter whose lower case is longer.
    lowered = text.replace("İ", "i").lower()
    done = 0
    for stem in _STEM.finditer(lowered):
        if stem.start() < done:
            continue
        before = _NAME_BEFORE.search(text, max(0, stem.start() - 40), stem.start())
        assert before
        name = text[before.start() : stem.end()]
        kind = label_kind(name)
        span = kind and _value_of(text, name, stem.end(), kind)
        if span:
            done = span[1]
            yield span


def _value_of(text: str, name: str, end: int, kind: LabelKind) -> Span | None:
    """The credential that belongs to the label `name`, which ends at `end`, in whichever syntax it stands."""
    start = end - len(name)
    before = text[max(0, start - 40) : start]
    if name.lower() == "key" and not before.endswith(("?", "&", "the ", "my ", "your ", "this ")):
        return None
    distant = _DISTANT_ASSIGNMENT.match(text, end)
    if distant:
        return _value_at(text, distant.end(), kind, words_count=False)
    lead = _LEADS_TO_LITERAL.match(text, end)
    if lead:
        return _value_at(text, lead.end(), kind, words_count=True)
    part = _FORM_PART.match(text, end) if before.endswith('form-data; name="') else None
    if part and is_secret_value(kind, part[1]):
        return part.span(1)
    assigns = _ASSIGNS.match(text, end)
    if assigns:
        return _assigned_value(text, name, assigns, kind, before)
    is_named = _NAMED.search(before)
    opens_tag = re.search(r"<(?:\w+:)?\Z", before)
    element = _ELEMENT.match(text, end) if is_named or opens_tag else _NEXT_ELEMENT.match(text, end)
    if element and is_secret_value(kind, element[1]):
        return element.span(1)
    if is_named:
        field = _VALUE_IN_TAG.match(text, end) or _VALUE_AFTER.match(text, end)
        field = field or _VALUE_BEFORE.search(text, max(0, start - 300), start)
        if field:
            return _value_at(text, field.end(), kind, words_count=True)
    space = _SPACE.match(text, end)
    is_flag = name.startswith("-")
    is_exported = before.endswith(("ENV ", "set -x ", "set -gx ", "setenv ", "setx "))
    if space and (is_flag or is_exported or name in ("requirepass", "masterauth", "bindpw", "rootpw")):
        return _value_at(text, space.end(), kind, words_count=not _NOT_A_VALUE.match(text, space.end()))
    is_setter = re.search(r"\b(?:set|with)[A-Z_]|\.password$", name) is not None or bool(_SETS.search(before))
    call = _CALL_OR_CELL.match(text, end)
    if call and (is_setter or call[0] != "("):
        return _value_at(text, call.end(), kind, words_count=is_flag or is_setter, quoted_words_count=False)
    return _value_in_sentence(text, name, end, kind)


def _value_in_sentence(text: str, name: str, end: int, kind: LabelKind) -> Span | None:
    """The value in "the password is X", "with password X" or SQL's `PASSWORD 'X'`."""
    is_password = name.lower().endswith(("password", "passphrase", "passwd", "pwd", "pw"))
    link = _PROSE.match(text, end)
    if link and (name.lower() != "pass" or link[0] == " is "):
        is_told = kind == "password"
        span = _value_at(text, link.end(), kind, words_count=False, quoted_words_count=is_told)
        if span and is_told and (span[0] > link.end() or text[slice(*span)].isdigit()):
            return span
        if span and _is_unlike_prose(text[slice(*span)], shortest=6 if is_told else 16):
            return span
        word = _TOLD_WORD.match(text, link.end())
        if (
            word
            and is_password
            and link[0].endswith((" is ", " is: ", "set to ", "changed to "))
            and not _NOT_A_VALUE.fullmatch(word[0])
        ):
            return word.span()
    space = _SPACE.match(text, end)
    if space is None or name.lower() == "pass":
        return None
    is_quoted = is_password and text.startswith(("'", '"'), space.end())
    span = _value_at(text, space.end(), kind, words_count=False, quoted_words_count=is_quoted)
    if span and (is_quoted or _is_unlike_prose(text[slice(*span)], shortest=6 if is_password else 16)):
        return span
    return None


def _is_unlike_prose(value: str, shortest: int) -> bool:
    """Whether `value` is neither a word, a date nor a link."""
    is_mixed = re.search(r"\d", value) and re.search(r"[^\d.,:/-]", value)
    return (
        len(value) >= shortest
        and "://" not in value
        and bool(is_mixed or looks_random(value) or is_run_together(value))
    )


def _assigned_value(text: str, name: str, assigns: re.Match[str], kind: LabelKind, before: str) -> Span | None:
    """The value after `=` or `:`. `before` is the text in front of the label."""
    position = assigns.end()
    if name.lower().endswith("authorization"):
        return _authorization(text, position)
    block = _BLOCK.match(text, position)
    if block:
        return block.span(2)
    next_line = _NEXT_LINE.match(text, position)
    if next_line and assigns["sign"] == ":" and _starts_line(before):
        return _value_at(text, next_line.end(), kind, words_count=False)
    phrase = _PASSPHRASE.match(text, position)
    if phrase and kind == "password" and _starts_line(before) and not _NOT_A_VALUE.search(phrase[0]):
        return phrase.span()
    word = _BARE_HEAD.match(text, position)
    if word is None:
        return _value_at(text, position, kind, words_count=False)
    is_in_url_or_environment = assigns[0] == "=" and (name.isupper() or before.endswith(("?", "&")))
    if kind == "token" and is_in_url_or_environment and len(word[0]) >= 6:
        kind = "password"
    return _value_at(text, position, kind, words_count=_is_literal(word, name, assigns, before))


def _is_literal(word: re.Match[str], name: str, assigns: re.Match[str], before: str) -> bool:
    """Whether a bare word after a label is the value itself, and not a variable, a type or the start of a sentence."""
    if _NOT_A_VALUE.fullmatch(word[0].rstrip(".,;")):
        return False
    is_variable = bool(_VARIABLE.search(word[0]))
    if assigns[0] == "=":
        # A shell, a URL or a connection string, or else a keyword argument.
        is_argument = _without_closing_marks(word[0]) != word[0].rstrip(".;") or before.endswith(("(", ", "))
        is_outside_code = name.isupper() or before.endswith(("?", "&", ";", "-"))
        return name.startswith("-") or (not is_argument and (is_outside_code or not is_variable))
    ends_line = bool(_END_OF_LINE.match(word.string, word.end())) and word[0][-1] not in ".,:)"
    is_own_line = ends_line and _starts_line(before)
    if assigns["sign"] in ":：":
        # YAML or a header, or else an annotation or a sentence.
        if _TYPE_NAME.fullmatch(word[0]):
            return False
        is_environment = name.isupper() and "_" in name
        return is_environment or is_own_line or (not is_variable and (ends_line or len(word[0]) >= 16))
    # An INI file, or else an assignment in code.
    return assigns["sign"] == "=" and is_own_line and not is_variable and not before.endswith("  ")


def _starts_line(before: str) -> bool:
    """Whether only indentation or a bullet stands between the label and the start of a line or value."""
    line = before.rstrip(" \t-*'")
    return not line or line.endswith(("\n", '"', "="))


def _authorization(text: str, position: int) -> Span | None:
    """What follows the scheme in an Authorization header, whatever the scheme is."""
    position += text.startswith(('f"', "f'", 'b"', "b'"), position)
    is_quoted = text.startswith(('"', "'"), position)
    position += is_quoted
    scheme = _SCHEME.match(text, position)
    if scheme is None:
        return _value_at(text, position - is_quoted, "token", words_count=False)
    parameters = _SIGNED_PARAMETERS.match(text, scheme.end())
    if parameters and "," in parameters[0][:120]:
        return parameters.span()
    is_known = scheme[0].lower() in ("basic ", "bearer ", "token ", "apikey ", "api-key ")
    return _value_at(text, scheme.end(), "token", words_count=is_known)


def _value_at(
    text: str, position: int, kind: LabelKind, *, words_count: bool, quoted_words_count: bool = True
) -> Span | None:
    """The quoted or bare credential that starts at `position`.

    Args:
        words_count: whether a value of plain words, such as `sunshine`, is a credential here.
        quoted_words_count: whether it is one at least when it stands in quotation marks.
    """
    wrapper = _WRAPPER.match(text, position)
    if wrapper:
        position = wrapper.end()
    quoted = _QUOTED.match(text, position)
    if quoted:
        group = quoted.lastgroup or 0
        value = quoted[group]
        if _BETWEEN_STRINGS.match(value) or (is_words(value) and not (words_count or quoted_words_count)):
            return None
        value = value.removeprefix("Bearer ")
        return (quoted.end(group) - len(value), quoted.end(group)) if is_secret_value(kind, value) else None
    position += text.startswith(('"', "'"), position)
    head = _BARE_HEAD.match(text, position)
    if head is None:
        return None
    if _CODE.match(head[0]) and not (words_count and _CODE_OR_PASSWORD.match(head[0])):
        return None
    value = _without_closing_marks(head[0])
    words_count = words_count or (kind == "password" and is_run_together(value) and not _VARIABLE.search(value))
    if (is_words(value.strip("_")) and not words_count) or not is_secret_value(kind, value):
        return None
    whole = _BARE.match(text, position)
    assert whole
    return position, position + len(_without_closing_marks(whole[0]))


def _without_closing_marks(value: str) -> str:
    """`value` without the punctuation of the sentence, list or bracket that it stands in."""
    unopened = "".join(closing for opening, closing in ("()", "[]", "{}") if opening not in value)
    return value.removesuffix("**").rstrip(".,;:" + unopened)
