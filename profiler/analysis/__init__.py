"""Pure functions from a capture to findings."""
