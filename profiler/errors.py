"""The one error that users see."""


class ProfilerError(Exception):
    """Bad input or a refusal. Its message is one line that names the cause."""
