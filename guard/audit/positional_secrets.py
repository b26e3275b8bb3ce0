"""Finding the credentials that show by their place: in a URL, a cookie header, a command or a login call.

Every repeat in these patterns is bounded, so the time is linear.
"""

import re
from collections.abc import Iterator

from guard.audit.secret_labels import is_secret_value
from guard.evidence import Span

_ARGUMENT = r"""(?:"([^"\n]{1,256})"|'([^'\n]{1,256})'|([^\s"'`\\-][^\s"'`\\]{0,255}))"""
_SAME_COMMAND = r"(?:[^\n|;]|(?<=\\)\n){0,400}?"
_USER_AND_PASSWORD = (
    r"""(?:"[^:"\n]{0,128}:([^"\n]{1,256})|'[^:'\n]{0,128}:([^'\n]{1,256})"""
    r"""|[^\s:]{0,128}:([^\s"'`\\]{1,256})|([^\s:]{16,256}):\s)"""
)
_COOKIE = r"""[\w.-]{1,64}=[^\s;"'\\]{1,4096}"""
_LETTERS_AND_DIGITS = r"""((?=\S{0,64}\d)(?=\S{0,64}[A-Za-z])(?!\d{1,3}[+-])[^\s"'`]{6,256})"""
_END_OF_LINE = r'(?![^\r\n"])'
_LONG_TOKEN = r"((?=[\w.~+/%-]{0,60}[0-9])[\w.~+/%-]{16,2048}=*)"
_URL_PASSWORD = r"""(?!\d{1,5}[/?])([^\s"']{1,256}?)@(?=[\w.\[-]{1,256}+(?!@))"""
_CUT_OFF_URL_PASSWORD = r"""(?!\d)([^\s/"'@\]]{4,256})\Z"""


def _option(programs: str, option: str) -> str:
    """A pattern for the argument of `option` in a command line of one of `programs`."""
    return rf"\b(?:{programs})(?=\s){_SAME_COMMAND}\s{option}{_ARGUMENT}"


# A pattern is tried only when one of its words is in the lower-cased text. The group that matches is the credential.
_PATTERNS_BY_WORDS = {
    # URLs and headers
    "://": rf"://[^\s:/@]{{0,256}}+:(?:{_URL_PASSWORD}|{_CUT_OFF_URL_PASSWORD})",
    "http": r"https?://((?=[a-z_-]{0,40}[0-9A-Z])[\w-]{20,256})@",
    "@tcp(": r":([^\s:]{1,128})@tcp\(",
    "jdbc:oracle": r"jdbc:oracle:\w{1,8}:\w{1,64}/(\S{1,256})@",
    ":5432:": r"(?m)^[\w.*-]{1,256}:5432:[\w*-]{1,64}:[\w*-]{1,64}:(\S{1,256})",
    "hooks.slack.com": r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
    "/webhooks/": r"discord(?:app)?\.com/api/webhooks/\d{1,24}/([\w-]{20,})",
    "bearer ": r"""(?i:\bbearer) (?:["'] ?\+ ?["'])?((?=[\w.~+/-]{0,60}[0-9])[\w.~+/-]{16,}=*)""",
    "appid=": r"[?&](?i:appid)=([0-9a-f]{32})\b",
    "code=": (
        rf"(?:(?:callback|/cb|auth|redirect|login|/api/)[^\s?]{{0,80}}\?|[?&]state=)(?:\S{{0,200}}?&)?code={_LONG_TOKEN}"
    ),
    "&state=": rf"[?&]code={_LONG_TOKEN}&state=",
    "cookie": rf"""(?i:cookie)["']?: ["']?({_COOKIE}(?:; (?!Path|Expires|Domain|Max-|Same){_COOKIE})*)""",
    # Commands
    "curl": rf"\bcurl\b{_SAME_COMMAND}\s(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user)[ =]{{0,4}}{_USER_AND_PASSWORD}",
    "curl ": rf"""\bcurl\b{_SAME_COMMAND}\s(?:-b|--cookie) ["']?({_COOKIE}(?:; ?{_COOKIE}){{0,40}})""",
    " -a |--auth ": rf"\b(?:https?|xh) (?:\S{{1,256}} ){{0,6}}?(?:-a|--auth) {_USER_AND_PASSWORD}",
    "vault login": rf"\bvault login (?:-\S{{1,80}} ){{0,4}}{_LONG_TOKEN}(?!\S*=)",
    "mysql|mariadb|7z": _option(r"mysql\w{0,8}|mariadb|7z", "-p"),
    "sshpass": rf"\bsshpass {{1,4}}-p {{0,4}}{_ARGUMENT}",
    "login|mongo": _option("(?:docker|podman|az|oc|cf|registry) {1,4}login|mongo[a-z]{0,7}", "-p {0,4}"),
    "redis-cli": _option("redis-cli", "-a {1,4}"),
    "configure set": rf"\baws configure set aws_(?:secret_access_key|session_token) {_ARGUMENT}",
    "sqlcmd|zip |mosquitto": _option("sqlcmd|zip|unzip|mosquitto_[ps]ub", "-P {0,4}"),
    "ldap": _option("ldap[a-z]{3,6}", "-w {1,4}"),
    "ssh-keygen": _option("ssh-keygen", "-[NP] {1,4}"),
    "htpasswd": rf"\bhtpasswd -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}} (?:\S{{1,256}} ){{1,2}}{_ARGUMENT}",
    "sqlplus": r"\bsqlplus (?:-\w )?\w{1,64}/(\S{1,256}(?=@)|\S{1,256})",
    "lftp": _option("lftp", r"-u [^\s,]{1,64},"),
    "rabbitmqctl": rf"\brabbitmqctl (?:add_user|change_password) \S{{1,64}} {_ARGUMENT}",
    "smbclient": _option("smbclient", r"-U [^\s%]{1,64}%"),
    "secret set": _option("gh secret set", "(?:--body|-b) "),
    "net user": rf"\bnet user \S{{1,64}} (?!/){_ARGUMENT}",
    " pass:": rf"-pass(?:in|out|word)? pass:{_ARGUMENT}",
    "securestring": rf"(?i:ConvertTo-SecureString(?: -String)?) {_ARGUMENT}",
    "-stdin|sudo -s|chpasswd": (
        rf"\becho (?:-n )?{_ARGUMENT} ?\| ?(?:sudo -S|(?:sudo )?chpasswd|{_SAME_COMMAND}--password-stdin)"
    ),
    # Network devices, and logins as people write them down
    "enable |username ": (
        r'(?<![^\n"]) {0,8}(?:enable|username \S{1,64}(?: privilege \d{1,2})?) (?:password|secret)(?: \d)? '
        rf'([^\s"]{{1,256}}){_END_OF_LINE}'
    ),
    "password -|password –": rf"(?i:\bpassword) [-–] {_LETTERS_AND_DIGITS}{_END_OF_LINE}",
    "credentials|creds|login": (
        rf"(?i:\b(?:credentials|creds|login))(?::| are| is) [\w.@-]{{1,64}} / {_LETTERS_AND_DIGITS}"
    ),
    # SQL, .netrc and code
    "mysql|pdo(": (
        r"""\b(?:mysqli?_connect|new mysqli|new PDO)\((?:(?:"[^"\n]{0,256}"|'[^'\n]{0,256}'|\$\w{1,64}), ?){2}"""
        r"""["']([^"'\n]{1,256})["']"""
    ),
    "identified ": (
        rf"(?i:\b(?:user|grant|role) {_SAME_COMMAND}identified(?: with \w{{1,40}})? by(?: password)?) "
        rf"(?=['\"]){_ARGUMENT}"
    ),
    "identified by": rf"\bIDENTIFIED BY (?!PASSWORD ){_ARGUMENT}",
    "machine ": rf"\bmachine \S{{1,256}}\s{{1,16}}login \S{{1,256}}\s{{1,16}}password {_ARGUMENT}",
    "auth|login(|credential|getconnection(": (
        r"(?:(?:auth ?= ?|Auth|\.login|Credentials?)\(|getConnection\([^,\n]{1,256}, ?)"
        r"""["'][^"'\n]{1,128}["'], ?["']([^"'\n]{1,256})["']\)"""
    ),
}
_PATTERNS = [(words.split("|"), re.compile(pattern)) for words, pattern in _PATTERNS_BY_WORDS.items()]
_BETWEEN_ARGUMENTS = re.compile(r"""["'], ?["']""")
_LISTED_OPTION = re.compile(r""", ?["']-[a-zA-Z-]""")


def find_positional_secrets(text: str) -> Iterator[Span]:
    """Where `text` holds a credential that no label announces, as in `curl -u me:secret`. The spans may overlap."""
    lowered = text.lower()
    readings = [text]
    if _LISTED_OPTION.search(text):
        # A command that is written as a list of strings reads like any other once its separators are blank.
        readings.append(_BETWEEN_ARGUMENTS.sub(lambda gap: " " * len(gap[0]), text))
    for words, pattern in _PATTERNS:
        if not any(map(lowered.__contains__, words)):
            continue
        for reading in readings:
            for match in pattern.finditer(reading):
                group = match.lastindex or 0
                if is_secret_value("password", match[group]):
                    yield match.span(group)
