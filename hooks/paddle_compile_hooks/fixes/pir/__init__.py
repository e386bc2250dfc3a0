"""The fixes for Paddle 3, whose programs are PIR."""

from paddle_compile_hooks.fixes.pir import (
    backward_rescan,
    initializer_search,
    input_rescan,
    layer_rescan,
    marker_rescan,
    op_list_search,
    source_reread,
)

FIXES = (
    backward_rescan.FIX,
    op_list_search.FIX,
    layer_rescan.FIX,
    input_rescan.FIX,
    initializer_search.FIX,
    marker_rescan.FIX,
    source_reread.FIX,
)
