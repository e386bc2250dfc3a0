"""What is masked and what is left alone. In each case, «» marks the part that must go."""

import re
import subprocess
import sys
import textwrap

import pytest

from paddle_compile_hooks.shared.masking import MASK, Guards, is_harmless, masked, masked_arguments
from profiler.capture.source_masking import Source, masked_excerpts
from support import PATIENCE_SECONDS

RANDOM = "fake0123fake4567fake89"


def given_and_expected(case):
    return re.sub("[«»]", "", case), re.sub("«.*?»", MASK, case)


def masked_code(text):
    lines = text.split("\n")
    source = Source(lines)
    return "\n".join(source.masked(index, is_harmless) for index in range(len(lines)))


def check(mask, case):
    given, expected = given_and_expected(case)
    assert mask(given) == expected
    assert mask(expected) == expected


@pytest.mark.parametrize(
    "case",
    [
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
        "http://host:8080/a@b ssh://git@host/repo 127.0.0.1:6170 python -u a.py --user 1000:1000 ",
        "pass=conv2d_bn_fuse_pass key=encoder_layer_11_multi_head_att.w_0 mask=attention_mask",
        "KeyError: 'pad_token', Key=linear_0.tmp_1, a bearer instrument",
        "password = args.password, token=tokens[0], key=lambda x: x, api_key=api_key",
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
def test_free_text(case):
    check(masked, case)


@pytest.mark.parametrize(
    "case",
    [
        'connect("me", "«fake»"); get(url + "«?access_token=»" + \'«fake»\')',
        'post("«https://hooks.example/T0/fake»", {"«fake»": cfg["«fake»"]})',
        """b"«fake»", rb'«fa\\'ke»', u"«fa#ke»", "«fa'ke»", "«fake\\\\»", code""",
        'PASSWORD = «123456»; KEY = «0x0123456789abcdef»; {"«password»": «123456»}, n = 12345',
        'connect("me", "«123456»"); password = "«ab»"',
        'TEXT = """«fake»\n    «"fake" # fake»\n\n«fake»""" + code',
        "f('''«fake \"\"\"»\n«fake»''', code)",
        'x = "«fake\\»\n«fake»", code',
        "f\"«fake»{user.name!r:>{width}}«fake{{fake}}»\", Rf'«fake\\»{code}'",
        'f"{read(\'«fake»\')[1:]}", f"{x:«\'>10»}" + \'«fake»\', f"«\\N{DIGIT ONE}»"',
        'f"{read("«fake»", f"«fake»{ {"«fake»": code} }")}«fake»"',  # from Python 3.12
        'f"{read(\n    "«fake»",\n)}«fake»", code',
        'x if"«{fake}»"else y',
        "«x = 'it's fake'»\ncode",
        '«f"{ fake + "»\ncode',
        'code\nx = """«fake»\n«y = """»\n«fake»\n"""',
        'data("x", [-1, 1024], "float32"); set_device("gpu:0"); open("/dev/null", "rb")',
        'if __name__ == "__main__" and mode != "train" and devices == "0,1":',
    ],
)
def test_source(case):
    given, expected = given_and_expected(case)
    assert masked_code(given) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("build()  # it's fake", "build()"),
        ('    # "fake\ncode', "\ncode"),
        ('f"{x  # fake\n}"', 'f"{x\n}"'),
        ("!login -p fake\n%env KEY=fake\nx = (a\n  % b\n  != c)", "\n\nx = (a\n  % b\n  != c)"),
    ],
)
def test_comments_and_a_notebooks_commands_are_left_out(given, expected):
    assert masked_code(given) == expected


@pytest.mark.parametrize(
    ("first", "case"),
    [
        (9, '«fake»\n«fake"""»\nx = "«fake»"\nbuild()\ny = """«fake»\n«fake»'),
        (9, '«fake»\n«fake»\n«fake»\n«fake""".format(x)»\n«y = 1»'),
        (9, 'def f():\n  """«Fake.»"""\n  x = 1\n  build()'),
        (1, '"""«fake»\n«fake»"""\nx = 1\nbuild()'),
    ],
)
def test_an_old_captures_excerpt_may_begin_or_end_in_a_string(first, case):
    given, expected = (
        {**dict(enumerate(text.split("\n"), first)), 99: "code"}
        for text in given_and_expected(case)
    )
    assert masked_excerpts(given, is_harmless) == expected


@pytest.mark.parametrize(
    "case",
    [
        "train.py|-p|«fake»|-p«fake»|-k=«fake»|--opts|«DB.PASSWORD»|«fake»|«fake one»",
        "--hook=«https://hooks.example/fake»|-o|Global.user=«fake»|KEY=«fake»|«ZmFrZQ==»",
        "--password|«-fake»|--password|«fa=ke»|--password|«123456»|-p|«123456»|-p«123456»",
        "«DB.PASSWORD»|«123456»|--secret=«/dev/null»|--id|«13800000000»|--to|«/no/such/file»",
        """-c|«connect("me", "fake")»|-c|x=«"fake"; run(x)»|--name|«fa\0ke»""",
        "--layers|24|--lr=1e-3|-j4|--shape|[1,3,224,224]|--gpus|0,1|--seed|-1|-p|8080|--|-u",
        "--use_auth_token|--amp=True|--device|gpu|--log|/dev/null|--max_tokens|151936|lr=0.1",
    ],
)
def test_arguments(case):
    check(lambda text: "|".join(masked_arguments(text.split("|"))), case)


def test_a_path_is_looked_for_in_the_jobs_folder(tmp_path):
    (tmp_path / "my model").mkdir()
    assert masked_arguments(["my model", "--to=my model"], str(tmp_path))[1] == "--to=my model"
    assert masked_arguments(["my model"]) == [MASK]


def test_guards_that_differ_only_in_a_string_still_differ():
    guards = Guards()
    given = [f"frame.f_locals['url'] == {text!r}" for text in ("fake", "it's fake", "fake")]
    shown = list(map(guards.masked, [*given, "x in ['fa…ke']", "mode == 'train'"]))
    assert shown == [
        "frame.f_locals['url'] == '***' (value 1)",
        """frame.f_locals['url'] == "***" (value 1)""",
        "frame.f_locals['url'] == '***' (value 1)",
        "x in ['***'] (value 1)",
        "mode == 'train'",
    ]
    assert guards.masked(given[0].replace("fake", "other")).endswith("'***' (value 2)")
    assert list(map(Guards().masked, shown)) == shown


def test_a_tensors_guard_is_kept():
    guard = "MetaInfo.from_tensor(frame.f_locals['x']).guard_str() == '([2], paddle.float32, True)'"
    assert Guards().masked(guard) == guard


def test_long_lines_end():
    """A pattern that is not linear would take a quarter of an hour on one of these."""
    source = r"""
        from paddle_compile_hooks.shared import masking
        from profiler.capture.source_masking import Source
        for piece in ("a", " ", "key=", "password=f(", "://a:", "\\", "eyJa-", "1,", "f'{", "'a'"):
            text = piece * (400_000 // len(piece))
            masking.masked(" " * 400_000 + "key=" + text), masking.masked_arguments([text + "!"])
            Source([text]).masked(0, masking.is_harmless)
    """
    command = [sys.executable, "-c", textwrap.dedent(source)]
    subprocess.run(command, check=True, timeout=PATIENCE_SECONDS)
