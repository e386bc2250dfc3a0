"""Fixes of `to_static` and SOT, for Paddle 2 and 3."""
