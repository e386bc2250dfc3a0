"""When the C++ fixes apply, when they stand down, and that they are undone."""

import ctypes
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import profiler
from fixes.cpp import random_convnets, random_programs
from fixes.cpp.checking import FIXES, NEEDS_FIXES, OF_FOLDING, as_if_verified
from paddle_compile_hooks.accelerate import (
    comparisons,
    fixes,
    installing,
    known_commits,
    verification,
)
from paddle_compile_hooks.accelerate.fixes.cpp import WIRINGS
from paddle_compile_hooks.runtime.cpp import library
from paddle_compile_hooks.shared import capabilities
from profiler import reports

pytestmark = NEEDS_FIXES


@pytest.fixture(autouse=True)
def verified():
    with as_if_verified() as release:
        yield release
    profiler.disable()


def at_work():
    """The fixes that Paddle calls as it compiles a program, and makes a predictor."""

    def calls(name):
        return comparisons.BY_FIX[name].calls if name in comparisons.BY_FIX else 0

    before = {name: calls(name) for name in FIXES}
    random_programs.run(1)
    if OF_FOLDING:
        random_convnets.run(1)
    return [name for name in FIXES if calls(name) > before[name]]


def assert_all_stand_down(capfd, reason):
    assert at_work() == []
    said = capfd.readouterr().err
    assert f"not applying {', '.join(FIXES)}: {reason}" in said


def test_they_apply_with_no_profiling_and_are_undone():
    profiler.apply_fixes(only=FIXES)
    assert at_work() == FIXES
    profiler.disable()
    assert at_work() == []


@pytest.mark.parametrize("name", FIXES)
def test_each_is_skipped_by_name(name):
    profiler.apply_fixes(only=FIXES, skip=[name])
    assert at_work() == [other for other in FIXES if other != name]


@pytest.mark.parametrize("applied_before", [False, True])
def test_they_share_slots_with_the_timing_layer(tmp_path, applied_before):
    if applied_before:
        profiler.apply_fixes(only=FIXES)
    with profiler.profile(tmp_path, fix=FIXES, quiet=True):
        assert at_work() == FIXES
    assert "DependencyBuilder::Build" in (tmp_path / "report.json").read_text()
    assert at_work() == (FIXES if applied_before else [])


def test_no_cpp_leaves_them_out(tmp_path, capfd):
    with profiler.profile(tmp_path, fix=FIXES, cpp=False, quiet=True):
        assert_all_stand_down(capfd, "the C++ layer is turned off")
    assert (fixes.available(), fixes.available(cpp=False)) == (FIXES, [])
    refused = reports.load(tmp_path).slowest.process.fixes_refused
    assert refused == dict.fromkeys(FIXES, "the C++ layer is turned off")


def test_they_are_not_available_without_our_library(monkeypatch, tmp_path, capfd):
    monkeypatch.setattr(library, "FILE", tmp_path / "missing.so")
    monkeypatch.setattr(library, "load", library.load.__wrapped__)
    assert fixes.available() == []
    profiler.apply_fixes(only=FIXES)
    assert_all_stand_down(capfd, "this install has no C++ layer")


def test_they_stand_down_on_a_commit_that_is_not_verified(verified, capfd):
    verified["commit"] = "another"
    profiler.apply_fixes(only=FIXES)
    assert_all_stand_down(capfd, "not verified against Paddle")


def test_they_are_not_even_tried_on_a_commit_that_is_not_known(monkeypatch, capfd):
    monkeypatch.setattr(known_commits, "COMMITS", {})
    profiler.apply_fixes(only=FIXES)
    assert_all_stand_down(capfd, "the C++ of Paddle's commit")


def test_a_fix_that_replaces_a_template_is_tied_to_machine_code():
    """A weak symbol is a template or an inline function, whose calls a compiler may leave out."""
    listing = ["nm", "-D", "--defined-only", capabilities.module("paddle.base.libpaddle").__file__]
    rows = map(str.split, subprocess.check_output(listing, text=True).splitlines())
    weak = {symbol for _, kind, symbol in rows if kind == "W"}

    for name in FIXES:
        _, replaces, machine_code = WIRINGS[name]
        assert bool(machine_code) == bool(weak.intersection(replaces.values())), name


@pytest.mark.paddle("3")
def test_those_stand_down_on_a_build_that_has_inlined_a_call(monkeypatch, tmp_path, capfd):
    tied = ["inplace-chain", "inplace-search"]
    real, other = capabilities.module("paddle.base.libpaddle").__file__, tmp_path / "libpaddle.so"
    shutil.copy(real, other)
    remove_a_call(other, "_ZN11InplacePass3RunEPN3pir9OperationE")
    monkeypatch.setattr(capabilities.module("paddle.base.libpaddle"), "__file__", str(other))
    load = ctypes.CDLL  # a second Paddle cannot be loaded, and the symbols are the same
    monkeypatch.setattr(
        ctypes, "CDLL", lambda path, *a, **k: load(real if path == str(other) else path, *a, **k)
    )
    monkeypatch.setattr(verification, "_machine_code", verification._machine_code.__wrapped__)

    profiler.apply_fixes(only=FIXES)

    other.unlink()
    assert at_work() == [name for name in FIXES if name not in tied]
    assert f"not applying {', '.join(tied)}: this build's machine code" in capfd.readouterr().err


def remove_a_call(file, function):
    """Overwrites the first call through a slot in that function."""
    symbols = subprocess.check_output(["nm", "-D", file], text=True)
    start = int(re.search(rf"(\w+) W {function}\n", symbols)[1], 16)
    span = f"--start-address={start}", f"--stop-address={start + 1000}"
    code = subprocess.check_output(["objdump", "-d", *span, file], text=True)
    with open(file, "r+b") as binary:
        binary.seek(int(re.search(r"(\w+):.*call.*@plt>", code)[1], 16))
        binary.write(b"\x90" * 5)


@pytest.mark.paddle("3")  # the wheels of 2.6 have no header of PIR's, and no fix that needs one
def test_our_layouts_are_those_of_the_wheels_headers():
    headers = Path(capabilities.imported().root, "include")
    check = ["c++", "-std=c++17", "-fsyntax-only", "-fno-access-control", "-w"]
    check += [f"-I{each}" for each in (headers, headers / "third_party", library.FILE.parent)]

    subprocess.run([*check, Path(__file__).with_name("layouts.cpp")], check=True)


@pytest.mark.parametrize("by_variable", [False, True])
def test_verifying_compares_every_answer_and_says_so_once(monkeypatch, capfd, by_variable):
    monkeypatch.setenv(installing.VERIFY_VARIABLE, str(int(by_variable)))
    profiler.apply_fixes(only=FIXES, verify=not by_variable)
    assert at_work() == FIXES
    profiler.disable()

    said = capfd.readouterr().err
    for name in FIXES:
        answers = comparisons.BY_FIX[name].calls
        assert said.count(f"checked {name}: 0 of {answers} answers differed") == 1
    assert not comparisons.is_verifying()


def test_the_report_has_what_was_verified(tmp_path):
    with profiler.profile(tmp_path, fix=FIXES, verify=True, quiet=True):
        at_work()

    report = json.loads((tmp_path / "report.json").read_text())
    assert [each["fix"] for each in report["fix_comparisons"]] == FIXES == report["fixes_applied"]
    for each in report["fix_comparisons"]:
        assert each["compared"] > each["differences"] == each["unchecked"] == 0
    assert "answers verified)" in (tmp_path / "report.html").read_text("utf-8")


def test_verifying_says_where_there_was_nothing_to_compare(tmp_path, capfd):
    with profiler.profile(tmp_path, verify=True, quiet=True):
        at_work()

    assert "checked nothing" in capfd.readouterr().err
