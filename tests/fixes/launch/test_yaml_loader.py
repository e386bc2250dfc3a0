"""PaddleX's reader gives the same settings, and the same errors, with libyaml."""

import importlib
import io
import os
import sys
from unittest import mock

import pytest

import profiler
from paddle_compile_hooks.accelerate import fixes

pytestmark = pytest.mark.paddlex

# As a text recogniser's: each of these needs quotes, or means something else without.
CHARACTERS = [*"!\"#$%&'()*+,-./09:;<=>?@Ayn[\\]^_`{|}~ \u3000中é😀", "no", "1e3", "null"]
DOCUMENTS = {
    "anchors and tags": "a: &x [1, 2.5e+3, .inf]\nb: *x\nc: !!python/tuple [1]\nd: 2024-01-02\n",
    "a merge": "base: &b {x: 1}\nother: {<<: *b, y: 0o7}\n",
    "blocks": "a: |\n  one\n   two\nb: >-\n  three\n  four\n",
    "from Windows": "\ufeffa: 中\r\nb: [x]\r\n",
    "empty": "",
    "a tab": "a:\tb\n",
    "a late byte order mark": "a: b\n\ufeffc: d\n",
    "a tag with no name": "a: !\n",
    "a comment at a block": "a: |#\n  b\n",
    "a question mark": "[a?b]",
    "unclosed": "a: [1, 2\n",
    "two documents": "a: 1\n---\nb: 2\n",
    "unsafe": "!!python/object/apply:os.getcwd []",
}


@pytest.fixture
def yaml():
    return importlib.import_module("yaml")


@pytest.fixture
def read(tmp_path, monkeypatch, yaml):
    """Reads a file as PaddleX does, and returns its content or its error."""
    monkeypatch.setenv("PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK", "True")
    monkeypatch.setenv("PADDLE_PDX_CACHE_HOME", str(tmp_path))
    readers = importlib.import_module(fixes.YAML_READERS)

    def read(content):
        (tmp_path / "inference.yml").write_bytes(content)
        try:
            return repr(readers.YAMLReader().read(str(tmp_path / "inference.yml")))
        except (yaml.YAMLError, UnicodeError) as error:
            return type(error), str(error)

    yield read
    profiler.disable()


def apply():
    profiler.apply_fixes(only=["yaml-loader"])
    assert fixes.applied() == ["yaml-loader"]


def scanned_in_python(yaml):
    scanner = yaml.scanner.Scanner
    fetch = scanner.fetch_more_tokens
    return mock.patch.object(scanner, "fetch_more_tokens", autospec=True, side_effect=fetch)


def test_a_models_settings_are_parsed_by_libyaml_until_disable(read, yaml):
    settings = {"PostProcess": {"character_dict": CHARACTERS}}
    content = yaml.safe_dump(settings, allow_unicode=True).encode()

    with scanned_in_python(yaml) as scan:
        apply()
        assert (read(content), scan.called) == (repr(settings), False)
        profiler.disable()
        assert (read(content), scan.called) == (repr(settings), True)


def test_the_users_own_yaml_is_left_alone(read, yaml):
    before = dict(vars(yaml))
    apply()

    with scanned_in_python(yaml) as scan:
        yaml.load(io.StringIO("a: 1"), Loader=yaml.FullLoader)

    assert scan.called and vars(yaml) == before


@pytest.mark.parametrize(
    "content", [*(text.encode() for text in DOCUMENTS.values()), "a: 中".encode("gbk")],
    ids=[*DOCUMENTS, "not UTF-8"],
)  # fmt: skip
def test_a_file_gives_what_it_gives_without_the_fix(read, content):
    bare = read(content)
    apply()

    assert read(content) == bare


def test_a_tag_that_the_job_has_added_is_known(read, yaml):
    constructors = {"!folder": lambda loader, node: os.sep + node.value}
    with mock.patch.dict(yaml.FullLoader.yaml_constructors, constructors):
        apply()
        assert read(b"a: !folder models") == repr({"a": "/models"})


def test_it_stands_down_from_another_reader(read, monkeypatch, capfd):
    backend = importlib.import_module(fixes.YAML_READERS).YAMLReaderBackend
    monkeypatch.setattr(backend, "read_file", lambda self, path: {})

    profiler.apply_fixes(only=["yaml-loader"])

    assert fixes.applied() == []
    assert "is not the code that was verified" in capfd.readouterr().err


def test_the_command_applies_it_before_paddle_is_imported(jobs):
    jobs.environment.update(
        PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="True", PADDLE_PDX_CACHE_HOME=str(jobs.folder)
    )
    script = """
    import sys, paddlex
    from paddle_compile_hooks.accelerate import fixes
    print("yaml-loader" in fixes.applied(), "paddle" in sys.modules)
    """
    done = jobs.tool("--fix", "--no-profile", sys.executable, jobs.script(script, prelude=False))

    assert done.stdout == "True False\n", done.stderr
