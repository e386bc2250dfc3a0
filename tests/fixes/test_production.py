"""Under `--no-profile` a job loads and patches only what was asked for."""

import json
import sys

import pytest

from jobs.conftest import jobs  # noqa: F401
from support import is_release

STATE = """
import gc, json, sys, traceback
ours = [name.partition(".")[2] for name in sys.modules if name.startswith("paddle_compile_hooks.")]
import_lock = sys.modules["_frozen_importlib"]._ModuleLockManager
patchable = traceback.extract_stack, gc.get_threshold, import_lock
is_ours = lambda each: "hooks" in each.__module__ or hasattr(each, "__wrapped__")
patched = [each.__name__ for each in patchable if is_ours(each)]
print(json.dumps([ours, patched]))
"""
IMPORT = "import zlib, static_graph"


@pytest.fixture
def state(jobs):  # noqa: F811
    """Runs a job, and returns the modules of ours that it has, and what of Python's is patched."""

    def run(script, *options):
        name = jobs.script(script + STATE, prelude=False)
        done = jobs.tool(*options, "--no-profile", sys.executable, name)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_a_python_that_never_imports_paddle_is_not_patched(state):
    ours, patched = state("import pytest", "--fix")

    assert patched == []
    assert not [name for name in ours if name.startswith("accelerate")]


@pytest.mark.paddle
def test_nothing_of_a_recording_is_loaded(state):
    ours, patched = state(IMPORT, "--fix")

    assert not [name for name in ours if name.startswith(("record", "shared.records"))]
    assert "extract_stack" in patched


@pytest.mark.paddle
def test_one_fix_loads_its_own_module_and_leaves_the_stacks_alone(state):
    fix, modules = "grad-rescan", {"legacy_searches"}
    if is_release("3"):
        fix, modules = "layer-rescan", {"pir_searches", "pir_blocks"}

    ours, patched = state(IMPORT, "--only-fix", fix)

    loaded = {name.rpartition(".")[2] for name in ours if name.startswith("accelerate.fixes.")}
    assert (loaded, patched) == ({*modules, "rewriting"}, [])


@pytest.mark.paddle("2.6", "3")
def test_the_cache_alone_loads_no_fix_and_leaves_the_stacks_alone(state):
    ours, patched = state(IMPORT, "--cache", "cache")

    assert not [name for name in ours if name.startswith(("accelerate.fixes.", "record"))]
    assert "shared.records" not in ours
    assert patched == []
