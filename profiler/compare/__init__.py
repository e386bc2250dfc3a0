"""The analysis of several runs together, for `scale` and `diff`."""
