from reports.conftest import tab, visit  # noqa: F401
