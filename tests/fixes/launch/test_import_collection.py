"""The collector rests while a package is imported, and the job then has it as it chose."""

import ast
import sys
import textwrap

import pytest

# It makes as many objects as a large library does, and notes the older collections meanwhile.
LIBRARY = """
import gc, weakref
from . import part

class Node: pass
cycle = Node()
cycle.self = cycle
garbage = weakref.ref(cycle)
del cycle

def collections():
    return sum(generation["collections"] for generation in gc.get_stats()[1:])

before = collections()
kept = [[] for _ in range(300_000)]
collected = collections() - before
seen_threshold = gc.get_threshold()
"""
START = "import paddlex\n"


@pytest.fixture(params=["before the library", "inside it"])
def run(jobs, request):
    """Runs a script beside an installed package named `library`, and returns what it printed.

    The fixes begin at the import of PaddleX. An empty one serves on a Python that has no Paddle.
    """
    first, inside = ("", START) if request.param == "inside it" else (START, "")
    installed = jobs.folder / "site-packages"
    (installed / "library").mkdir(parents=True)
    (installed / "library" / "part.py").touch()
    (installed / "paddlex.py").touch()
    jobs.environment["PYTHONPATH"] = str(installed)

    def run(script, library_ends="", options=("--fix", "--no-profile")):
        library = inside + LIBRARY + textwrap.dedent(library_ends)
        (installed / "library" / "__init__.py").write_text(library)
        name = jobs.script(first + textwrap.dedent(script), prelude=False)
        done = jobs.tool(*options, sys.executable, name) if options else jobs.python(name)
        assert (done.returncode, done.stderr) == (0, "")
        return ast.literal_eval(done.stdout)

    return run


COUNT = "import library; print(library.collected)"


def test_it_rests_while_a_package_is_imported_unless_it_is_skipped(run):
    assert run(COUNT) == 0
    assert run(COUNT, options=("--fix", "--no-profile", "--skip-fix", "import-collection")) > 10


def test_apply_fixes_holds_it_until_disable(run):
    script = """
    import sys, profiler
    profiler.apply_fixes(only=["import-collection"])
    import library as held
    profiler.disable()
    del sys.modules["library"], sys.modules["library.part"]
    import library
    print((held.collected, library.collected > 10))
    """
    assert run(script, options=()) == (0, True)


def test_the_garbage_of_an_import_is_freed_and_nothing_is_frozen(run):
    script = "import gc, library; print((library.garbage(), gc.get_freeze_count()))"
    garbage, frozen = run(script)

    assert garbage is None and frozen <= run(script, options=())[1]


def test_what_dies_late_in_an_import_is_freed_as_the_job_goes_on(run):
    dies_late = """
    old = Node()
    old.self, late = old, weakref.ref(old)
    more = [[] for _ in range(50_000)]
    del old
    """
    script = "import library; work = [[] for _ in range(10**6)]; print(library.late())"

    assert run(script, dies_late) is None


def test_what_the_job_has_frozen_stays_frozen(run):
    script = """
    import gc
    own = [[] for _ in range(5000)]
    gc.freeze()
    import library
    print(any(each is own for each in gc.get_objects()))
    """
    assert run(script) is False


def test_a_module_of_the_users_is_not_held(run, jobs):
    jobs.script(LIBRARY.replace("from . import part", "import paddlex"), "own.py", prelude=False)

    assert run("import own; print(own.collected)") > 10


@pytest.mark.parametrize(
    ("script_begins", "library_ends"),
    [
        ("", ""),
        ("gc.set_threshold(123, 4, 5)", ""),
        ("gc.set_threshold(0)", ""),
        ("gc.disable()", ""),
        ("", "gc.set_threshold(5000, 6, 7)"),
        ("", "gc.disable()"),
        ("", "saved = gc.get_threshold(); gc.set_threshold(0); gc.set_threshold(*saved)"),
        ("", "raise ValueError"),
    ],
)
def test_the_job_has_the_settings_that_it_would_have(run, script_begins, library_ends):
    script = f"""
    import gc
    {script_begins}
    read = gc.get_threshold
    try:
        from library import seen_threshold
    except ValueError:
        seen_threshold = None
    print((seen_threshold, read(), gc.isenabled(), gc.get_threshold is read))
    """
    assert run(script, library_ends) == run(script, library_ends, options=())


def test_a_child_that_is_forked_in_an_import_collects(run):
    forking = """
    import os
    if os.fork() == 0:
        before, kept = collections(), [[] for _ in range(300_000)]
        os._exit(collections() - before > 10)
    status = os.WEXITSTATUS(os.wait()[1])
    """
    assert run("import library; print(library.status)", forking) == 1


def test_a_traceback_and_a_warning_name_the_same_lines(run):
    script = """
    import traceback, warnings
    with warnings.catch_warnings(record=True) as warned:
        try:
            import library
        except ValueError:
            print((traceback.format_exc(), warned[0].filename, warned[0].lineno))
    """
    failing = "import warnings; warnings.warn('old', stacklevel=2); raise ValueError"

    assert run(script, failing) == run(script, failing, options=())
