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
smtp_password = "§"
[database]↵user = "app"↵pass = "§"
resource "aws_db_instance" "main" {↵  master_password = "§"↵}
environment:↵  - RABBITMQ_DEFAULT_PASS=§↵  - TZ=UTC
stringData:↵  admin-password: §↵type: Opaque
ansible_become_pass: §
kubectl create secret generic db --from-literal=password=§
helm install db chart --set auth.rootPassword=§ --wait
java -Djavax.net.ssl.trustStorePassword=§ -jar app.jar
keytool -list -keystore app.jks -storepass §
wget --ftp-password=§ ftp://files.example.com/a.zip
gpg --batch --passphrase '§' -d notes.gpg
set ORACLE_PWD=§
sqlplus scott/§@orcl
smbclient //files/share -U bob%§
private static final String DB_PASSWORD = "§";
let password: &str = "§";
$db_pass = '§';
val keyPassword = "§"
mysql.createConnection({ host: 'db', password: '§' })
DriverManager.getConnection(url, "app", "§");
os.environ["LDAP_BIND_PASSWORD"] = "§"
page.fill("#password", "§")
<server><id>repo</id><password>§</password></server>
<Parameter Name="AdminPassword" Value="§" />
Data Source=db;User ID=sa;Password=§;Encrypt=True
host=db port=5432 user=app password=§ sslmode=require
ftp://deploy:§@files.example.com/site
grant_type=password&username=bob&password=§
ALTER ROLE app ENCRYPTED PASSWORD '§';
UPDATE users SET password = '§' WHERE id = 7;
INSERT INTO users (name, password) VALUES ('bob', '§');
{"fields": [{"label": "Password", "value": "§"}]}
{"user": "bob", "newPassword": "§"}
network={↵  ssid="home"↵  psk="§"↵}
Username: bob↵Password: §↵Please change it soon.
Your temporary password is §
Log in as admin with the password "§" and open the dashboard.
name,password↵bob,§
2027-01-04 10:00:01 DEBUG login user=bob passwd=§ ip=10.0.0.7
"""
TOKEN_FORMS = """
DATADOG_API_KEY=§
{"refresh_token": "§", "expires_in": 3600}
headers = {"Authorization": "Token §"}
Ocp-Apim-Subscription-Key: §
X-Vault-Token: §
https://api.example.com/v1/items?apikey=§&limit=5
wss://example.com/socket?auth=§
Set-Cookie: session=§; HttpOnly
client = Client(token="§")
users:↵- name: admin↵  user:↵    token: §
<apiToken>§</apiToken>
gh secret set DEPLOY --body §
Here is my API key: §
the token for staging is §
kubeadm join 10.0.0.1:6443 --token §
"""
KEY_FORMS = ["§", "Try § instead.", "Keys (§), as requested", '{"output": "line\\n§\\n"}']
# A prefix, an alphabet and a length.
KEYS = [
    ("hvs.", BASE62, 95),
    ("shpat_", HEX, 32),
    ("dop_v1_", HEX, 64),
    ("gldt-", BASE62, 20),
    ("ghp_", BASE62, 36),
    ("AKIA", string.ascii_uppercase + "234567", 16),
    ("sk_live_", BASE62, 24),
    ("dapi", HEX, 32),
    ("dp.pt.", BASE62, 43),
    ("pul-", HEX, 40),
    ("rubygems_", HEX, 48),
    ("sntryu_", HEX, 64),
    ("r8_", BASE62, 37),
    ("xai-", BASE62, 80),
    ("sbp_", HEX, 40),
    ("pscale_tkn_", BASE62, 43),
    ("sq0atp-", BASE62, 22),
    ("GOCSPX-", BASE62, 28),
    ("nvapi-", BASE62, 64),
    ("tvly-", BASE62, 32),
]
CARD_FORMS = ["Charge § please", '{"cc_num": "§"}', "bob,§,12/29", "<pan>§</pan>", "the number is §."]
NUMBER_FORMS = ["Your parcel § left today", '{"order_number": "§"}', "Tracking: §", '{"event": §}', "See §."]

Mask = Callable[[str], str]


def draw(alphabet: str, length: int) -> str:
    return "".join(random.choices(alphabet, k=length))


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
