from jobs.conftest import jobs  # noqa: F401
