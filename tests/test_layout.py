"""Who may import whom. docs/architecture.md gives the reasons."""

import ast

import pytest

from support import ROOT

HOOKS = "paddle_compile_hooks"
SHARED = f"{HOOKS}.shared"
CAPTURE = (SHARED, "profiler.capture", "profiler.errors", "profiler.system")
ANALYSIS = (SHARED, "profiler.analysis", "profiler.capture.model", "profiler.capture.symbols")
MAY_IMPORT = {
    f"hooks/{HOOKS}": (HOOKS, "paddle"),
    f"hooks/{HOOKS}/shared": (SHARED,),
    "profiler/capture": CAPTURE,
    "profiler/analysis": ANALYSIS,
    "profiler/compare": (*ANALYSIS, "profiler.compare", "profiler.errors"),
    "profiler/failures": (*ANALYSIS, "profiler.failures"),
    "profiler/explain": (*ANALYSIS, "profiler.explain", "profiler.failures", "profiler.errors"),
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_in(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_each_part_imports_only_what_it_may(folder):
    found = {
        (path.name, name) for path in (ROOT / folder).rglob("*.py") for name in imports_of(path)
    }
    ruled = {each for each in found if is_in(each[1], (HOOKS, "profiler", "paddle"))}

    assert ruled
    assert {each for each in ruled if not is_in(each[1], MAY_IMPORT[folder])} == set()
