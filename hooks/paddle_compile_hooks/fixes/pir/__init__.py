"""The fixes for Paddle 3, whose programs are PIR."""

from __future__ import annotations

from paddle_compile_hooks.fixes.fix import Fix

FIXES: tuple[Fix, ...] = ()
