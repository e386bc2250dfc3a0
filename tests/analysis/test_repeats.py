"""Work that is done again is charged to the user's loop, not to the helper that it calls."""

import pytest

from captures import MAIN, Script, loop
from paddle_compile_hooks.shared import records
from profiler.capture.model import Frame

SERVE, LOAD = Frame("serve.py", 21, "serve"), Frame("serve.py", 7, "load")
EPOCHS, RETRIES = Frame("serve.py", 20, "serve"), Frame("serve.py", 6, "load")

WORK = {
    "predictor-again": ("predictor", "create_predictor", records.PREDICTOR),
    "export-again": ("to_static", "jit.save", records.EXPORT),
}


@pytest.mark.parametrize("rule", WORK)
@pytest.mark.parametrize(
    ("loops", "line"),
    [
        (lambda iteration: [loop(EPOCHS, 5, iteration, "int")], SERVE),
        (lambda iteration: [loop(EPOCHS, None, None, None, kind="while")], SERVE),
        (lambda iteration: [loop(EPOCHS, 5, iteration, "int"), loop(RETRIES, 3, 1, "int")], SERVE),
        (lambda iteration: [loop(EPOCHS, 5, 1, "int")], MAIN),
        (lambda iteration: [], MAIN),
    ],
    ids=["for", "while", "inner loop that stands still", "loop that stands still", "no loop"],
)
def test_the_users_line_is_in_the_loop_that_repeats(rule, loops, line):
    script = Script()
    for iteration in range(1, 6):
        with script.span(*WORK[rule], subject="net", cache=1):
            script.work(0.5, SERVE, LOAD, loops=loops(iteration))

    (finding,) = (finding for finding in script.analysed().findings if finding.rule == rule)
    assert (finding.culprit, finding.user_site) == (MAIN, line)
