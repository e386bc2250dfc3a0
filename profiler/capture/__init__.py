"""Reads a capture."""
