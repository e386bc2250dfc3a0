"""The detectors. Each has `detect(case)`, which yields findings with the slices they claim."""
