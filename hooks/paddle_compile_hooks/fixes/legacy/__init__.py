"""The fixes for Paddle 1 and 2, whose programs are lists of op descs."""

from paddle_compile_hooks.fixes.legacy import clip_rescan

FIXES = (clip_rescan.FIX,)
