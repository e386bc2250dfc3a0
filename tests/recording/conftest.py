"""Real Paddle, profiled inside the test's own process."""

import contextlib
import zlib  # noqa: F401  On 2.6 it segfaults if it is imported after Paddle.

import pytest

import profiler
from profiler import reports
from support import faults_in


@pytest.fixture
def graph():
    """The example's vocabulary, in a fresh pair of programs."""
    import static_graph as graph

    if graph.MAJOR > 1:
        graph.paddle.enable_static()
    static = graph.static
    names = static.unique_name if graph.MAJOR == 1 else graph.paddle.utils.unique_name
    graph.main, graph.startup = static.Program(), static.Program()
    with static.program_guard(graph.main, graph.startup), names.guard():
        yield graph


@pytest.fixture
def eager():
    import paddle

    paddle.disable_static()
    yield paddle
    paddle.enable_static()


@pytest.fixture
def record(tmp_path):
    """`with record() as seen:`; afterwards `seen.result` is public, and `seen.build` is all."""

    class Seen:
        pass

    @contextlib.contextmanager
    def recording(**options):
        seen = Seen()
        with profiler.profile(tmp_path / "out", quiet=True, **options) as seen.result:
            yield seen
        seen.profile = reports.load(seen.result.directory)
        seen.build = seen.profile.slowest
        assert not faults_in(seen.profile.notes)

    return recording
