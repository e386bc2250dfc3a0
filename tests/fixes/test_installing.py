"""Choosing, verifying, applying and undoing fixes, on every release."""

import functools
import importlib
import re
import subprocess
import sys
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from pathlib import Path
from types import SimpleNamespace

import pytest

from paddle_compile_hooks import fixes
from paddle_compile_hooks.fixes.fix import Fix, locate
from paddle_compile_hooks.fixes.verification import digest
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import around
from support import PADDLE_RELEASE, ROOT, is_release

TARGET = f"paddle.{'fluid' if is_release('1') else 'base'}.framework:Block.var"
VERIFIED_HERE = [fix for fix in fixes.FIXES if PADDLE_RELEASE in fix.verified]


@pytest.fixture
def job():
    """Paddle, and what has been done to it."""
    importlib.import_module("paddle")
    job = SimpleNamespace(patches=Patches(), imports=ImportWatcher(), applied=[], stood_down={})
    job.install = lambda *chosen: fixes.install(
        chosen, job.patches, job.imports, job.applied.append, job.stood_down.__setitem__
    )
    yield job
    job.imports.close()
    job.patches.undo()


def trial(digests, apply=lambda patches: None, release=PADDLE_RELEASE):
    return Fix("trial", (), {release: digests}, apply)


def names(chosen):
    return [fix.name for fix in chosen]


def import_all_targets():
    targets = [target for fix in VERIFIED_HERE for target in fix.verified[PADDLE_RELEASE]]
    for target in targets:
        importlib.import_module(target.partition(":")[0])
    return targets


def test_fixes_are_chosen_and_left_out_by_name():
    assert fixes.select() == list(fixes.FIXES)
    assert names(fixes.select(["clip-rescan", "sum-rename"], ["sum-rename"])) == ["clip-rescan"]
    assert set(names(fixes.FIXES)) - set(names(fixes.select(skip=["sum-rename"]))) == {"sum-rename"}


@pytest.mark.parametrize("keyword", ["only", "skip"])
def test_an_unknown_name_gets_one_line_with_the_known_ones(keyword):
    with pytest.raises(ValueError, match=r"\Athere is no fix named 'a\\nb'; .*clip-rescan.*\Z"):
        fixes.select(**{keyword: ["a\nb"]})


def test_names_are_unique_and_kebab_case():
    assert len(set(names(fixes.FIXES))) == len(fixes.FIXES)
    assert all(re.fullmatch(r"[a-z]+(-[a-z]+)+", fix.name) for fix in fixes.FIXES)


def test_the_docs_have_a_row_for_each_fix():
    rows = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/fixes.md").read_text("utf-8"), re.M)
    assert sorted(rows) == sorted(names(fixes.FIXES))


def test_importing_the_fixes_leaves_paddle_alone():
    script = "import sys, paddle_compile_hooks.fixes; sys.exit('paddle' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.paddle
def test_all_fixes_for_this_release_apply_and_are_undone(job):
    targets = import_all_targets()
    owners = {id(owner): owner for owner, _ in map(locate, targets)}.values()
    before = [dict(vars(owner)) for owner in owners]
    assert fixes.available() == names(VERIFIED_HERE)

    job.install(*fixes.FIXES)
    assert (job.applied, job.stood_down) == (names(VERIFIED_HERE), {})

    job.patches.undo()
    assert [dict(vars(owner)) for owner in owners] == before
    assert fixes.available() == names(VERIFIED_HERE)


@pytest.mark.paddle("1.7")
def test_fixes_apply_in_the_midst_of_importing_fluid(tmp_path):
    """There `import paddle` leaves `paddle.fluid` for later."""
    script = tmp_path / "job.py"
    script.write_text(
        "import paddle\n"
        "from paddle_compile_hooks import fixes, imports, patching\n"
        "fixes.install(fixes.FIXES, patching.Patches(), imports.ImportWatcher(), print, print)\n"
        "import paddle.fluid\n"
        "assert paddle.fluid.optimizer.append_gradient_clip_ops.__wrapped__\n"
    )
    applied = subprocess.check_output([sys.executable, str(script)], text=True)
    assert sorted(applied.splitlines()) == sorted(names(VERIFIED_HERE))


@pytest.mark.paddle
def test_what_a_fix_cures_is_in_paddle(job):
    site_packages = Path(sys.modules["paddle"].__file__).parent.parent
    for fix in VERIFIED_HERE:
        here = [(file, name) for file, name in fix.cures if (site_packages / file).exists()]
        assert here or not fix.cures, fix.name
        for file, name in here:
            assert f"def {name}(" in (site_packages / file).read_text("utf-8"), (file, name)


@pytest.mark.paddle
@pytest.mark.parametrize(
    ("digests", "reason"),
    [({TARGET: "other"}, "Block.var is not the code"), ({TARGET + "s2": ""}, "this Paddle has no")],
)
def test_a_fix_stands_down_from_other_code(job, digests, reason):
    job.install(trial(digests, apply=pytest.fail))
    assert job.applied == []
    assert reason in job.stood_down["trial"]


@pytest.mark.paddle
def test_a_fix_stands_down_from_a_monkeypatch_that_wraps(job):
    fix = trial({TARGET: digest(TARGET)})
    owner, name = locate(TARGET)
    original = getattr(owner, name)
    job.patches.set(owner, name, functools.wraps(original)(lambda *args: original(*args)))
    job.install(fix)
    assert list(job.stood_down) == ["trial"]


@pytest.mark.paddle
@pytest.mark.parametrize("target", [TARGET, TARGET.replace("framework:Block", "core:BlockDesc")])
def test_our_own_hooks_are_no_monkeypatch(job, target):
    fix = trial({target: digest(target)})
    owner, name = locate(target)
    job.patches.set(owner, name, around(getattr(owner, name), "test", lambda args, kwargs: None))
    job.install(fix)
    assert job.applied == ["trial"]


@pytest.mark.paddle
def test_a_fix_for_another_generation_says_nothing(job):
    job.install(trial({TARGET: "other"}, release="9.0.0"))
    assert (job.applied, job.stood_down) == ([], {})


@pytest.mark.paddle
def test_a_fix_that_fails_to_apply_does_not_raise(job):
    job.install(trial({TARGET: digest(TARGET)}, apply=lambda patches: 1 / 0))
    assert "ZeroDivisionError" in job.stood_down["trial"]


@pytest.mark.paddle
def test_a_fix_waits_for_a_module_that_is_imported_late(job, tmp_path, monkeypatch):
    (tmp_path / "late_module.py").write_text("def work(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("late_module")
    fix = trial({"late_module:work": digest("late_module:work")})
    del sys.modules["late_module"]

    job.install(fix)
    assert job.applied == []
    importlib.import_module("late_module")
    del sys.modules["late_module"]
    assert job.applied == ["trial"]
