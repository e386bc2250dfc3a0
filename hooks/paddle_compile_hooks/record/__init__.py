"""One recording of this process. `session` holds its parts together."""
