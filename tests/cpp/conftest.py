from jobs.conftest import jobs  # noqa: F401
from recording.conftest import eager, graph, record  # noqa: F401
