"""Turns what happens in the job into the records of its capture."""
