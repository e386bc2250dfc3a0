"""What is masked and what is left alone. In each case, «» marks the part that must go."""

import re
import subprocess
import sys
import textwrap

import pytest

from paddle_compile_hooks.shared.masking import MASK, Guards, masked, masked_arguments
from profiler.capture.source_masking import masked_source
from support import PATIENCE_SECONDS

RANDOM = "fake0123fake4567fake89"


def given_and_expected(case):
    return re.sub("[«»]", "", case), re.sub("«.*?»", MASK, case)


def masked_code(text):
    return "\n".join(masked_source(dict(enumerate(text.split("\n"), 1))).values())


def check(mask, case):
    given, expected = given_and_expected(case)
    assert mask(given) == expected
    assert mask(expected) == expected


IN_ANY_TEXT = [
    "http://me:«fake»@host/m and redis://:«fa@ke»@host:6379/0 and ftp://me:«fa/ke»@host",
    f"https://«{RANDOM}»@host/repo.git",
    "https://host/m?x=1&access_token=«fake»&y=2",
    f"https://host/m?Signature=«{RANDOM}»&key=«{RANDOM}»",
    "python train.py --password «fake,1» --api-key='«fake one»' --token «fake-token» --n 3",
    "PGPASSWORD=«fake» AISTUDIO_ACCESS_TOKEN=«fake» MY_TOKEN=«fakefake» python train.py",
    "QIANFAN_AK=«fakefake»; sk=«fakefake», hadoop.job.ugi=«me,fake»",
    "curl -H 'Authorization: Bearer «fake»' -u me:«fake» host",
    "sent Bearer «fake.1234» there",
    "clientSecret: «fake»",
    "smtp://me@example.com:«fake»@host --pass conv_bn_fuse_pass, Forward pass: offload",
    "<password>«fake»</password>, and the API key: «fake»",
    "Cookie: «a=fake; b=fake»",
    "密码：«fake»，请重试",
    f"«hf_{'fake' * 9}» «ghp_{'fake' * 9}» «sk-{'fake' * 9}» «AKIA{'FAKE' * 4}»",
    f"«bce-v3/ALTAK-{RANDOM}/{RANDOM}» «eyJfakefake.fakefake.fake»",
    f"-----BEGIN RSA PRIVATE KEY-----«\\n{RANDOM}\\n»-----END RSA PRIVATE KEY-----",
    "--max_tokens=512 tokenizer=ernie --pad_token [PAD] --eos_token=endoftext token=151643",
    "--password_file /run/password --use_auth_token=True --token $HF_TOKEN --password --next",
    "http://host:8080/a@b ssh://git@host/repo 127.0.0.1:6170 python -u train.py --user 1000:1000 ",
    "pass=conv2d_bn_fuse_pass key=encoder_layer_11_multi_head_att.w_0 mask=attention_mask",
    "KeyError: 'pad_token', Key=linear_0.tmp_1, a bearer instrument",
    "password = args.password, token=tokens[0], key=lambda x: x, api_key=api_key",
]


@pytest.mark.parametrize(
    "case",
    [
        *IN_ANY_TEXT,
        """{"apiKey": "«fa\\"ke»", 'db_pass': '«fake»', "user": "me"}""",
        r'"{\"password\": \"«fake»\", \"n\": 1}"',
        "Command '['git', '--password', '«fake»']' failed",
        "cut short: password='«fa»",
        "api_key: str = '«fake»'",
        # Attributes, as legacy Paddle and PIR print them.
        "axis:1,fs_ugi:'«me,fake»',secret_keys:['«fake»', '«fake»'],end_token:1,use_secret:False",
        'first_n:-1,message:"password=«fake» http://me:«fake»@h/m",stop_gradient:[true]',
        "frame.f_locals['cfg']['token'] == '«fakefake»'",
    ],
)
def test_text(case):
    check(masked, case)


@pytest.mark.parametrize("case", IN_ANY_TEXT)
@pytest.mark.parametrize("form", ['run("{}")', "x = 1  # {}", 'f("""\n{}\n""")'])
def test_text_inside_source(form, case):
    check(masked_code, form.format(case))


@pytest.mark.parametrize(
    "case",
    [
        'API_KEY = "«fake»"; name = "kept"',
        "self.dbPassword: Optional[str] = r'«fake»'",
        'connect(user="me", password="«fa#ke»", host="kept")',
        '{"secret_key": b"«fake»", "name": "kept", "auth": ("me", "«fakefake»")}',
        'os.environ["X_TOKEN"] = "«fakefake»"',
        'x = os.getenv("API_KEY", "«fake»"), os.environ.get("HOME", "kept")',
        'api_key = os.environ.get("KEY_FROM") or "«fake»"',
        'password = cfg.get("pw", "«fake»")',
        'add_argument("--password", "-p", type=str, default="«fake»", help="kept")',
        'run(["login", "--password", "«fake»", "--name", "kept"])',
        'password: str = field(default="«fake»"); api_key = SecretStr("«fake»")',
        'secret = base64.b64decode("«fake»")',
        'AK, SK = "«fakefake»", "«fakefake»"',
        'BceCredentials("«fakefake»", "«fakefake»"); erniebot.access_token = "«fake»"',
        'client.set_api_key("«fake»"); tokenizer.set_token("a long word")',
        'if password == "«fake»" and mode == "training" or token == "keyword":',
        f'key = "«{RANDOM}»"; PASSWORD = «123456»',
        'PRIVATE_KEY = """«fake»\n«fake»\n\n"""\nname = "kept"',
        'api_key = (\n    "«fake»"  # why\n    "«fake»"\n)\nname = "kept"',
        'api_key = \\\n    "«fake»"',
        '{\n    "password":\n        "«fake»",\n    "name": "kept",\n}',
        f"«{'Fake0123' * 8}»",
        "!aistudio config --token «fakefake»\n%env HF_TOKEN=«fake»",
        'eos_token="</s>", pad_token="padding", max_tokens=51200, tokenizer="ernie-3.0-base"',
        'token = "[MASK]"; token_ids = ids; key = "linear_0.w_0"; names = ["token", "position"]',
        "key = self.k_proj(x)\nfor token in tokens:\n    sorted(ops, key=lambda op: op.idx)",
        'password = args.password or getpass("Your password: "); api_key = os.environ["API_KEY"]',
        'url = f"http://{user}:{password}@host/?token={token}"; password = ""',
        'new_pass("fuse_gemm_epilogue"); pass_name = "auto_parallel_amp"; passes = ["a_pass"]',
        "def login(password: str, mode='training'):",
    ],
)
def test_source(case):
    check(masked_code, case)


def test_a_string_does_not_run_on_over_lines_that_are_missing():
    lines = {1: 'password = """fake', 9: "for op in ops:"}
    assert masked_source(lines) == {1: 'password = """***', 9: "for op in ops:"}


@pytest.mark.parametrize(
    "case",
    [
        "train.py|--access_token=«fake one»|--password|«-fake two»|--max_tokens|512",
        "-o|Global.secretKey=«fake»|--url|http://me:«fake»@host/m|--user|me:«fake»",
        "bash|-c|PASSWORD=«fake» python train.py --api_key «fake» --n 3",
        "--use_auth_token|--tokenizer=ernie|--eos_token|</s>|-u|train.py",
    ],
)
def test_arguments(case):
    check(lambda text: "|".join(masked_arguments(text.split("|"))), case)


def test_guards_that_differ_only_in_a_secret_still_differ():
    guards = Guards()
    given = ["password == 'a'", "password == 'b'", "password == 'a'", f"args[1] == '{RANDOM}'"]
    shown = list(map(guards.masked, [*given, "mode == 'train'"]))
    assert shown == [
        *(f"password == '***' (value {n})" for n in (1, 2, 1)),
        "args[1] == '***' (value 1)",
        "mode == 'train'",
    ]
    assert list(map(Guards().masked, shown)) == shown


def test_long_lines_end():
    """A pattern that is not linear would take a quarter of an hour on one of these."""
    source = r"""
        from profiler.capture.source_masking import masked_source
        for piece in ("a", " ", "key=", "password=f(", "://a:", "\\", "eyJa-"):
            masked_source({1: " " * 400_000 + "# key=" + piece * (400_000 // len(piece))})
    """
    command = [sys.executable, "-c", textwrap.dedent(source)]
    subprocess.run(command, check=True, timeout=PATIENCE_SECONDS)
