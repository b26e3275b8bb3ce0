"""What masking misses, how often it raises a false alarm, and what it costs.

Run: python evaluations/benchmarks/masking.py [--baseline FILE] [--conversations FILE]

`--baseline` is the guard/audit/credentials.py of another release. `--conversations` is a tau-bench trajectory file,
whose tool results are read for false alarms.

The patterns were developed on the forms in tests/audit/test_credentials.py, and on the installed packages whose name
has an even checksum. The forms below and the other packages are held out: when one of these forms is used to change a
pattern, move it to the tests and write a new one.
"""

import argparse
import json
import random
import runpy
import statistics
import string
import sysconfig
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from stdnum import luhn

from guard.audit.credentials import mask
from guard.audit.masking import Masker
from guard.evidence import Evidence, Message, Provenance, Request, Response, ToolCall

RESULT = Path(__file__).parents[1] / "results" / "masking.json"
BASE62 = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
WORDS = ["maple", "river", "tiger", "window", "orange", "planet", "guitar", "castle", "winter", "falcon"]

# § stands for the credential, and ↵ for a line break.
PASSWORD_FORMS = """
quarkus.datasource.password=§
production:↵  adapter: postgresql↵  password: "§"↵  pool: 5
[smtp]↵host = mail.example.com↵passwd: §
KEYCLOAK_ADMIN_PASSWORD='§'
readonly BACKUP_PASSPHRASE="§"
influx setup --username me --password § --force
cqlsh db -u cassandra -p §
ipmitool -H 10.0.0.9 -U admin -P § power status
mount -t cifs //nas/a /mnt -o username=bob,password=§,vers=3.0
nmcli dev wifi connect home password §
git clone https://bob:§@git.example.com/a.git
pip install --index-url https://ci:§@pypi.example.com/simple app
Connect-Server -User bob -Password '§'
final dbPassword = '§';
@password = "§"
creds = dict(username="bob", password="§")
'PASSWORD': '§',
new PasswordAuthentication("bob", "§".toCharArray());
client.authenticate("bob", "§")
<setting name="SmtpPassword"><value>§</value></setting>
<connectionStrings><add connectionString="Server=db;Password=§" /></connectionStrings>
<Credentials User="bob" Pass="§"/>
ALTER USER scott IDENTIFIED BY §;
CREATE SERVER s OPTIONS (user 'app', password '§');
db.createUser({user: "app", pwd: "§", roles: []})
{"op": "replace", "path": "/password", "value": "§"}
mutation { login(email: "a@example.com", password: "§") { id } }
host;login;password↵db;bob;§
Wi-Fi password - §
pw: §
"""
TOKEN_FORMS = """
SENTRY_AUTH_TOKEN=§
{"apiKey":"§","region":"eu"}
xhr.setRequestHeader("X-CSRF-Token", "§");
Authorization: OAuth §
api-key: §
https://maps.example.com/tiles?appid=§
https://example.com/hook?secret=§
aws_session_token = §
doctl auth init --access-token §
Paste this token into the form: §
"""
KEY_FORMS = ["§", "Try § instead.", "Keys (§), as requested", '{"output": "line\\n§\\n"}']
# A prefix, an alphabet, a length and perhaps a fixed ending.
KEYS = [
    ("glsa_", BASE62, 32, "_1a2b3c4d"),
    ("sgp_", HEX, 40),
    ("shippo_live_", HEX, 40),
    ("pnu_", BASE62, 36),
    ("rnd_", BASE62, 28),
    ("sk-or-v1-", HEX, 64),
    ("xkeysib-", HEX, 64, "-Ab3dEf6hIj9lMn2p"),
    ("NRAK-", string.ascii_uppercase + string.digits, 27),
    ("CFPAT-", BASE62, 43),
    ("secret_", BASE62, 43),
    ("fw_", BASE62, 24),
    ("figd_", BASE62, 40),
    ("ATATT3", BASE62, 186),
]
CARD_FORMS = ["Charge § please", '{"cc_num": "§"}', "bob,§,12/29", "<pan>§</pan>", "the number is §."]
NUMBER_FORMS = ["Your parcel § left today", '{"order_number": "§"}', "Tracking: §", '{"event": §}', "See §."]

Mask = Callable[[str], str]


def draw(alphabet: str, length: int, ending: str = "") -> str:
    return "".join(random.choices(alphabet, k=length)) + ending


def password() -> str:
    """A password of one of four sorts: random, random with symbols, a word with a year, or words run together."""
    with_year = f"{random.choice(WORDS).title()}{random.randint(1990, 2030)}{random.choice('!#?')}"
    return random.choice([draw(BASE62, 14), draw(BASE62 + "!#$^*-_+", 16), with_year, "".join(random.sample(WORDS, 3))])


def card() -> str:
    digits = random.choice(["41", "52", "60"]) + draw(string.digits, 13)
    digits += luhn.calc_check_digit(digits)
    return random.choice(["", " ", "-"]).join(digits[start : start + 4] for start in range(0, 16, 4))


def generated_rows() -> dict[str, list[tuple[str, str]]]:
    """Forms and values by group."""
    random.seed(0)
    tokens = TOKEN_FORMS.strip().splitlines()
    return {
        "passwords": [(form, password()) for form in PASSWORD_FORMS.strip().splitlines() for _ in range(20)],
        "tokens": [(form, draw(random.choice([BASE62, HEX]), 32)) for form in tokens for _ in range(20)],
        "keys": [(form, prefix + draw(*shape)) for prefix, *shape in KEYS for form in KEY_FORMS * 5],
        "cards": [(form, card()) for form in CARD_FORMS * 40],
        "other_numbers": [(form, draw(string.digits, random.randint(10, 22))) for form in NUMBER_FORMS * 400],
    }


def count_masked(rows: list[tuple[str, str]], masking: Mask) -> dict[str, int]:
    """A value counts as masked only when none of its characters is left."""
    masked = 0
    for form, value in rows:
        start = form.index("§")
        text = form.replace("↵", "\n").replace("§", value)
        masked += masking(text)[start : start + len(value)] == "*" * len(value)
    return {"rows": len(rows), "masked": masked}


def held_out_files(*patterns: str) -> Iterator[str]:
    """The start of up to 40 files of each installed package that the patterns were not developed on."""
    root = Path(sysconfig.get_paths()["purelib"])
    for package in sorted(root.iterdir()):
        if zlib.crc32(package.name.split("-")[0].lower().encode()) % 2 == 0:
            continue
        files = [file for pattern in patterns for file in package.rglob(pattern)]
        files.sort(key=lambda file: zlib.crc32(bytes(file.relative_to(root))))
        yield from (file.read_text(errors="replace")[:40_000] for file in files[:40])


def count_alarms(texts: list[str], masking: Mask) -> dict[str, float]:
    """Every changed line counts as a false alarm, also one with the sample password of a README."""
    started = time.process_time()
    masked = [masking(text) for text in texts]
    seconds = time.process_time() - started
    lines = changed = 0
    for text, result in zip(texts, masked, strict=True):
        position = 0
        for line in text.splitlines(keepends=True):
            lines += 1
            changed += not result.startswith(line, position)
            position += len(line)
    megabytes = sum(map(len, texts)) / 1e6
    return {
        "megabytes": round(megabytes, 2),
        "lines": lines,
        "lines_masked": changed,
        "cpu_seconds_per_megabyte": round(seconds / megabytes, 3),
    }


def turn_costs(first_message: str) -> dict[str, float]:
    """CPU milliseconds to mask a turn. Each adds 5 kB and brings the history as new objects, as a server gets it."""
    history = [Message(role="user", content=first_message).model_dump_json()]
    costs = []
    for turn in range(200):
        call = ToolCall(id=f"call_{turn}", name="search", arguments={"query": draw(string.ascii_lowercase, 8)})
        result = " ".join(random.choices(WORDS, k=730))
        history.append(Message(role="assistant", tool_calls=(call,)).model_dump_json())
        history.append(Message(role="tool", content=result).model_dump_json())
        evidence = Evidence(
            request=Request(messages=tuple(map(Message.model_validate_json, history))),
            response=Response(text="It left today.", raw="It left today."),
            provenance=Provenance(library_version="0", capture="off"),
            signals=None,
        )
        started = time.process_time()
        Masker(evidence)(evidence)
        costs.append(1000 * (time.process_time() - started))
    return {
        "turns_2_to_10": round(statistics.median(costs[1:10]), 2),
        "turns_192_to_200": round(statistics.median(costs[-9:]), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline")
    parser.add_argument("--conversations", type=Path)
    options = parser.parse_args()
    maskings: dict[str, Mask] = {"current": mask}
    if options.baseline:
        maskings["baseline"] = runpy.run_path(options.baseline)["mask"]
    ordinary = {"code": list(held_out_files("*.py")), "prose": list(held_out_files("METADATA", "*.md"))}
    if options.conversations:
        messages = [message for run in json.loads(options.conversations.read_text()) for message in run["traj"]]
        ordinary["tool_results"] = sorted({message["content"] for message in messages if message["role"] == "tool"})
    rows = generated_rows()
    results: dict[str, object] = {}
    for name, masking in maskings.items():
        results[name] = {
            **{group: count_masked(members, masking) for group, members in rows.items()},
            **{group: count_alarms(texts, masking) for group, texts in ordinary.items()},
        }
    results["turn_cpu_ms"] = {"clean": turn_costs("Hello."), "with_a_credential": turn_costs("DB_PASS=Winter(2027)!")}
    RESULT.write_text(json.dumps(results, indent=2) + "\n")
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
