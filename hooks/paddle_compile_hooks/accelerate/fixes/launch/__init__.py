"""Fixes of what a job does before it imports Paddle. No release of Paddle's decides for them.

Each has `apply(patches)`; `obstacle()`, which says why it cannot apply, or is None; `VERIFIED_ON`
for the docs; and `AWAITS`, the module that must be imported first, or None.
"""
