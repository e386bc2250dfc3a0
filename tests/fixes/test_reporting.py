"""The report names the fixes that were in place, whoever applied them."""

import pytest

from jobs.conftest import jobs  # noqa: F401
from paddle_compile_hooks.accelerate import verification
from support import PADDLE_RELEASE

pytestmark = pytest.mark.paddle

APPLY = "import profiler; profiler.apply_fixes()"
IMPORT = "from static_graph import CPU, ops, static"
RUN = """
x = ops.tanh(ops.ones([1], "float32"))
static.Executor(CPU).run(fetch_list=[x])
"""


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        ([APPLY, IMPORT], []),
        ([IMPORT, APPLY], ["--verify"]),
        ([IMPORT, APPLY], ["--fix"]),
        ([APPLY, "profiler.enable('out')", IMPORT], None),
    ],
)
def test_the_scripts_own_fixes_are_reported(jobs, lines, options):  # noqa: F811
    listing = "from paddle_compile_hooks.accelerate import fixes; print(*fixes.applied())"
    script = jobs.script("\n".join([*lines, RUN, listing]), prelude=False)

    done = jobs.python(script) if options is None else jobs.profile(*options, script)

    assert done.returncode == 0 and "not applying" not in done.stderr, done.stderr
    applied = jobs.report()["fixes_applied"]
    assert applied == done.stdout.split()
    assert len(applied) > len(verification.releases()[PADDLE_RELEASE]["fixes"]) / 2
    checked = [line for line in done.stderr.splitlines() if ": checked " in line]
    assert len(set(checked)) == len(checked) and bool(checked) == (options == ["--verify"])
