"""The fixes for Paddle 1 and 2, whose programs are lists of op descs."""

from paddle_compile_hooks.fixes.legacy import (
    allreduce_resync,
    amp_parameter_rescan,
    amp_producer_rescan,
    amp_resync,
    block_resync,
    clip_rescan,
    device_rescan,
    grad_rescan,
    init_rescan,
    method_reconversion,
    name_set_copy,
    no_grad_copy,
    stack_reread,
    sum_rename,
)

FIXES = (
    clip_rescan.FIX,
    init_rescan.FIX,
    grad_rescan.FIX,
    sum_rename.FIX,
    no_grad_copy.FIX,
    name_set_copy.FIX,
    device_rescan.FIX,
    block_resync.FIX,
    allreduce_resync.FIX,
    amp_resync.FIX,
    amp_producer_rescan.FIX,
    amp_parameter_rescan.FIX,
    method_reconversion.FIX,
    stack_reread.FIX,
)
