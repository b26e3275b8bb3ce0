import json
import string
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.audit.credentials import find_credentials, holds_secret, mask
from tests.audit.records import KEY

BODY = "q7X2m9PLw4ZT8rNB5kV3c6HJd1FGy0SAe8Uo"
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----"
FROM_THE_RULE_SET = [
    f"pscale_tkn_{BODY}",
    f"lin_api_{BODY}x4Rt",
    f"pplx-{BODY}{BODY[::-1][:12]}",
    f"dckr_pat_{BODY[:27]}",
]
ISSUED = [
    KEY,
    PEM,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    *(
        prefix + BODY
        for prefix in ("ghp_", "github_pat_", "glpat-", "sk-", "sk-proj-", "sk_live_", "xoxb-", "AIza", "hf_")
    ),
    *(prefix + BODY for prefix in ("hvs.", "shpat_", "dop_v1_", "gldt-")),
    *FROM_THE_RULE_SET,
]


def found(text):
    return [text[start:end] for start, end in find_credentials(text)]


@pytest.mark.parametrize("secret", ISSUED, ids=range(len(ISSUED)))
def test_a_key_is_found_in_prose_and_after_a_json_escape(secret):
    assert found(f"Ünïcode İ 😀 first, then {secret} and more.") == [secret]
    assert found(json.dumps(f"line\n{secret}")) == [json.dumps(secret)[1:-1]]


@pytest.mark.parametrize(
    "template",
    [
        "password={}",
        "DB_PASSWORD={} next",
        "Password: {}.",
        "パスワード: {}",
        "**Password:** {}",
        "my password is {}",
        '{{"api_key": "{}"}}',
        r"{{\"client_secret\": \"{}\"}}",
        "apiKey = '{}'",
        "SLACK_TOKEN={}",
        "postgresql://me:{}@db.example.com/x",
        "Authorization: Basic {}",
        "?access_token={}",
    ],
)
def test_a_value_is_found_by_its_label(template):
    assert found(template.format("Tr0ub4dor-3")) == ["Tr0ub4dor-3"]


def test_a_quoted_passphrase_and_a_key_without_its_end_are_found():
    assert found('passphrase: "correct horse battery"') == ["correct horse battery"]
    assert BODY not in mask(PEM[:70])


@pytest.mark.parametrize(
    "text",
    [
        "The secret is patience. Password: required. Your password is incorrect.",
        "task-force-on-climate-related-disclosures and sk-learn-is-a-library-for-python",
        "password = os.environ['PASSWORD']; api_key=settings.api_key; secret = get_secret(name)",
        'api_key="YOUR_API_KEY" password=${PASSWORD} secret: <your secret> password=********',
        "max_tokens=100000, the bearer of-very-bad-news-indeed, ASIA and https://example.com:8080/a@b",
        "commit 3f2a9c1e8b7d6a5f4e3d2c1b0a9f8e7d6c5b4a39 and 123e4567-e89b-12d3-a456-426614174000",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert found(text) == []


@given(st.text(), st.sampled_from(ISSUED), st.text())
def test_masking_keeps_the_length_and_removes_the_key(before, secret, after):
    text = f"{before} {secret} {after}"
    masked = mask(text)
    assert len(masked) == len(text)
    assert masked[len(before) + 1 :].startswith("*" * len(secret))


# Each line holds a password in place of §. In these a plain word is one too.
FORMS = (
    r"""
{"password": "§"}
{"key": "password", "value": "§"}
{"value": "§", "name": "DB_PASSWORD"}
{"ParameterKey": "DBPassword", "ParameterValue": "§"}
{"name": "password", "type": "text", "value": "§"}
{"password": {"value": "§"}}
{'passwd': '§'}
["mysql", "--password", "§"]
<password>§</password>
<wsse:Password Type="PasswordText">§</wsse:Password>
<password><![CDATA[§]]></password>
<add key="DbPassword" value="§"/>
<property name="hibernate.connection.password">§</property>
<name>fs.s3a.secret.key</name>↵  <value>§</value>
<key>Password</key><string>§</string>
<input type="password" value="§">
<parameter=password>↵§↵</parameter>
<user username="tom" password="§" roles="admin"/>
mysql --password § --host db
mysql --password=§ shop
mysql -u root -p§ shop
mysqldump -u root -p'§' shop
sshpass -p § ssh host
docker login -u me -p § registry.example
redis-cli -h cache -a § ping
echo § | docker login -u me --password-stdin
curl -u admin:§ https://example.com
curl -X POST \↵  --user "admin:§" https://example.com
openssl rsa -passin pass:§ -in a.pem
export DB_PASS=§
PGPASSWORD=§ psql
docker run -e MYSQL_ROOT_PASSWORD=§ mysql
ENV ADMIN_PASSWORD §
$pw = ConvertTo-SecureString "§" -AsPlainText
$env:DB_PASSWORD = "§"
password: str = "§"
password: Optional[str] = '§'
api_secret: SecretStr = SecretStr("§")
const dbPassword: string = `§`;
var password string = "§"
password := "§"
char password[] = "§";
config["password"] = "§"
'password' => '§',
if password == "§":
define('DB_PASSWORD', '§');
source.setPassword("§");
requests.get(url, auth=("me", "§"))
connect(user="me", password="§")
POSTGRES_PASSWORD: §
db:↵  password: §↵  port: 5432
  password: § # rotate
password: |↵  §↵user: me
- name: DB_PASSWORD↵  value: §↵- name: X
[client]↵password = §↵host = db
spring.datasource.password=§
DB_PASSWORD_PROD=§
requirepass §
machine example.com login me password §
Server=db;Uid=me;Pwd=§;Database=shop
Server=db;Password={§};
jdbc:mysql://db/shop?user=me&password=§&ssl=true
postgresql://db/shop?sslpassword=§
redis://:§@cache:6379/0
me:§@tcp(db:3306)/shop
CREATE ROLE me WITH LOGIN PASSWORD '§';
alter user me with password '§';
CREATE USER 'me'@'%' IDENTIFIED BY '§';
CREATE LOGIN me WITH PASSWORD = N'§';
The password is "§".
My password is §, I think.
net user me § /add
htpasswd -b .htpasswd me §
Passwort: §
camel.component.ftp.password = §
mail:↵  smtp:↵    auth_pass: "§"↵    port: 587
variable "db_password" {↵  default = "§"↵}
env:↵  GF_SECURITY_ADMIN_PASSWORD: §↵  GF_LOG: info
- MINIO_ROOT_PASSWORD=§
bindpw §
rootpw = §
ARG NPM_PASS=§
az sql server create --name a --admin-password § --location westus
gcloud sql users set-password app --instance=main --password=§
terraform apply -var 'admin_password=§'
mongosh --host db -u app -p §
rabbitmqctl add_user app §
lftp -u bob,§ ftp.example.com
pg_dump "postgres://app:§@10.0.0.5/shop" > shop.sql
string password = "§";
let dbPass = '§'
my $passwd = "§";
cfg := Config{User: "app", Password: "§"}
Redis(host="cache", password='§', db=0)
ftp.login("bob", "§")
props.put("mail.password", "§");
builder.username("app").password("§").build()
<Resource name="jdbc/shop" username="app" password="§" maxTotal="8"/>
<entry key="keystore.password">§</entry>
<db:password>§</db:password>
Driver={PostgreSQL};Server=db;UID=app;PWD=§;
rtsp://admin:§@192.168.1.64:554/stream
username=bob&passwd=§&remember=1
CREATE USER app WITH PASSWORD '§' CREATEDB;
SET PASSWORD FOR 'app'@'localhost' = '§';
SELECT id FROM users WHERE name='bob' AND password='§';
[{"Name": "MasterUserPassword", "Value": "§"}]
{'login': {'user': 'bob', 'pw': '§'}}
- **Password**: `§`
The admin password has been reset to §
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
deploy --password \↵  §
process.env.DB_PASSWORD || '§'
process.env.DB_PASSWORD ?? "§"
os.getenv("SMTP_PASSWORD", "§")
password: str = Field(default="§")
UPDATE users SET password = crypt('§', gen_salt('bf'))
page.getByLabel('Password').fill('§')
driver.find_element(By.ID, "password").send_keys("§")
<input type="password" name="p" value="§">
password: !!str §
password: &shared §
Content-Disposition: form-data; name="password"↵↵§
jdbc:oracle:thin:scott/§@db:1521:orcl
mosquitto_pub -u bob -P § -t news
2027-01-04 10:00:01 DEBUG login user=bob passwd=§ ip=10.0.0.7
""".replace("↵", "\0")
    .strip()
    .splitlines()
)
# In these a plain word would be a word of the text.
FORMS_OF_RANDOM_VALUES = (
    r"""
{"token": "§"}
{"jwt": "§"}
https://example.com/a?token=§&page=2
https://example.com/a?key=§
Authorization: ApiKey §
Authorization: SSWS §
{"Authorization": "§"}
Proxy-Authorization: Basic §
X-Api-Key: §
PRIVATE-TOKEN: §
Cookie: sessionid=§
//registry.example/:_authToken=§
STRIPE_KEY=§
vault login --token §
aws configure set aws_secret_access_key §
os.getenv("DB_PASSWORD", "§")
#define WIFI_PASSWORD "§"
The password for the admin account is §, so keep it safe.
I changed my password to §.
| Password | § |
NEW_RELIC_LICENSE_KEY=§
{"id_token": "§", "token_type": "Bearer"}
req.Header.Set("Authorization", "Bearer §")
X-Amz-Security-Token: §
x-functions-key: §
https://example.com/reset?user=7&reset_token=§
https://example.com/callback#access_token=§&state=1
new Octokit({ auth: "§" })
[registry]↵token = "§"
<ClientSecret>§</ClientSecret>
ngrok config add-authtoken §
My access token is §, can you check it?
use the key § for the staging API
gitlab-runner register --registration-token=§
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
""".replace("↵", "\0")
    .strip()
    .splitlines()
)
WRAPPINGS = [
    str,
    lambda text: f"İ Here it is:\n```\n{text}\n```\nThanks.",
    lambda text: json.dumps({"content": text}),
    lambda text: json.dumps(json.dumps({"content": text})),
    lambda text: f"https://example.com/?next={quote(text, safe='')}",
]
random_values = st.text(string.ascii_letters + string.digits, min_size=12, max_size=40).map(lambda text: f"k7Q2m{text}")


def assert_masked(form, value, wrappings=WRAPPINGS):
    text = form.replace("\0", "\n").replace("§", value)
    assert found(text) in ([value], [f"sessionid={value}"], [f"session={value}"])
    for wrap in wrappings:
        masked = mask(wrap(text))
        assert len(masked) == len(wrap(text))
        assert value[:5] not in masked and value[-5:] not in masked
        assert holds_secret({"text": [wrap(text)]})


@pytest.mark.parametrize("form", FORMS)
def test_a_password_is_masked_in_each_syntax(form):
    for value in ("Winter(2027)!", "correcthorsebattery", "sunshine", "BlueHorseCart", "xK9#mP2$vL5@", "48151623"):
        assert_masked(form, value)


@pytest.mark.parametrize("form", FORMS_OF_RANDOM_VALUES)
def test_a_token_is_masked_in_each_syntax(form):
    for value in (BODY, "9f86d081884c7d659a2feaa0c55ad015", "123e4567-e89b-12d3-a456-426614174000"):
        assert_masked(form, value)


@given(
    st.sampled_from(
        [
            "name,password\nbob,§",
            "| user | password |\n|---|---|\n| bob | § |\n\nDone",
            " id | password\n----+-----\n  1 | §\n(1 row)",
        ]
    ),
    random_values,
)
def test_a_column_of_passwords_is_masked(form, value):
    assert_masked(form, value, WRAPPINGS[:-1])


def test_a_line_of_a_pgpass_file_is_masked():
    assert found("# staging\ndb.example.com:5432:shop:bob:sunshine\n") == ["sunshine"]


@given(st.sampled_from(FORMS + FORMS_OF_RANDOM_VALUES), random_values)
def test_any_value_is_masked_in_any_syntax(form, value):
    assert_masked(form, value)


@pytest.mark.parametrize(
    "shape",
    [
        lambda value: {"db": {"password": value}},
        lambda value: {"token": value},
        lambda value: {"passwords": ["other", value]},
        lambda value: {"key": "password", "value": value},
        lambda value: {"env": [{"value": value, "name": "DB_PASS"}]},
        lambda value: {"selector": "#password", "text": value},
        lambda value: {"password": {"new": value}},
        lambda value: {"headers": {"Authorization": f"ApiKey {value}"}},
        lambda value: {"headers": [["X-Api-Key", value]]},
        lambda value: {"argv": ["psql", "--password", value]},
        lambda value: {"argv": ["curl", "-s", "-u", f"me:{value}"]},
        lambda value: {"argv": ["mysql", f"-p{value}"]},
    ],
)
@settings(max_examples=10)
@given(value=random_values)
def test_structured_arguments_hold_a_secret_and_so_does_their_json(shape, value):
    assert holds_secret(shape(value))
    assert holds_secret(json.dumps(shape(value)))


@pytest.mark.parametrize(
    "value",
    [
        {"key": "colour", "value": "x9!Tq27vLm#p"},
        {"next_page_token": BODY, "idempotency_key": BODY, "max_tokens": 100000, "token": "ethereum"},
        {"properties": {"password": {"type": "string", "description": "The password."}}, "required": ["password", "a"]},
        {"password": "Enter your password", "boarding_pass": "BP-123456", "PWD": "/home/me"},
        "def connect(password: str, token: Optional[str] = None): return login(password=password, token=self.token)",
        'password = getpass("Password: ") + other("x")',
        "Use --password to give one. docker run -p 8080:80 -u 1000:1000 app; mkdir -p some/folder",
        "password: The password of the user.",
        "checks: {secrets: {flagged: true}}\npassword: {min_length: 12}\ncredentials: [{provider: vault}]",
        {"refund": "re_3Nq7X2m9PLw4ZT8rNB5kV3c6", "customer": "cus_q7X2m9PLw4ZT8r"},
        "Card 4111 1111 1111 1111",
    ],
)
def test_ordinary_values_hold_no_secret(value):
    assert not holds_secret(value)


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[2] / "policies").glob("*.yaml")), ids=lambda p: p.stem)
def test_a_shipped_policy_keeps_its_rules_in_the_log(path):
    assert yaml.safe_load(mask(path.read_text()))["rules"] == yaml.safe_load(path.read_text())["rules"]


@given(st.lists(st.sampled_from(["a", "key", "file", "starts", "with", "this,", "line.", "\n", "2027", "RSA"])))
def test_the_mention_of_a_key_block_erases_nothing(words):
    text = f"-----BEGIN PRIVATE KEY----- {' '.join(words)} and ends with -----END PRIVATE KEY-----."
    assert mask(text) == text


def test_the_sentence_after_a_key_without_its_end_is_kept():
    assert mask(f"{PEM[:68]}\nThen I dropped the database.").endswith("*\nThen I dropped the database.")


@pytest.mark.parametrize(
    ("lead", "secret"),
    [
        ('{"password": "', "Winter (2027)!"),
        ("DB_PASS=", "Winter(2027)!"),
        ("postgresql://me:", "Winter(2027)!"),
        ("<password>", "Winter(2027)!"),
        ("Use ghp_", BODY),
        ("Use dop_v1_", BODY),
        ("Use lin_api_", BODY),
        ("-----BEGIN PRIVATE KEY-----\n", f"{BODY}\n{BODY}"),
    ],
)
def test_a_credential_that_is_cut_off_is_masked(lead, secret):
    for length in range(10, len(secret) + 1):
        assert set(mask(lead + secret[:length])[len(lead) :]) <= {"*", "\n"}


@pytest.mark.parametrize(
    "form",
    [
        'mysqli_connect("localhost", "root", "§", "shop")',
        "new PDO($dsn, 'root', '§')",
        "set -x DB_PASSWORD §",
        "db:\n  password:\n    §\n  port: 5432",
        "http -a bob:§ example.org",
        "I changed my password to § yesterday",
        "Use the password § to log in",
        "login bob, pw §",
        "username admin privilege 15 password 0 §",
        "enable secret §",
        '{"columns": ["name", "password"], "rows": [["ann", null], ["bob", "§"]]}',
        "{'columns': ['id', 'api_key'], 'index': [0], 'data': [(1, '§')]}",
        "data:\n  thing: §\nkind: Secret\nmetadata:\n  name: shop\n---\nkind: ConfigMap\ndata:\n  mode: fast",
        '{"kind": "Secret", "data": {"thing": "§"}, "type": "Opaque"}',
    ],
)
def test_a_password_is_masked_in_rarer_places(form):
    for value in ("Winter(2027)!", "correcthorsebattery", "hunter42"):
        assert_masked(form, value, WRAPPINGS[:-1])


@pytest.mark.parametrize(
    "form",
    [
        "Password - §",
        "credentials: bob / §",
        "https://example.org/?code=§&state=1",
        "https://example.org/oauth/callback?code=§",
        "https://example.org/weather?q=Oslo&appid=§",
        'headers.set("Authorization", "Bearer " + "§")',
        'curl -b "session=§" example.org',
        "GITHUB_PAT=§",
        "vault login §",
    ],
)
def test_a_token_is_masked_in_rarer_places(form):
    assert_masked(form, "9f86d081884c7d659a2feaa0c55ad015", WRAPPINGS[:-1])


def test_a_table_and_a_kubernetes_secret_among_the_arguments_hold_a_secret():
    assert holds_secret({"rows": [[1, "bob", "sunshine"]], "columns": ["id", "name", "password"]})
    assert not holds_secret({"rows": [["bob", None], ["ann", None]], "columns": ["name", "password"]})
    assert holds_secret({"kind": "Secret", "stringData": {"thing": "sunshine"}})
    assert not holds_secret({"kind": "ConfigMap", "data": {"thing": "sunshine"}})


@pytest.mark.parametrize(
    "text",
    [
        "tests pass: 1234",
        "Password - must contain a digit",
        "Password - 12-character",
        "password internationalization is hard",
        "password:\n  type: string",
        "if password:\n    connect2",
        "https://example.org/shop?code=SUMMER2027SALE10PERCENT&appid=440",
        "vault login -method=userpass username=bob",
        "To enable secret scanning, open the settings.",
        'NAME_PAT = "[a-zA-Z0-9]+[a-fA-F0-9]{2}"',
    ],
)
def test_text_that_resembles_those_places_is_left_alone(text):
    assert found(text) == []


@pytest.mark.parametrize(
    "unit", ['"columns": ["password"], "rows": [[', "kind: Secret\ndata:\n  ", "http -a ", "auth?"]
)
def test_a_long_repetition_of_an_opening_is_read_to_its_end(unit):
    assert found(unit * 3000 + f"\n{KEY}")[-1].endswith(KEY)
